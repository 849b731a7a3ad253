//! Which other jobs were alive during each of a job's iterations.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

use serde::Serialize;
use smart_core::statistics::median;
use smart_core::{JobId, Nanos, Pace};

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

/// When a job was alive. The iterations beside its skips have been left out.
fn lifetime_ns(run: &StoredRun, job: &Series) -> Range<Nanos> {
    // A run that was cut off has ended no job whose next mark was still to come.
    let has_ended = match run.setup.job(job.entry.job).and_then(|planned| planned.iterations) {
        Some(planned) if job.entry.last_iteration + 1 >= planned => true,
        _ => job.end_ns() + 2.0 * median(&job.durations_ns) < run.end_ns(),
    };
    job.start_ns..if has_ended { job.end_ns() } else { Nanos::INFINITY }
}

fn middles_ns(job: &Series) -> impl Iterator<Item = Nanos> {
    job.ends_ns.iter().zip(&job.durations_ns).map(|(end, ns)| end - ns / 2.0)
}

/// By iteration of `job`, whether `other` was alive at its middle.
pub(crate) fn is_alive(run: &StoredRun, job: &Series, other: &Series) -> Vec<bool> {
    let lifetime_ns = lifetime_ns(run, other);
    middles_ns(job).map(|middle_ns| lifetime_ns.contains(&middle_ns)).collect()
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

/// Which workloads are alive at each time of a run.
pub(crate) struct Census {
    /// Sorted by label.
    jobs: Vec<Living>,
    /// From each of these times on, the sum of the hashes of the jobs that are alive.
    sums: Vec<(Nanos, u64)>,
}

struct Living {
    job: JobId,
    label: String,
    /// That of its label. Equal sums of these stand for equal sets of workloads.
    hash: u64,
    time_ns: Range<Nanos>,
}

impl Census {
    pub(crate) fn of(run: &StoredRun) -> Self {
        let (mut jobs, mut sums) = (Vec::new(), vec![(Nanos::NEG_INFINITY, 0u64)]);
        for job in &run.jobs {
            let (label, time_ns) = (job.label(), lifetime_ns(run, job));
            let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(&label);
            sums.extend([(time_ns.start, hash), (time_ns.end, hash.wrapping_neg())]);
            jobs.push(Living { job: job.entry.job, label, hash, time_ns });
        }
        jobs.sort_by(|a, b| a.label.cmp(&b.label));
        sums.sort_by(|a, b| a.0.total_cmp(&b.0));
        for at in 1..sums.len() {
            sums[at].1 = sums[at].1.wrapping_add(sums[at - 1].1);
        }
        Self { jobs, sums }
    }

    /// A job's commonest sets of co-runners, the smallest first.
    pub(crate) fn co_runner_sets(&self, job: &Series) -> Vec<CoRunners> {
        let own = self.jobs.iter().find(|it| it.job == job.entry.job).expect("it is of this run");
        // For each set, a time at which it was alive, and the durations beside it.
        let mut by_sum = BTreeMap::<u64, (Nanos, Vec<Nanos>)>::new();
        for (middle_ns, &ns) in middles_ns(job).zip(&job.durations_ns) {
            let (_, all) = self.sums[self.sums.partition_point(|it| it.0 <= middle_ns) - 1];
            let others =
                if own.time_ns.contains(&middle_ns) { all.wrapping_sub(own.hash) } else { all };
            by_sum.entry(others).or_insert((middle_ns, Vec::new())).1.push(ns);
        }
        let mut commonest = Vec::from_iter(by_sum.into_values().filter(|it| it.1.len() >= FEWEST));
        commonest.sort_by(|a, b| b.1.len().cmp(&a.1.len()).then(a.0.total_cmp(&b.0)));
        commonest.truncate(MAX_SETS);

        let mut all = Vec::new();
        for (time_ns, durations_ns) in commonest {
            let alive =
                self.jobs.iter().filter(|it| it.job != own.job && it.time_ns.contains(&time_ns));
            let pace = Pace::of(&durations_ns);
            all.push(CoRunners {
                alive: alive.map(|it| it.label.clone()).collect(),
                iterations: durations_ns.len(),
                mean_ns: pace.mean_ns,
                slowdown: Slowdown::NONE,
                against_first: None,
                pace,
            });
        }
        all.sort_by_key(|set| set.alive.len());
        if let [least, more @ ..] = &mut all[..] {
            more.iter_mut().for_each(|set| set.slowdown = Slowdown::of(set.pace, least.pace));
        }
        all
    }
}
