//! The nodes of one job. They wait for each other, so they are forecast as one.

use std::ops::Range;

use smart_core::iterations::Finished;
use smart_core::{JobId, Nanos};
use smart_forecast::Forecaster;
use smart_forecast::ends::{Estimate, Timeline};

use crate::protocol::ClientId;
use crate::schedule::{BATCH, Gap};

/// The records over which a node is compared with its job.
const COMPARED: usize = 256;

/// A forecast of the mean skipped iteration. It stands until a client has so many records, so a
/// request that a rollback repeats gets the same.
#[derive(Clone, Copy)]
pub(crate) struct Answer {
    pub(crate) ns: Nanos,
    /// Its bounds, if records or earlier runs give any.
    pub(crate) estimate: Option<Estimate>,
    pub(crate) until_records: usize,
    /// Whether it is for a window whose length is not known.
    pub(crate) is_open: bool,
}

impl Answer {
    /// One that is not from the node's own job in this simulation, and stands until its next record.
    pub(crate) fn borrowed(ns: Nanos, records: usize) -> Self {
        Self { ns, estimate: None, until_records: records + 1, is_open: true }
    }
}

/// What a job has skipped.
#[derive(Clone, Copy, Default)]
pub(crate) struct Skipped {
    pub(crate) iterations: u32,
    pub(crate) ns: Nanos,
    /// How much shorter and how much longer they may have been; none if some were guessed.
    pub(crate) margins_ns: Option<[Nanos; 2]>,
    /// Whether requests were counted, which a rollback repeats.
    pub(crate) is_counted: bool,
}

#[derive(Default)]
pub(crate) struct Pool {
    /// Its number and workload, if the run's folder gives them.
    pub(crate) known_as: Option<(JobId, String)>,
    pub(crate) forecaster: Option<Box<dyn Forecaster>>,
    /// The first of its nodes to ask, whose requests count for all.
    pub(crate) witness: Option<ClientId>,
    pub(crate) answer: Option<Answer>,
    pub(crate) skipped: Skipped,
    /// By record, the nodes' sum, and how many have sent it.
    records: Vec<(Nanos, f64)>,
    /// The records and the gaps that the job's timeline has passed.
    passed: usize,
    crossed: usize,
}

impl Pool {
    pub(crate) fn records(&self) -> usize {
        self.records.len()
    }

    /// Adds a node's records, from its `first` on.
    pub(crate) fn add(&mut self, first: usize, durations_ns: &[Nanos]) {
        let end = self.records.len().max(first + durations_ns.len());
        self.records.resize(end, (0.0, 0.0));
        for ((sum, count), ns) in self.records[first..].iter_mut().zip(durations_ns) {
            *sum += ns;
            *count += 1.0;
        }
    }

    /// How far a newcomer's first records are from the job's, relative to those.
    pub(crate) fn distance(&self, durations_ns: &[Nanos]) -> f64 {
        let shared = durations_ns.len().min(self.records.len()).min(BATCH);
        (durations_ns[..shared].iter().sum::<Nanos>() / self.total_ns(0..shared)).ln().abs()
    }

    /// Whether one of its nodes has drifted from the others by more than waiting for them allows.
    pub(crate) fn has_lost(&self, durations_ns: &[Nanos], tolerance: f64) -> bool {
        let recent = durations_ns.len().saturating_sub(COMPARED)..durations_ns.len();
        let pooled_ns = self.total_ns(recent.clone());
        let allowed_ns = pooled_ns * (tolerance + (recent.len() as f64).recip());
        (durations_ns[recent].iter().sum::<Nanos>() - pooled_ns).abs() > allowed_ns
    }

    /// The mean of its newest batch; none before its first.
    pub(crate) fn recent_ns(&self) -> Option<Nanos> {
        self.mean_before(self.records.len())
    }

    /// Moves the job's timeline on to its newest record.
    pub(crate) fn catch_up(&mut self, timeline: &mut Timeline, gaps: &[Gap], planned: Option<u32>) {
        while self.passed < self.records.len() {
            if gaps.get(self.crossed).is_some_and(|gap| gap.records_before <= self.passed) {
                self.cross(timeline, gaps, self.crossed, planned);
            } else {
                advance(timeline, 1, self.total_ns(self.passed..self.passed + 1), false);
                self.passed += 1;
            }
        }
    }

    /// Moves the timeline over the gaps up to `gaps[last]`, at the pace of the newest answer.
    pub(crate) fn cross(
        &mut self,
        timeline: &mut Timeline,
        gaps: &[Gap],
        last: usize,
        planned: Option<u32>,
    ) {
        for gap in gaps.iter().take(last + 1).skip(self.crossed) {
            let recent_ns = self.mean_before(self.passed.min(self.records.len()));
            let skipped = within_plan(&gap.skipped, planned);
            let unsent = skipped.start.saturating_sub(timeline.done());
            match recent_ns.filter(|_| (unsent as usize) < 2 * BATCH) {
                Some(ns) => (0..unsent).for_each(|_| advance(timeline, 1, ns, false)),
                None => {
                    advance(timeline, unsent, self.answer.map_or(0.0, |answer| answer.ns), true)
                }
            }

            let count = skipped.end.saturating_sub(timeline.done());
            match self.answer {
                Some(answer) => self.skip(timeline, count, answer),
                // Another server answered, before this one had the records.
                None => advance(timeline, count, recent_ns.unwrap_or(0.0), true),
            }
            self.passed = self.passed.max(gap.records_before);
            self.crossed += 1;
        }
    }

    /// Moves the timeline on by `count` iterations that were answered so.
    pub(crate) fn skip(&mut self, timeline: &mut Timeline, count: u32, answer: Answer) {
        advance(timeline, count, answer.ns, true);
        let Skipped { iterations, ns, margins_ns, is_counted } = &mut self.skipped;
        let before = margins_ns.or((*iterations == 0).then_some([0.0; 2]));
        *margins_ns = before.zip(answer.estimate).map(|([below, above], each)| {
            let count = f64::from(count);
            [below + count * (each.ns - each.low_ns), above + count * (each.high_ns - each.ns)]
        });
        *iterations = iterations.saturating_add(count);
        *ns += f64::from(count) * answer.ns;
        *is_counted |= answer.is_open;
    }

    fn mean_before(&self, end: usize) -> Option<Nanos> {
        let batch = end.saturating_sub(BATCH)..end;
        (!batch.is_empty()).then(|| self.total_ns(batch.clone()) / batch.len() as f64)
    }

    fn total_ns(&self, records: Range<usize>) -> Nanos {
        self.records[records].iter().map(|(sum, count)| sum / count).sum()
    }
}

/// The part of some iterations that a job comes to; one at the least, since it has asked.
pub(crate) fn within_plan(iterations: &Range<u32>, planned: Option<u32>) -> Range<u32> {
    let end =
        iterations.end.min(planned.unwrap_or(u32::MAX)).max(iterations.start.saturating_add(1));
    iterations.start..end
}

/// Adds `count` iterations of one duration. Several at once count as predicted.
fn advance(timeline: &mut Timeline, count: u32, each_ns: Nanos, predicted: bool) {
    if let Some(more) = count.checked_sub(1) {
        let finished = Finished {
            iteration: timeline.done().saturating_add(more).min(u32::MAX - 1),
            ends_ns: vec![timeline.clock_ns() + f64::from(count) * each_ns],
            predicted,
        };
        timeline.push(&finished).expect("a pool is one rank, and its durations are finite");
    }
}
