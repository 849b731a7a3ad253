//! What a run's inputs say that it will do. They are there before any mark is.

use std::collections::BTreeMap;
use std::ops::Range;

use smart_dataset::{JobId, Location};

use crate::codes::config::Config;
use crate::codes::{allocation, hybrid, network, workloads};
use crate::discover::discover;
use crate::error::Error;
use crate::files::Folder;
use crate::options::RunOptions;

/// The jobs of a run's workload file, and the iterations that its director skips.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// Empty without a workload file.
    pub jobs: BTreeMap<JobId, PlannedJob>,
    /// The director's `start_iter..end_iter`.
    pub windows: Vec<Range<u32>>,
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
}

impl Plan {
    /// Reads the workload file, the parameters that it names, and the network config.
    pub fn read(options: &RunOptions) -> Result<Self, Error> {
        Self::of(&Folder::list(Location::parse(&options.path)?)?, options)
    }

    /// The same of the files at the top of a folder, with each job's nodes from the allocation.
    pub fn read_allocated(options: &RunOptions) -> Result<Self, Error> {
        let folder = Folder::list_top(Location::parse(&options.path)?)?;
        let mut plan = Self::of(&folder, options)?;
        let sizes: Vec<usize> = plan.jobs.values().map(|job| job.ranks).collect();
        for (job, nodes) in plan.jobs.values_mut().zip(allocation::find(&folder, &sizes)?) {
            job.nodes = nodes;
        }
        Ok(plan)
    }

    fn of(folder: &Folder, options: &RunOptions) -> Result<Self, Error> {
        let inputs_alone =
            RunOptions { marks: Some(Vec::new()), samples: Some(Vec::new()), ..options.clone() };
        let found = discover(folder, &inputs_alone)?;
        let config = found.network.map(|file| network::read(file, folder)).transpose()?;
        let machine = config.as_ref().map(machine);

        let mut jobs = BTreeMap::new();
        for (job, line) in found
            .workloads
            .map_or(Ok(BTreeMap::new()), |file| workloads::lines_of(&file, folder))?
        {
            let renamed = options.workloads.get(&job.to_string()).cloned();
            jobs.insert(
                job,
                PlannedJob {
                    workload: renamed.unwrap_or(line.name),
                    ranks: line.ranks,
                    iterations: line
                        .parameters
                        .as_ref()
                        .and_then(workloads::Parameters::iterations),
                    parameters: line.parameters.as_ref().map(workloads::Parameters::digest),
                    machine,
                    nodes: Vec::new(),
                },
            );
        }
        let spans = config.as_ref().map_or(Ok(Vec::new()), hybrid::director_spans)?;
        Ok(Self { jobs, windows: spans.into_iter().map(|(start, end)| start..end).collect() })
    }
}

/// A digest of the network's settings. Paths differ between folders, and say nothing of a machine.
fn machine(config: &Config) -> u64 {
    let of_network = config.settings.iter().filter(|setting| setting.block == "params");
    let settings: BTreeMap<&str, &str> = of_network
        .filter(|setting| !setting.key.ends_with("connections") && !setting.value.contains('/'))
        .map(|setting| (setting.key.as_str(), setting.value.as_str()))
        .collect();
    xxhash_rust::xxh3::xxh3_64(format!("{settings:?}").as_bytes())
}
