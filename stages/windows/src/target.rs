//! The names of the files that a worker writes.

use smart_dataset::{Draft, JobId, Store};

/// Where one worker writes one run.
pub(crate) struct Target<'a> {
    pub(crate) store: &'a Store,
    pub(crate) draft: &'a Draft,
    pub(crate) run: &'a str,
    /// The run's position in the request.
    pub(crate) number: usize,
    pub(crate) worker: usize,
    pub(crate) progress: &'a dyn Fn(&str, f64),
}

impl Target<'_> {
    /// Stores what `encode` makes for `path`, and returns the file's name.
    pub(crate) fn put(
        &self,
        path: &str,
        encode: impl FnOnce(&Store, &str) -> Result<Vec<u8>, smart_dataset::Error>,
    ) -> Result<String, smart_dataset::Error> {
        self.store.put_part(path, encode(self.store, path)?)
    }

    pub(crate) fn path(&self, table: &str, job: JobId, first: u32, piece: usize) -> String {
        self.named(table, &format!("-job{job}-{first:08}-{}-{piece}", self.worker))
    }

    pub(crate) fn named(&self, table: &str, rest: &str) -> String {
        let name: String = self.run.chars().take(64).collect();
        self.draft.path(table, &format!("{name}-{}{rest}", self.number))
    }
}
