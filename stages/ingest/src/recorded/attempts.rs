//! One rank's steps, when its job has gone back to a checkpoint.
//!
//! Each start of the job is an *attempt*. A later attempt replaces the steps that it does again.

use smart_core::Nanos;
use smart_core::statistics::median;

use super::Place;

/// An attempt that has so many marks in order is no damaged line.
const CONVINCING: usize = 3;

/// A step as it was logged.
#[derive(Clone, Copy, Debug)]
pub(super) struct Logged {
    pub(super) step: u32,
    pub(super) terminal: u32,
    pub(super) time_ns: Nanos,
    pub(super) place: Place,
}

/// Where a job went on after an interruption.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Restart {
    /// The first step that the new attempt logged.
    pub(super) step: u32,
    /// The last step of the attempt before.
    pub(super) reached: u32,
}

/// The steps that count, in order and on one clock.
pub(super) struct Resumed {
    pub(super) steps: Vec<Logged>,
    pub(super) restarts: Vec<Restart>,
}

/// In a table of durations no clock shows a restart. This is the first row that repeats a step as no
/// restart would: from the first step on, or in every few rows.
pub(super) fn stray_repeat(rows: &[Logged]) -> Option<&Logged> {
    let is_copy = |a: &Logged, b: &Logged| (a.step, a.time_ns) == (b.step, b.time_ns);
    let mut steps = Vec::from_iter(rows.iter().map(|row| row.step));
    steps.sort_unstable();
    steps.dedup();
    let back = rows.windows(2).filter(|it| it[1].step <= it[0].step && !is_copy(&it[0], &it[1]));
    let back = Vec::from_iter(back.map(|pair| &pair[1]).filter(|_| steps.len() < rows.len()));
    let are_many = 10 * back.len() > rows.len().max(20);
    back.into_iter().find(|row| are_many || row.step <= rows[0].step)
}

/// Turns the durations of steps into their ends. Steps that were not logged are taken to have
/// lasted as long as the next that was.
pub(super) fn add_up(rows: &mut Vec<Logged>) {
    let mut sorted = rows.clone();
    sorted.sort_by_key(|row| row.step);
    if sorted.is_sorted_by(|a, b| a.step < b.step) {
        *rows = sorted;
    }
    let mut clock_ns = 0.0;
    for at in 0..rows.len() {
        let gap_after = |at: usize| rows.get(at + 1)?.step.checked_sub(rows[at].step);
        let steps = match at.checked_sub(1) {
            Some(before) => gap_after(before),
            None => gap_after(0).map(|gap| gap.min(rows[0].step + 1)),
        };
        clock_ns += rows[at].time_ns * f64::from(steps.unwrap_or(1).max(1));
        rows[at].time_ns = clock_ns;
    }
}

/// Takes a rank's rows in the order of their files. None if no restarts explain them.
pub(super) fn resume(rows: &[Logged]) -> Option<Resumed> {
    let mut steps = rows.to_vec();
    steps.sort_by_key(|row| row.step);
    steps.dedup_by_key(|row| (row.step, row.time_ns));
    if is_one_attempt(&steps) {
        return Some(Resumed { steps, restarts: Vec::new() });
    }
    if let Some(resumed) = in_this_order(rows) {
        return Some(resumed);
    }
    // A single wrong time also moves a row, but then no step comes twice.
    if steps.is_sorted_by(|a, b| a.step < b.step) {
        return None;
    }
    // The table may have been sorted since it was written.
    steps.sort_by(|a, b| a.time_ns.total_cmp(&b.time_ns));
    let are_long = steps.chunk_by(|a, b| a.step < b.step).all(|rows| rows.len() >= CONVINCING);
    let resumed = in_this_order(&steps).filter(|_| are_long)?;
    (steps.len() >= 10 * resumed.restarts.len()).then_some(resumed)
}

fn is_one_attempt(rows: &[Logged]) -> bool {
    rows.is_sorted_by(|a, b| a.step < b.step && a.time_ns <= b.time_ns)
}

fn in_this_order(rows: &[Logged]) -> Option<Resumed> {
    let pairs = rows.windows(2).filter(|pair| is_one_attempt(pair));
    let (gaps_ns, paces_ns): (Vec<Nanos>, Vec<Nanos>) = pairs
        .map(|pair| (pair[1].time_ns - pair[0].time_ns, f64::from(pair[1].step - pair[0].step)))
        .map(|(gap_ns, steps)| (gap_ns, gap_ns / steps))
        .unzip();
    let (gap_ns, pace_ns) = (median(&gaps_ns), median(&paces_ns));

    let first = rows[0];
    let mut resumed = Resumed { steps: vec![first], restarts: Vec::new() };
    let mut shift_ns = 0.0;
    for (at, pair) in rows.windows(2).enumerate() {
        let (before, row) = (pair[0], pair[1]);
        if (before.step, before.time_ns) == (row.step, row.time_ns) {
            continue;
        }
        if !is_one_attempt(pair) {
            let clock_ns = before.time_ns + shift_ns;
            if row.time_ns >= before.time_ns {
                // Files that all begin at one step are those of several ranks or runs.
                let is_one_job = row.step > first.step || row.place.file == before.place.file;
                if !is_one_job || pace_ns == 0.0 || row.time_ns - before.time_ns < pace_ns / 2.0 {
                    return None;
                }
            } else if is_new_clock(&rows[at + 1..], before, first, (gap_ns, pace_ns)) {
                shift_ns = clock_ns + row.time_ns.min(gap_ns) - row.time_ns;
            } else {
                return None;
            }
            resumed.steps.truncate(resumed.steps.partition_point(|kept| kept.step < row.step));
            // LAMMPS begins each `run` by printing the last step again, at time 0.
            if row.step != before.step || row.time_ns + shift_ns - clock_ns >= pace_ns / 2.0 {
                resumed.restarts.push(Restart { step: row.step, reached: before.step });
            }
        }
        resumed.steps.push(Logged { time_ns: row.time_ns + shift_ns, ..row });
    }
    Some(resumed)
}

/// Whether `rows`, whose first has an earlier time than the row `before`, are a new attempt whose
/// clock has started again or was restored with the checkpoint.
fn is_new_clock(
    rows: &[Logged],
    before: Logged,
    first: Logged,
    (gap_ns, pace_ns): (Nanos, Nanos),
) -> bool {
    let row = rows[0];
    // Several runs in one file each begin at the first step.
    if row.step <= first.step {
        return false;
    }
    let start = rows.get(..CONVINCING).filter(|start| is_one_attempt(start));
    let expected_ns = first.time_ns + f64::from(row.step - first.step) * pace_ns;
    let is_near_zero = row.time_ns <= (first.time_ns + 2.0 * gap_ns).min(expected_ns / 2.0);
    // After one damaged time, the next is back on the old clock.
    let stays_early = |next: &Logged| {
        is_one_attempt(&rows[..2]) && next.time_ns < expected_ns - CONVINCING as f64 * gap_ns
    };
    rows.get(1).is_some_and(stays_early)
        || row.step <= before.step && (start.is_some() || is_near_zero)
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    /// Each attempt is its steps, which take 1 ns each, and the time at which it starts.
    fn rows(attempts: &[(Range<u32>, Nanos)]) -> Vec<Logged> {
        let mut rows = Vec::new();
        for (steps, start_ns) in attempts {
            for step in steps.clone() {
                let time_ns = start_ns + f64::from(step - steps.start + 1);
                rows.push(Logged {
                    step,
                    terminal: 0,
                    time_ns,
                    place: Place { file: 0, offset: 0 },
                });
            }
        }
        rows
    }

    #[test]
    fn steps_that_were_done_again_replace_the_first_on_any_clock() {
        for start_ns in [60.0, 0.0, 40.5] {
            let resumed = resume(&rows(&[(0..60, 0.0), (40..100, start_ns)])).unwrap();
            assert_eq!(resumed.restarts, [Restart { step: 40, reached: 59 }]);
            assert!(resumed.steps.iter().map(|row| row.step).eq(0..100));
            assert_eq!(resumed.steps[99].time_ns, 120.0, "{start_ns}");
        }
        let mut sorted = rows(&[(0..60, 0.0), (40..100, 60.0)]);
        sorted.sort_by_key(|row| row.step);
        assert_eq!(resume(&sorted).unwrap().steps[99].time_ns, 120.0);
    }

    #[test]
    fn one_wrong_time_or_a_second_run_is_no_restart() {
        for at in 1..29 {
            for time_ns in [0.5, at as f64 + 2.5, at as f64 - 0.5, 1e6] {
                let mut damaged = rows(&[(0..30, 0.0)]);
                damaged[at].time_ns = time_ns;
                assert!(resume(&damaged).is_none(), "{at} {time_ns}");
            }
            let twice = rows(&[(0..30, 0.0), (at as u32..at as u32 + 1, at as f64 + 0.1)]);
            assert!(resume(&twice).is_none(), "{at}");
        }
        assert!(resume(&rows(&[(0..30, 0.0), (0..30, 0.6)])).is_none());
    }
}
