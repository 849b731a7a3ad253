//! Where a worker writes a run, and whom it answers to.

use smart_core::{Error, JobId};
use smart_dataset::{Draft, Store};

use crate::Progress;

/// Where one worker writes one run.
pub(crate) struct Target<'a> {
    pub(crate) store: &'a Store,
    pub(crate) draft: &'a Draft,
    pub(crate) run: &'a str,
    /// The run's position in the request.
    pub(crate) number: usize,
    /// How many are at work, on this run or on others.
    pub(crate) workers: usize,
    /// None unless this worker tells the user how the run is going.
    pub(crate) progress: Option<&'a Progress>,
    pub(crate) is_stopped: fn() -> bool,
}

impl Target<'_> {
    /// Stores what `encode` makes for `path`, and returns the file's name.
    pub(crate) fn put(
        &self,
        path: &str,
        encode: impl FnOnce(&Store, &str) -> Result<Vec<u8>, smart_core::Error>,
    ) -> Result<String, smart_core::Error> {
        self.store.put_part(path, encode(self.store, path)?)
    }

    pub(crate) fn path(&self, table: &str, job: JobId, first: u32) -> String {
        self.named(table, &format!("-job{job}-{first:08}"))
    }

    pub(crate) fn check_not_stopped(&self) -> Result<(), Error> {
        if (self.is_stopped)() {
            Err(Error::machine("stopped by a signal".to_owned()))
        } else {
            Ok(())
        }
    }

    pub(crate) fn named(&self, table: &str, rest: &str) -> String {
        let name: String = self.run.chars().take(64).collect();
        self.draft.path(table, &format!("{name}-{}{rest}", self.number))
    }
}
