//! Every way in which a command can fail, and its exit status.

/// The exit status for bad usage, config or input.
pub(crate) const BAD_INPUT: u8 = 2;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Failed(String),
    #[error("{place}: {cause}")]
    Config { place: String, cause: String },
    #[error("{path}: {cause}")]
    Write { path: String, cause: std::io::Error },
    #[error("the processes cannot connect to each other: {0}")]
    Connect(std::io::Error),
    #[error(transparent)]
    Store(#[from] smart_dataset::Error),
    #[error(transparent)]
    Input(#[from] smart_ingest::Error),
    #[error(transparent)]
    Aggregate(#[from] smart_aggregate::Error),
    #[error(transparent)]
    Windows(#[from] smart_windows::Error),
    #[error(transparent)]
    Model(#[from] smart_model::Error),
    #[error(transparent)]
    Train(#[from] smart_train::Error),
}

impl Error {
    pub(crate) fn status(&self) -> u8 {
        let is_bad_input = match self {
            Self::Usage(_) | Self::Config { .. } | Self::Input(_) => true,
            Self::Aggregate(error) => error.is_bad_input(),
            Self::Failed(_) | Self::Write { .. } | Self::Connect(_) => false,
            Self::Store(error) => error.is_bad_input(),
            Self::Windows(error) => error.is_bad_input(),
            Self::Model(error) => error.is_bad_input(),
            Self::Train(error) => error.is_bad_input(),
        };
        if is_bad_input { BAD_INPUT } else { 1 }
    }
}
