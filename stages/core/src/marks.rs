//! Marks, and the rules that one rank's marks must keep.
//!
//! A workload writes a *mark* whenever one of its ranks finishes an iteration. [`RankMarks`] holds
//! those of one rank, and [`iterations`](crate::iterations) joins the ranks of a job.

use std::cmp::Ordering;
use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::iterations::Tally;
use crate::{JobId, Nanos, Rank, RankIteration, TerminalId};

/// A rank's marks are checked for repeats at every power of two from this many on.
const MANY_MARKS: usize = 1 << 12;
/// How often its marks may be there on average. Rollbacks and joined logs repeat far less.
pub const MAX_REPEATS: usize = 16;

/// A rank has finished an iteration.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// The application.
    pub job: JobId,
    /// The rank.
    pub rank: Rank,
    /// The rank's workload slot.
    pub node: u32,
    /// The iteration.
    pub iteration: u32,
    /// When it ended.
    pub end_ns: Nanos,
    /// Whether a surrogate jumped here, predicting everything since the rank's last mark.
    pub skipped: bool,
}

/// The parts of a hybrid run that a surrogate predicted, as its config or the user gives them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Predicted {
    /// The first and the last iteration of each range.
    pub iterations: Vec<(u32, u32)>,
    /// The start and the end of each span of time.
    pub times: Vec<(Nanos, Nanos)>,
}

impl Predicted {
    /// Whether any of an iteration that lasted from `start` to `end` was predicted.
    pub fn touches(&self, iteration: u32, start: Nanos, end: Nanos) -> bool {
        self.iterations.iter().any(|&(first, last)| (first..=last).contains(&iteration))
            || self.times.iter().any(|&(from, to)| start < to && from < end)
    }
}

/// A mark that breaks a rule. Its reader knows the file, and finds the line by these fields.
#[derive(Clone, Debug, PartialEq)]
pub struct BadMark {
    /// The mark's iteration.
    pub iteration: u32,
    /// The mark's time.
    pub end_ns: Nanos,
    /// What is wrong, in words that follow "job 0 rank 3".
    pub cause: String,
}

/// One rank's marks. After [`Self::check`] they are sorted by iteration, without repeats.
#[derive(Clone, Debug)]
pub struct RankMarks {
    node: u32,
    terminal: TerminalId,
    iterations: Vec<u32>,
    ends_ns: Vec<Nanos>,
    /// The iterations that a surrogate jumped to.
    skipped: Vec<u32>,
    /// How many of the marks have been checked.
    checked: usize,
}

impl RankMarks {
    /// A rank without marks, in the workload slot `node`.
    pub fn new(node: u32, terminal: TerminalId) -> Self {
        let (iterations, ends_ns, skipped) = Default::default();
        Self { node, terminal, iterations, ends_ns, skipped, checked: 0 }
    }

    /// Where the rank runs.
    pub fn terminal(&self) -> TerminalId {
        self.terminal
    }

    /// How many marks it holds.
    pub fn count(&self) -> usize {
        self.iterations.len()
    }

    /// Adds a mark. Marks may come in any order, but none before one that has been checked.
    pub fn push(&mut self, mark: &Mark) -> Result<(), BadMark> {
        let &Mark { node, iteration, end_ns, .. } = mark;
        if node != self.node {
            let cause = format!("has conflicting marks, on node {} and on node {node}", self.node);
            return Err(BadMark { iteration, end_ns, cause });
        }
        self.iterations.push(iteration);
        self.ends_ns.push(end_ns);
        if mark.skipped {
            self.skipped.push(iteration);
        }
        if self.is_mostly_repeats() {
            let cause = format!("repeats its marks over {MAX_REPEATS} times, the limit");
            return Err(BadMark { iteration, end_ns, cause });
        }
        Ok(())
    }

    /// Takes back the marks from iteration `first` on, and those that have not been checked.
    pub fn truncate(&mut self, first: u32) {
        self.checked = self.position(first);
        self.iterations.truncate(self.checked);
        self.ends_ns.truncate(self.checked);
        self.skipped.retain(|&iteration| iteration < first);
    }

    /// Sorts the new marks, and refuses two for one iteration and a time that runs backwards.
    pub fn check(&mut self) -> Result<(), BadMark> {
        if !self.iterations[self.checked..].is_sorted_by(|a, b| a < b) {
            let ends_ns = self.ends_ns.drain(self.checked..);
            let mut marks = Vec::from_iter(self.iterations.drain(self.checked..).zip(ends_ns));
            marks.sort_by_key(|&(iteration, _)| iteration);
            marks.dedup();
            for (iteration, end_ns) in marks {
                self.iterations.push(iteration);
                self.ends_ns.push(end_ns);
            }
        }
        for at in self.checked.max(1)..self.count() {
            let (earlier, before) = (self.iterations[at - 1], self.ends_ns[at - 1]);
            let (iteration, end_ns) = (self.iterations[at], self.ends_ns[at]);
            let cause = if earlier == iteration {
                format!(
                    "has conflicting marks for iteration {iteration}, at {before} and at {end_ns} ns; \
                     several runs need their own folders, and after a restart the steps that were \
                     done again must follow the earlier ones"
                )
            } else if end_ns < before {
                format!(
                    "has its time running backwards: iteration {iteration} ends at {end_ns} ns, \
                     before iteration {earlier} at {before} ns"
                )
            } else {
                continue;
            };
            return Err(BadMark { iteration, end_ns, cause });
        }
        self.checked = self.count();
        Ok(())
    }

    /// Fails if the rank has gone past `iteration` without a mark, and no surrogate jumped over it.
    pub fn check_has(&self, iteration: u32) -> Result<(), BadMark> {
        let at = self.position(iteration);
        match self.iterations.get(at) {
            Some(&next) if next != iteration && !self.skipped.contains(&next) => Err(BadMark {
                iteration: next,
                end_ns: self.ends_ns[at],
                cause: format!("has no mark for iteration {iteration}, which other ranks have"),
            }),
            _ => Ok(()),
        }
    }

    /// Whether a mark agrees with these. One that is cut within a number does not: its time runs
    /// backwards, or it repeats another's rank or iteration.
    pub fn admits(&self, mark: &Mark) -> bool {
        let agrees = |(&iteration, &end_ns): (&u32, &Nanos)| match iteration.cmp(&mark.iteration) {
            Ordering::Less => end_ns <= mark.end_ns,
            Ordering::Equal => end_ns == mark.end_ns,
            Ordering::Greater => end_ns >= mark.end_ns,
        };
        self.node == mark.node && self.iterations.iter().zip(&self.ends_ns).all(agrees)
    }

    /// What the rank says of each of its iterations from `first` on.
    pub fn tallies(&self, first: u32, predicted: &Predicted) -> impl Iterator<Item = (u32, Tally)> {
        (self.position(first)..self.checked).map(move |at| {
            let (iteration, end_ns) = (self.iterations[at], self.ends_ns[at]);
            let is_predicted = self.skipped.contains(&iteration)
                || predicted.touches(iteration, self.start_ns(at).unwrap_or(end_ns), end_ns);
            (iteration, Tally::of_one(end_ns, is_predicted))
        })
    }

    /// When the rank finished an iteration.
    pub fn end_ns(&self, iteration: u32) -> Option<Nanos> {
        Some(self.ends_ns[self.find(iteration)?])
    }

    /// A dataset's row for an iteration whose start and end are known.
    pub fn row(&self, rank: Rank, iteration: u32) -> Option<RankIteration> {
        let at = self.find(iteration)?;
        let (node, terminal, end_ns) = (self.node, self.terminal, self.ends_ns[at]);
        let duration_ns = end_ns - self.start_ns(at)?;
        Some(RankIteration { rank, node, terminal, iteration, end_ns, duration_ns })
    }

    /// When the iteration at position `at` began, if the mark before it is there.
    fn start_ns(&self, at: usize) -> Option<Nanos> {
        let Some(before) = self.iterations[at].checked_sub(1) else { return Some(0.0) };
        (at > 0 && self.iterations[at - 1] == before).then(|| self.ends_ns[at - 1])
    }

    fn find(&self, iteration: u32) -> Option<usize> {
        // Most ranks have a mark for every iteration, which spares the search.
        let guess = iteration.wrapping_sub(*self.iterations.first()?) as usize;
        if self.iterations.get(guess) == Some(&iteration) {
            return Some(guess);
        }
        self.iterations.binary_search(&iteration).ok()
    }

    /// How many of the checked marks are before an iteration.
    fn position(&self, iteration: u32) -> usize {
        self.iterations[..self.checked].partition_point(|&other| other < iteration)
    }

    fn is_mostly_repeats(&self) -> bool {
        let count = self.count();
        count >= MANY_MARKS
            && count.is_power_of_two()
            && !self.iterations.is_sorted_by(|a, b| a < b)
            && HashSet::<&u32>::from_iter(&self.iterations).len() * MAX_REPEATS < count
    }
}
