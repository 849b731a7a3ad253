//! What a run's folder says, and the director does not.

use std::ops::Range;

use smart_core::{JobId, LongIterations};
use smart_forecast::Forecaster;
use smart_forecast::ends::Prior;

/// Is asked at a simulation's first record or question, since its folder may not be there before.
pub type Describe = Box<dyn FnMut() -> Description>;

/// A simulation. By default nothing is known, and nodes that keep step are taken for a job.
#[derive(Default)]
pub struct Description {
    /// The jobs that write marks.
    pub jobs: Vec<DescribedJob>,
    /// The director's `start_iter..end_iter`, in order.
    pub windows: Vec<Range<u32>>,
    /// Whether the director is known to send no records.
    pub is_silent: bool,
    /// A digest of the inputs that decide the jobs' paces. None where there are none to read.
    pub inputs: Option<u64>,
}

/// One job.
pub struct DescribedJob {
    /// Its line in the workload file.
    pub job: JobId,
    /// The application's name.
    pub workload: String,
    /// Its compute nodes, which the director calls clients.
    pub nodes: Vec<u32>,
    /// The iterations that it is to do.
    pub planned: Option<u32>,
    /// What earlier runs say of it.
    pub prior: Prior,
    /// What its skeleton is known to do at a period.
    pub long_iterations: Option<LongIterations>,
    /// A trained forecaster for it.
    pub forecaster: Option<Box<dyn Forecaster>>,
}
