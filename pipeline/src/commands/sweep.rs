//! `smart sweep`: the dataset once, then every trial that has no result yet, then the leaderboard.

use std::path::Path;

use serde_json::json;
use smart_dataset::Store;
use smart_report::{Entry, Status};

use super::report;
use crate::cli::{Options, Step, SweepArgs};
use crate::error::BAD_INPUT;
use crate::render::{self, Output};
use crate::sweep::grid::Grid;
use crate::sweep::leaderboard;
use crate::sweep::slurm::Scripts;
use crate::sweep::trials::{self, Trials};
use crate::{Error, Processes, layout};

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
    let only_plans = args.dry_run || args.slurm;
    if only_plans && processes.collective().count() > 1 {
        return Err(Error::Usage(
            "--slurm and --dry-run only plan; start them as one process".to_owned(),
        ));
    }
    let updates = args.step != Some(Step::Collect) && args.trial.is_none();
    let (changes, is_whole) =
        if updates { trials::update(&grid, only_plans, processes)? } else { (false, true) };
    let trials = Trials::open(&grid, args.job.as_deref(), processes)?;
    if !(trials.has_data() || changes) {
        return Err(Error::Usage(
            "the sweep has no dataset, since none of its runs has been read".to_owned(),
        ));
    }
    if let Some(name) = &args.trial {
        let trial = grid.trials.iter().find(|trial| trial.name == *name);
        let trial = trial.ok_or_else(|| {
            Error::Usage(format!("the sweep has no trial {name}; has its config changed?"))
        })?;
        return match trials.run(trial)? {
            true => Ok(Output::new(&json!({ "trial": name }), format!("{name} is done"))),
            false => Err(Error::Failed(format!("trial {name} failed"))),
        };
    }
    trials.check()?;
    let home = trials.out.within(layout::SWEEP)?;
    let status = BAD_INPUT * u8::from(!is_whole);
    if only_plans {
        let arguments = args.slurm.then(|| arguments(args, file, options));
        return Ok(Output {
            status,
            ..plan(&trials, changes, arguments.as_deref(), args.dry_run, &home)?
        });
    }
    if args.step == Some(Step::Dataset) {
        // It succeeds despite a bad run, which must not keep the trials from the good ones.
        return Ok(Output::new(
            &json!({ "whole": is_whole }),
            "the dataset is up to date".to_owned(),
        ));
    }
    for (number, trial) in (1..).zip(&grid.trials).filter(|_| args.step.is_none()) {
        log::info!("trial {number} of {}: {}", grid.trials.len(), trial.name);
        trials.run(trial)?;
    }
    if processes.is_first() { collect(&trials, &home, status) } else { Ok(Output::none()) }
}

fn is_due(entry: &Entry) -> bool {
    matches!(entry.status, Status::Failed | Status::Missing)
}

/// `status` holds unless a trial failed, or none is done.
fn collect(trials: &Trials<'_>, home: &Store, status: u8) -> Result<Output, Error> {
    let entries = trials
        .grid
        .trials
        .iter()
        .map(|trial| trials.entries(trial))
        .collect::<Result<Vec<_>, _>>()?;
    let board = leaderboard::ranked(trials.grid, entries.concat());
    leaderboard::store(home, &board)?;
    let page = report::of_sweep(home, &board)?;
    let status = match &board.trials {
        all if all.iter().any(is_due) => 1,
        all if all.iter().all(|entry| entry.status == Status::Skipped) => BAD_INPUT,
        _ => status,
    };
    let mut result = json!(board);
    (result["out"], result["report"]) = (home.to_string().into(), page.as_str().into());
    Ok(Output { status, ..Output::new(&result, render::sweep::leaderboard(&board, &page)) })
}

/// Shows what is to do, which is everything if the data `changes`. With the `arguments` of the
/// jobs, it is for Slurm.
fn plan(
    trials: &Trials<'_>,
    changes: bool,
    arguments: Option<&[String]>,
    dry_run: bool,
    home: &Store,
) -> Result<Output, Error> {
    let (grid, mut pending) = (trials.grid, Vec::new());
    for trial in &grid.trials {
        if changes || trials.entries(trial)?.iter().any(is_due) {
            pending.push(trial.name.as_str());
        }
    }
    let scripts = arguments.map(|words| Scripts::new(&grid.base, words, &pending)).transpose()?;
    let jobs = scripts.as_ref().filter(|_| !dry_run).map(Scripts::submit).transpose()?;
    let text = render::sweep::plan(grid, &pending, scripts.as_ref(), jobs.as_deref(), home);
    let names = Vec::from_iter(grid.trials.iter().map(|trial| &trial.name));
    let result = json!({
        "out": home.to_string(), "dry_run": dry_run, "trials": names, "pending": pending,
        "skipped": grid.skipped, "scripts": scripts, "jobs": jobs,
    });
    Ok(Output::new(&result, text))
}

/// The words that describe this sweep to another call of `smart`.
fn arguments(args: &SweepArgs, file: Option<&Path>, options: &Options) -> Vec<String> {
    let mut words = vec!["sweep".to_owned()];
    words.extend(file.map(|file| format!("--config={}", file.display())));
    words.extend(options.set.iter().map(|change| format!("--set={change}")));
    words.extend(args.job.as_ref().map(|job| format!("--job={job}")));
    words.extend(options.threads.map(|threads| format!("--threads={threads}")));
    words.extend(options.overwrite.then(|| "--overwrite".to_owned()));
    words
}
