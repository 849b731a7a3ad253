//! Counters that are running totals, as a switch keeps them since it was started.

use crate::samples::is_amount;

/// The widths at which hardware counters start again from zero.
const WIDTHS: [i32; 5] = [32, 36, 40, 48, 64];
/// With fewer rises in all, a counter may have risen by chance.
const FEWEST_RISES: usize = 8;
/// Parts of the names of counters that are momentary values, however they rise.
const LEVELS: [&str; 5] = ["vc_", "queue", "occupancy", "credits", "bw_consumed"];

/// Parts of the names of counters that count something.
const COUNTS: [&str; 16] = [
    "byte", "count", "data", "discard", "drop", "err", "flit", "octet", "packet", "pkt", "rcv",
    "stall", "total", "wait", "words", "xmit",
];
/// A momentary value, such as a load or a temperature, that rises through a whole run stays below this.
const LARGE: f64 = 1e6;

/// Whether a counter that [`only_grows`], up to `largest`, is surely a total and no rising level.
pub(super) fn is_surely_total(name: &str, largest: f64) -> bool {
    is_amount(name) || largest >= LARGE || COUNTS.iter().any(|part| name.contains(part))
}

/// What happened between two readings of a total.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Change {
    /// It grew by this much, which may be nothing.
    Grew(f64),
    /// It grew by this much, and passed its largest value on the way.
    Wrapped(f64),
    /// It was set to zero, and has grown by this much since.
    Reset(f64),
}

/// The changes from each of a total's readings to the next.
pub(super) fn changes(values: &[f64]) -> impl Iterator<Item = Change> {
    let largest_rise = values.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max);
    let largest = values.iter().copied().fold(0.0, f64::max);
    let limit = WIDTHS.map(|bits| 2f64.powi(bits)).into_iter().find(|&limit| largest <= limit);
    values.windows(2).map(move |pair| {
        let (before, after) = (pair[0], pair[1]);
        match limit.map(|limit| limit - before + after) {
            _ if after >= before => Change::Grew(after - before),
            // A reading that comes late has grown further than any other.
            Some(growth) if growth <= 3.0 * largest_rise => Change::Wrapped(growth),
            _ => Change::Reset(after),
        }
    })
}

/// Whether a counter only ever grows, but for wrap-arounds and a few resets. It takes each port's
/// readings in the order of time.
pub(crate) fn only_grows(name: &str, ports: impl Iterator<Item = Vec<f64>>) -> bool {
    let (mut rises, mut wraps, mut resets, mut falls, mut longest) = (0, 0, 0, 0, 0);
    let mut most_resets = 0;
    for values in ports {
        let earlier_resets = resets;
        for (change, before) in changes(&values).zip(&values) {
            match change {
                Change::Grew(growth) => rises += usize::from(growth > 0.0),
                Change::Wrapped(_) => wraps += 1,
                Change::Reset(after) if (0.0..before / 2.0).contains(&after) => resets += 1,
                Change::Reset(_) => falls += 1,
            }
        }
        longest = longest.max(values.len());
        most_resets = most_resets.max(resets - earlier_resets);
    }
    let are_few_resets = 20 * resets <= rises || most_resets <= 1 && 5 * resets <= rises;
    !LEVELS.iter().any(|part| name.contains(part))
        && longest > 3
        && rises >= FEWEST_RISES
        && 2 * wraps <= rises
        && 100 * falls <= rises
        && are_few_resets
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_total_gives_its_amounts_through_wrap_arounds_and_amounts_are_no_total() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0);
        for _ in 0..200 {
            let amounts = Vec::from_iter((0..40).map(|_| random.random_range(2e8..6e8f64).round()));
            let mut total = random.random_range(0.0..4e9f64).round();
            let mut totals = vec![total];
            for amount in &amounts {
                total = (total + amount) % 2f64.powi(32);
                totals.push(total);
            }
            let growth = |change| match change {
                Change::Grew(amount) | Change::Wrapped(amount) => amount,
                Change::Reset(_) => f64::NAN,
            };
            assert_eq!(Vec::from_iter(changes(&totals).map(growth)), amounts);
            assert!(only_grows("octets", [totals].into_iter()));
            assert!(!only_grows("octets", [amounts].into_iter()));
        }
    }
}
