//! A pass over a dataset's jobs, in which one that fails leaves the others.

use std::collections::BTreeSet;
use std::ops::Range;

use smart_core::{Error, ErrorKind};
use smart_dataset::{Dataset, Store};
use smart_train::{JobChoice, Model, Selection};
use smart_windows::Report;

use crate::pipeline::Pipeline;
use crate::{datasets, layout};

/// What a command made of a config's runs.
pub struct Results<T> {
    /// What became of each run.
    pub update: Report,
    /// What became of each job.
    pub jobs: Jobs<T>,
    /// Where the report is. Only the first process writes it, and only if a job is done.
    pub report: Option<String>,
}

/// The jobs that are done, and the others.
pub struct Jobs<T> {
    /// In the order of their folders.
    pub done: Vec<T>,
    /// Why each run or job was passed over.
    pub skipped: Vec<String>,
    /// The kind of error of the last job that failed.
    failure: Option<ErrorKind>,
}

impl<T> Results<T> {
    /// What kind of failure it was, if a run or a job failed or nothing is done.
    pub fn failure(&self) -> Option<ErrorKind> {
        let nothing_done = self.jobs.done.is_empty().then_some(ErrorKind::TooShort);
        self.jobs.failure.or(datasets::failure(&self.update)).or(nothing_done)
    }
}

/// One application of a dataset, and the folder of its model.
pub(crate) struct Task<'a> {
    /// As its folder is usually named.
    pub(crate) name: String,
    pub(crate) dataset: &'a Dataset,
    pub(crate) selection: Selection,
    pub(crate) folder: Store,
    /// Its part of the command's progress, from 0 to 1.
    pub(crate) share: Range<f64>,
}

/// One of `count` equal parts of a share of the progress.
pub(crate) fn part(share: &Range<f64>, index: usize, count: usize) -> Range<f64> {
    let edge = |at: usize| share.start + (share.end - share.start) * at as f64 / count as f64;
    edge(index)..edge(index + 1)
}

/// An error that concerns one job alone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum JobFailure {
    /// The job is too short, which is nobody's fault.
    Skipped,
    Failed,
}

impl JobFailure {
    /// None for an error that ends the command: it is not the job's fault, or it may have struck
    /// one process alone.
    pub(crate) fn of(error: &Error) -> Option<Self> {
        match error.kind {
            ErrorKind::TooShort => Some(Self::Skipped),
            ErrorKind::Unfit | ErrorKind::Diverged => Some(Self::Failed),
            _ => None,
        }
    }
}

impl Pipeline<'_> {
    /// Calls `work` with each job of the runs in `update`. Their folders are in `parent`.
    pub(crate) fn for_each_job<T>(
        &self,
        dataset: Option<&Dataset>,
        update: &Report,
        parent: &Store,
        mut work: impl FnMut(&Task<'_>) -> Result<T, Error>,
    ) -> Result<Jobs<T>, Error> {
        let mut jobs = Jobs { done: Vec::new(), skipped: Vec::new(), failure: None };
        let Some(dataset) = dataset else { return Ok(jobs) };
        let runs = update.runs.iter().map(|run| run.name.clone()).collect();
        let (tasks, bare_runs) = self.tasks(dataset, runs, parent)?;
        jobs.skipped.extend(bare_runs.iter().map(|run| format!("run {run} has no port samples")));
        jobs.skipped.iter().for_each(|note| log::warn!("{note}; skipped"));

        for mut task in tasks {
            task.folder = earlier_folder(parent, &task)?.unwrap_or(task.folder);
            let error = match work(&task) {
                Ok(done) => {
                    jobs.done.push(done);
                    continue;
                }
                Err(error) => error,
            };
            match JobFailure::of(&error) {
                None => return Err(error),
                Some(JobFailure::Skipped) => log::warn!("{error}; skipped"),
                Some(JobFailure::Failed) => {
                    log::error!("{error}");
                    jobs.failure = Some(error.kind);
                }
            }
            jobs.skipped.push(error.to_string());
        }
        Ok(jobs)
    }

    /// A task for each application in `runs`, and the runs that lack the samples that it needs.
    pub(crate) fn tasks<'d>(
        &self,
        dataset: &'d Dataset,
        mut runs: Vec<String>,
        parent: &Store,
    ) -> Result<(Vec<Task<'d>>, Vec<String>), Error> {
        // A run that could not be read this time counts as the dataset has it.
        runs.retain(|name| dataset.manifest.run(name).is_some());
        let has_samples =
            |name: &String| dataset.manifest.run(name).is_some_and(|run| run.sampling.is_some());
        let mut bare_runs = Vec::new();
        if self.config.settings().model.kind.needs_ports() && runs.iter().any(has_samples) {
            bare_runs.extend(runs.extract_if(.., |name| !has_samples(name)));
        }

        let mut tasks = Vec::new();
        let jobs = smart_train::jobs(dataset, &runs);
        let count = jobs.len();
        for (index, selection) in jobs.into_iter().enumerate() {
            let share = part(&(0.0..1.0), index, count);
            let name = selection.job.as_ref().map(layout::job_folder).unwrap_or_default();
            tasks.push(Task { folder: parent.within(&name)?, name, dataset, selection, share });
        }
        Ok((tasks, bare_runs))
    }
}

/// A new run can change what a job is called. Its models then stay where they have been.
fn earlier_folder(parent: &Store, task: &Task<'_>) -> Result<Option<Store>, Error> {
    let jobs = task.selection.entries(task.dataset);
    let Some(workload) = jobs.iter().find_map(|job| Some(job.workload.as_ref()?.to_lowercase()))
    else {
        return Ok(None);
    };
    let numbers = jobs.iter().map(|job| JobChoice::Number(job.job));
    let choices = numbers.chain([JobChoice::Workload(workload.clone())]);
    let mut other_names = BTreeSet::from_iter(choices.map(|job| layout::job_folder(&job)));
    other_names.remove(&task.name);

    for name in std::iter::once(&task.name).chain(&other_names) {
        let folder = parent.within(name)?;
        let stored =
            Model::find_card(&folder).ok().flatten().and_then(|card| card.provenance.workload);
        if stored.is_some_and(|stored| stored.to_lowercase() == workload) {
            return Ok(Some(folder));
        }
    }
    Ok(None)
}
