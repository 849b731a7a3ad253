//! Which other jobs were alive during each of a job's iterations.

use std::collections::BTreeMap;

use serde::Serialize;
use smart_core::phases::Activity;
use smart_core::statistics::median;
use smart_core::{Nanos, Pace};

use crate::ratio::Slowdown;
use crate::run::{Series, StoredRun};

/// A set of co-runners with fewer iterations is a transition.
pub(crate) const FEWEST: usize = 5;
const MAX_SETS: usize = 8;

/// A job's iterations beside one set of other jobs.
#[derive(Clone, Debug, Serialize)]
pub struct CoRunners {
    /// The workloads of the other jobs with marks that were alive.
    pub alive: Vec<String>,
    /// How many iterations.
    pub iterations: usize,
    /// Their mean.
    pub mean_ns: Nanos,
    /// Against the same job beside the fewest co-runners that it had.
    #[serde(flatten)]
    pub slowdown: Slowdown,
    /// Against the first run beside the same co-runners, if it had those.
    pub against_first: Option<Slowdown>,
    #[serde(skip)]
    pub(crate) pace: Pace,
}

/// By iteration of `job`, whether `other` was alive at its middle.
pub(crate) fn is_alive(run: &StoredRun, job: &Series, other: &Series) -> Vec<bool> {
    // A run that was cut off has ended no job whose next mark was still to come.
    let planned = run.setup.job(other.entry.job);
    let has_ended = match planned.and_then(|planned| planned.iterations) {
        Some(planned) if other.entry.last_iteration + 1 >= planned => true,
        _ => other.end_ns() + 2.0 * median(&other.durations_ns) < run.end_ns(),
    };
    let end_ns = if has_ended { other.end_ns() } else { Nanos::INFINITY };
    // The iterations beside its skips have been left out.
    let activity =
        Activity { ranks: other.entry.ranks, time: other.start_ns..end_ns, skips: Vec::new() };
    let middles = job.ends_ns.iter().zip(&job.durations_ns).map(|(end, ns)| end - ns / 2.0);
    middles.map(|middle_ns| activity.is_running(middle_ns)).collect()
}

/// The durations of a job's iterations that had the fewest other jobs beside them.
pub(crate) fn quietest_ns(run: &StoredRun, job: &Series) -> Vec<Nanos> {
    let mut counts = vec![0; job.durations_ns.len()];
    for other in run.jobs.iter().filter(|other| other.entry.job != job.entry.job) {
        for (count, is_alive) in counts.iter_mut().zip(is_alive(run, job, other)) {
            *count += usize::from(is_alive);
        }
    }
    let fewest = counts.iter().min().copied();
    let both = job.durations_ns.iter().zip(counts);
    both.filter(|&(_, count)| Some(count) == fewest).map(|(&ns, _)| ns).collect()
}

/// A job's commonest sets of co-runners, the smallest first.
pub(crate) fn co_runner_sets(run: &StoredRun, job: &Series) -> Vec<CoRunners> {
    let others = run.jobs.iter().filter(|other| other.entry.job != job.entry.job);
    let others = Vec::from_iter(others.map(|other| (other.label(), is_alive(run, job, other))));
    let mut by_co_runners = BTreeMap::<Vec<&str>, Vec<Nanos>>::new();
    for (at, &ns) in job.durations_ns.iter().enumerate() {
        let alive = others.iter().filter(|(_, is_alive)| is_alive[at]);
        let mut labels = Vec::from_iter(alive.map(|(label, _)| label.as_str()));
        labels.sort_unstable();
        by_co_runners.entry(labels).or_default().push(ns);
    }

    let set = |(alive, durations_ns): (Vec<&str>, Vec<Nanos>)| {
        let pace = Pace::of(&durations_ns);
        CoRunners {
            alive: alive.into_iter().map(str::to_owned).collect(),
            iterations: durations_ns.len(),
            mean_ns: pace.mean_ns,
            slowdown: Slowdown::NONE,
            against_first: None,
            pace,
        }
    };
    let mut all = Vec::from_iter(by_co_runners.into_iter().map(set));
    all.retain(|set| set.iterations >= FEWEST);
    all.sort_by_key(|set| std::cmp::Reverse(set.iterations));
    all.truncate(MAX_SETS);
    all.sort_by_key(|set| set.alive.len());
    if let [least, more @ ..] = &mut all[..] {
        more.iter_mut().for_each(|set| set.slowdown = Slowdown::of(set.pace, least.pace));
    }
    all
}
