//! From runs to a dataset: ingest and windows, on all processes.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smart_core::traffic::Summary;
use smart_core::{Error, ErrorKind};
use smart_dataset::{Dataset, Location, Pruned, Store};
use smart_forecast::History;
use smart_ingest::RunOptions;
use smart_windows::{Network, Report, Request, RunReport, UpdateOptions, UpdatePolicy};

use crate::pipeline::Pipeline;
use crate::warnings::Warnings;
use crate::{layout, patterns, runs, signals};

/// What `smart dataset` is asked.
#[derive(Clone, Debug, Default)]
pub struct DatasetRequest {
    /// Folders or globs; none for the config's runs.
    pub runs: Vec<String>,
    /// None for `dataset` in the config's `out`.
    pub out: Option<String>,
    /// Plan, but write nothing.
    pub dry_run: bool,
    /// Remove the versions beyond `dataset.keep`.
    pub prune: bool,
}

/// What it did, or would do.
pub struct DatasetUpdate {
    /// Where the dataset is.
    pub store: Store,
    /// What became of each run.
    pub report: Report,
    /// Only the first process prunes.
    pub pruned: Option<Pruned>,
}

/// The kind of failure that an update's bad runs amount to, if it has any.
pub fn failure(update: &Report) -> Option<ErrorKind> {
    update.runs.iter().any(|run| run.error.is_some()).then_some(ErrorKind::BadInput)
}

/// Runs with how their jobs communicate.
#[derive(Default, Serialize, Deserialize)]
struct Described {
    runs: Vec<RunOptions>,
    /// By run and job.
    communication: BTreeMap<String, BTreeMap<String, Summary>>,
    /// The names of the runs whose record cannot be read, with why.
    unreadable: Vec<(String, Error)>,
}

impl Pipeline<'_> {
    /// Adds runs to a dataset, or brings them up to date.
    pub fn dataset(&self, request: &DatasetRequest) -> Result<DatasetUpdate, Error> {
        let store = match (&request.out, &self.config.out) {
            (Some(url), _) => Store::open(url)?,
            (None, Some(out)) => Store::open(out)?.within(layout::DATASET)?,
            (None, None) => return Err(Error::bad_input("say where the dataset goes with --out")),
        };
        let runs = runs::resolve(self.config, &request.runs)?;
        if runs.is_empty() {
            if !request.prune {
                return Err(Error::bad_input(
                    "name the folders of runs, or a config with [[runs]]",
                ));
            }
            // A first writer that failed has left parts, and no dataset.
            if smart_dataset::prune(&store, usize::MAX, true)?.parts == 0 {
                Dataset::open(&store)?;
            }
        }
        let report = self.update_dataset(&store, runs, request.dry_run)?;

        let mut pruned = None;
        if request.prune && self.processes.is_first() {
            // A dry run has not committed the version that would take one of the kept places.
            let pending = request.dry_run && report.runs.iter().any(|run| run.outcome.changes());
            let keep = self.config.dataset.keep.saturating_sub(pending.into());
            pruned = Some(smart_dataset::prune(&store, keep, request.dry_run)?);
        }
        Ok(DatasetUpdate { store, report, pruned })
    }

    /// The history of each job of a run, from its marks alone. Nothing is stored.
    pub fn histories(&self, run: &str) -> Result<Vec<History>, Error> {
        let marks_alone =
            RunOptions { samples: Some(Vec::new()), ..runs::single(self.config, run)? };
        let dataset = self.read_in_memory(marks_alone, 0)?;
        let run = &dataset.manifest.runs[0];
        run.warnings.iter().for_each(|warning| log::warn!("{warning}"));
        run.jobs.iter().map(|job| smart_train::history(&dataset.store, run, job)).collect()
    }

    /// Updates a dataset, and logs each run's warnings and error.
    pub(crate) fn update_dataset(
        &self,
        store: &Store,
        runs: Vec<RunOptions>,
        dry_run: bool,
    ) -> Result<Report, Error> {
        // A glob may have found other folders on another node, so the first process decides.
        let Described { runs, communication, unreadable } =
            self.processes.decide(|| describe(runs));
        let folders =
            BTreeMap::from_iter(runs.iter().map(|run| (run.run_name(), run.path.clone())));
        let policy =
            if self.config.overwrite { UpdatePolicy::Overwrite } else { UpdatePolicy::Keep };
        let request = Request { communication, dry_run, ..self.request(store, runs) };
        let commit_seconds = self.config.dataset.commit_seconds.into();
        let options = UpdateOptions { policy, commit_seconds, is_stopped: signals::has_come };
        let network = self.network()?;
        let mut report = signals::deferred(|| smart_windows::update(network, request, options))?;

        for (name, error) in unreadable {
            if !error.is_bad_input() {
                return Err(error);
            }
            report.runs.push(RunReport {
                name,
                error: Some(error.to_string()),
                ..Default::default()
            });
        }
        let mut warnings = Warnings::default();
        for run in &report.runs {
            warnings.add(folders.get(&run.name).unwrap_or(&run.name), &run.warnings);
        }
        warnings.log();
        for error in report.runs.iter().filter_map(|run| run.error.as_ref()) {
            log::error!("{error}");
        }
        Ok(report)
    }

    /// A dataset in this process's memory, with only the last `windows` windows of each job.
    pub(crate) fn read_in_memory(&self, run: RunOptions, windows: usize) -> Result<Dataset, Error> {
        let store = Store::in_memory();
        let request = Request { newest_windows: Some(windows), ..self.request(&store, vec![run]) };
        let network = Network::alone(self.processes.workers());
        let mut report = smart_windows::update(network, request, UpdateOptions::default())?;
        if let Some(error) = report.runs.remove(0).error {
            return Err(Error::bad_input(error));
        }
        Dataset::open(&store)
    }

    /// Opens the same version on every process, though a writer may commit meanwhile.
    pub(crate) fn find_dataset(&self, store: &Store) -> Result<Option<Dataset>, Error> {
        self.processes.wait();
        let found = Dataset::find(store)?;
        let version = found.as_ref().map(|dataset| dataset.manifest.version);
        match self.processes.decide(|| version) {
            agreed if agreed == version => Ok(found),
            agreed => Ok(agreed.map(|version| Dataset::at(store, version)).transpose()?),
        }
    }

    /// As [`Self::find_dataset`], for one that must be there.
    pub(crate) fn open_dataset(&self, url: &str) -> Result<Dataset, Error> {
        let store = Store::open(url)?;
        self.find_dataset(&store)?.ok_or_else(|| smart_dataset::no_dataset(&store))
    }

    /// Connects the processes for a dataflow.
    pub(crate) fn network(&self) -> Result<Network, Error> {
        let processes = self.processes;
        let sockets = processes.connect(self.config.dataflow.interface.as_deref())?;
        let threads = processes.all_gather(&processes.workers()).into_iter().min().unwrap_or(1);
        Ok(Network { threads, neighbours: processes.on_this_node(), sockets })
    }

    fn request(&self, store: &Store, runs: Vec<RunOptions>) -> Request {
        Request { progress: Arc::new(self.progress), ..Request::new(store.clone(), runs) }
    }
}

fn describe(runs: Vec<RunOptions>) -> Described {
    let mut described = Described::default();
    for run in runs {
        match summaries(&run) {
            Ok(summaries) => {
                described.communication.insert(run.run_name(), summaries);
                described.runs.push(run);
            }
            Err(error) => described.unreadable.push((run.run_name(), error)),
        }
    }
    described
}

/// By job, how it communicates. The files are named relative to the run's folder.
fn summaries(run: &RunOptions) -> Result<BTreeMap<String, Summary>, Error> {
    let mut summaries = BTreeMap::new();
    for (job, record) in &run.communication {
        let location = Location::parse(&run.path)?.resolve(record)?;
        let traffic = patterns::read(&location.to_string())?.traffic;
        summaries.insert(job.clone(), smart_patterns::describe(&traffic, None).summary());
    }
    Ok(summaries)
}
