//! Every way in which a command can fail, and its exit status.

use std::fmt;

use serde::{Deserialize, Serialize};
use smart_dataset::ErrorKind;

/// A failure of any stage. It can travel between processes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Error {
    /// What kind it is. Callers decide by this, and never by the words.
    pub kind: ErrorKind,
    /// The file, folder or setting, with the line where there is one. Without it, the cause says
    /// which run or job is meant.
    pub place: Option<String>,
    /// What went wrong.
    pub cause: String,
}

/// 2 for bad usage, config or input, and 1 for anything else.
pub fn exit_status(kind: ErrorKind) -> u8 {
    if kind.is_bad_input() { 2 } else { 1 }
}

impl Error {
    /// An error without a place.
    pub fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        Self { kind, place: None, cause: cause.to_string() }
    }

    /// The user's arguments, config or files are at fault.
    pub fn bad_input(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::BadInput, cause)
    }

    /// The machine, the network or another program is at fault.
    pub fn machine(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Machine, cause)
    }

    /// The same error, with its place.
    pub fn at(self, place: impl fmt::Display) -> Self {
        Self { place: Some(place.to_string()), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{place}: {}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

impl std::error::Error for Error {}

impl From<smart_dataset::Error> for Error {
    fn from(error: smart_dataset::Error) -> Self {
        let (place, cause) = error.place_and_cause();
        Self::new(error.kind(), cause).at(place)
    }
}

impl From<smart_ingest::Error> for Error {
    fn from(error: smart_ingest::Error) -> Self {
        Self::new(error.kind(), &error.cause).at(format!("{}{}", error.path, error.place))
    }
}

impl From<smart_windows::Error> for Error {
    fn from(error: smart_windows::Error) -> Self {
        match error {
            smart_windows::Error::Input(error) => error.into(),
            other => Self::new(other.kind(), other),
        }
    }
}

impl From<smart_aggregate::Error> for Error {
    fn from(error: smart_aggregate::Error) -> Self {
        match error {
            smart_aggregate::Error::Store(error) => error.into(),
            other => Self::new(other.kind(), other),
        }
    }
}

impl From<smart_model::Error> for Error {
    fn from(error: smart_model::Error) -> Self {
        match &error {
            smart_model::Error::File { path, cause } => Self::new(error.kind(), cause).at(path),
            _ => Self::new(error.kind(), error),
        }
    }
}

impl From<smart_forecast::Error> for Error {
    fn from(error: smart_forecast::Error) -> Self {
        match error {
            smart_forecast::Error::Store(error) => error.into(),
            other => Self::new(other.kind(), other),
        }
    }
}

impl From<smart_train::Error> for Error {
    fn from(error: smart_train::Error) -> Self {
        match error {
            smart_train::Error::Store(error) => error.into(),
            smart_train::Error::Model(error) => error.into(),
            other => Self::new(other.kind(), other),
        }
    }
}
