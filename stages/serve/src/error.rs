//! Why a server cannot start or go on.

use std::fmt::Display;

use smart_dataset::ErrorKind;

/// A failure of this stage. A bad request is none: it gets a reply.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct Error {
    /// What kind of failure it is.
    pub kind: ErrorKind,
    /// The file, with the line where there is one, or the address.
    pub place: String,
    /// What went wrong.
    pub cause: String,
}

impl Error {
    pub(crate) fn bad_input(place: impl Display, cause: impl Display) -> Self {
        Self { kind: ErrorKind::BadInput, place: place.to_string(), cause: cause.to_string() }
    }

    pub(crate) fn machine(place: impl Display, cause: impl Display) -> Self {
        Self { kind: ErrorKind::Machine, ..Self::bad_input(place, cause) }
    }
}
