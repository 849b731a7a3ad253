//! Replaying a finished run, to see how early its ends could have been told.

use serde::Serialize;
use smart_core::iterations::Finished;
use smart_core::{Error, LongIterations, Nanos};

use super::job::{Prior, RunningJob};
use super::outlook::{KeptPaces, Outlook};
use super::timeline::Timeline;
use crate::forecaster::Forecaster;

/// A job is cut at every multiple of this percentage of its iterations.
const STRIDE_PERCENT: usize = 5;
/// The error of an end, in percent, that counts as good enough.
const TOLERANCE_PERCENT: f64 = 1.0;
/// With more jobs, a co-runner's pace is that of its own last cut, so that the work stays linear.
const FEW_JOBS: usize = 8;

/// A job whose last mark is its end.
pub struct Recorded<'a> {
    /// Its iterations, in order. There is at least one.
    pub finished: &'a [Finished],
    /// On a real machine, the iterations that hold a restart.
    pub restarts: Option<&'a [u32]>,
    /// What other runs say of its workload.
    pub prior: Prior,
    /// What its skeleton is known to do at a period.
    pub long_iterations: Option<LongIterations>,
    /// A trained forecaster for it.
    pub forecaster: Option<Box<dyn Forecaster + 'a>>,
}

/// How well one job's end was told.
#[derive(Clone, Debug, Serialize)]
pub struct Backtest {
    /// Its last mark.
    pub end_ns: Nanos,
    /// From the earliest on.
    pub cuts: Vec<Cut>,
    /// The largest share of its iterations that could have been skipped, with its end within 1 %
    /// from that cut and every later one.
    pub skippable: f64,
}

/// The forecast from one moment.
#[derive(Clone, Debug, Serialize)]
pub struct Cut {
    /// The share of the job's iterations that had finished.
    pub share: f64,
    /// Their number.
    pub done: u32,
    /// When the last of them did.
    pub now_ns: Nanos,
    /// The forecast of the end.
    pub end_ns: Nanos,
    /// Whether `finish` would have withheld it, and given the bounds alone.
    pub bounds_only: bool,
    /// Its lower bound.
    pub low_ns: Nanos,
    /// Its upper bound.
    pub high_ns: Nanos,
    /// Its signed error, in percent of the end.
    pub error: f64,
    /// Its signed error, in percent of the time that remained.
    pub error_of_remaining: f64,
}

/// Feeds all jobs' iterations in the order of time, and forecasts at each job's cuts.
pub fn backtest(recorded: &mut [Recorded<'_>]) -> Result<Vec<Backtest>, Error> {
    let mut jobs: Vec<RunningJob> = recorded.iter().enumerate().map(unstarted).collect();
    let mut fed = vec![0; jobs.len()];
    let mut tests: Vec<Backtest> = (recorded.iter())
        .map(|job| job.finished[job.finished.len() - 1].end_ns())
        .map(|end_ns| Backtest { end_ns, cuts: Vec::new(), skippable: 0.0 })
        .collect();

    let (mut kept, is_few) = (KeptPaces::default(), jobs.len() <= FEW_JOBS);
    for Moment { now_ns, index, share } in moments(recorded) {
        for (at, (job, recorded)) in jobs.iter_mut().zip(&mut *recorded).enumerate() {
            let fed = &mut fed[at];
            while let Some(next) =
                recorded.finished.get(*fed).filter(|next| next.end_ns() <= now_ns)
            {
                job.timeline.push(next)?;
                *fed += 1;
            }
            if let Some(forecaster) = recorded.forecaster.as_mut().filter(|_| is_few || at == index)
            {
                job.ask(&mut **forecaster)?;
            }
        }
        let truth_ns = tests[index].end_ns;
        let outlook =
            if is_few { Outlook::of(&jobs) } else { Outlook::renewing(&jobs, index, kept) };
        let end = outlook.end(index);
        kept = outlook.into_paces();
        if let Some(end) = end.filter(|_| now_ns < truth_ns) {
            tests[index].cuts.push(Cut {
                share,
                done: jobs[index].timeline.done(),
                now_ns,
                end_ns: end.ns,
                bounds_only: end.alone_is_unknown,
                low_ns: end.low_ns,
                high_ns: end.high_ns,
                error: 100.0 * (end.ns / truth_ns - 1.0),
                error_of_remaining: 100.0 * (end.ns - truth_ns) / (truth_ns - now_ns),
            });
        }
    }

    for test in &mut tests {
        // An end that was withheld lets nothing be skipped, but does not spoil the earlier ones.
        let good = test.cuts.iter().rev().take_while(|cut| cut.error.abs() <= TOLERANCE_PERCENT);
        let earliest = good.filter(|cut| !cut.bounds_only).last();
        test.skippable = earliest.map_or(0.0, |cut| (100.0 - 100.0 * cut.share).round() / 100.0);
    }
    Ok(tests)
}

fn unstarted((index, recorded): (usize, &Recorded<'_>)) -> RunningJob {
    let last = &recorded.finished[recorded.finished.len() - 1];
    let mut timeline = Timeline::new(format!("job {index}"));
    if let Some(restarts) = recorded.restarts {
        timeline.set_measured(restarts);
    }
    RunningJob {
        planned: Some(last.iteration + 1),
        prior: recorded.prior.clone(),
        long_iterations: recorded.long_iterations,
        ..RunningJob::new(timeline, last.ends_ns.len())
    }
}

struct Moment {
    now_ns: Nanos,
    /// The job that is cut.
    index: usize,
    share: f64,
}

/// Every job's cuts, in the order of time. Of shares that cut at one iteration, the largest stays.
fn moments(recorded: &[Recorded<'_>]) -> Vec<Moment> {
    let mut moments = Vec::new();
    for (index, Recorded { finished, .. }) in recorded.iter().enumerate() {
        let seen = |percent: usize| finished.len() * percent / 100;
        for percent in (STRIDE_PERCENT..100).step_by(STRIDE_PERCENT) {
            if seen(percent) > 0 && seen(percent) < seen(percent + STRIDE_PERCENT) {
                let now_ns = finished[seen(percent) - 1].end_ns();
                moments.push(Moment { now_ns, index, share: percent as f64 / 100.0 });
            }
        }
    }
    moments.sort_by(|a, b| a.now_ns.total_cmp(&b.now_ns));
    moments
}
