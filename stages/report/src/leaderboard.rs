//! A sweep's result, as it is stored.

use serde::{Deserialize, Serialize};

/// `leaderboard.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Leaderboard {
    /// The version of the file's format.
    pub format_version: u32,
    /// The release that wrote it.
    pub program_version: String,
    /// The keys that were swept.
    pub keys: Vec<String>,
    /// By job, and then by validation error.
    pub trials: Vec<Entry>,
    /// The combinations that no model can have.
    pub skipped: Vec<String>,
}

/// One trial on one job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// The job, as its folder is named.
    pub job: String,
    /// Its place among the job's finished trials, from 1.
    pub rank: Option<u32>,
    /// The trial's folder.
    pub trial: String,
    /// By key.
    pub values: Vec<String>,
    /// How it ended.
    pub status: Status,
    /// In percent. It decides the rank.
    pub validation_mape: Option<f64>,
    /// In percent.
    pub test_mape: Option<f64>,
    /// The least test MAPE of `mean` and `last`.
    pub baseline_mape: Option<f64>,
    /// The version of the dataset that it was trained on.
    pub dataset_version: Option<u64>,
    /// The runs that it was scored on.
    pub runs: Vec<String>,
    /// Why it has no result, or no rank.
    pub error: Option<String>,
}

/// See [`Entry::status`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It has results for the current data and config.
    Done,
    /// It ended with an error.
    Failed,
    /// The job is too short for its settings.
    Skipped,
    /// It has not run to its end.
    Missing,
}

impl Status {
    /// As in the leaderboard's files.
    pub fn name(self) -> &'static str {
        ["done", "failed", "skipped", "missing"][self as usize]
    }
}

impl Leaderboard {
    /// The version of the format that this program writes, and the newest that it reads.
    pub const FORMAT_VERSION: u32 = 1;
}
