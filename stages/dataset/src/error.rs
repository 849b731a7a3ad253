//! What can go wrong in a store, always with the location.

/// A failure to read or write stored data.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The text is no location that a store can open.
    #[error("{url}: {cause}")]
    Location {
        /// The location as given.
        url: String,
        /// Why it cannot be used.
        cause: String,
    },
    /// Nothing is stored there.
    #[error("{url}: not found")]
    NotFound {
        /// The missing object.
        url: String,
    },
    /// The location holds no committed dataset.
    #[error("{url}: no dataset here (no manifest.json); make one with `smart dataset`")]
    NoDataset {
        /// The location as given.
        url: String,
    },
    /// An object is there, but is not what its name promises.
    #[error("{url}: {cause}")]
    Damaged {
        /// The object.
        url: String,
        /// What is wrong with it.
        cause: String,
    },
    /// Another writer committed first.
    #[error(
        "{url}: another writer committed version {version} first, so nothing of this call was \
         kept; run it again"
    )]
    Conflict {
        /// The dataset.
        url: String,
        /// The version that both meant to write.
        version: u64,
    },
    /// The file system or the server failed.
    #[error("{url}: {cause}")]
    Backend {
        /// The object that was being read or written.
        url: String,
        /// The back end's words.
        cause: String,
    },
}

impl Error {
    /// Whether the user's arguments or data are at fault, and not the machine.
    pub fn is_bad_input(&self) -> bool {
        !matches!(self, Self::Conflict { .. } | Self::Backend { .. })
    }
}

/// The result of a read, with none for an object that is not there.
pub fn optional<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(Error::NotFound { .. }) => Ok(None),
        other => other.map(Some),
    }
}
