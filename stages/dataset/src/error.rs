//! The errors that several parts of the store give.

use std::fmt::Display;

use smart_core::{Error, ErrorKind};

/// The error for a location that holds no committed dataset.
pub fn no_dataset(location: impl Display) -> Error {
    let cause = "no dataset here (no manifest.json); make one with `smart dataset`";
    Error::new(ErrorKind::BadLocation, cause).at(location)
}

pub(crate) fn not_found(url: impl Display) -> Error {
    Error::new(ErrorKind::NotFound, "not found").at(url)
}

pub(crate) fn bad_location(url: impl Display, cause: impl Display) -> Error {
    Error::new(ErrorKind::BadLocation, cause).at(url)
}

/// The result of a read, with none for an object that is not there.
pub fn optional<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
