//! The reports on stored results.

use smart_aggregate::Overview;
use smart_core::{Error, JobId, Setups};
use smart_dataset::tables::iterations;
use smart_dataset::{Foreign, JobEntry, Outputs, RunEntry, Store, optional};
use smart_forecast::ends::{Prior, Recorded, backtest};
use smart_report::{EndBacktest, ExplainedJob, Leaderboard, Results};
use smart_train::{Latest, METRICS};

use crate::diagnosis::stored_run;
use crate::layout::{LEADERBOARD, LEADERBOARD_REMEDY, MODELS, NIGHTLY, REPORT, SWEEP, datasets_of};
use crate::pipeline::Pipeline;

/// A report has no room for more jobs of one run, and their backtest would take long.
const MAX_DRAWN_JOBS: usize = 16;

const LABEL: &str = "report";

impl Pipeline<'_> {
    /// Refuses a folder in which another program's file has the report's name.
    pub(crate) fn check_report(&self, home: &Store) -> Result<(), Error> {
        self.check_outputs(home, &Outputs::new(LABEL), &[REPORT])
    }

    /// Has the first process write the report on some folders of results, if there are any.
    pub(crate) fn report<'s>(
        &self,
        home: &Store,
        folders: impl Iterator<Item = &'s Store>,
    ) -> Result<Option<String>, Error> {
        let folders: Vec<Store> = folders.cloned().collect();
        if self.processes.is_first() {
            of_models(home, &folders, Foreign::BackUp)
        } else {
            Ok(None)
        }
    }
}

/// Writes every report that belongs in a folder again, and returns where they are.
pub fn rewrite(url: &str, overwrite: bool) -> Result<Vec<String>, Error> {
    let foreign = Foreign::with_overwrite(overwrite);
    let store = Store::open(url)?;
    let mut folders = match results(&store)? {
        Some(single) => vec![single],
        None => results_within(&store.within(MODELS)?)?,
    };
    // A trial's folder, and `nightly` itself, hold their jobs directly.
    if folders.is_empty() {
        folders = results_within(&store)?;
    }
    let nightly = store.within(NIGHTLY)?;

    let mut pages = Vec::new();
    pages.extend(of_models(&store, &folders, foreign)?);
    pages.extend(of_models(&nightly, &results_within(&nightly)?, foreign)?);
    for home in [store.clone(), store.within(SWEEP)?] {
        let home = home.with_remedy(LEADERBOARD_REMEDY);
        let board = optional(home.get_versioned(LEADERBOARD, Leaderboard::FORMAT_VERSION))?;
        pages.extend(board.map(|board| of_sweep(&home, &board, foreign)).transpose()?);
    }
    if pages.is_empty() {
        let advice = "name the `out` of a run, a sweep or a nightly job, or a model's folder";
        return Err(Error::bad_input(format!("no results here; {advice}")).at(store));
    }
    Ok(pages)
}

/// The folder of results that a folder is, or stands for.
fn results(folder: &Store) -> Result<Option<Store>, Error> {
    Latest::check_not_lost(folder)?;
    let folder = Latest::follow(folder)?;
    Ok(folder.read_results(|commit| optional(commit.get(METRICS)))?.map(|_| folder))
}

fn results_within(parent: &Store) -> Result<Vec<Store>, Error> {
    parent.folders()?.iter().filter_map(|folder| results(folder).transpose()).collect()
}

/// Writes the report on these folders of results into `home`, and returns where it is.
fn of_models(home: &Store, folders: &[Store], foreign: Foreign) -> Result<Option<String>, Error> {
    if folders.is_empty() {
        return Ok(None);
    }
    let mut models = Vec::new();
    for folder in folders {
        let mut results = Results::read(folder, |recorded| datasets_of(folder, recorded))?;
        let setups = results.setups();
        for (dataset, run, job) in results.shown_jobs(folders.len()) {
            if run.sampling.is_some() {
                results.show_network(&run.name, job, Overview::of(&dataset, &run));
            }
            if let Err(error) = look_into(&mut results, &dataset, &run, job, &setups) {
                log::warn!("the report says less of {}: {error}", run.name);
            }
        }
        models.push(results);
    }
    write(home, smart_report::models_page(&models), foreign).map(Some)
}

/// Adds a job's explanation, and how early its end was known.
fn look_into(
    results: &mut Results,
    dataset: &Store,
    entry: &RunEntry,
    job: JobId,
    setups: &Setups,
) -> Result<(), Error> {
    let run = stored_run(dataset, entry, setups)?;
    for series in run.jobs.iter().filter(|series| series.entry.job == job) {
        results.show_explanation(ExplainedJob::of(&run, series)?);
    }
    backtests(dataset, entry, setups)?.into_iter().for_each(|test| results.show_backtest(test));
    Ok(())
}

pub(crate) fn of_sweep(
    home: &Store,
    board: &Leaderboard,
    foreign: Foreign,
) -> Result<String, Error> {
    write(home, smart_report::sweep_page(board), foreign)
}

/// Returns where the page is.
fn write(home: &Store, page: String, foreign: Foreign) -> Result<String, Error> {
    let mut outputs = Outputs::new(LABEL);
    outputs.add(REPORT, page);
    outputs.write(home, foreign)?;
    Ok(home.url_of(REPORT))
}

/// The backtest of each job of a stored run, from that run alone.
fn backtests(store: &Store, run: &RunEntry, setups: &Setups) -> Result<Vec<EndBacktest>, Error> {
    if run.jobs.len() > MAX_DRAWN_JOBS {
        return Ok(Vec::new());
    }
    let mut all = Vec::new();
    for job in &run.jobs {
        all.push(iterations::read(store, job)?.finished());
    }
    let mut recorded = Vec::new();
    for (job, finished) in run.jobs.iter().zip(&all) {
        let restarts = job.restarts.as_deref();
        let planned = setups.get(&run.name).and_then(|setup| setup.job(job.job));
        let long_iterations = planned.and_then(smart_ingest::long_iterations);
        let prior = Prior::default();
        recorded.push(Recorded { finished, restarts, prior, long_iterations, forecaster: None });
    }
    let tests = backtest(&mut recorded)?;
    let named = |(job, backtest): (&JobEntry, _)| EndBacktest {
        run: run.name.clone(),
        job: job.job,
        backtest,
    };
    Ok(run.jobs.iter().zip(tests).map(named).collect())
}
