//! Why training or evaluation stopped.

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
    /// Whether the user's arguments or data are at fault, and not the machine.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Store(error) => error.is_bad_input(),
            Self::Model(error) => error.is_bad_input(),
            Self::Request(_) | Self::TooShort(_) | Self::Occupied(_) => true,
            Self::Diverged(_) | Self::Stopped(_) => false,
        }
    }
}
