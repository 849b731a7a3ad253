//! A job's iterations: when each of its ranks finished each.

use serde::{Deserialize, Serialize};

use crate::{Nanos, Rank, TerminalId};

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

/// Refuses a job whose clock is coarser than an iteration, and says why. Its durations then count
/// the clock's ticks, and only their sums mean anything. `rows` are in the order of iterations.
pub fn check_clock(rows: &[RankIteration]) -> Result<(), String> {
    /// A few iterations may take no time for other reasons, such as a mark that came twice.
    const FEWEST_TIMELESS: usize = 3;
    const MOST_TIMELESS_SHARE: f64 = 0.1;

    // Iterations that take no time at the very end are those of a job that has stopped.
    let timed = rows.iter().rposition(|row| row.duration_ns > 0.0).map_or(rows, |at| &rows[..=at]);
    let (mut iterations, mut timeless) = (0, 0);
    for ranks in timed.chunk_by(|a, b| a.iteration == b.iteration) {
        iterations += 1;
        timeless += usize::from(ranks.iter().any(|rank| rank.duration_ns == 0.0));
    }
    let durations_ns = || timed.iter().map(|row| row.duration_ns).filter(|&ns| ns > 0.0);
    let tick_ns = durations_ns().fold(f64::INFINITY, f64::min);
    let is_in_ticks = durations_ns().all(|ns| (ns / tick_ns - (ns / tick_ns).round()).abs() < 1e-6);
    let are_many = timeless as f64 > MOST_TIMELESS_SHARE * iterations as f64;
    if timeless < FEWEST_TIMELESS.min(iterations).max(1) || !(is_in_ticks || are_many) {
        return Ok(());
    }
    Err(format!(
        "{timeless} of its {iterations} iterations took no time, so the clock of its marks is \
         coarser than an iteration; record finer times, or mark several steps as one iteration"
    ))
}
