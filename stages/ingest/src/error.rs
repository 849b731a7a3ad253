//! Bad input: the file, the place and the cause.

use std::fmt;

use serde::{Deserialize, Serialize};
use smart_dataset::ErrorKind;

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
    kind: ErrorKind,
}

impl Error {
    /// An error about a whole file or folder.
    pub fn new(path: impl fmt::Display, cause: impl fmt::Display) -> Self {
        let (path, cause) = (path.to_string(), cause.to_string());
        Self { path, place: Place::File, cause, kind: ErrorKind::BadInput }
    }

    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Such an error says nothing of the file, so nothing may be tried in its place.
    pub(crate) fn is_of_store(&self) -> bool {
        self.kind == ErrorKind::Machine
    }

    /// Names another file or folder as the one that failed.
    pub(crate) fn about(self, path: impl fmt::Display) -> Self {
        Self { path: path.to_string(), ..self }
    }

    pub(crate) fn at(self, place: Place) -> Self {
        Self { place, ..self }
    }
}

impl From<smart_dataset::Error> for Error {
    fn from(error: smart_dataset::Error) -> Self {
        let (place, cause) = error.place_and_cause();
        if error.is_bad_input() {
            return Self::new(place, cause);
        }
        Self { kind: ErrorKind::Machine, ..Self::new(place, format!("cannot be fetched: {cause}")) }
    }
}
