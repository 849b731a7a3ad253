//! What `train` or `evaluate` wrote, read for drawing.

use std::collections::BTreeMap;

use smart_aggregate::Overview;
use smart_dataset::tables::{iterations, predictions};
use smart_dataset::{Dataset, JobEntry, JobId, NANOS_PER_MILLI, RunEntry, Store};
use smart_train::{Error, Metrics, PREDICTIONS};

use crate::ends::EndBacktest;
use crate::timeline::Timeline;

/// The timelines in a report, shared among its models. Each has one at least.
const MAX_TIMELINES: usize = 6;

/// A model's scores and forecasts.
pub struct Results {
    pub(crate) metrics: Metrics,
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

/// A picture of the network that a report has room for.
pub struct NetworkSpan {
    /// The dataset.
    pub store: Store,
    /// The run.
    pub run: RunEntry,
    /// The job whose forecasts it stands below.
    pub job: JobEntry,
    /// Their start and end.
    pub milliseconds: [f64; 2],
}

/// How many timelines each of so many models gets.
pub(crate) fn timelines_each(models: usize) -> usize {
    (MAX_TIMELINES / models.max(1)).max(1)
}

impl Results {
    /// Reads a folder of results. Its dataset is looked for in `nearby`, in case the two were moved
    /// together, and then where it was. Without it the report says less.
    pub fn read(store: &Store, nearby: &[Store]) -> Result<Self, Error> {
        store.read_results(|commit| Self::read_commit(commit, nearby))
    }

    fn read_commit(store: &Store, nearby: &[Store]) -> Result<Self, Error> {
        let metrics = Metrics::open(store)?;
        let provenance = &metrics.provenance;
        let places = nearby.iter().cloned().chain(Store::open(&provenance.dataset).ok());
        let mut datasets =
            places.filter_map(|place| Dataset::at(&place, provenance.dataset_version).ok());
        let dataset = datasets.find(|dataset| provenance.is_from(dataset));

        let mut results =
            Self { metrics, timelines: BTreeMap::new(), by_rank: BTreeMap::new(), dataset };
        predictions::read(store, PREDICTIONS, |forecast| {
            if forecast.horizon > 1 {
                return;
            }
            let job = (forecast.run.to_owned(), forecast.job);
            results.timelines.entry(job).or_default().add(&forecast);
            if forecast.split == "test" {
                let errors = results.by_rank.entry(forecast.rank.0).or_default();
                errors.sum += (forecast.predicted_ns / forecast.actual_ns - 1.0).abs();
                errors.count += 1.0;
            }
        })?;
        Ok(results)
    }

    /// [`Self::read`], with the network solved for a report on this model alone. It is kept for the
    /// first release's callers; the pipeline reads, and then solves the networks itself.
    pub fn open(store: &Store, nearby: &[Store]) -> Result<Self, Error> {
        let mut results = Self::read(store, nearby)?;
        for span in results.network_spans(1) {
            let overview = Overview::of(&span.store, &span.run, &span.job, span.milliseconds);
            results.show_network(&span, overview);
        }
        Ok(results)
    }

    /// Puts the timelines that a report on so many models shows on simulated time, and returns
    /// those that have a network to show. The caller solves them, for [`Self::show_network`].
    pub fn network_spans(&mut self, models: usize) -> Vec<NetworkSpan> {
        let Some(Dataset { store, manifest }) = &self.dataset else { return Vec::new() };
        let mut spans = Vec::new();
        for ((run, job), timeline) in self.timelines.iter_mut().take(timelines_each(models)) {
            let Some(run) = manifest.run(run) else { continue };
            let Some(job) = run.jobs.iter().find(|entry| entry.job == *job) else { continue };
            let mut ends = BTreeMap::<u32, f64>::new();
            let marks = iterations::read(store, &job.files);
            for mark in marks.inspect_err(|error| log::warn!("{error}")).unwrap_or_default() {
                let end = ends.entry(mark.iteration).or_default();
                *end = end.max(mark.end_ns / NANOS_PER_MILLI);
            }
            if timeline.set_ends(ends) && run.sampling.is_some() {
                spans.push(NetworkSpan {
                    store: store.clone(),
                    run: run.clone(),
                    job: job.clone(),
                    milliseconds: timeline.span(),
                });
            }
        }
        spans
    }

    /// The dataset, and the runs that a report on so many models shows. The caller backtests their
    /// ends, for [`Self::show_backtest`].
    pub fn shown_runs(&self, models: usize) -> Option<(Store, Vec<RunEntry>)> {
        let Dataset { store, manifest } = self.dataset.as_ref()?;
        let shown = self.timelines.keys().take(timelines_each(models));
        Some((store.clone(), shown.filter_map(|(run, _)| manifest.run(run)).cloned().collect()))
    }

    /// Has a backtest drawn, if it is of a job that is shown.
    pub fn show_backtest(&mut self, test: EndBacktest) {
        if let Some(timeline) = self.timelines.get_mut(&(test.run, test.job)) {
            timeline.backtest = Some(test.backtest);
        }
    }

    /// Has a span's network drawn, or else why it is missing.
    pub fn show_network(
        &mut self,
        span: &NetworkSpan,
        overview: Result<Overview, smart_aggregate::Error>,
    ) {
        if let Some(timeline) = self.timelines.get_mut(&(span.run.name.clone(), span.job.job)) {
            timeline.network = Some(overview);
        }
    }
}
