//! A dataset's run as the marks that it was made from.

use smart_core::Error;
use smart_core::iterations::Finished;
use smart_dataset::tables::iterations;
use smart_dataset::{JobEntry, RunEntry, Store};
use smart_forecast::ends::{Lent, Recorded, backtest};
use smart_report::EndBacktest;

/// A report has no room for more jobs of one run, and their backtest would take long.
const MAX_DRAWN_JOBS: usize = 16;

/// A stored job's iterations. A dataset keeps no predicted ones, but their end is the start of the
/// next that it has.
pub(crate) fn finished(store: &Store, job: &JobEntry) -> Result<Vec<Finished>, Error> {
    let rows = iterations::read(store, &job.files)?;
    if rows.is_empty() || rows.len() != job.ranks * job.iterations {
        let cause =
            format!("job {} has {} rows, not one for each rank and iteration", job.job, rows.len());
        return Err(store.damaged("manifest.json", cause));
    }
    let mut finished: Vec<Finished> = Vec::new();
    for ranks in rows.chunks(job.ranks) {
        let iteration = ranks[0].iteration;
        if iteration > finished.last().map_or(0, |last| last.iteration + 1) {
            let ends_ns = ranks.iter().map(|rank| rank.end_ns - rank.duration_ns).collect();
            finished.push(Finished { iteration: iteration - 1, ends_ns, predicted: true });
        }
        let ends_ns = ranks.iter().map(|rank| rank.end_ns).collect();
        finished.push(Finished { iteration, ends_ns, predicted: false });
    }
    Ok(finished)
}

/// The backtest of each job of a stored run, from that run alone.
pub(crate) fn backtests(store: &Store, run: &RunEntry) -> Result<Vec<EndBacktest>, Error> {
    if run.jobs.len() > MAX_DRAWN_JOBS {
        return Ok(Vec::new());
    }
    let all: Vec<_> = run.jobs.iter().map(|job| finished(store, job)).collect::<Result<_, _>>()?;
    let recorded =
        all.iter().map(|finished| Recorded { finished, lent: Lent::default(), forecaster: None });
    let tests = backtest(&mut Vec::from_iter(recorded))?;
    let named = |(job, backtest): (&JobEntry, _)| EndBacktest {
        run: run.name.clone(),
        job: job.job,
        backtest,
    };
    Ok(run.jobs.iter().zip(tests).map(named).collect())
}
