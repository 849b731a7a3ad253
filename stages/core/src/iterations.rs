//! From the marks of a job's ranks to its iterations.
//!
//! An iteration is *complete* once every rank has a mark for it. Its *window* is the time from the
//! end of the iteration before to its own. A dataset's workers each hold some of the ranks, and join
//! their [`Tally`]s. `finish` and `watch` hold all ranks, and call [`finished`].

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::marks::{BadMark, Predicted, RankMarks};
use crate::{HOUR_NS, Nanos, Rank};

/// A step 0 that is logged before this share of a step's time is the job's start, and no step.
pub const START_SHARE: f64 = 0.01;

/// What some ranks say of one iteration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Tally {
    ranks: usize,
    /// The bits of the latest end, which order as non-negative times do.
    end: u64,
    predicted: bool,
}

impl Tally {
    /// What one rank says.
    pub fn of_one(end_ns: Nanos, predicted: bool) -> Self {
        Self { ranks: 1, end: end_ns.abs().to_bits(), predicted }
    }

    /// What the ranks of both say together.
    pub fn join(self, other: Self) -> Self {
        Self {
            ranks: self.ranks + other.ranks,
            end: self.end.max(other.end),
            predicted: self.predicted || other.predicted,
        }
    }
}

/// By iteration from `first` on, what some ranks of one job say of it.
pub fn tally<'a>(
    ranks: impl IntoIterator<Item = &'a RankMarks>,
    first: u32,
    predicted: &Predicted,
) -> BTreeMap<u32, Tally> {
    let mut tallies = BTreeMap::<u32, Tally>::new();
    for marks in ranks {
        for (iteration, own) in marks.tallies(first, predicted) {
            let tally = tallies.entry(iteration).or_default();
            *tally = tally.join(own);
        }
    }
    tallies
}

/// The lowest rank that has no marks, though a higher one has. `ranks` are those with marks, in order.
pub fn missing_rank(ranks: impl IntoIterator<Item = Rank>) -> Option<Rank> {
    let mut pairs = (0..).map(Rank).zip(ranks);
    pairs.find(|(expected, found)| expected != found).map(|(expected, _)| expected)
}

/// How far a job has come.
#[derive(Default)]
pub struct Progress {
    /// Its complete iterations, in order.
    pub complete: Vec<(u32, Tally)>,
    /// Simulated iterations that some ranks lack, though a later one is complete. Every rank must
    /// pass [`RankMarks::check_has`] for them.
    pub gaps: Vec<u32>,
    /// The first iteration after the last complete one that any rank has finished.
    pub unfinished_from: Option<u32>,
}

impl Progress {
    /// Takes what all of a job's `ranks` say of each iteration, in order.
    pub fn of(tallies: impl IntoIterator<Item = (u32, Tally)>, ranks: usize) -> Self {
        let mut progress = Self::default();
        let mut lacking = Vec::new();
        for (iteration, tally) in tallies {
            if tally.ranks == ranks {
                progress.complete.push((iteration, tally));
                progress.gaps.append(&mut lacking);
                progress.unfinished_from = None;
            } else {
                progress.unfinished_from.get_or_insert(iteration);
                if !tally.predicted {
                    lacking.push(iteration);
                }
            }
        }
        progress
    }
}

/// The span (start, end] of a complete iteration that no surrogate predicted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    /// The iteration's number.
    pub iteration: u32,
    /// When the last rank finished the iteration before.
    pub start: Nanos,
    /// When the last rank finished this one.
    pub end: Nanos,
}

/// A job's complete iterations, cut into windows.
#[derive(Default)]
pub struct Windows {
    /// In order.
    pub windows: Vec<Window>,
    /// How many iterations have none because a surrogate predicted them.
    pub predicted: usize,
    /// How many have none because their start is unknown.
    pub startless: usize,
}

impl Windows {
    /// Takes complete iterations, in order.
    pub fn of(complete: impl IntoIterator<Item = (u32, Tally)>) -> Self {
        let mut cut = Self::default();
        let (mut expected, mut start) = (0, 0.0);
        for (at, (iteration, tally)) in complete.into_iter().enumerate() {
            let is_first = at == 0;
            let end = f64::from_bits(tally.end);
            if tally.predicted {
                // A surrogate writes no marks for the iterations that it jumps over.
                let jumped = if is_first { 0 } else { iteration - expected };
                cut.predicted += 1 + jumped as usize;
            } else if iteration == expected {
                cut.windows.push(Window { iteration, start, end });
            } else {
                cut.startless += 1;
            }
            (expected, start) = (iteration + 1, end);
        }
        cut
    }

    /// Whether they look as if the marks count from 0 without gaps, on a clock that starts with the
    /// job. A real application's often do not.
    pub fn are_regular(&self) -> bool {
        match self.windows[..] {
            _ if self.startless > 0 => false,
            [first, ..] if first.iteration == 0 && first.end >= HOUR_NS => false,
            [first, second, ..] => first.end > START_SHARE * second.end,
            [first] => first.end > 0.0,
            [] => true,
        }
    }
}

/// A job's complete iterations from `first` on. It takes the checked marks of all ranks, by rank.
pub fn finished(
    ranks: &[&RankMarks],
    first: u32,
    predicted: &Predicted,
) -> Result<Vec<Finished>, (Rank, BadMark)> {
    let progress = Progress::of(tally(ranks.iter().copied(), first, predicted), ranks.len());
    for &gap in &progress.gaps {
        for (rank, marks) in (0..).map(Rank).zip(ranks) {
            marks.check_has(gap).map_err(|bad| (rank, bad))?;
        }
    }
    let mut finished = Vec::new();
    for (iteration, tally) in progress.complete {
        let ends_ns = ranks.iter().filter_map(|marks| marks.end_ns(iteration)).collect();
        finished.push(Finished { iteration, ends_ns, predicted: tally.predicted });
    }
    Ok(finished)
}

/// An iteration that every rank of a job has finished.
#[derive(Clone, Debug, PartialEq)]
pub struct Finished {
    /// Its number.
    pub iteration: u32,
    /// By rank, when it ended.
    pub ends_ns: Vec<Nanos>,
    /// Whether a surrogate predicted any of it.
    pub predicted: bool,
}

impl Finished {
    /// When the last rank finished it.
    pub fn end_ns(&self) -> Nanos {
        self.ends_ns.iter().copied().fold(0.0, f64::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::marks::Mark;
    use crate::{JobId, TerminalId};

    /// A rank's marks as (iteration, end). A negative end stands for a jump of a surrogate.
    fn rank(marks: &[(u32, f64)]) -> Result<RankMarks, BadMark> {
        let mut all = RankMarks::new(0, TerminalId(0));
        for &(iteration, end) in marks {
            let (end_ns, skipped) = (end.abs(), end < 0.0);
            all.push(&Mark { job: JobId(0), rank: Rank(0), node: 0, iteration, end_ns, skipped })?;
        }
        all.check().map(|()| all)
    }

    fn of_two(a: &[(u32, f64)], b: &[(u32, f64)]) -> Result<Vec<Finished>, (Rank, BadMark)> {
        finished(&[&rank(a).unwrap(), &rank(b).unwrap()], 0, &Predicted::default())
    }

    #[test]
    fn an_iteration_counts_once_every_rank_has_finished_it() {
        let found = of_two(&[(1, 4.0), (0, 2.0), (1, 4.0), (2, 6.0)], &[(0, 3.0), (1, 5.0)]);
        let ends = Vec::from_iter(found.unwrap().into_iter().map(|done| done.ends_ns));
        assert_eq!(ends, [[2.0, 3.0], [4.0, 5.0]]);
    }

    #[test]
    fn a_missing_mark_is_an_error_unless_a_surrogate_jumped_over_it() {
        let all = [(0, 1.0), (1, 2.0), (2, 3.0)];
        let (rank, bad) = of_two(&all, &[(0, 1.0), (2, 3.0)]).unwrap_err();
        assert_eq!((rank, bad.iteration), (Rank(1), 2));

        let found = of_two(&all, &[(0, 1.0), (2, -3.0)]).unwrap();
        let kinds = Vec::from_iter(found.iter().map(|done| (done.iteration, done.predicted)));
        assert_eq!(kinds, [(0, false), (2, true)]);
    }

    #[test]
    fn two_times_for_one_iteration_and_a_time_that_runs_backwards_are_refused() {
        assert!(rank(&[(0, 1.0), (0, 2.0)]).unwrap_err().cause.contains("conflicting"));
        assert!(rank(&[(0, 2.0), (1, 1.0)]).unwrap_err().cause.contains("backwards"));
    }

    #[test]
    fn a_window_starts_where_the_iteration_before_ended() {
        let complete = [(0, 2.0, false), (1, 5.0, true), (2, 6.0, false), (4, 9.0, false)];
        let cut = Windows::of(complete.map(|(at, end, is)| (at, Tally::of_one(end, is))));
        let spans = Vec::from_iter(cut.windows.iter().map(|window| (window.start, window.end)));
        assert_eq!((spans, cut.predicted, cut.startless), (vec![(0.0, 2.0), (5.0, 6.0)], 1, 1));
    }

    #[test]
    fn the_iterations_that_a_surrogate_jumps_over_count_as_predicted() {
        let complete = [(0, 1.0, false), (25, 26.0, true), (26, 27.0, false)];
        let cut = Windows::of(complete.map(|(at, end, is)| (at, Tally::of_one(end, is))));
        assert_eq!((cut.windows.len(), cut.predicted), (2, 25));
    }
}
