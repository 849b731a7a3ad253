//! Counters that are running totals, as a switch keeps them since it was started.

use smart_core::statistics::mean;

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

/// So many times the largest rise is no amount of one interval.
const LEAP: f64 = 20.0;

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
    let mut largest_rise = 0.0f64;
    for pair in values.windows(2) {
        // After a failed poll, which reads 0, the whole total would pass for one rise.
        if pair[0] > 0.0 {
            largest_rise = largest_rise.max(pair[1] - pair[0]);
        }
    }
    let limit = limit_of(values);
    values.windows(2).map(move |pair| {
        let (before, after) = (pair[0], pair[1]);
        match limit.map(|limit| limit - before + after) {
            _ if after >= before => Change::Grew(after - before),
            // A reading that comes late has grown further than any other.
            Some(growth) if growth <= 3.0 * largest_rise && after > 0.0 => Change::Wrapped(growth),
            _ => Change::Reset(after),
        }
    })
}

/// Where a counter with these readings would wrap around.
fn limit_of(values: &[f64]) -> Option<f64> {
    let largest = values.iter().copied().fold(0.0, f64::max);
    WIDTHS.map(|bits| 2f64.powi(bits)).into_iter().find(|&limit| largest <= limit)
}

/// Whether a total wraps around every few readings. Those then leap about, but their growth is steady.
fn wraps_often(values: &[f64]) -> bool {
    let Some(limit) = limit_of(values) else { return false };
    let growths = Vec::from_iter(values.windows(2).map(|it| (it[1] - it[0]).rem_euclid(limit)));
    let unrest = |values: &[f64]| mean(values.windows(2).map(|it| (it[1] - it[0]).abs()));
    growths.len() >= FEWEST_RISES
        && unrest(values) > limit / 10.0
        && unrest(&growths) < unrest(values) / 4.0
}

/// A total's readings without those of polls that failed. Such a poll reads too low, mostly 0, and
/// would make the next amount the whole total.
pub(super) fn without_failed<T: Copy>(readings: &[T], value: impl Fn(&T) -> f64) -> Vec<T> {
    let values = Vec::from_iter(readings.iter().map(value));
    let rises = values.windows(2).filter(|it| it[0] > 0.0 && it[1] > it[0]).map(|it| it[1] - it[0]);
    let largest_rise = rises.fold(0.0, f64::max);
    let changes = Vec::from_iter(changes(&values));
    let mut kept = Vec::new();
    let mut at = 0;
    while at < values.len() {
        let zeros = values[at..].iter().take_while(|&&value| value == 0.0).count();
        let next = values.get(at + zeros.max(1)).copied();
        let has_failed = match at.checked_sub(1) {
            None => zeros > 0 && largest_rise > 0.0 && next > Some(LEAP * largest_rise),
            Some(before) => {
                matches!(changes[before], Change::Reset(_)) && next >= Some(values[before])
            }
        };
        let count = zeros.max(1);
        kept.extend(readings[at..at + count].iter().filter(|_| !has_failed));
        at += count;
    }
    kept
}

/// How a counter's readings move, summed over the ports.
#[derive(Default)]
pub(crate) struct Moves {
    rises: usize,
    flats: usize,
    wraps: usize,
    resets: usize,
    falls: usize,
    /// The most readings of a port.
    longest: usize,
    /// The least first reading, the largest of all, and the largest rise.
    least_first: f64,
    largest: f64,
    largest_rise: f64,
}

impl Moves {
    /// Takes each port's readings in the order of time.
    pub(crate) fn of(ports: impl Iterator<Item = Vec<f64>>) -> Self {
        let mut moves = Self { least_first: f64::INFINITY, ..Self::default() };
        for all in ports.filter(|values| !values.is_empty()) {
            // Amounts that are often 0 must not pass for a total whose polls often fail.
            let kept = without_failed(&all, |&value| value);
            let values = if 4 * kept.len() >= 3 * all.len() { kept } else { all };
            let is_wrapping = wraps_often(&values);
            for (change, before) in changes(&values).zip(&values) {
                match change {
                    Change::Grew(0.0) => moves.flats += 1,
                    Change::Grew(growth) => {
                        moves.rises += 1;
                        moves.largest_rise = moves.largest_rise.max(growth);
                    }
                    Change::Wrapped(_) if is_wrapping => moves.rises += 1,
                    Change::Wrapped(_) => moves.wraps += 1,
                    Change::Reset(after) if (0.0..before / 2.0).contains(&after) => {
                        moves.resets += 1
                    }
                    Change::Reset(_) => moves.falls += 1,
                }
            }
            moves.longest = moves.longest.max(values.len());
            moves.least_first = moves.least_first.min(values[0]);
            moves.largest = values.iter().copied().fold(moves.largest, f64::max);
        }
        moves
    }

    /// Whether the counter only ever grows, but for wrap-arounds and resets.
    pub(crate) fn only_grow(&self, name: &str) -> bool {
        let Self { rises, wraps, resets, falls, longest, .. } = *self;
        // A few readings tell as much, if each port began far above what any of them adds.
        let is_since_boot = self.least_first >= LARGE.max(LEAP * self.largest_rise)
            && rises >= 2
            && wraps + resets + falls == 0;
        !LEVELS.iter().any(|part| name.contains(part))
            && (longest > 3 && rises >= FEWEST_RISES || is_since_boot)
            && 2 * wraps <= rises
            && 100 * falls <= rises
            && 5 * resets <= rises
    }

    /// Whether a counter that only grows is surely a total, and no rising level.
    pub(super) fn is_surely_total(&self, name: &str) -> bool {
        is_amount(name) || self.largest >= LARGE || COUNTS.iter().any(|part| name.contains(part))
    }

    /// Whether they could as well be steady amounts that step up now and then.
    pub(super) fn may_be_steps(&self) -> bool {
        self.flats >= 4 * self.rises
            && self.least_first > 0.0
            && self.largest <= LEAP * self.largest_rise
    }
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
            assert!(Moves::of([totals].into_iter()).only_grow("octets"));
            assert!(!Moves::of([amounts].into_iter()).only_grow("octets"));
        }
    }
}
