//! What a caller asks of an update.

use std::collections::BTreeMap;
use std::sync::Arc;

use smart_core::traffic::Summary;
use smart_dataset::Store;
use smart_ingest::RunOptions;

/// Is told a run's name and the share of its samples that has been read.
pub type Progress = Arc<dyn Fn(&str, f64) + Send + Sync>;

/// What to build. Every process gives the same.
#[derive(Clone)]
pub struct Request {
    /// Where the dataset is. Its other runs stay.
    pub store: Store,
    /// The runs to add or bring up to date.
    pub runs: Vec<RunOptions>,
    /// By run, and by a job's number or workload, how it communicates.
    pub communication: BTreeMap<String, BTreeMap<String, Summary>>,
    /// Plan, but write nothing.
    pub dry_run: bool,
    /// Compute only this many of each job's last windows.
    pub newest_windows: Option<usize>,
    /// Called on the first process.
    pub progress: Progress,
}

impl Request {
    /// All windows of these runs, without a word of progress.
    pub fn new(store: Store, runs: Vec<RunOptions>) -> Self {
        Self {
            store,
            runs,
            communication: BTreeMap::new(),
            dry_run: false,
            newest_windows: None,
            progress: Arc::new(|_, _| {}),
        }
    }
}

/// How an update treats what is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdatePolicy {
    /// A run becomes whatever its files now hold.
    Follow,
    /// A run that would lose samples, jobs or iterations fails.
    Keep,
    /// As `Follow`, but it trusts nothing stored: it reads every part of the runs, rebuilds those
    /// that are damaged or have no checksums, and gets past manifests that are lost.
    Overwrite,
}

/// What an update may replace, how often it commits, and when it stops.
#[derive(Clone, Copy, Debug)]
pub struct UpdateOptions {
    /// What it does to stored runs.
    pub policy: UpdatePolicy,
    /// How long finished runs may wait to be committed.
    pub commit_seconds: f64,
    /// Says whether this process was asked to stop. Then all commit the finished runs, and fail.
    pub is_stopped: fn() -> bool,
}

impl Default for UpdateOptions {
    fn default() -> Self {
        Self { policy: UpdatePolicy::Follow, commit_seconds: 60.0, is_stopped: || false }
    }
}
