//! Sorting a job's iterations by how many co-runners it had.

use std::collections::BTreeMap;
use std::ops::Range;

use smart_core::Nanos;
use smart_core::phases::{Activity, Phases};

use super::job::{Prior, RunningJob};
use super::pace::{MEMORY, UncertainPace};

/// With fewer iterations, the present phase's pace gives way to a better known one.
const ENOUGH: usize = 8;
/// A pace goes into a prior if a run has kept it for this many iterations.
const FEWEST_FOR_PRIOR: usize = 5;

/// A job's paces in one run. Co-runners count by their ranks.
pub struct Measured {
    /// The contended pace, and the co-runner ranks that it was measured beside.
    pub(super) contended: Option<(Sample, usize)>,
    pub(super) alone: Option<Sample>,
    /// The positions of the iterations since its co-runners last changed.
    pub(super) present: Range<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub(super) pace: UncertainPace,
    iterations: usize,
}

impl Measured {
    /// Measures `jobs[index]` in the [`phases`] of those jobs.
    pub fn of(jobs: &[RunningJob], index: usize, phases: &Phases) -> Self {
        let timeline = &jobs[index].timeline;
        let simulated = timeline.past().iterations();
        let mut by_co_runners = BTreeMap::<usize, Vec<Range<usize>>>::new();
        let mut present = (0, 0..0);
        for (time, co_runner_ranks) in phases.co_runner_ranks(index) {
            if time.start < timeline.clock_ns() {
                let positions = timeline.within(&time);
                // Iteration 0 holds the start-up, and counts only while it is alone.
                let first = positions.start.max(usize::from(positions.end > 1)).min(positions.end);
                by_co_runners.entry(co_runner_ranks).or_default().push(first..positions.end);
                present = (co_runner_ranks, first..positions.end);
            }
        }
        let count = |ranges: &[Range<usize>]| ranges.iter().map(Range::len).sum::<usize>();
        // Iterations that span a change of co-runners are better than none.
        if by_co_runners.values().all(|ranges| count(ranges) == 0) {
            by_co_runners.entry(present.0).or_default().push(0..simulated.len());
        }

        let pauses = timeline.pauses();
        let is_work =
            |at: &usize| pauses.binary_search_by_key(&simulated[*at].number(), |it| it.0).is_err();
        let sample = |ranges: &[Range<usize>]| {
            let newest_first = ranges.iter().cloned().flatten().rev().filter(is_work).take(MEMORY);
            let mut durations: Vec<Nanos> =
                newest_first.map(|at| simulated[at].mean_ns()).collect();
            durations.reverse();
            let mut pace = UncertainPace::of(&durations, timeline.is_measured())?;
            pace.mean_ns *= jobs[index].unseen_factor();
            Some(Sample { pace, iterations: count(ranges) })
        };
        let chosen = by_co_runners.range(1..).max_by_key(|&(&co_runner_ranks, ranges)| {
            (co_runner_ranks == present.0 && count(ranges) >= ENOUGH, count(ranges))
        });
        Self {
            contended: chosen
                .and_then(|(&co_runner_ranks, ranges)| Some((sample(ranges)?, co_runner_ranks))),
            alone: by_co_runners.get(&0).and_then(|ranges| sample(ranges)),
            present: present.1,
        }
    }

    /// Its pace alone or its contended one, if the run has kept that long enough to speak for others.
    fn known(&self, is_alone: bool) -> Option<UncertainPace> {
        let sample = if is_alone { self.alone } else { self.contended.map(|(sample, _)| sample) };
        sample.filter(|sample| sample.iterations >= FEWEST_FOR_PRIOR).map(|sample| sample.pace)
    }

    /// Whether it has the pace alone to lend, or the contended one.
    pub fn shows(&self, is_alone: bool) -> bool {
        self.known(is_alone).is_some()
    }

    /// Adds one of the two to what earlier runs say of the workload.
    pub fn add_to(&self, prior: &mut Prior, is_alone: bool) {
        (if is_alone { &mut prior.alone } else { &mut prior.contended })
            .extend(self.known(is_alone));
    }
}

/// The ranks of all jobs but one.
pub(super) fn all_co_runner_ranks(jobs: &[RunningJob], index: usize) -> usize {
    jobs.iter().map(|job| job.ranks).sum::<usize>() - jobs[index].ranks
}

/// When each job has run so far. All start with the simulation.
pub fn phases(jobs: &[RunningJob]) -> Phases {
    let mut activities = Vec::new();
    for job in jobs {
        let end_ns = if job.has_ended() { job.timeline.clock_ns() } else { Nanos::INFINITY };
        let skips = job.timeline.skips().to_vec();
        activities.push(Activity { ranks: job.ranks, time: 0.0..end_ns, skips });
    }
    Phases::of(activities)
}
