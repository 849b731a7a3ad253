//! Why a dataset could not be updated.

use serde::{Deserialize, Serialize};
use smart_dataset::ErrorKind;

/// A failure of one run, or of the whole update. It can travel between processes.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum Error {
    /// A run's files are at fault.
    #[error(transparent)]
    Input(#[from] smart_ingest::Error),
    /// The dataset's location, or what is stored there, is at fault.
    #[error("{0}")]
    Location(String),
    /// The store or the network failed.
    #[error("{0}")]
    Machine(String),
}

impl Error {
    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Input(error) => error.kind(),
            Self::Location(_) => ErrorKind::BadInput,
            Self::Machine(_) => ErrorKind::Machine,
        }
    }

    /// Whether the user's arguments or data are at fault, and not the machine.
    pub fn is_bad_input(&self) -> bool {
        self.kind().is_bad_input()
    }
}

impl From<smart_dataset::Error> for Error {
    fn from(error: smart_dataset::Error) -> Self {
        let kind = if error.is_bad_input() { Self::Location } else { Self::Machine };
        kind(error.to_string())
    }
}
