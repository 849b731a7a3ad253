//! What `train` or `evaluate` wrote, read for drawing.

use std::collections::BTreeMap;

use smart_aggregate::Overview;
use smart_core::statistics::relative_error;
use smart_core::{Error, JobId, NANOS_PER_MILLI, Setups};
use smart_dataset::tables::{iterations, predictions};
use smart_dataset::{Dataset, Location, RunEntry, Store};
use smart_train::{Metrics, PREDICTIONS};

use crate::diagnosis::ExplainedJob;
use crate::ends::EndBacktest;
use crate::timeline::Timeline;

/// The timelines in a report, shared among its models. Each has one at least.
const MAX_TIMELINES: usize = 6;

/// A model's scores and forecasts.
pub struct Results {
    pub(crate) metrics: Metrics,
    /// The name of their folder.
    pub(crate) folder: String,
    /// By run and job.
    pub(crate) timelines: BTreeMap<(String, JobId), Timeline>,
    /// By rank, the relative test errors one iteration ahead.
    pub(crate) by_rank: BTreeMap<u32, RankErrors>,
    pub(crate) dataset: Option<Dataset>,
}

#[derive(Default)]
pub(crate) struct RankErrors {
    pub(crate) sum: f64,
    pub(crate) count: f64,
}

/// How many timelines each of so many models gets.
pub(crate) fn timelines_each(models: usize) -> usize {
    (MAX_TIMELINES / models.max(1)).max(1)
}

impl Results {
    /// Reads a folder of results. `places` says where a dataset may be now that was at a given
    /// location. Without the dataset, the report says less.
    pub fn read(store: &Store, places: impl Fn(&str) -> Vec<Store>) -> Result<Self, Error> {
        store.read_results(|commit| Self::read_commit(commit, &places))
    }

    fn read_commit(store: &Store, places: impl Fn(&str) -> Vec<Store>) -> Result<Self, Error> {
        let metrics = Metrics::open(store)?;
        let provenance = &metrics.provenance;
        let places = places(&provenance.dataset).into_iter();
        let mut datasets =
            places.filter_map(|place| Dataset::at(&place, provenance.dataset_version).ok());
        let dataset = datasets.find(|dataset| provenance.is_from(dataset));

        let folder =
            store.location().and_then(Location::split).map(|(_, name)| name).unwrap_or_default();
        let mut results =
            Self { metrics, folder, timelines: BTreeMap::new(), by_rank: BTreeMap::new(), dataset };
        predictions::read(store, PREDICTIONS, |forecast| {
            if forecast.horizon > 1 {
                return;
            }
            let job = (forecast.run.to_owned(), forecast.job);
            results.timelines.entry(job).or_default().add(&forecast);
            if forecast.split == "test" {
                let errors = results.by_rank.entry(forecast.rank.0).or_default();
                errors.sum += relative_error(forecast.predicted_ns, forecast.actual_ns);
                errors.count += 1.0;
            }
        })?;
        Ok(results)
    }

    /// Puts the timelines that a report on so many models shows on simulated time, and returns
    /// their jobs, each with its dataset and its run. The caller works out what is drawn of them.
    pub fn shown_jobs(&mut self, models: usize) -> Vec<(Store, RunEntry, JobId)> {
        let Some(Dataset { store, manifest }) = &self.dataset else { return Vec::new() };
        let mut jobs = Vec::new();
        for ((run, job), timeline) in self.timelines.iter_mut().take(timelines_each(models)) {
            let Some(run) = manifest.run(run) else { continue };
            let Some(job) = run.jobs.iter().find(|entry| entry.job == *job) else { continue };
            let mut ends = BTreeMap::<u32, f64>::new();
            match iterations::read(store, job) {
                Ok(all) => ends
                    .extend(all.iter().map(|one| (one.number(), one.end_ns() / NANOS_PER_MILLI))),
                Err(error) => log::warn!("{error}"),
            }
            if timeline.set_ends(ends) {
                jobs.push((store.clone(), run.clone(), job.job));
            }
        }
        jobs
    }

    /// Has a job's explanation shown.
    pub fn show_explanation(&mut self, explained: ExplainedJob) {
        let job = (explained.explanation.run.clone(), explained.explanation.job);
        if let Some(timeline) = self.timelines.get_mut(&job) {
            timeline.explained = Some(explained);
        }
    }

    /// What its runs were set up to do, as far as the dataset tells.
    pub fn setups(&self) -> Setups {
        self.dataset.as_ref().and_then(|dataset| dataset.setups().ok()).unwrap_or_default()
    }

    /// Has a backtest drawn, if it is of a job that is shown.
    pub fn show_backtest(&mut self, test: EndBacktest) {
        if let Some(timeline) = self.timelines.get_mut(&(test.run, test.job)) {
            timeline.backtest = Some(test.backtest);
        }
    }

    /// Has a run's network drawn below one of its jobs, or else why it is missing.
    pub fn show_network(
        &mut self,
        run: &str,
        job: JobId,
        overview: Result<Overview, smart_core::Error>,
    ) {
        if let Some(timeline) = self.timelines.get_mut(&(run.to_owned(), job)) {
            timeline.network = Some(overview);
        }
    }
}
