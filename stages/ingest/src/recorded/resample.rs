//! One port's readings of one counter, as samples at even times.

use smart_core::Nanos;
use smart_core::statistics::median;

use super::totals::{Change, changes, without_failed};

/// Gaps that differ from the interval by at most this share are even.
pub const JITTER: f64 = 0.02;
/// A gap of more than so many of a port's usual ones is an outage, of which nothing is known.
const OUTAGE: f64 = 10.0;

/// A value that holds for a span of time: an amount that added up in it, or a level at its end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Span {
    pub(super) from_ns: Nanos,
    pub(super) to_ns: Nanos,
    pub(super) value: f64,
}

/// Readings in the order of time, each since the one before. Those after an outage are left out if
/// they are amounts. `interval_ns` stands in for the gaps of a single reading.
pub(super) fn spans(readings: &[(Nanos, f64)], is_amount: bool, interval_ns: Nanos) -> Vec<Span> {
    let gaps_ns = Vec::from_iter(readings.windows(2).map(|pair| pair[1].0 - pair[0].0));
    let usual_ns = if gaps_ns.is_empty() { interval_ns } else { median(&gaps_ns) };
    let mut spans = Vec::new();
    for (&(to_ns, value), &gap_ns) in readings.iter().zip([usual_ns].iter().chain(&gaps_ns)) {
        if gap_ns <= OUTAGE * usual_ns {
            spans.push(Span { from_ns: to_ns - gap_ns, to_ns, value });
        } else if !is_amount {
            spans.push(Span { from_ns: to_ns - usual_ns, to_ns, value });
        }
    }
    spans
}

/// The amounts between the readings of a running total.
pub(super) fn differences(readings: &[(Nanos, f64)], interval_ns: Nanos) -> Vec<Span> {
    let kept = without_failed(readings, |reading| reading.1);
    let values = Vec::from_iter(kept.iter().map(|reading| reading.1));
    let mut amounts = Vec::from_iter(kept.first().map(|&(time_ns, _)| (time_ns, 0.0)));
    let mut rate = 0.0;
    for (change, pair) in changes(&values).zip(kept.windows(2)) {
        let gap_ns = pair[1].0 - pair[0].0;
        let amount = match change {
            Change::Grew(amount) | Change::Wrapped(amount) => amount,
            // What came before the reset is lost, so the rate is taken to have stayed.
            Change::Reset(since) => since.max(rate * gap_ns),
        };
        rate = amount / gap_ns;
        amounts.push((pair[1].0, amount));
    }
    spans(&amounts, true, interval_ns).into_iter().skip(1).collect()
}

/// Whether each span lasts one interval.
pub(super) fn are_even(spans: &[Span], interval_ns: Nanos) -> bool {
    spans.iter().all(|span| ((span.to_ns - span.from_ns) / interval_ns - 1.0).abs() <= JITTER)
}

/// The amount in each interval that the spans cover, by its end. A span's amount is spread evenly.
pub(super) fn spread(spans: &[Span], interval_ns: Nanos) -> Vec<(Nanos, f64)> {
    // The number of each interval's end, its amount, and how much of it is covered.
    let mut cells: Vec<(i64, f64, Nanos)> = Vec::new();
    for &Span { from_ns, to_ns, value } in spans {
        for end in (from_ns / interval_ns).floor() as i64 + 1..=(to_ns / interval_ns).ceil() as i64
        {
            let end_ns = end as f64 * interval_ns;
            let overlap_ns = to_ns.min(end_ns) - from_ns.max(end_ns - interval_ns);
            let amount = value * overlap_ns / (to_ns - from_ns);
            match cells.last_mut().filter(|cell| cell.0 == end) {
                Some(cell) => *cell = (end, cell.1 + amount, cell.2 + overlap_ns),
                None => cells.push((end, amount, overlap_ns)),
            }
        }
    }
    cells.retain(|&(end, _, covered_ns)| end >= 0 && covered_ns > 0.999 * interval_ns);
    cells.into_iter().map(|(end, amount, _)| (end as f64 * interval_ns, amount)).collect()
}

/// The newest level at the end of each interval, while readings go on.
pub(super) fn held(spans: &[Span], interval_ns: Nanos) -> Vec<(Nanos, f64)> {
    let mut levels = Vec::new();
    for (at, span) in spans.iter().enumerate() {
        let next = spans.get(at + 1).filter(|next| next.from_ns <= span.to_ns + interval_ns / 2.0);
        let first = (span.to_ns / interval_ns).ceil() as i64;
        let end = next.map_or(first + 1, |next| (next.to_ns / interval_ns).ceil() as i64);
        levels.extend((first..end).map(|end| (end as f64 * interval_ns, span.value)));
    }
    levels
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn spread_amounts_add_up_to_the_total_at_any_polling() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0);
        for _ in 0..100 {
            let mut readings = vec![(0.0, 1e12)];
            while readings[readings.len() - 1].0 < 50.0 {
                let (time_ns, total) = readings[readings.len() - 1];
                let time_ns = f64::min(50.0, time_ns + random.random_range(0.4..2.5));
                readings.push((time_ns, total + random.random_range(0.0..100.0)));
            }
            let even = spread(&differences(&readings, 1.0), 1.0);
            assert!(even.iter().map(|sample| sample.0).eq((1..=50).map(f64::from)));
            let sum: f64 = even.iter().map(|sample| sample.1).sum();
            assert!((sum - (readings[readings.len() - 1].1 - 1e12)).abs() < 0.01);
        }
    }

    #[test]
    fn a_reset_or_a_failed_poll_keeps_the_rate() {
        for totals in [
            [1e12, 1e12 + 5.0, 1e12 + 10.0, 2.0, 7.0],
            [1e12, 1e12 + 5.0, 0.0, 1e12 + 15.0, 1e12 + 20.0],
        ] {
            let readings = Vec::from_iter((0..).map(f64::from).zip(totals));
            assert_eq!(
                spread(&differences(&readings, 1.0), 1.0),
                [1.0, 2.0, 3.0, 4.0].map(|ns| (ns, 5.0))
            );
        }
    }
}
