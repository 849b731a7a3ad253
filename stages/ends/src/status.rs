//! Where a run stands, and when its jobs will end.

use std::collections::BTreeMap;

use serde::Serialize;
use smart_core::{JobId, Nanos};
use smart_forecast::ends::Change;

use crate::wall::WallClock;

/// A run at one moment.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Status {
    /// The end of the newest iteration of any job, in simulated time.
    pub now_ns: Nanos,
    /// Whether every job has done what was planned.
    pub ended: bool,
    /// Whether the times are simulated ones.
    #[serde(skip)]
    pub is_simulated: bool,
    /// How long it has taken, and will take.
    #[serde(flatten)]
    pub wall: WallClock,
    /// The jobs that write marks.
    pub jobs: Vec<JobStatus>,
    /// What the forecasts cannot know, in sentences.
    pub notes: Vec<String>,
}

/// One job.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct JobStatus {
    /// Its number.
    pub job: JobId,
    /// The application's name.
    pub workload: Option<String>,
    /// The iterations that all its ranks have finished. A log that leaves some out counts them all.
    pub done: u32,
    /// The iterations that it is to do.
    pub planned: Option<u32>,
    /// When its last rank ends, in simulated time. None without a plan or a pace, and where only
    /// the bounds can be told.
    pub end_ns: Option<Nanos>,
    /// The lower bound of the 90 % interval.
    pub low_ns: Option<Nanos>,
    /// The upper bound.
    pub high_ns: Option<Nanos>,
    /// Where iterations were skipped, when it would have ended without that. The bounds hold this
    /// too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub full_end_ns: Option<Nanos>,
    /// Whether the director has skipped the rest of it, and no file says when that ended.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rest_skipped: bool,
    /// The latest step in its pace.
    pub pace_change: Option<Change>,
    /// The earlier runs whose paces were used for it.
    pub lent_by: Vec<String>,
    /// The network during its newest sampled iteration, where that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<NetworkStatus>,
}

/// The network during one iteration.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NetworkStatus {
    /// The iteration.
    pub iteration: u32,
    /// By class of links and by counter, the mean of a port's samples.
    pub means: BTreeMap<&'static str, BTreeMap<String, f32>>,
}

impl JobStatus {
    /// What sentences call it.
    pub fn name(&self) -> String {
        self.job.name(self.workload.as_deref())
    }
}
