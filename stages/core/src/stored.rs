//! A job's iterations as a dataset stores them: one row for each rank and window.

use serde::{Deserialize, Serialize};

use crate::iterations::Finished;
use crate::statistics::mean;
use crate::{Error, Nanos, Rank, TerminalId};

/// One iteration of one rank.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RankIteration {
    /// The rank.
    pub rank: Rank,
    /// Its workload slot, as the marks give it.
    pub node: u32,
    /// The terminal of that slot.
    pub terminal: TerminalId,
    /// The iteration's number.
    pub iteration: u32,
    /// When the rank finished it.
    pub end_ns: Nanos,
    /// The time since the rank finished the one before.
    pub duration_ns: Nanos,
}

/// All of a job's rows.
pub struct StoredIterations {
    /// Sorted by iteration and rank.
    rows: Vec<RankIteration>,
    ranks: usize,
}

/// The rows of one iteration, by rank.
#[derive(Clone, Copy)]
pub struct StoredIteration<'a>(&'a [RankIteration]);

impl StoredIterations {
    /// None unless there is a row for each of so many ranks and iterations, and at least one.
    pub fn new(mut rows: Vec<RankIteration>, ranks: usize, iterations: usize) -> Option<Self> {
        rows.sort_unstable_by_key(|row| (row.iteration, row.rank));
        (!rows.is_empty() && rows.len() == ranks * iterations).then_some(Self { rows, ranks })
    }

    /// The iterations, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = StoredIteration<'_>> {
        self.rows.chunks(self.ranks).map(StoredIteration)
    }

    /// By rank, where it ran.
    pub fn terminals(&self) -> Vec<TerminalId> {
        self.rows[..self.ranks].iter().map(|row| row.terminal).collect()
    }

    /// When the last rank finished the last iteration.
    pub fn end_ns(&self) -> Nanos {
        StoredIteration(&self.rows[self.rows.len() - self.ranks..]).end_ns()
    }

    /// The iterations as the marks had them. A dataset keeps no predicted ones, but their end is the
    /// start of the next that it has.
    pub fn finished(&self) -> Vec<Finished> {
        let mut finished: Vec<Finished> = Vec::new();
        for stored in self.iter() {
            let iteration = stored.number();
            if iteration > finished.last().map_or(0, |last| last.iteration + 1) {
                let ends_ns = stored.starts_ns().collect();
                finished.push(Finished { iteration: iteration - 1, ends_ns, predicted: true });
            }
            let ends_ns = stored.ends_ns().collect();
            finished.push(Finished { iteration, ends_ns, predicted: false });
        }
        finished
    }

    /// Refuses a job whose clock is coarser than an iteration, and says why. Its durations then count
    /// the clock's ticks, and only their sums mean anything.
    pub fn check_clock(&self) -> Result<(), Error> {
        /// A few iterations may take no time for other reasons, such as a mark that came twice.
        const FEWEST_TIMELESS: usize = 3;
        const MOST_TIMELESS_SHARE: f64 = 0.1;

        let rows = &self.rows[..];
        // Iterations that take no time at the very end are those of a job that has stopped.
        let timed =
            rows.iter().rposition(|row| row.duration_ns > 0.0).map_or(rows, |at| &rows[..=at]);
        let (mut iterations, mut timeless) = (0, 0);
        for ranks in timed.chunk_by(|a, b| a.iteration == b.iteration) {
            iterations += 1;
            timeless += usize::from(ranks.iter().any(|rank| rank.duration_ns == 0.0));
        }
        let durations_ns = || timed.iter().map(|row| row.duration_ns).filter(|&ns| ns > 0.0);
        let tick_ns = durations_ns().fold(f64::INFINITY, f64::min);
        let is_in_ticks =
            durations_ns().all(|ns| (ns / tick_ns - (ns / tick_ns).round()).abs() < 1e-6);
        let are_many = timeless as f64 > MOST_TIMELESS_SHARE * iterations as f64;
        if timeless < FEWEST_TIMELESS.min(iterations).max(1) || !(is_in_ticks || are_many) {
            return Ok(());
        }
        Err(Error::too_short(format!(
            "{timeless} of its {iterations} iterations took no time, so the clock of its marks is \
         coarser than an iteration; record finer times, or mark several steps as one iteration"
        )))
    }
}

impl StoredIteration<'_> {
    /// Its number in the marks.
    pub fn number(self) -> u32 {
        self.0[0].iteration
    }

    /// By rank, how long it took.
    pub fn durations_ns(self) -> impl Iterator<Item = Nanos> {
        self.0.iter().map(|row| row.duration_ns)
    }

    /// By rank, when it ended.
    pub fn ends_ns(self) -> impl Iterator<Item = Nanos> {
        self.0.iter().map(|row| row.end_ns)
    }

    /// The ranks' mean duration.
    pub fn mean_ns(self) -> Nanos {
        mean(self.durations_ns())
    }

    /// When the last rank began it.
    pub fn start_ns(self) -> Nanos {
        self.starts_ns().fold(0.0, f64::max)
    }

    /// When the last rank finished it.
    pub fn end_ns(self) -> Nanos {
        self.ends_ns().fold(0.0, f64::max)
    }

    fn starts_ns(self) -> impl Iterator<Item = Nanos> {
        self.0.iter().map(|row| row.end_ns - row.duration_ns)
    }
}
