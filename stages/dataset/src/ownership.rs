//! The rule on which files a command may replace or remove.
//!
//! A file is `smart`'s own if a checksum shows that `smart` wrote that very content: one in the
//! record of a commit, one in the record of some [`Outputs`](crate::Outputs), or one in the file.
//!
//! - A command refuses a folder in which another program's file has a name that it needs.
//! - Whatever is in the way all the same is first copied to `<name>.<hash>.bak`. That may be a file
//!   that was edited, one that came while the command ran, or any file after `--overwrite`.

use futures_util::TryStreamExt;
use object_store::ObjectStoreExt;
use smart_core::{Error, ErrorKind};
use xxhash_rust::xxh3::Xxh3;

use crate::checksum::{Checksum, check_seal, is_sealed};
use crate::error::optional;
use crate::store::Store;

/// What `smart` has always written into its JSON files, its pages and its tables. It tells its
/// files from those of other programs where their record is lost, or where a release kept none.
const SIGNATURES: [&str; 4] = [
    "\"format_version\":",
    "\"program_version\":",
    "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\"",
    "run,job,model,seen,seeds,",
];
/// A larger file is not searched for a signature.
const MAX_SIGNED_BYTES: u64 = 64 << 20;

impl Store {
    /// Refuses if another program's file has one of `names`, which no record mentions.
    ///
    /// The files of one call are written together, so a signature in one speaks for the others.
    pub fn refuse_foreign<'a>(
        &self,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Result<(), Error> {
        let mut foreign = None;
        for name in names {
            let Some(bytes) = self.size_of(name)? else { continue };
            if bytes <= MAX_SIGNED_BYTES && self.is_signed(name)? {
                return Ok(());
            }
            foreign.get_or_insert(name);
        }
        let Some(name) = foreign else { return Ok(()) };
        let cause = "smart did not write this file, and would replace it";
        let advice = "choose another folder, or pass --overwrite to keep it as a .bak file";
        Err(Error::new(ErrorKind::Occupied, cause).with_advice(advice).at(self.url_of(name)))
    }

    fn is_signed(&self, name: &str) -> Result<bool, Error> {
        let content = optional(self.get(name))?.unwrap_or_default();
        let text = String::from_utf8_lossy(&content);
        Ok(SIGNATURES.iter().any(|signature| text.contains(signature)))
    }

    /// Makes way for a file that has its checksum in it: whatever else has that name is backed up.
    pub fn back_up_unless_sealed(&self, name: &str) -> Result<(), Error> {
        match optional(self.get(name))? {
            Some(content) if !is_sealed(&content) || check_seal(&content).is_err() => {
                self.back_up(name, &Checksum::of(&content))
            }
            _ => Ok(()),
        }
    }

    /// Removes a file that has its checksum in it. Whatever else has that name is backed up first.
    pub fn remove_sealed(&self, name: &str) -> Result<(), Error> {
        self.back_up_unless_sealed(name)?;
        self.delete(name)
    }

    /// Copies a file that is about to be replaced or removed, and says so.
    pub(crate) fn back_up(&self, name: &str, content: &Checksum) -> Result<(), Error> {
        let backup = format!("{name}.{}.bak", content.short());
        if content.bytes > 0 && optional(self.copy(name, &backup, content.bytes))?.is_some() {
            log::warn!("{} is not as smart wrote it, and is kept as {backup}", self.url_of(name));
        }
        Ok(())
    }

    /// The checksum of a file, if it is there. The file may be larger than memory.
    pub(crate) fn checksum_of(&self, name: &str) -> Result<Option<Checksum>, Error> {
        let path = self.path(name)?;
        optional(self.request(name, || async {
            let mut pieces = self.objects.get(&path).await?.into_stream();
            let (mut bytes, mut hash) = (0, Xxh3::new());
            while let Some(piece) = pieces.try_next().await? {
                bytes += piece.len() as u64;
                hash.update(&piece);
            }
            Ok(Checksum::new(bytes, hash.digest()))
        }))
    }

    fn size_of(&self, name: &str) -> Result<Option<u64>, Error> {
        let path = self.path(name)?;
        Ok(optional(self.request(name, || self.objects.head(&path)))?.map(|meta| meta.size))
    }
}
