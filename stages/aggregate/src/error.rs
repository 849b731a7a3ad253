//! Why something cannot be aggregated.

use smart_dataset::ErrorKind;

/// A failure of this stage.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The store failed, or what it holds is damaged.
    #[error(transparent)]
    Store(#[from] smart_dataset::Error),
    /// The options do not go with the data.
    #[error("{0}")]
    Request(String),
    /// The work would not fit in memory.
    #[error(
        "{resources} resources over {slices} slices need about {needed_mb:.0} MB, and \
         {limit_mb:.0} MB are allowed. Memory grows with the square of the slices: use fewer \
         --slices, more --phases, or a higher --memory-mb"
    )]
    TooLarge {
        /// The leaves of the tree.
        resources: usize,
        /// The slices of time.
        slices: usize,
        /// The estimate, for one thread.
        needed_mb: f64,
        /// The limit.
        limit_mb: f64,
    },
}

impl Error {
    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Store(error) => error.kind(),
            Self::Request(_) | Self::TooLarge { .. } => ErrorKind::BadInput,
        }
    }

    /// Whether the user's arguments or data are at fault, and not the machine.
    pub fn is_bad_input(&self) -> bool {
        self.kind().is_bad_input()
    }
}
