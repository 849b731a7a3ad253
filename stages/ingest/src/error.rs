//! Bad input: the file, the place and the cause.

use std::fmt;

use serde::{Deserialize, Serialize};
use smart_dataset::ErrorKind;

/// How the cause starts when the server failed, and the file may well be sound.
const STORE_FAILED: &str = "cannot be fetched: ";

/// Where in a file something is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    /// The file as a whole.
    File,
    /// A line, from 1.
    Line(u64),
    /// An offset into the uncompressed content.
    Byte(u64),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File => Ok(()),
            Self::Line(line) => write!(f, ":{line}"),
            Self::Byte(offset) => write!(f, ": byte offset {offset}"),
        }
    }
}

/// A file that cannot be read as what it should be.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{path}{place}: {cause}")]
pub struct Error {
    /// The file or folder.
    pub path: String,
    /// The place in it.
    pub place: Place,
    /// What is wrong there.
    pub cause: String,
}

impl Error {
    /// An error about a whole file or folder.
    pub fn new(path: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self { path: path.to_string(), place: Place::File, cause: cause.to_string() }
    }

    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        if self.is_of_store() { ErrorKind::Machine } else { ErrorKind::BadInput }
    }

    /// Such an error says nothing of the file, so nothing may be tried in its place.
    pub(crate) fn is_of_store(&self) -> bool {
        self.cause.starts_with(STORE_FAILED)
    }

    pub(crate) fn at(self, place: Place) -> Self {
        Self { place, ..self }
    }
}

impl From<smart_dataset::Error> for Error {
    fn from(error: smart_dataset::Error) -> Self {
        let (place, cause) = error.place_and_cause();
        let start = if error.is_bad_input() { "" } else { STORE_FAILED };
        Self::new(place, format!("{start}{cause}"))
    }
}
