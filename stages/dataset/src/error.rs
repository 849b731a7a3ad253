//! What can go wrong in a store, always with the location.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What kind of failure an error of any stage is. The exit status follows from it, and so does
/// whether other jobs go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument, the config or a file is wrong.
    BadInput,
    /// The settings do not go with a job's data.
    Unfit,
    /// A job has too few iterations.
    TooShort,
    /// A folder holds the results of something else.
    Occupied,
    /// A training's loss is no longer a number.
    Diverged,
    /// A signal asked the processes to stop.
    Stopped,
    /// The machine, the network or a server failed.
    Machine,
}

impl ErrorKind {
    /// Whether the user's arguments or data are at fault, and not the machine.
    pub fn is_bad_input(self) -> bool {
        matches!(self, Self::BadInput | Self::Unfit | Self::TooShort | Self::Occupied)
    }
}

/// A failure to read or write stored data.
#[derive(Debug)]
pub enum Error {
    /// The text is no location that a store can open.
    Location {
        /// The location as given.
        url: String,
        /// Why it cannot be used.
        cause: String,
    },
    /// Nothing is stored there.
    NotFound {
        /// The missing object.
        url: String,
    },
    /// The location holds no committed dataset.
    NoDataset {
        /// The location as given.
        url: String,
    },
    /// An object is there, but is not what its name promises.
    Damaged {
        /// The object.
        url: String,
        /// What is wrong with it.
        cause: String,
    },
    /// Another program's file has a name that a command needs.
    Foreign {
        /// The file.
        url: String,
    },
    /// Another writer committed first.
    Conflict {
        /// The dataset.
        url: String,
        /// The version that both meant to write.
        version: u64,
    },
    /// The file system or the server failed.
    Backend {
        /// The object that was being read or written.
        url: String,
        /// The back end's words.
        cause: String,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (place, cause) = self.place_and_cause();
        write!(f, "{place}: {cause}")
    }
}

impl std::error::Error for Error {}

impl Error {
    /// Where it happened, and what.
    pub fn place_and_cause(&self) -> (&str, String) {
        match self {
            Self::Location { url, cause }
            | Self::Damaged { url, cause }
            | Self::Backend { url, cause } => (url, cause.clone()),
            Self::NotFound { url } => (url, "not found".to_owned()),
            Self::NoDataset { url } => (
                url,
                "no dataset here (no manifest.json); make one with `smart dataset`".to_owned(),
            ),
            Self::Foreign { url } => {
                let advice = "choose another folder, or pass --overwrite to keep it as a .bak file";
                (url, format!("smart did not write this file, and would replace it; {advice}"))
            }
            Self::Conflict { url, version } => {
                let lost = "so nothing of this call was kept; run it again";
                (url, format!("another writer committed version {version} first, {lost}"))
            }
        }
    }

    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Conflict { .. } | Self::Backend { .. } => ErrorKind::Machine,
            Self::Foreign { .. } => ErrorKind::Occupied,
            _ => ErrorKind::BadInput,
        }
    }

    /// Whether the user's arguments or data are at fault, and not the machine.
    pub fn is_bad_input(&self) -> bool {
        self.kind().is_bad_input()
    }
}

/// The result of a read, with none for an object that is not there.
pub fn optional<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(Error::NotFound { .. }) => Ok(None),
        other => other.map(Some),
    }
}
