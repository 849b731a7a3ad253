//! What a run's inputs say that it will do. They are there before any mark is.

use std::collections::BTreeMap;
use std::ops::Range;

use smart_core::{Error, JobId, JobSetup, Setup};
use smart_dataset::Location;

use crate::codes::{allocation, hybrid, network, workloads};
use crate::discover::discover;
use crate::error::of_input;
use crate::files::Folder;
use crate::options::RunOptions;
use crate::setup;

/// The jobs of a run's workload file, and the iterations that its director skips.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// Empty without a workload file.
    pub jobs: BTreeMap<JobId, PlannedJob>,
    /// The director's `start_iter..end_iter`.
    pub windows: Vec<Range<u32>>,
    /// Whether the director sends its server the durations that it simulates.
    pub sends_records: bool,
    /// The same for two runs that differ in their length and their director alone. None without a
    /// workload file and a config.
    pub digest: Option<u64>,
}

/// One line of the workload file.
#[derive(Clone, Debug, PartialEq)]
pub struct PlannedJob {
    /// The application's name.
    pub workload: String,
    /// Its size.
    pub ranks: usize,
    /// The count in its parameters, if it has a file of them.
    pub iterations: Option<u32>,
    /// The same for two jobs that differ in length and placement alone. None without parameters.
    pub parameters: Option<u64>,
    /// The same for two runs on one machine. None without a network config.
    pub machine: Option<u64>,
    /// By rank, its workload slot. Empty unless [`Plan::read_allocated`] found them.
    pub nodes: Vec<u32>,
    /// Its file of parameters, if that is there and cannot be read.
    pub unreadable: Option<String>,
}

impl Plan {
    /// Reads the workload file, the parameters that it names, and the network config.
    pub fn read(options: &RunOptions) -> Result<Self, Error> {
        Self::of(&Folder::list(Location::parse(&options.path).map_err(of_input)?)?, options)
    }

    /// The same of the files at the top of a folder, with each job's nodes from the `allocation`
    /// file, or else from the one with `alloc` in its name.
    pub fn read_allocated(options: &RunOptions, allocation: Option<&str>) -> Result<Self, Error> {
        let folder = Folder::list_top(Location::parse(&options.path).map_err(of_input)?)?;
        let mut plan = Self::of(&folder, options)?;
        let sizes: Vec<usize> = plan.jobs.values().map(|job| job.ranks).collect();
        let nodes = match allocation {
            Some(name) => {
                allocation::read(&folder.named(name)?.swap_remove(0).recognised()?, &sizes)?
            }
            None => allocation::find(&folder, &sizes)?,
        };
        plan.digest = plan.digest.map(|digest| digest_of(&(digest, &nodes)));
        for (job, nodes) in plan.jobs.values_mut().zip(nodes) {
            job.nodes = nodes;
        }
        Ok(plan)
    }

    fn of(folder: &Folder, options: &RunOptions) -> Result<Self, Error> {
        let inputs_alone =
            RunOptions { marks: Some(Vec::new()), samples: Some(Vec::new()), ..options.clone() };
        let found = discover(folder, &inputs_alone)?;
        let config = found.network.map(|file| network::read(file, folder)).transpose()?;
        let lines = found.workloads.map(|file| workloads::lines_of(&file, folder)).transpose()?;
        let lines = lines.unwrap_or_default();

        let mut plan = Self::from(&setup::of(config.as_ref(), &lines, options));
        if config.is_some() || !lines.is_empty() {
            let jobs = plan.jobs.values().zip(lines.values());
            let jobs =
                jobs.map(|(job, line)| (&line.name, job.ranks, job.parameters, &line.arguments));
            plan.digest =
                Some(digest_of(&(Vec::from_iter(jobs), config.as_ref().map(setup::machine))));
        }
        let training =
            config.as_ref().and_then(|config| config.switch("director", "training_enabled"));
        plan.sends_records = training == Some(true);
        for (job, line) in plan.jobs.values_mut().zip(lines.into_values()) {
            job.unreadable = line.unreadable;
        }
        let spans = config.as_ref().map_or(Ok(Vec::new()), hybrid::director_spans)?;
        plan.windows = spans.into_iter().map(|(start, end)| start..end).collect();
        Ok(plan)
    }
}

fn digest_of(value: &impl serde::Serialize) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(value).expect("it has no keys"))
}

/// Without the director and the nodes.
impl From<&Setup> for Plan {
    fn from(setup: &Setup) -> Self {
        let planned = |job: &JobSetup| PlannedJob {
            workload: job.workload.clone(),
            ranks: job.ranks,
            iterations: job.iterations,
            parameters: job.digest,
            machine: setup.machine,
            nodes: Vec::new(),
            unreadable: None,
        };
        let jobs = setup.jobs.iter().map(|job| (job.job, planned(job)));
        Self { jobs: jobs.collect(), ..Self::default() }
    }
}
