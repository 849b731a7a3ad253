//! Sorting a job's iterations by the company that it had.

use std::collections::BTreeMap;
use std::ops::Range;

use smart_core::Nanos;
use smart_core::phases::{Activity, Phases};

use super::job::{Job, Lent};
use super::pace::{MEMORY, UncertainPace};

/// With fewer iterations, the present company's pace gives way to that of a better known one.
const ENOUGH: usize = 8;
/// A run lends a pace that it has kept for this many iterations.
const LENDABLE: usize = 5;

/// A job's paces in one run. Its company is the number of other jobs' ranks that send traffic.
pub struct Measured {
    /// The pace in one company, and that company.
    pub(super) in_company: Option<(Sample, usize)>,
    pub(super) alone: Option<Sample>,
    /// The positions of the iterations since its company last changed.
    pub(super) present: Range<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub(super) pace: UncertainPace,
    iterations: usize,
}

impl Measured {
    /// Measures `jobs[index]` in the [`phases`] of those jobs.
    pub fn of(jobs: &[Job], index: usize, phases: &Phases) -> Self {
        let course = &jobs[index].course;
        let simulated = course.past().iterations();
        let mut by_company = BTreeMap::<usize, Vec<Range<usize>>>::new();
        let mut present = (0, 0..0);
        for (time, company) in phases.co_runner_ranks(index) {
            if time.start < course.clock_ns() {
                let positions = course.within(&time);
                // Iteration 0 holds the start-up, and counts only while it is alone.
                let first = positions.start.max(usize::from(positions.end > 1)).min(positions.end);
                by_company.entry(company).or_default().push(first..positions.end);
                present = (company, first..positions.end);
            }
        }
        let count = |ranges: &[Range<usize>]| ranges.iter().map(Range::len).sum::<usize>();
        // Iterations that span a change of company are better than none.
        if by_company.values().all(|ranges| count(ranges) == 0) {
            by_company.entry(present.0).or_default().push(0..simulated.len());
        }

        let sample = |ranges: &[Range<usize>]| {
            let newest_first = ranges.iter().cloned().flatten().rev().take(MEMORY);
            let mut durations: Vec<Nanos> =
                newest_first.map(|at| simulated[at].mean_ns()).collect();
            durations.reverse();
            Some(Sample { pace: UncertainPace::of(&durations)?, iterations: count(ranges) })
        };
        let chosen = by_company.range(1..).max_by_key(|&(&company, ranges)| {
            (company == present.0 && count(ranges) >= ENOUGH, count(ranges))
        });
        Self {
            in_company: chosen.and_then(|(&company, ranges)| Some((sample(ranges)?, company))),
            alone: by_company.get(&0).and_then(|ranges| sample(ranges)),
            present: present.1,
        }
    }

    /// Adds them to what earlier runs say of the workload, and says whether there was any.
    pub fn lend(&self, lent: &mut Lent) -> bool {
        let known = |sample: Sample| (sample.iterations >= LENDABLE).then_some(sample.pace);
        let in_company = self.in_company.and_then(|(sample, _)| known(sample));
        let alone = self.alone.and_then(known);
        lent.in_company.extend(in_company);
        lent.alone.extend(alone);
        in_company.or(alone).is_some()
    }
}

/// The ranks of all jobs but one.
pub(super) fn full_company(jobs: &[Job], index: usize) -> usize {
    jobs.iter().map(|job| job.ranks).sum::<usize>() - jobs[index].ranks
}

/// When each job has run so far. All start with the simulation.
pub fn phases(jobs: &[Job]) -> Phases {
    let mut activities = Vec::new();
    for job in jobs {
        let end_ns = if job.has_ended() { job.course.clock_ns() } else { Nanos::INFINITY };
        let skips = job.course.skips().to_vec();
        activities.push(Activity { ranks: job.ranks, time: 0.0..end_ns, skips });
    }
    Phases::of(activities)
}
