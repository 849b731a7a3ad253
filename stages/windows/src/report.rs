//! What an update did.

use serde::{Deserialize, Serialize};

/// The result of [`crate::update`].
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The dataset's newest version. Only the first process knows it, and none may exist.
    pub version: Option<u64>,
    /// In the order of the request.
    pub runs: Vec<RunReport>,
}

/// What became of one run, or would in a dry run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunReport {
    /// The run's name.
    pub name: String,
    /// In one word.
    pub outcome: Outcome,
    /// Windows that were computed.
    pub computed: usize,
    /// Windows that were kept from the version before.
    pub reused: usize,
    /// Port samples that the computed windows were made from.
    pub samples_read: u64,
    /// What was dropped, guessed or not covered.
    pub warnings: Vec<String>,
    /// Why it failed.
    pub error: Option<String>,
}

/// See [`RunReport::outcome`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It is new to the dataset.
    Built,
    /// Its files or settings changed.
    Updated,
    /// Nothing had to be read.
    Unchanged,
    /// Its input is bad. What the dataset held of it stays.
    #[default]
    Failed,
}

impl Outcome {
    /// Whether it makes a new version.
    pub fn changes(self) -> bool {
        matches!(self, Self::Built | Self::Updated)
    }
}
