//! Running a sweep's trials, and finding out how far each has come.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smart_dataset::{Dataset, Store};
use smart_report::{Entry, Leaderboard, Status};
use smart_train::{Context, Metrics, Selection};

use super::grid::{Grid, Trial};
use crate::layout::SWEEP;
use crate::{Error, Processes, steps};

const FAILURE: &str = "failure.json";

/// Why a trial has no result on a job.
#[derive(Serialize, Deserialize)]
struct Failure {
    format_version: u32,
    status: Status,
    error: String,
}

/// One job of one trial.
struct Task<'a> {
    job: String,
    dataset: &'a Dataset,
    selection: Selection,
    folder: Store,
}

pub(crate) struct Trials<'a> {
    pub(crate) grid: &'a Grid,
    pub(crate) out: Store,
    runs: Vec<String>,
    /// `--job`.
    job: Option<&'a str>,
    processes: &'a Processes,
    /// By folder. There is none where no run could be read.
    datasets: BTreeMap<&'a str, Option<Dataset>>,
}

/// Updates a grid's datasets. Says whether any changes, and whether all runs are good.
pub(crate) fn update(
    grid: &Grid,
    dry_run: bool,
    processes: &Processes,
) -> Result<(bool, bool), Error> {
    let (mut changes, mut is_whole) = (false, true);
    for (folder, config) in
        BTreeMap::from_iter(grid.trials.iter().map(|own| (&own.dataset, &own.config)))
    {
        let (out, runs) = steps::project(config)?;
        for run in steps::update(&out.within(folder)?, runs, dry_run, config, processes)?.runs {
            (changes, is_whole) =
                (changes || run.outcome.changes(), is_whole && run.error.is_none());
        }
    }
    Ok((changes, is_whole))
}

impl<'a> Trials<'a> {
    /// Opens the datasets as they are.
    pub(crate) fn open(
        grid: &'a Grid,
        job: Option<&'a str>,
        processes: &'a Processes,
    ) -> Result<Self, Error> {
        let (out, runs) = steps::project(&grid.base)?;
        let runs = processes.decide(|| runs.iter().map(|run| run.run_name()).collect());
        let mut datasets =
            BTreeMap::from_iter(grid.trials.iter().map(|own| (own.dataset.as_str(), None)));
        for (folder, dataset) in &mut datasets {
            *dataset = steps::find(&out.within(folder)?, processes)?;
        }
        Ok(Self { grid, out, runs, job, processes, datasets })
    }

    pub(crate) fn has_data(&self) -> bool {
        self.datasets.values().any(Option::is_some)
    }

    fn tasks(&self, trial: &Trial) -> Result<Vec<Task<'_>>, Error> {
        let Some(dataset) = &self.datasets[trial.dataset.as_str()] else { return Ok(Vec::new()) };
        let mut jobs = steps::jobs(dataset, self.runs.clone(), &trial.config.settings()).0;
        if let Some(name) = self.job.filter(|_| !jobs.is_empty()) {
            jobs.retain(|(_, own)| own.entries(dataset).iter().any(|job| job.is_called(name)));
            if jobs.is_empty() {
                let store = &dataset.store;
                return Err(Error::Usage(format!(
                    "there is no job {name}; `smart info {store}` lists them"
                )));
            }
        }
        let task = |(job, selection): (String, _)| {
            let folder = self.out.within(&format!("{SWEEP}/trials/{}/{job}", trial.name))?;
            Ok(Task { job, dataset, selection, folder })
        };
        jobs.into_iter().map(task).collect()
    }

    /// Refuses a sweep that would meet the results of another config, before any of it runs.
    pub(crate) fn check(&self) -> Result<(), Error> {
        for trial in self.grid.trials.iter().filter(|trial| !trial.config.overwrite) {
            for Task { dataset, selection, folder, .. } in self.tasks(trial)? {
                let checked = smart_train::check_folder(
                    dataset,
                    &selection,
                    &trial.config.settings(),
                    &folder,
                );
                // The trial itself will meet any other error.
                if let Err(error @ smart_train::Error::Occupied(_)) = checked {
                    return Err(error.into());
                }
            }
        }
        Ok(())
    }

    /// Trains what a trial lacks, and says whether nothing failed.
    pub(crate) fn run(&self, trial: &Trial) -> Result<bool, Error> {
        use smart_train::Error::{Diverged, Model, Request, TooShort};
        let (tasks, context) = (self.tasks(trial)?, self.prepare(trial));
        let mut is_good = !tasks.is_empty();
        for Task { dataset, selection, folder, .. } in tasks {
            let train = |context| {
                steps::train_once((dataset, &selection), &trial.config.settings(), &folder, context)
            };
            let failure = match context.clone().map(train) {
                Ok(Ok(_)) => None,
                Err(cause) => Some((Status::Failed, cause)),
                Ok(Err(TooShort(cause))) => Some((Status::Skipped, cause)),
                Ok(Err(
                    error @ (Request(_) | Diverged(_) | Model(smart_model::Error::Setting(_))),
                )) => Some((Status::Failed, error.to_string())),
                // Any other is not the trial's fault, or may have struck one process alone.
                Ok(Err(error)) => return Err(error.into()),
            };
            if let Some((status, error)) = &failure {
                log::warn!("{} {}: {error}", trial.name, status.name());
                is_good &= *status == Status::Skipped;
            }
            let stored = |(status, error)| {
                folder.put_json(
                    FAILURE,
                    &Failure { format_version: Leaderboard::FORMAT_VERSION, status, error },
                )
            };
            if self.processes.is_first() {
                failure.map_or_else(|| folder.delete(FAILURE), stored)?;
            }
        }
        Ok(is_good)
    }

    /// A trial's context, or on every process what one of them lacks: a GPU, or GPT-2.
    fn prepare(&self, trial: &Trial) -> Result<Context<'a>, String> {
        let (model, context) =
            (trial.config.settings().model, steps::context(&trial.config, self.processes));
        let fetch = || {
            model
                .uses_gpt2()
                .then(|| smart_model::fetch(&model.llm).err())
                .flatten()
                .map(|error| error.to_string())
        };
        // The first downloads it, and then the others look.
        let lacking = self.processes.decide(fetch).or_else(fetch);
        let own = lacking.or(context.as_ref().err().map(Error::to_string));
        match self.processes.all_gather(&own).into_iter().flatten().next() {
            Some(cause) => Err(cause),
            None => context.map_err(|error| error.to_string()),
        }
    }

    /// How far a trial has come on each of its jobs.
    pub(crate) fn entries(&self, trial: &Trial) -> Result<Vec<Entry>, Error> {
        let blank = |job: String, status: Status, error: Option<String>| Entry {
            job,
            rank: None,
            trial: trial.name.clone(),
            values: trial.values.clone(),
            status,
            validation_mape: None,
            test_mape: None,
            baseline_mape: None,
            dataset_version: None,
            runs: Vec::new(),
            error,
        };
        let mut entries = Vec::new();
        for Task { job, dataset, selection, folder } in self.tasks(trial)? {
            let finished =
                smart_train::finished(dataset, &selection, &trial.config.settings(), &folder)?;
            let failure = || folder.get_versioned::<Failure>(FAILURE, Leaderboard::FORMAT_VERSION);
            entries.push(match finished {
                Some(metrics) => self.scored(blank(job, Status::Done, None), &metrics),
                None => match failure() {
                    Ok(Failure { status, error, .. }) => blank(job, status, Some(error)),
                    Err(_) => blank(job, Status::Missing, None),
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

    fn scored(&self, entry: Entry, metrics: &Metrics) -> Entry {
        // The first step is the only one that all horizons have.
        let is_first_step = self.grid.keys.iter().any(|key| key == "model.horizon");
        let mape = |scores: &BTreeMap<String, smart_train::Score>, name: &str| {
            let score = scores.get(name)?;
            Some(if is_first_step { *score.by_horizon.first()? } else { score.mape })
                .filter(|own| own.is_finite())
        };
        Entry {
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
