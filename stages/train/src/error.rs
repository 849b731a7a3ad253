//! Why training or evaluation stopped.

use smart_dataset::ErrorKind;

/// A failure of this stage.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The store failed, or what it holds is damaged.
    #[error(transparent)]
    Store(#[from] smart_dataset::Error),
    /// The network cannot be built.
    #[error(transparent)]
    Model(#[from] smart_model::Error),
    /// The settings or the chosen runs do not go together.
    #[error("{0}")]
    Request(String),
    /// A job has too few iterations for the model's windows.
    #[error("{0}")]
    TooShort(String),
    /// The folder holds the results of something else.
    #[error("{0}")]
    Occupied(String),
    /// A signal asked the processes to stop.
    #[error("stopped by a signal {0}; the same command resumes")]
    Stopped(String),
    /// The loss is no longer a number.
    #[error("the loss is not finite {0}")]
    Diverged(String),
}

impl Error {
    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Store(error) => error.kind(),
            Self::Model(error) => error.kind(),
            Self::Request(_) => ErrorKind::Unfit,
            Self::TooShort(_) => ErrorKind::TooShort,
            Self::Occupied(_) => ErrorKind::Occupied,
            Self::Stopped(_) => ErrorKind::Stopped,
            Self::Diverged(_) => ErrorKind::Diverged,
        }
    }

    /// Whether the user's arguments or data are at fault, and not the machine.
    pub fn is_bad_input(&self) -> bool {
        self.kind().is_bad_input()
    }
}

impl From<smart_forecast::Error> for Error {
    fn from(error: smart_forecast::Error) -> Self {
        match error {
            smart_forecast::Error::Store(error) => Self::Store(error),
            smart_forecast::Error::Diverged { place } => Self::Diverged(place),
            smart_forecast::Error::NoPast { .. } => Self::TooShort(error.to_string()),
            _ => Self::Request(error.to_string()),
        }
    }
}
