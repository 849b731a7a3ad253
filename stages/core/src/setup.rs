//! What a run was set up to do, as a dataset remembers it. Its folder may be gone or used again.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::LinkKind;
use crate::ids::{JobId, TerminalId};

/// By a run's name, its setup.
pub type Setups = BTreeMap<String, Setup>;

/// A run's network config, workload file and allocation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// The network config, but for its paths. Keys outside `PARAMS` start with their block.
    pub settings: BTreeMap<String, String>,
    /// A digest that two runs on one machine share. None without a network config.
    pub machine: Option<u64>,
    /// The lines of the workload file, also of jobs that write no marks.
    pub jobs: Vec<JobSetup>,
}

/// One line of the workload file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobSetup {
    /// Its number.
    pub job: JobId,
    /// The application's name.
    pub workload: String,
    /// Its size.
    pub ranks: usize,
    /// The count in its parameters, if it has a file of them.
    pub iterations: Option<u32>,
    /// What its marks mean.
    #[serde(default)]
    pub marking: Marking,
    /// The parameters in that file, and as `arguments` the rest of its line.
    pub parameters: BTreeMap<String, String>,
    /// A digest that two jobs share if they differ in length and placement alone. None without such
    /// a file.
    pub digest: Option<u64>,
    /// By rank. Empty without an allocation file.
    pub terminals: Vec<TerminalId>,
}

/// How a workload marks its iterations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Marking {
    /// Once at the end of each.
    #[default]
    Once,
    /// Once at the end of each, but each does more work than the one before.
    Growing,
    /// Twice, so that every second mark ends an iteration.
    Twice,
    /// Not at all. The job is background traffic.
    Never,
    /// It writes marks that are no iterations. The job is background traffic.
    Meaningless,
}

impl Marking {
    /// Whether the job is expected to have iterations.
    pub fn has_iterations(self) -> bool {
        !matches!(self, Self::Never | Self::Meaningless)
    }
}

impl Setup {
    /// A job's line of the workload file.
    pub fn job(&self, job: JobId) -> Option<&JobSetup> {
        self.jobs.iter().find(|line| line.job == job)
    }

    /// The bytes a nanosecond that a link of some kind carries, if the config says.
    pub fn bandwidth(&self, kind: LinkKind) -> Option<f64> {
        const BYTES_PER_NS_OF_GIB: f64 = 1.073_741_824;
        let key = ["local_bandwidth", "global_bandwidth", "cn_bandwidth"][kind as usize];
        Some(self.number(key)? * BYTES_PER_NS_OF_GIB)
    }

    /// A setting of the config, if it is a number above 0.
    pub fn number(&self, key: &str) -> Option<f64> {
        self.settings.get(key)?.trim().parse().ok().filter(|number| (1e-9..1e18).contains(number))
    }
}

impl JobSetup {
    /// The key among its `parameters` that holds the rest of its line.
    pub const ARGUMENTS: &str = "arguments";

    /// Whether it is CODES's own background traffic, which goes on until all applications have ended.
    pub fn is_synthetic(&self) -> bool {
        self.digest.is_none() && self.workload.starts_with("synthetic")
    }
}
