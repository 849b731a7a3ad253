//! From the steps that were logged to iterations of equally many steps.

use smart_core::iterations::START_SHARE;
use smart_core::statistics::{median, quantile};
use smart_core::{Nanos, Numbering};

use super::attempts::Logged;

/// A log is regular if this share of its gaps are equal.
const REGULAR: f64 = 0.8;
/// In any other, an iteration has as many steps as this quantile of the gaps, so that few iterations
/// lie between two marks.
const WIDE: f64 = 0.9;

/// Takes one rank's steps, in order. `is_own_clock` says that their clock started with the job.
pub(super) fn of(steps: &[Logged], is_own_clock: bool) -> Numbering {
    let stride = stride(steps);
    let first = steps[0];
    let counts_from = match first.step {
        0 if is_own_clock => u32::from(is_start(steps)),
        0 => u32::from(stride > 1),
        1 => 1,
        // Nothing shows how a log counts that begins late, unless it begins at 501, or its steps are
        // 9, 19, 29.
        step if stride == 1 => u32::from(step % 10 == 1),
        step => u32::from(step % stride != stride - 1),
    };
    if stride == 1 {
        return Numbering { counts_from, ..Numbering::default() };
    }

    let done = |row: &Logged| row.step + 1 - counts_from;
    let usual = steps.windows(2).find(|pair| pair[1].step - pair[0].step == stride);
    let anchor = done(usual.map_or(&first, |pair| &pair[1]));
    let earliest = done(&first).max(1);
    Numbering { counts_from, first: earliest + anchor.saturating_sub(earliest) % stride, stride }
}

/// Whether step 0 took no time. A coarse clock also shows none for it, but then for others too.
fn is_start(steps: &[Logged]) -> bool {
    let [first, second, ..] = steps else { return steps[0].time_ns == 0.0 };
    let is_fine = steps.is_sorted_by(|a, b| a.time_ns < b.time_ns);
    is_fine && first.time_ns <= START_SHARE * second.time_ns / f64::from(second.step)
}

fn stride(steps: &[Logged]) -> u32 {
    let mut gaps =
        Vec::from_iter(steps.windows(2).map(|pair| f64::from(pair[1].step - pair[0].step)));
    let usual = median(&gaps);
    let others = gaps.iter().filter(|&&gap| gap != usual).count();
    let is_regular = others <= 1 || others as f64 <= (1.0 - REGULAR) * gaps.len() as f64;
    (if is_regular { usual } else { quantile(&mut gaps, WIDE) } as u32).max(1)
}

/// When a rank had done so many steps. Between two marks, each step takes an equal share.
pub(super) fn time_after(done: u32, steps: &[Logged], numbering: Numbering) -> Option<Logged> {
    let step = done + numbering.counts_from - 1;
    let at = steps.partition_point(|row| row.step < step);
    let after = *steps.get(at)?;
    if after.step == step {
        return Some(after);
    }
    let before = steps[at.checked_sub(1)?];
    let share = f64::from(step - before.step) / f64::from(after.step - before.step);
    let time_ns: Nanos = before.time_ns + share * (after.time_ns - before.time_ns);
    Some(Logged { step, time_ns, ..after })
}

#[cfg(test)]
mod tests {
    use super::super::Place;
    use super::*;

    #[test]
    fn the_usual_ways_to_log_give_the_steps_that_are_done() {
        // The logged steps, and the number of the first step. Each takes 1 ns.
        for (logged, counts_from, expected) in [
            (&[0, 1, 2, 3][..], 0, (1, 1)),
            (&[1, 2, 3], 1, (1, 1)),
            (&[0, 1, 2, 3], 1, (1, 1)),
            (&[0, 10, 20, 25], 1, (10, 10)),
            (&[0, 10, 20], 0, (1, 10)),
            (&[9, 19, 29], 0, (10, 10)),
            (&[1, 10, 20, 30], 1, (10, 10)),
            (&[0, 1, 2, 3, 20, 21], 0, (1, 1)),
        ] {
            let row = |&step: &u32| Logged {
                step,
                terminal: 0,
                time_ns: f64::from(step + 1 - counts_from),
                place: Place { file: 0, offset: 0 },
            };
            let steps = Vec::from_iter(logged.iter().map(row));
            let found = of(&steps, true);
            assert_eq!((found.counts_from, (found.first, found.stride)), (counts_from, expected));
            assert_eq!(time_after(2, &steps, found).map_or(2.0, |row| row.time_ns), 2.0);
        }
    }
}
