//! `smart sweep`: the dataset once, then every trial that has no result yet, then the leaderboard.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::json;
use smart_dataset::{Dataset, Store};
use smart_report::{Entry, Status};
use smart_train::Selection;

use super::report;
use crate::cli::{Options, Step, SweepArgs};
use crate::error::BAD_INPUT;
use crate::render::{self, Output};
use crate::sweep::grid::{Grid, Trial};
use crate::sweep::slurm::Scripts;
use crate::sweep::{FOLDER, leaderboard};
use crate::{Error, Processes, stages};

const FAILURE: &str = "failure.json";

/// Why a trial has no result on a job.
#[derive(Serialize, Deserialize)]
struct Failure {
    status: Status,
    error: String,
}

struct Sweep<'a> {
    grid: Grid,
    out: Store,
    /// `--job`.
    job: Option<&'a str>,
    processes: &'a Processes,
    /// By folder, those that exist.
    datasets: BTreeMap<String, Dataset>,
}

pub(super) fn sweep(
    args: &SweepArgs,
    file: Option<&Path>,
    options: &Options,
    processes: &Processes,
) -> Result<Output, Error> {
    let grid = Grid::new(file, &options.set, options.overwrite)?;
    if args.trial.is_none() {
        grid.skipped.iter().for_each(|note| log::warn!("{note}; skipped"));
    }
    if grid.trials.is_empty() {
        return Err(Error::Usage("no combination of the sweep is possible".to_owned()));
    }
    let out = stages::project(&grid.base)?.0;
    let mut sweep =
        Sweep { grid, out, job: args.job.as_deref(), processes, datasets: BTreeMap::new() };
    if args.dry_run || args.slurm {
        return sweep.plan(args, file, options);
    }
    let is_whole =
        args.step == Some(Step::Collect) || args.trial.is_some() || sweep.update(false)?.1;
    sweep.open()?;
    if args.step == Some(Step::Dataset) {
        // A bad run must not keep the trials from the good ones.
        return Ok(Output::new(
            &json!({ "whole": is_whole }),
            "the dataset is up to date".to_owned(),
        ));
    }
    if let Some(name) = &args.trial {
        let trial = sweep.grid.trials.iter().find(|trial| trial.name == *name);
        let trial = trial.ok_or_else(|| {
            Error::Usage(format!("the sweep has no trial {name}; has its config changed?"))
        })?;
        return match sweep.run(trial)? {
            true => Ok(Output::new(&json!({ "trial": name }), format!("{name} is done"))),
            false => Err(Error::Failed(format!("trial {name} failed"))),
        };
    }
    for (number, trial) in (1..).zip(&sweep.grid.trials).filter(|_| args.step.is_none()) {
        log::info!("trial {number} of {}: {}", sweep.grid.trials.len(), trial.name);
        sweep.run(trial)?;
    }
    if processes.is_first() { sweep.collect(is_whole) } else { Ok(Output::none()) }
}

impl Sweep<'_> {
    /// Updates the datasets. Says whether any changes, and whether all runs are good.
    fn update(&self, dry_run: bool) -> Result<(bool, bool), Error> {
        let (mut changes, mut is_whole) = (false, true);
        let configs =
            BTreeMap::from_iter(self.grid.trials.iter().map(|own| (&own.dataset, &own.config)));
        for (folder, config) in configs {
            let (store, runs) = (self.out.within(folder)?, stages::project(config)?.1);
            for run in stages::update(&store, runs, dry_run, config, self.processes)?.runs {
                (changes, is_whole) =
                    (changes || run.outcome.changes(), is_whole && run.error.is_none());
            }
        }
        Ok((changes, is_whole))
    }

    fn open(&mut self) -> Result<(), Error> {
        for Trial { dataset, .. } in &self.grid.trials {
            if !self.datasets.contains_key(dataset) {
                self.datasets.insert(
                    dataset.clone(),
                    stages::open(&self.out.within(dataset)?, self.processes)?,
                );
            }
        }
        Ok(())
    }

    /// A trial's jobs, each with its name and its folder.
    fn jobs(&self, trial: &Trial) -> Result<Vec<(String, Selection, Store)>, Error> {
        let dataset = &self.datasets[&trial.dataset];
        let runs = stages::project(&trial.config)?.1.iter().map(|run| run.run_name()).collect();
        let mut jobs = stages::jobs(dataset, runs, &trial.config.settings()).0;
        jobs.retain(|(_, selection)| self.job.is_none_or(|name| selection.includes(dataset, name)));
        if jobs.is_empty() {
            return Err(Error::Usage(format!(
                "{}: the sweep's runs have no such job; `smart info` lists them",
                dataset.store
            )));
        }
        let placed = |(name, selection): (String, _)| {
            let folder = self.out.within(&format!("{FOLDER}/trials/{}/{name}", trial.name))?;
            Ok((name, selection, folder))
        };
        jobs.into_iter().map(placed).collect()
    }

    /// Trains what a trial lacks, and says whether nothing failed.
    fn run(&self, trial: &Trial) -> Result<bool, Error> {
        use smart_train::Error as Cause;
        let (settings, mut is_good) = (trial.config.settings(), true);
        for (_, selection, folder) in self.jobs(trial)? {
            let job = (&self.datasets[&trial.dataset], &selection);
            let context = stages::context(&trial.config, self.processes);
            let trained = context
                .and_then(|context| Ok(stages::train_once(job, &settings, &folder, context)?));
            let failure = match trained {
                Ok(_) => None,
                Err(Error::Train(Cause::TooShort(error))) => {
                    Some(Failure { status: Status::Skipped, error })
                }
                // These are not the trial's fault, or may have struck one process alone.
                Err(error @ Error::Train(Cause::Stopped(_) | Cause::Occupied(_))) => {
                    return Err(error);
                }
                Err(Error::Train(Cause::Store(error))) if !error.is_bad_input() => {
                    return Err(error.into());
                }
                Err(error) => Some(Failure { status: Status::Failed, error: error.to_string() }),
            };
            if let Some(Failure { status, error }) = &failure {
                log::warn!("{} {}: {error}", trial.name, status.name());
                is_good &= *status == Status::Skipped;
            }
            if self.processes.is_first() {
                failure.map_or_else(
                    || folder.delete(FAILURE),
                    |failure| folder.put_json(FAILURE, &failure),
                )?;
            }
        }
        Ok(is_good)
    }

    /// How far a trial has come on each of its jobs.
    fn entries(&self, trial: &Trial) -> Result<Vec<Entry>, Error> {
        let entry = |(job, selection, folder): (String, Selection, Store)| {
            let (dataset, settings) = (&self.datasets[&trial.dataset], trial.config.settings());
            let metrics = smart_train::finished(dataset, &selection, &settings, &folder)?;
            let failure = metrics
                .is_none()
                .then(|| folder.get_versioned::<Failure>(FAILURE, 1).ok())
                .flatten();
            let cheap = metrics
                .iter()
                .flat_map(|own| ["mean", "last"].map(|name| Some(own.test.get(name)?.mape)));
            let [validation_mape, test_mape] = [0, 1]
                .map(|split| Some(metrics.as_ref()?.mapes()[split]).filter(|own| own.is_finite()));
            let unfailed = if metrics.is_some() { Status::Done } else { Status::Missing };
            Ok(Entry {
                job,
                rank: None,
                trial: trial.name.clone(),
                values: trial.values.clone(),
                status: failure.as_ref().map_or(unfailed, |failure| failure.status),
                validation_mape,
                test_mape,
                baseline_mape: cheap.flatten().reduce(f64::min),
                dataset_version: metrics.as_ref().map(|own| own.provenance.dataset_version),
                error: failure.map(|failure| failure.error),
            })
        };
        self.jobs(trial)?.into_iter().map(entry).collect()
    }

    fn collect(&self, is_whole: bool) -> Result<Output, Error> {
        let entries = self
            .grid
            .trials
            .iter()
            .map(|trial| self.entries(trial))
            .collect::<Result<Vec<_>, _>>()?;
        let (board, home) =
            (leaderboard::ranked(&self.grid, entries.concat()), self.out.within(FOLDER)?);
        leaderboard::store(&home, &board)?;
        let page = report::of_sweep(&home, &board)?;
        let any = |status: Status| board.trials.iter().any(|entry| entry.status == status);
        let status = match any(Status::Failed) || any(Status::Missing) {
            true => 1,
            false => BAD_INPUT * u8::from(!is_whole || !any(Status::Done)),
        };
        let mut result = json!(board);
        (result["out"], result["report"]) = (home.to_string().into(), page.as_str().into());
        Ok(Output { status, ..Output::new(&result, render::sweep::leaderboard(&board, &page)) })
    }

    /// Shows what is to do, or hands it to Slurm.
    fn plan(
        &mut self,
        args: &SweepArgs,
        file: Option<&Path>,
        options: &Options,
    ) -> Result<Output, Error> {
        if self.processes.collective().count() > 1 {
            return Err(Error::Usage(
                "--slurm and --dry-run only plan; start them as one process".to_owned(),
            ));
        }
        let (changes, is_whole) = self.update(true)?;
        if !changes {
            self.open()?;
        }
        let mut pending = Vec::new();
        for trial in &self.grid.trials {
            let is_due = |entry: &Entry| matches!(entry.status, Status::Failed | Status::Missing);
            if changes || self.entries(trial)?.iter().any(is_due) {
                pending.push(trial.name.as_str());
            }
        }
        let mut arguments = vec!["sweep".to_owned()];
        arguments.extend(file.map(|file| format!("--config={}", file.display())));
        arguments.extend(options.set.iter().map(|change| format!("--set={change}")));
        arguments.extend(self.job.map(|job| format!("--job={job}")));
        arguments.extend(options.threads.map(|threads| format!("--threads={threads}")));
        arguments.extend(options.overwrite.then(|| "--overwrite".to_owned()));
        let scripts =
            args.slurm.then(|| Scripts::new(&self.grid.base, &arguments, &pending)).transpose()?;
        let jobs = scripts.as_ref().filter(|_| !args.dry_run).map(Scripts::submit).transpose()?;
        let home = self.out.within(FOLDER)?;
        let text =
            render::sweep::plan(&self.grid, &pending, scripts.as_ref(), jobs.as_deref(), &home);
        let trials = Vec::from_iter(self.grid.trials.iter().map(|trial| &trial.name));
        let result = json!({
            "out": home.to_string(), "dry_run": args.dry_run, "trials": trials, "pending": pending,
            "skipped": self.grid.skipped, "scripts": scripts, "jobs": jobs,
        });
        Ok(Output { status: BAD_INPUT * u8::from(!is_whole), ..Output::new(&result, text) })
    }
}
