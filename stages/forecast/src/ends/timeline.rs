//! One job's way through simulated time.

use std::ops::Range;

use smart_core::iterations::Finished;
use smart_core::statistics::{mean, median};
use smart_core::{Error, Nanos};

use super::change::{Change, Persistence};
use super::pace::MEMORY;
use crate::history::{History, Past};
use crate::iteration::Iteration;

/// An iteration that takes no time has no logarithm, so it is taken to last this long.
const SHORTEST_NS: Nanos = 1e-3;
/// Marks from a clock that is coarser than an iteration say nothing until it has moved this often.
const FEWEST_TICKS: usize = 3;
/// The iterations over which the slowest rank's lag is averaged.
const LAG_MEMORY: usize = 32;
/// On a real machine, an iteration of more than so many usual ones is a pause.
const PAUSE: f64 = 20.0;
const FEWEST_BESIDE_PAUSE: usize = 4;
/// So is one that takes this much longer than usual, and twice as long.
const LONG_PAUSE_NS: Nanos = 900e9;
/// Long iterations within this factor of each other are alike.
const ALIKE: f64 = 2.0;
/// So many that are alike are no pauses, and fewer are none if their gaps are within a share of each other.
const PATTERN: usize = 5;
const EVEN: f64 = 0.15;

/// The iterations that every rank of a job has finished. It only grows.
///
/// Times are means over the ranks. Iterations that a surrogate predicted move the clock, but say
/// nothing of the job's pace.
pub struct Timeline {
    /// The simulated iterations.
    history: History,
    /// By position in the history, when each began and ended.
    spans: Vec<Range<Nanos>>,
    /// The times in which the job sent no traffic.
    skips: Vec<Range<Nanos>>,
    /// By rank, when it finished the newest iteration.
    ends_ns: Vec<Nanos>,
    done: u32,
    /// Whether a surrogate predicted any of its iterations.
    is_shortened: bool,
    /// On a real machine, the iterations that hold a restart. None for a simulated job, which neither
    /// drifts nor is suspended.
    restarts: Option<Vec<u32>>,
}

impl Timeline {
    /// The timeline of a job that has not finished an iteration. Messages call it by `name`.
    pub fn new(name: impl Into<String>) -> Self {
        let history = History::new(name);
        Self {
            history,
            spans: Vec::new(),
            skips: Vec::new(),
            ends_ns: Vec::new(),
            done: 0,
            is_shortened: false,
            restarts: None,
        }
    }

    /// Says that the job runs on a real machine, and in which iterations it was restarted.
    pub fn set_measured(&mut self, restarts: &[u32]) {
        self.restarts = Some(restarts.to_vec());
    }

    pub(super) fn is_measured(&self) -> bool {
        self.restarts.is_some()
    }

    /// The recent iterations in which a job on a real machine stood still, with their durations. If
    /// they recur they are part of its work, as checkpoints are.
    pub fn pauses(&self) -> Vec<(u32, Nanos)> {
        let Some(restarts) = &self.restarts else { return Vec::new() };
        let recent = &self.past().iterations()[self.spans.len().saturating_sub(MEMORY)..];
        let all = recent.iter().filter(|it| it.number() > 0).map(|it| (it.number(), it.mean_ns()));
        let (mut pauses, others): (Vec<_>, Vec<_>) = all.partition(|it| restarts.contains(&it.0));
        let usual_ns = median(&Vec::from_iter(others.iter().map(|it| it.1)));
        // A coarse clock stands still in most iterations.
        if others.len() >= FEWEST_BESIDE_PAUSE && usual_ns > SHORTEST_NS {
            let threshold_ns = f64::min(PAUSE * usual_ns, usual_ns + usual_ns.max(LONG_PAUSE_NS));
            let least_ns = usual_ns.midpoint(threshold_ns);
            let long = Vec::from_iter(others.iter().filter(|it| it.1 > least_ns));
            for &&(number, ns) in long.iter().filter(|it| it.1 > threshold_ns) {
                let alike = long.iter().filter(|other| (other.1 / ns).max(ns / other.1) <= ALIKE);
                if !recur(&Vec::from_iter(alike.map(|it| f64::from(it.0)))) {
                    pauses.push((number, ns));
                }
            }
        }
        pauses.sort_by_key(|pause| pause.0);
        pauses
    }

    /// Adds a later iteration. One that follows a gap counts as predicted, with the gap.
    pub fn push(&mut self, finished: &Finished) -> Result<(), Error> {
        let &Finished { iteration, ref ends_ns, predicted } = finished;
        let span = self.clock_ns()..mean(ends_ns.iter().copied());
        if predicted || iteration != self.done {
            match self.skips.last_mut().filter(|skip| skip.end == span.start) {
                Some(skip) => skip.end = span.end,
                None => self.skips.push(span),
            }
        } else {
            let starts = self.ends_ns.iter().chain(std::iter::repeat(&0.0));
            let durations = ends_ns.iter().zip(starts).map(|(end, start)| end - start);
            let durations_ns = durations.map(|ns| ns.max(SHORTEST_NS)).collect();
            self.history.push(Iteration::new(iteration, durations_ns, ends_ns)?)?;
            self.spans.push(span);
        }
        self.ends_ns.clone_from(ends_ns);
        self.done = iteration + 1;
        self.is_shortened |= predicted;
        Ok(())
    }

    /// How many iterations it has finished, predicted ones too.
    pub fn done(&self) -> u32 {
        self.done
    }

    /// Whether a surrogate predicted any of its iterations.
    pub fn is_shortened(&self) -> bool {
        self.is_shortened
    }

    /// Whether its clock has moved often enough to show a pace.
    pub(super) fn is_timed(&self) -> bool {
        let timed = self.spans.iter().filter(|span| span.end > span.start).take(FEWEST_TICKS);
        timed.count() >= self.spans.len().min(FEWEST_TICKS)
    }

    /// When its first iteration ended, which holds the start-up, and how many it had done then.
    pub(super) fn start_up(&self) -> (Nanos, u32) {
        match self.past().iterations().first() {
            Some(first) if first.number() == 0 => (self.spans[0].end, 1),
            _ => (0.0, 0),
        }
    }

    /// Its ranks; 0 before its first iteration.
    pub fn ranks(&self) -> usize {
        self.ends_ns.len()
    }

    /// When its ranks finished the newest iteration, on average.
    pub fn clock_ns(&self) -> Nanos {
        if self.ends_ns.is_empty() { 0.0 } else { mean(self.ends_ns.iter().copied()) }
    }

    /// By rank, when it finished the newest iteration.
    pub fn ends_ns(&self) -> &[Nanos] {
        &self.ends_ns
    }

    /// When the last of them did.
    pub fn last_mark_ns(&self) -> Nanos {
        self.ends_ns.iter().copied().fold(0.0, f64::max)
    }

    /// Its simulated iterations, for a forecaster.
    pub fn past(&self) -> Past<'_> {
        self.history.past()
    }

    /// The latest change of its pace that has lasted for some iterations.
    pub fn change(&self) -> Option<Change> {
        let recent = &self.past().iterations()[self.spans.len().saturating_sub(MEMORY)..];
        let durations: Vec<Nanos> = recent.iter().map(Iteration::mean_ns).collect();
        let step = Persistence::WARNING.latest_step(&durations)?;
        Some(Change {
            iteration: recent[step.at].number(),
            before_ns: step.before,
            after_ns: step.after,
        })
    }

    /// How many of its simulated iterations lie wholly in the times that another job skipped.
    pub fn simulated_beside_skips_of(&self, other: &Self) -> usize {
        other.skips.iter().map(|skip| self.within(skip).len()).sum()
    }

    /// The number and the start of its first simulated iteration that a skip of another job touches.
    pub fn first_beside_skips_of(&self, other: &Self) -> Option<(u32, Nanos)> {
        other.skips.iter().find_map(|skip| {
            let at = self.spans.partition_point(|span| span.end <= skip.start);
            let span = self.spans.get(at).filter(|span| span.start < skip.end)?;
            Some((self.past().iterations()[at].number(), span.start))
        })
    }

    /// The positions of the simulated iterations that lie wholly within a time.
    pub(super) fn within(&self, time: &Range<Nanos>) -> Range<usize> {
        let first = self.spans.partition_point(|span| span.start < time.start);
        first..self.spans.partition_point(|span| span.end <= time.end).max(first)
    }

    pub(super) fn skips(&self) -> &[Range<Nanos>] {
        &self.skips
    }

    /// How long after the mean of the ranks the last one usually finishes.
    pub(super) fn usual_lag_ns(&self) -> Nanos {
        let recent = self.past().iterations().iter().rev().take(LAG_MEMORY);
        let lag = mean(recent.map(|done| done.lags_ns().iter().copied().fold(0.0, f64::max)));
        if lag.is_nan() { 0.0 } else { lag }
    }
}

/// Whether long iterations with these numbers are a habit of the job's.
fn recur(numbers: &[f64]) -> bool {
    let is_even = |a: f64, b: f64| (a - b).abs() <= EVEN * a.max(b);
    match *numbers {
        [] | [_] => false,
        [first, second] => is_even(first, second - first),
        _ if numbers.len() >= PATTERN => true,
        _ => numbers.windows(3).all(|it| is_even(it[1] - it[0], it[2] - it[1])),
    }
}
