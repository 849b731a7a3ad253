//! The one way to commit, for datasets and for folders of results alike.
//!
//! A writer puts its files where no reader looks, and then creates the next numbered record, which
//! names them with their checksums. Only one writer can create a number. The newest record also has
//! a copy under a fixed name, and either of the two stands in for the other.

use std::marker::PhantomData;
use std::time::Duration;

use backon::{BlockingRetryable, ExponentialBuilder};
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use smart_core::{Error, ErrorKind};

use crate::checksum::{Sealed, is_sealed, seal};
use crate::error::{not_found, optional};
use crate::json::is_newer;
use crate::manifest::FORMAT_VERSION;
use crate::store::Store;

/// The pauses before a commit is tried again, which double.
const RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_max_times(7);

/// What one commit says.
pub(crate) trait Record: Serialize + DeserializeOwned {
    /// The folder of the numbered records.
    const FOLDER: &str;
    /// The name of the newest one's copy.
    const COPY: &str;

    fn version(&self) -> u64;
}

/// A store's records.
pub(crate) struct Ledger<'a, R>(&'a Store, PhantomData<R>);

struct Intact<R> {
    record: R,
    bytes: Bytes,
}

enum Reading<R> {
    Intact(Intact<R>),
    Missing,
    Damaged(Error),
}

/// The newest record.
enum Newest<R> {
    None,
    Intact(Intact<R>),
    /// Its copy, and what is wrong with the numbered one.
    Copy(Intact<R>, Error),
    Lost(Error),
}

impl<'a, R: Record> Ledger<'a, R> {
    pub(crate) fn of(store: &'a Store) -> Self {
        Self(store, PhantomData)
    }

    pub(crate) fn name(number: u64) -> String {
        format!("{}/{number:08}.json", R::FOLDER)
    }

    /// The number of the record that has this name; none for any other file.
    pub(crate) fn number(name: &str) -> Option<u64> {
        let number = name.get(R::FOLDER.len() + 1..)?.strip_suffix(".json")?.parse().ok()?;
        (Self::name(number) == name).then_some(number)
    }

    /// The numbers of the records that are there, in order.
    pub(crate) fn numbers(&self) -> Result<Vec<u64>, Error> {
        Ok(self.0.list(R::FOLDER)?.iter().filter_map(|object| Self::number(&object.name)).collect())
    }

    /// None before the first commit. It never falls back to an older record.
    pub(crate) fn newest(&self) -> Result<Option<R>, Error> {
        match self.find()? {
            Newest::None => Ok(None),
            Newest::Intact(intact) | Newest::Copy(intact, _) => Ok(Some(intact.record)),
            Newest::Lost(error) => Err(error),
        }
    }

    /// A given record, or its copy.
    pub(crate) fn at(&self, number: u64) -> Result<R, Error> {
        let error = match self.read(Some(number))? {
            Reading::Intact(intact) => return Ok(intact.record),
            Reading::Missing => not_found(self.0.url_of(&Self::name(number))),
            Reading::Damaged(error) => error,
        };
        match self.read(None)? {
            Reading::Intact(copy) if copy.record.version() == number => Ok(copy.record),
            _ => Err(error),
        }
    }

    /// For a writer that is to get past any damage: the newest record that is intact, and the
    /// number of the next.
    pub(crate) fn salvage(&self) -> Result<(Option<R>, u64), Error> {
        let numbers = self.numbers()?;
        let intact = match self.find()? {
            Newest::None => None,
            Newest::Intact(intact) | Newest::Copy(intact, _) => Some(intact.record),
            Newest::Lost(error) => {
                log::warn!(
                    "what {} recorded is lost; going on without it",
                    error.place.unwrap_or_default()
                );
                numbers.iter().rev().find_map(|&number| self.at(number).ok())
            }
        };
        let taken = numbers.last().copied().max(intact.as_ref().map(R::version));
        Ok((intact, taken.unwrap_or(0) + 1))
    }

    /// Fails if another writer has committed that number, or a later one.
    pub(crate) fn check_free(&self, number: u64) -> Result<(), Error> {
        match self.numbers()?.last() {
            Some(&newest) if newest >= number => Err(self.conflict(number)),
            _ => Ok(()),
        }
    }

    /// Commits a record, unless another writer was first. [`Self::repair`] then makes its copy.
    ///
    /// Only [`ErrorKind::Conflict`] shows that it was not committed. After any other error it may have
    /// been, so the files that it names must stay.
    pub(crate) fn append(&self, record: &R) -> Result<(), Error> {
        let number = record.version();
        let name = Self::name(number);
        let json =
            serde_json::to_vec(&Sealed::new(record)).map_err(|e| self.0.damaged(&name, e))?;
        let content = Bytes::from(seal(json));

        let append = || self.try_to_append(number, &content);
        append
            .retry(RETRIES)
            .when(|error| error.kind == ErrorKind::Machine && self.0.is_remote())
            .call()
    }

    /// A put that seems to fail proves nothing: its reply may have been lost, and S3 answers 409
    /// to one that should be made again. What the store then holds decides.
    fn try_to_append(&self, number: u64, content: &Bytes) -> Result<(), Error> {
        let name = Self::name(number);
        // Creating the file is no proof of being first, since pruning frees old numbers.
        if self.numbers()?.last() < Some(&number) && self.0.create(&name, content.clone())? {
            return Ok(());
        }
        match optional(self.0.get(&name))? {
            Some(stored) if stored == content => Ok(()),
            Some(_) => Err(self.conflict(number)),
            None if self.numbers()?.last() > Some(&number) => Err(self.conflict(number)),
            None => Err(Error::machine(
                "the store neither takes this commit nor has another; run this again",
            )
            .at(self.0.url_of(&name))),
        }
    }

    /// Makes the newest record and its copy equal: after a commit, a crash, or damage to one.
    pub(crate) fn repair(&self) -> Result<(), Error> {
        // Looking again catches a later writer whose copy this one has just overwritten.
        loop {
            match self.find()? {
                Newest::Intact(Intact { bytes, .. }) if !self.is_copied(&bytes)? => {
                    self.0.back_up_unless_sealed(R::COPY)?;
                    self.0.put(R::COPY, bytes)?;
                }
                Newest::Copy(Intact { record, bytes }, _) => {
                    let name = Self::name(record.version());
                    log::warn!("{} was missing or damaged; restored", self.0.url_of(&name));
                    self.0.put(&name, bytes)?;
                }
                _ => return Ok(()),
            }
        }
    }

    /// What is wrong with the newest record or its copy.
    pub(crate) fn damage(&self) -> Result<Option<Error>, Error> {
        Ok(match self.find()? {
            Newest::Intact(Intact { record, bytes }) if !self.is_copied(&bytes)? => {
                let cause = format!("missing, or no copy of {}", Self::name(record.version()));
                Some(self.0.damaged(R::COPY, cause))
            }
            // A copy of a folder of format 1 may have left the numbered records behind.
            Newest::Copy(copy, _) if !is_sealed(&copy.bytes) && self.numbers()?.is_empty() => None,
            Newest::Copy(_, error) | Newest::Lost(error) => Some(error),
            Newest::None | Newest::Intact(_) => None,
        })
    }

    fn is_copied(&self, bytes: &Bytes) -> Result<bool, Error> {
        Ok(optional(self.0.get(R::COPY))?.as_ref() == Some(bytes))
    }

    fn find(&self) -> Result<Newest<R>, Error> {
        self.0.refresh("");
        // The copy is written last, so reading it first never finds it ahead by a race.
        let copied = optional(self.0.get(R::COPY))?;
        let (number, numbered) = loop {
            let Some(&number) = self.numbers()?.last() else { break (0, Reading::Missing) };
            match self.read(Some(number))? {
                // A later writer has removed it.
                Reading::Missing if self.numbers()?.last() != Some(&number) => {}
                reading => break (number, reading),
            }
        };
        let copy = match &numbered {
            Reading::Intact(intact) if copied.as_ref() == Some(&intact.bytes) => Reading::Missing,
            Reading::Intact(_) => self.parse(None, copied).unwrap_or_else(Reading::Damaged),
            _ => self.parse(None, copied)?,
        };

        let missing = |number| self.0.missing(&Self::name(number));
        Ok(match (numbered, copy) {
            (_, Reading::Intact(copy)) if copy.record.version() > number => {
                let error = missing(copy.record.version());
                Newest::Copy(copy, error)
            }
            (Reading::Intact(intact), _) => Newest::Intact(intact),
            (Reading::Damaged(error), Reading::Intact(copy)) if copy.record.version() == number => {
                Newest::Copy(copy, error)
            }
            (Reading::Damaged(error), _) | (Reading::Missing, Reading::Damaged(error)) => {
                Newest::Lost(error)
            }
            (Reading::Missing, _) if number > 0 => Newest::Lost(missing(number)),
            (Reading::Missing, _) => Newest::None,
        })
    }

    /// A numbered record, or else the copy.
    fn read(&self, number: Option<u64>) -> Result<Reading<R>, Error> {
        let name = number.map_or(R::COPY.to_owned(), Self::name);
        self.parse(number, optional(self.0.get(&name))?)
    }

    /// A later release's record is an error, and never damage to get past.
    fn parse(&self, number: Option<u64>, bytes: Option<Bytes>) -> Result<Reading<R>, Error> {
        let Some(bytes) = bytes else { return Ok(Reading::Missing) };
        let name = number.map_or(R::COPY.to_owned(), Self::name);
        Ok(match self.0.versioned::<R>(&name, &bytes, FORMAT_VERSION) {
            Ok(record) if number.is_none_or(|number| number == record.version()) => {
                Reading::Intact(Intact { record, bytes })
            }
            Ok(_) => Reading::Damaged(self.0.damaged(&name, "it holds another version")),
            Err(error) if is_newer(&bytes, FORMAT_VERSION) => return Err(error),
            Err(error) => Reading::Damaged(error),
        })
    }

    fn conflict(&self, version: u64) -> Error {
        let cause = format!(
            "another writer committed version {version} first, so nothing of this call was kept"
        );
        Error::new(ErrorKind::Conflict, cause).with_advice("run it again").at(self.0)
    }
}
