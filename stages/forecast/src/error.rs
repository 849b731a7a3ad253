//! Why there is no forecast.

use smart_dataset::{ErrorKind, Nanos};

/// A failure of this stage.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The port features could not be read.
    #[error(transparent)]
    Store(#[from] smart_dataset::Error),
    /// A duration is zero, negative or no number.
    #[error(
        "iteration {iteration} of rank {rank} takes {duration_ns} ns, so its relative error has \
         no meaning"
    )]
    Duration {
        /// The iteration's number.
        iteration: u32,
        /// The rank.
        rank: usize,
        /// What it took.
        duration_ns: Nanos,
    },
    /// An iteration has other ranks than the job.
    #[error("iteration {iteration} has {found} ranks, not {expected}")]
    Ranks {
        /// The iteration's number.
        iteration: u32,
        /// Its ranks.
        found: usize,
        /// The job's.
        expected: usize,
    },
    /// Nothing has happened yet.
    #[error("{job} has not finished an iteration, so there is nothing to forecast from")]
    NoPast {
        /// The history's name.
        job: String,
    },
    /// A network's output is no longer a number.
    #[error("the loss is not finite {place}")]
    Diverged {
        /// What the network was doing, and on which job.
        place: String,
    },
    /// A saved state is damaged, or is another forecaster's.
    #[error("{cause}")]
    State {
        /// What is wrong with it.
        cause: String,
    },
}

impl Error {
    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Store(error) => error.kind(),
            Self::Duration { .. } | Self::Ranks { .. } => ErrorKind::Unfit,
            Self::NoPast { .. } => ErrorKind::TooShort,
            Self::Diverged { .. } => ErrorKind::Diverged,
            Self::State { .. } => ErrorKind::BadInput,
        }
    }

    pub(crate) fn state(cause: impl ToString) -> Self {
        Self::State { cause: cause.to_string() }
    }
}
