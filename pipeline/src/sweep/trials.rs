//! Running a sweep's trials, and finding out how far each has come.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use smart_core::{Error, ErrorKind};
use smart_dataset::{Dataset, Store};
use smart_report::{Entry, Leaderboard, Status};
use smart_train::{Context, Errors, Metrics};

use super::grid::{Grid, Trial};
use crate::datasets;
use crate::jobs::{JobFailure, Task, part};
use crate::layout::{DATASET, SWEEP};
use crate::models::OUTDATED;
use crate::pipeline::{Pipeline, Project};
use crate::tables::names::{BASELINES, Named};

const FAILURE: &str = "failure.json";

/// Why a trial has no result on a job.
#[derive(Serialize, Deserialize)]
struct Failure {
    format_version: u32,
    status: Status,
    error: String,
}

impl Failure {
    fn new(failure: JobFailure, error: &Error) -> Self {
        let status = if failure == JobFailure::Skipped { Status::Skipped } else { Status::Failed };
        Self { format_version: Leaderboard::FORMAT_VERSION, status, error: error.to_string() }
    }
}

pub(super) struct Trials<'a> {
    pub(super) grid: &'a Grid,
    pub(super) pipeline: Pipeline<'a>,
    pub(super) shared: Arc<Shared<'a>>,
}

/// What all trials work on.
pub(super) struct Shared<'a> {
    pub(super) out: Store,
    runs: Vec<String>,
    /// `--job`.
    job: Option<&'a str>,
    /// By folder. There is none where no run could be read.
    datasets: BTreeMap<&'a str, Option<Dataset>>,
}

/// What updating a grid's datasets found.
#[derive(Default)]
pub(super) struct DataState {
    pub(super) changes: bool,
    /// None if every run is good.
    pub(super) failure: Option<ErrorKind>,
}

pub(super) fn update(
    pipeline: Pipeline<'_>,
    grid: &Grid,
    dry_run: bool,
) -> Result<DataState, Error> {
    if grid.dataset.is_some() {
        return Ok(DataState::default());
    }
    let configs = grid.trials.iter().map(|trial| (&trial.dataset, &trial.config));
    let mut state = DataState::default();
    for (folder, config) in BTreeMap::from_iter(configs) {
        let pipeline = Pipeline { config, ..pipeline };
        let Project { out, runs } = pipeline.project()?;
        let update = pipeline.update_dataset(&out.within(folder)?, runs, dry_run)?;
        state.changes |= update.runs.iter().any(|run| run.outcome.changes());
        state.failure = state.failure.or(datasets::failure(&update));
    }
    Ok(state)
}

pub(super) fn is_due(entry: &Entry) -> bool {
    matches!(entry.status, Status::Failed | Status::Missing)
}

impl<'a> Trials<'a> {
    /// Opens the datasets as they are.
    pub(super) fn open(
        pipeline: Pipeline<'a>,
        grid: &'a Grid,
        job: Option<&'a str>,
    ) -> Result<Self, Error> {
        if let Some(url) = &grid.dataset {
            let lacking =
                || Error::bad_input("the config needs `out`; give it with --set out=FOLDER");
            let out = Store::open(grid.base.out.as_deref().ok_or_else(lacking)?)?;
            let dataset = pipeline.open_dataset(url)?;
            let runs = dataset.manifest.runs.iter().map(|run| run.name.clone()).collect();
            let datasets = BTreeMap::from([(DATASET, Some(dataset))]);
            return Ok(Self {
                grid,
                pipeline,
                shared: Arc::new(Shared { out, runs, job, datasets }),
            });
        }
        let Project { out, runs } = Pipeline { config: &grid.base, ..pipeline }.project()?;
        let runs = pipeline.processes.decide(|| runs.iter().map(|run| run.run_name()).collect());
        let mut datasets =
            BTreeMap::from_iter(grid.trials.iter().map(|trial| (trial.dataset.as_str(), None)));
        for (folder, dataset) in &mut datasets {
            *dataset = pipeline.find_dataset(&out.within(folder)?)?;
        }
        Ok(Self { grid, pipeline, shared: Arc::new(Shared { out, runs, job, datasets }) })
    }

    pub(super) fn has_data(&self) -> bool {
        self.shared.datasets.values().any(Option::is_some)
    }

    /// The iterations of all ranks of the largest dataset.
    pub(super) fn most_rank_iterations(&self) -> usize {
        let mut most = 0;
        for dataset in self.shared.datasets.values().flatten() {
            let jobs = dataset.manifest.runs.iter().flat_map(|run| &run.jobs);
            most = most.max(jobs.map(|job| job.ranks * job.iterations).sum());
        }
        most
    }

    /// The trials that are to run, which is all of them if the data changes.
    pub(super) fn pending(&self, data_changes: bool) -> Result<Vec<String>, Error> {
        let mut pending = Vec::new();
        for trial in &self.grid.trials {
            if data_changes || self.entries(trial)?.iter().any(is_due) {
                pending.push(trial.name.clone());
            }
        }
        Ok(pending)
    }

    fn pipeline_of<'t>(&'t self, trial: &'t Trial) -> Pipeline<'t> {
        Pipeline { config: &trial.config, ..self.pipeline }
    }

    fn tasks(&self, trial: &Trial) -> Result<Vec<Task<'_>>, Error> {
        let Some(dataset) = &self.shared.datasets[trial.dataset.as_str()] else {
            return Ok(Vec::new());
        };
        let folder = self.shared.out.within(&format!("{SWEEP}/trials/{}", trial.name))?;
        let (mut tasks, _) =
            self.pipeline_of(trial).tasks(dataset, self.shared.runs.clone(), &folder)?;
        if let Some(name) = self.shared.job.filter(|_| !tasks.is_empty()) {
            tasks.retain(|task| {
                task.selection.entries(dataset).iter().any(|job| job.is_called(name))
            });
            if tasks.is_empty() {
                let cause =
                    format!("there is no job {name}; `smart info {}` lists them", dataset.store);
                return Err(Error::bad_input(cause));
            }
        }
        Ok(tasks)
    }

    /// Refuses a sweep that would meet the results of another config, before any of it runs.
    pub(super) fn check(&self) -> Result<(), Error> {
        for trial in self.grid.trials.iter().filter(|trial| !trial.config.overwrite) {
            let settings = trial.config.settings();
            for Task { dataset, selection, folder, .. } in self.tasks(trial)? {
                match smart_train::check_folder(dataset, &selection, &settings, &folder) {
                    Err(error) if error.kind == ErrorKind::Occupied => return Err(error),
                    // The trial itself will meet any other error.
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Trains what a trial lacks, and says whether nothing failed.
    pub(super) fn run(&self, trial: &Trial, progress: &dyn Fn(&str, f64)) -> Result<bool, Error> {
        let pipeline = self.pipeline_of(trial);
        let tasks = self.tasks(trial)?;
        // Other trials may need neither the GPU nor the GPT-2 that this one lacks. One downloads it.
        static PREPARING: Mutex<()> = Mutex::new(());
        let turn = PREPARING.lock().unwrap_or_else(PoisonError::into_inner);
        let context = pipeline.prepare().map(|context| Context { progress, ..context });
        drop(turn);

        let mut is_good = !tasks.is_empty();
        let count = tasks.len();
        for (index, mut task) in tasks.into_iter().enumerate() {
            task.share = part(&(0.0..1.0), index, count);
            let failure = match context.clone().map(|context| pipeline.train_once(&task, context)) {
                Ok(Ok(_)) => None,
                Ok(Err(error)) => {
                    Some(Failure::new(JobFailure::of(&error).ok_or(error.clone())?, &error))
                }
                Err(error) => Some(Failure::new(JobFailure::Failed, &error)),
            };
            if let Some(Failure { status, error, .. }) = &failure {
                log::warn!("{} {}: {error}", trial.name, status.name());
                is_good &= *status == Status::Skipped;
            }
            match failure {
                _ if !pipeline.processes.is_first() => {}
                Some(failure) => task.folder.put_sealed(FAILURE, &failure)?,
                None => task.folder.remove_sealed(FAILURE)?,
            }
        }
        Ok(is_good)
    }

    /// How far a trial has come on each of its jobs.
    pub(super) fn entries(&self, trial: &Trial) -> Result<Vec<Entry>, Error> {
        let blank = |job: String, status: Status, error: Option<String>| Entry {
            job,
            rank: None,
            trial: trial.name.clone(),
            values: trial.values.clone(),
            status,
            validation_mape: None,
            test_mape: None,
            baseline_mape: None,
            baselines: BTreeMap::new(),
            p_value: None,
            dataset_version: None,
            runs: Vec::new(),
            error,
        };
        let mut entries = Vec::new();
        for Task { name: job, dataset, selection, folder, .. } in self.tasks(trial)? {
            let finished =
                smart_train::finished(dataset, &selection, &trial.config.settings(), &folder)?;
            let failure = || folder.get_versioned::<Failure>(FAILURE, Leaderboard::FORMAT_VERSION);
            entries.push(match finished {
                Some(metrics) if metrics.is_outdated() && trial.config.overwrite => {
                    blank(job, Status::Missing, Some(OUTDATED.to_owned()))
                }
                Some(metrics) => {
                    let note = metrics.is_outdated().then(|| OUTDATED.to_owned());
                    self.scored(blank(job, Status::Done, note), &metrics)
                }
                None => match failure() {
                    Ok(Failure { status, error, .. }) => blank(job, status, Some(error)),
                    Err(_) => {
                        let damage = folder.verify_results()?.damaged.into_iter().next();
                        let cause =
                            damage.map(|damage| format!("{}: {}", damage.file, damage.cause));
                        blank(job, Status::Missing, cause)
                    }
                },
            });
        }
        let unread = || {
            blank(
                "every job".to_owned(),
                Status::Failed,
                Some("no run could be read with its `dataset` keys".to_owned()),
            )
        };
        Ok(if entries.is_empty() { vec![unread()] } else { entries })
    }

    /// The errors of each of a trial's jobs that has scores, with the job's name.
    pub(super) fn errors(
        &self,
        trial: &Trial,
        entries: &[Entry],
    ) -> Result<Vec<(String, Named)>, Error> {
        let mut all = Vec::new();
        for Task { name: job, folder, .. } in self.tasks(trial)? {
            if entries.iter().any(|entry| entry.job == job && entry.validation_mape.is_some()) {
                let errors = Errors::open(&folder)?;
                all.push((job, Named { name: self.grid.model_name(trial), errors }));
            }
        }
        Ok(all)
    }

    fn scored(&self, entry: Entry, metrics: &Metrics) -> Entry {
        let is_first_step = self.grid.varies_horizon();
        let mape = |scores: &BTreeMap<String, smart_train::Score>, name: &str| {
            let score = scores.get(name)?;
            Some(if is_first_step { *score.by_horizon.first()? } else { score.mape })
                .filter(|mape| mape.is_finite())
        };
        let mut baselines = BTreeMap::new();
        for kind in BASELINES.into_iter().filter(|&kind| kind != metrics.kind) {
            baselines.extend(
                mape(&metrics.test, kind.name()).map(|mape| (kind.name().to_owned(), mape)),
            );
        }
        Entry {
            baselines,
            validation_mape: mape(&metrics.validation, metrics.kind.name()),
            test_mape: mape(&metrics.test, metrics.kind.name()),
            baseline_mape: ["mean", "last"]
                .iter()
                .filter_map(|name| mape(&metrics.test, name))
                .reduce(f64::min),
            dataset_version: Some(metrics.provenance.dataset_version),
            runs: metrics.provenance.runs.clone(),
            ..entry
        }
    }
}
