//! A case: the simulator's inputs. They say what a run will do, and are there before any mark is.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use smart_core::{Error, JobId, JobSetup, Setup};
use smart_dataset::Location;

use super::config::{Config, Setting};
use super::{allocation, dragonfly, hybrid, lp_groups, network, workloads};
use crate::Topology;
use crate::discover::{Found, discover};
use crate::error::of_input;
use crate::files::{Folder, InputFile};
use crate::options::RunOptions;
use crate::placement::Placement;

/// A network config, a workload file, and the files of parameters that this names.
#[derive(Default)]
pub struct Case {
    /// What a dataset keeps of them.
    pub setup: Setup,
    /// By job, its file of parameters, if that is there and cannot be read.
    pub unreadable: BTreeMap<JobId, String>,
    /// By job and rank, the workload slot. Empty without an allocation file.
    pub nodes: Vec<Vec<u32>>,
    pub(crate) config: Option<Config>,
    /// The settings one folder above the run, if its workload file is among them.
    above: Vec<InputFile>,
}

/// A case as the director's server needs it.
pub struct HybridCase {
    /// Its machine and its jobs.
    pub setup: Setup,
    /// By job and rank, the workload slot. Empty without an allocation file.
    pub nodes: Vec<Vec<u32>>,
    /// The director's `start_iter..end_iter`.
    pub skipped: Vec<Range<u32>>,
    /// Whether the director sends its server the durations that it simulates.
    pub sends_records: bool,
    /// A digest that two cases share if they differ in their length and their director alone. None
    /// without a workload file and a config.
    pub digest: Option<u64>,
}

impl Case {
    /// Reads the case in a run's folder. Its jobs get no terminals.
    pub fn read(options: &RunOptions) -> Result<Self, Error> {
        Self::find(&Folder::list(Location::parse(&options.path).map_err(of_input)?)?, options)
    }

    /// Reads the inputs at the top of a folder, with the machine's ports and the jobs' terminals.
    /// `allocation` may name the allocation file.
    pub fn read_placed(
        options: &RunOptions,
        allocation: Option<&str>,
    ) -> Result<(Self, Topology), Error> {
        let folder = Folder::list_top(Location::parse(&options.path).map_err(of_input)?)?;
        let mut case = Self::find(&folder, options)?;
        let lacks =
            |what: &str| Error::bad_input(format!("the case has no {what}")).at(&folder.location);
        let config = case.config.as_ref().ok_or_else(|| lacks("network config"))?;
        dragonfly::check_supported(config)?;
        let topology = dragonfly::topology(config, dragonfly::connection_files(config, &folder)?)?;
        let placement = lp_groups::slots(config)?.placement.within(Some(&topology));
        case.nodes = case.read_nodes(&folder, allocation)?;
        case.set_terminals(&placement);
        if case.nodes.is_empty() {
            return Err(lacks("workload file, or no allocation file with `alloc` in its name"));
        }
        if let Some(job) = case.setup.jobs.iter().find(|job| job.terminals.is_empty()) {
            let cause =
                format!("its allocation puts job {} on a node outside the machine", job.job);
            return Err(Error::bad_input(cause).at(&folder.location));
        }
        let mut taken = BTreeSet::new();
        if let Some(node) = case.nodes.iter().flatten().find(|&&node| !taken.insert(node)) {
            let cause = format!("its allocation gives node {node} to two ranks");
            return Err(Error::bad_input(cause).at(&folder.location));
        }
        Ok((case, topology))
    }

    fn find(folder: &Folder, options: &RunOptions) -> Result<Self, Error> {
        let inputs_alone =
            RunOptions { marks: Some(Vec::new()), samples: Some(Vec::new()), ..options.clone() };
        Self::of(&discover(folder, &inputs_alone)?, folder, options)
    }

    pub(crate) fn of(found: &Found, folder: &Folder, options: &RunOptions) -> Result<Self, Error> {
        let mut case = Self { above: found.above.clone(), ..Self::default() };
        if let Some(file) = found.network.clone() {
            let config = network::read(file, folder)?;
            case.setup = setup_of(&config);
            case.config = Some(config);
        }
        if let Some(file) = &found.workloads {
            case.setup.jobs = workloads::read(file, folder, &found.texts, &mut case.unreadable)?;
        }
        for job in &mut case.setup.jobs {
            if let Some(name) = options.workloads.get(&job.job.to_string()) {
                job.workload.clone_from(name);
            }
        }
        Ok(case)
    }

    /// The iteration from which the director skips a job to its end, if it does. The job's last
    /// mark is that of this iteration.
    pub fn skipped_to_end_from(&self, planned: u32) -> Option<u32> {
        let spans = hybrid::director_spans(self.config.as_ref()?).ok()?;
        // The director waits for the records of five iterations.
        let starts =
            spans.into_iter().filter(|&(_, to)| planned <= to).map(|(from, _)| from.max(4));
        starts.filter(|start| start + 1 < planned).min()
    }

    /// Whether its director is set to skip iterations.
    pub fn is_hybrid(&self) -> bool {
        let spans = self.config.as_ref().map(hybrid::predicted_iterations);
        spans.is_some_and(|spans| !spans.is_ok_and(|spans| spans.is_empty()))
    }

    /// Gives the jobs their terminals, if the folder has an allocation file.
    pub(crate) fn allocate(&mut self, folder: &Folder, placement: &Placement) -> Result<(), Error> {
        self.nodes = self.read_nodes(folder, None)?;
        self.set_terminals(placement);
        Ok(())
    }

    fn set_terminals(&mut self, placement: &Placement) {
        for (job, nodes) in self.setup.jobs.iter_mut().zip(&self.nodes) {
            let terminals = nodes.iter().map(|&node| placement.terminal(node));
            job.terminals = terminals.collect::<Option<_>>().unwrap_or_default();
        }
    }

    /// By job, its slots, from the `named` file or else from the one with `alloc` in its name.
    fn read_nodes(&self, folder: &Folder, named: Option<&str>) -> Result<Vec<Vec<u32>>, Error> {
        let sizes = Vec::from_iter(self.setup.jobs.iter().map(|job| job.ranks));
        match named {
            Some(name) => {
                allocation::read(&folder.named(name)?.swap_remove(0).recognised()?, &sizes)
            }
            None => allocation::find(folder, &self.above, &sizes),
        }
    }
}

impl HybridCase {
    /// Reads the files at the top of a folder. `allocation` may name the allocation file.
    pub fn read(options: &RunOptions, allocation: Option<&str>) -> Result<Self, Error> {
        let folder = Folder::list_top(Location::parse(&options.path).map_err(of_input)?)?;
        let case = Case::find(&folder, options)?;
        let mut skipped = Vec::new();
        let mut sends_records = false;
        if let Some(config) = &case.config {
            skipped.extend(hybrid::director_spans(config)?.into_iter().map(|(from, to)| from..to));
            sends_records = hybrid::is_switched_on(config, "training_enabled");
        }
        let nodes = case.read_nodes(&folder, allocation)?;
        let digest = digest(&case.setup, &nodes);
        Ok(Self { setup: case.setup, nodes, skipped, sends_records, digest })
    }
}

/// The journal of `serve` stores it, so what it covers must stay as it is.
fn digest(setup: &Setup, nodes: &[Vec<u32>]) -> Option<u64> {
    if setup.machine.is_none() && setup.jobs.is_empty() {
        return None;
    }
    let mut jobs = Vec::new();
    for job in &setup.jobs {
        jobs.push((&job.workload, job.ranks, job.digest, job.parameters.get(JobSetup::ARGUMENTS)));
    }
    let text = serde_json::to_vec(&(jobs, setup.machine, nodes)).expect("it has no keys");
    Some(xxhash_rust::xxh3::xxh3_64(&text))
}

/// A setup that has a config's settings, and no jobs yet.
pub(super) fn setup_of(config: &Config) -> Setup {
    let settings = portable(config).map(named).collect();
    Setup { settings, machine: Some(machine(config)), jobs: Vec::new() }
}

fn named(setting: &Setting) -> (String, String) {
    match setting.block.rsplit('/').next() {
        Some("params") | None => (setting.key.clone(), setting.value.clone()),
        Some(block) => (format!("{block}.{}", setting.key), setting.value.clone()),
    }
}

/// Paths differ between folders, and say nothing of a machine.
fn portable(config: &Config) -> impl Iterator<Item = &Setting> {
    let is_path =
        |setting: &Setting| setting.key.ends_with("connections") || setting.value.contains('/');
    config.settings.iter().filter(move |setting| !is_path(setting))
}

/// A digest of the network's settings. Datasets store it, so its text must stay as it is.
fn machine(config: &Config) -> u64 {
    let settings: BTreeMap<&str, &str> = portable(config)
        .filter(|setting| setting.block == "params")
        .map(|setting| (setting.key.as_str(), setting.value.as_str()))
        .collect();
    xxhash_rust::xxh3::xxh3_64(format!("{settings:?}").as_bytes())
}
