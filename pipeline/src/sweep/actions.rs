//! A whole sweep, its plan, and the steps that its Slurm jobs take one by one.

use smart_core::{Error, ErrorKind};
use smart_dataset::{Foreign, Store};
use smart_report::{Leaderboard, Status};

use super::grid::Grid;
use super::leaderboard::{self, Validation};
use super::side_by_side::run_all;
use super::slurm::Scripts;
use super::trials::{self, DataState, Trials, is_due};
use crate::pipeline::Pipeline;
use crate::tables::{self, Comparison};
use crate::{layout, reports};

/// What to do of a sweep.
pub enum Action {
    /// All of it, here.
    Run,
    /// Say what is to do.
    Plan {
        /// With the words that describe this sweep to `smart`, the plan is Slurm's jobs.
        slurm: Option<Vec<String>>,
        /// Whether those stay unsubmitted.
        dry_run: bool,
    },
    /// Update the dataset.
    Dataset,
    /// Run the trial of this name, on the dataset as it is.
    Trial(String),
    /// Write the leaderboard and the report.
    Collect,
}

/// What an [`Action`] led to.
pub enum Outcome {
    /// The leaderboard. Only the first process has it.
    Ranked(Option<Ranking>),
    /// What is to do.
    Planned(Plan),
    /// The dataset is up to date. A bad run must not keep the trials from the good ones.
    Updated {
        /// Whether every run could be read.
        is_complete: bool,
    },
    /// The trial of this name is done.
    Tried(String),
}

/// A sweep's result.
pub struct Ranking {
    /// The sweep's folder.
    pub home: Store,
    /// The trials, best first.
    pub board: Leaderboard,
    /// Where the report is.
    pub report: String,
    /// What kind of failure it was, if a run or a trial failed or none is done.
    pub failure: Option<ErrorKind>,
}

/// What a sweep has left to do.
pub struct Plan {
    /// The sweep's folder.
    pub home: Store,
    /// The trials that have no result.
    pub pending: Vec<String>,
    /// Slurm's jobs.
    pub scripts: Option<Scripts>,
    /// In a dry run, the calls of `sbatch` that would be given those scripts.
    pub submissions: Vec<String>,
    /// Their numbers, if they were submitted.
    pub jobs: Option<Vec<u64>>,
    /// What kind of failure it is, if a run cannot be read.
    pub failure: Option<ErrorKind>,
}

/// `job` is a number or a workload's name; none for every job. Each trial brings its config.
pub fn perform(
    pipeline: Pipeline<'_>,
    grid: &Grid,
    job: Option<&str>,
    action: Action,
) -> Result<Outcome, Error> {
    if !matches!(action, Action::Trial(_)) {
        grid.skipped.iter().for_each(|note| log::warn!("{note}; skipped"));
    }
    if grid.trials.is_empty() {
        return Err(Error::bad_input("no combination of the sweep is possible"));
    }
    grid.check_reference()?;
    let data = match action {
        Action::Run | Action::Dataset => trials::update(pipeline, grid, false)?,
        Action::Plan { .. } => {
            pipeline.check_alone("--slurm and --dry-run only plan; start them")?;
            trials::update(pipeline, grid, true)?
        }
        Action::Trial(_) | Action::Collect => DataState::default(),
    };
    let trials = Trials::open(pipeline, grid, job)?;
    if !(trials.has_data() || data.changes) {
        let cause = "the sweep has no dataset, since none of its runs has been read";
        return Err(Error::bad_input(cause));
    }
    let home = trials.shared.out.within(layout::SWEEP)?;
    if !matches!(action, Action::Trial(_)) {
        trials.check()?;
        pipeline.check_table(&home)?;
        pipeline.check_summary(&home)?;
        pipeline.check_report(&home)?;
        pipeline.check_outputs(&home, &leaderboard::outputs(), &leaderboard::FILES)?;
    }

    match action {
        Action::Plan { slurm, dry_run } => {
            let pending = trials.pending(data.changes)?;
            let scripts =
                slurm.map(|words| Scripts::new(&grid.base, &words, &pending)).transpose()?;
            let jobs = scripts.as_ref().filter(|_| !dry_run).map(Scripts::submit).transpose()?;
            let submissions = scripts.as_ref().filter(|_| dry_run).map(Scripts::submissions);
            let submissions = submissions.transpose()?.unwrap_or_default();
            Ok(Outcome::Planned(Plan {
                home,
                pending,
                scripts,
                submissions,
                jobs,
                failure: data.failure,
            }))
        }
        Action::Dataset => Ok(Outcome::Updated { is_complete: data.failure.is_none() }),
        Action::Trial(name) => run_one(&trials, &name).map(|()| Outcome::Tried(name)),
        Action::Run | Action::Collect => {
            if matches!(action, Action::Run) {
                run_all(&trials)?;
            }
            let ranking =
                pipeline.processes.is_first().then(|| collect(&trials, home, data.failure));
            Ok(Outcome::Ranked(ranking.transpose()?))
        }
    }
}

fn run_one(trials: &Trials<'_>, name: &str) -> Result<(), Error> {
    let Some(trial) = trials.grid.trials.iter().find(|trial| trial.name == name) else {
        let cause = format!("the sweep has no trial {name}; has its config changed?");
        return Err(Error::bad_input(cause));
    };
    if trials.run(trial, trials.pipeline.progress)? {
        Ok(())
    } else {
        Err(Error::machine(format!("trial {name} failed")))
    }
}

fn collect(trials: &Trials<'_>, home: Store, of_data: Option<ErrorKind>) -> Result<Ranking, Error> {
    let mut entries = Vec::new();
    let mut scored = Vec::new();
    let mut validation = Validation::default();
    for trial in &trials.grid.trials {
        let of_trial = trials.entries(trial)?;
        for (job, model) in trials.errors(trial, &of_trial)? {
            validation.add(trials.grid, &trial.name, job, &model.errors);
            scored.push(model);
        }
        entries.extend(of_trial);
    }
    let comparison = Comparison::of(scored);
    let reference = trials.pipeline.reference_or_best(&comparison);
    let summary = comparison.summary(reference.as_deref());
    tables::store(&home, &comparison.table(reference.as_deref()))?;
    tables::store_summary(&home, &summary, Foreign::BackUp)?;

    let mut board = leaderboard::ranked(trials.grid, entries);
    validation.test_against_the_best(&mut board);
    if board.keys.iter().any(|key| key == "model.kind") {
        board.summary = Some(summary);
    }
    leaderboard::store(&home, &board)?;
    let report = reports::of_sweep(&home, &board, Foreign::BackUp)?;

    let failure = if board.trials.iter().any(is_due) {
        Some(ErrorKind::Machine)
    } else if board.trials.iter().all(|entry| entry.status == Status::Skipped) {
        Some(ErrorKind::TooShort)
    } else {
        of_data
    };
    Ok(Ranking { home, board, report, failure })
}
