//! The background's schedule, as a few levels that can each be sampled.
//!
//! The schedule is cut into *pieces*. Most have one rate. A burst that is faster than the links leaves
//! a backlog, so its piece goes on until that has drained. Pieces that are alike form a *level*, and a
//! sample of a level replays its pieces one after the other.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use smart_core::Nanos;
use smart_ingest::{Background, Rates};

/// The end of a span that has none. JSON has no infinity.
pub(crate) const NEVER_NS: Nanos = 1e300;
/// With more different rates than this, similar ones share a level.
const MAX_STEADY_LEVELS: usize = 12;
/// A backlog drains through a busy network, and so at no more than this share of a link's bandwidth.
const DRAINING_SHARE: f64 = 0.5;
/// Its multiples cover the interval from 0 to 1 more evenly than those of any other number.
const GOLDEN: f64 = 0.618_033_988_749_895;

/// A span of a simulation's time that has one level.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Span {
    pub(crate) time_ns: Range<Nanos>,
    pub(crate) level: usize,
    /// Where the replayed pieces begin and end. Empty if the rates stay the same.
    pub(crate) cuts_ns: Vec<Nanos>,
}

pub(crate) struct Piece {
    pub(crate) time_ns: Range<Nanos>,
    pub(crate) level: usize,
    /// Its positions in the schedule. A burst has several.
    rates: Range<usize>,
    /// The bytes that a rank of each background job sends in a nanosecond, summed over the jobs.
    load: f64,
}

pub(crate) struct Levels<'a> {
    schedule: &'a [Rates],
    /// In the order of time.
    pub(crate) pieces: Vec<Piece>,
}

impl Piece {
    fn is_burst(&self) -> bool {
        self.rates.len() > 1
    }

    fn length_ns(&self) -> Nanos {
        self.time_ns.end - self.time_ns.start
    }
}

impl<'a> Levels<'a> {
    pub(crate) fn of(background: &'a Background) -> Self {
        let mut levels = Self { schedule: &background.schedule, pieces: cut(background) };
        let steady = levels.pieces.iter().filter(|piece| !piece.is_burst());
        let mut distinct = Vec::<&[Nanos]>::new();
        let mut highest = 0.0f64;
        for piece in steady {
            highest = highest.max(piece.load);
            if !distinct.contains(&levels.intervals_ns(piece)) {
                distinct.push(levels.intervals_ns(piece));
            }
        }

        let mut numbers = BTreeMap::new();
        for piece in &mut levels.pieces {
            let intervals_ns = &background.schedule[piece.rates.start].intervals_ns[..];
            let likeness = if piece.is_burst() {
                (Some(piece.length_ns().log2() as i32), (2.0 * piece.load.log2()).floor() as i32)
            } else if distinct.len() <= MAX_STEADY_LEVELS {
                (None, distinct.iter().take_while(|other| **other != intervals_ns).count() as i32)
            } else {
                (None, (piece.load / highest * (MAX_STEADY_LEVELS / 2) as f64).round() as i32)
            };
            let next = numbers.len();
            piece.level = *numbers.entry(likeness).or_insert(next);
        }
        levels
    }

    /// The rates with which a piece begins.
    pub(crate) fn intervals_ns(&self, piece: &Piece) -> &'a [Nanos] {
        &self.schedule[piece.rates.start].intervals_ns
    }

    pub(crate) fn at(&self, time_ns: Nanos) -> &Piece {
        &self.pieces[self.pieces.partition_point(|piece| piece.time_ns.start <= time_ns) - 1]
    }

    /// The spans of the real run in which iterations show the pace of one level.
    pub(crate) fn steady_spans(&self) -> Vec<Span> {
        let mut spans = Vec::new();
        for piece in self.pieces.iter().filter(|piece| self.is_constant(piece.level)) {
            spans.push(Span {
                time_ns: piece.time_ns.clone(),
                level: piece.level,
                cuts_ns: vec![],
            });
        }
        spans
    }

    fn members(&self, level: usize) -> impl Iterator<Item = &Piece> {
        self.pieces.iter().filter(move |piece| piece.level == level)
    }

    /// Whether a level has one rate for each background job.
    pub(crate) fn is_constant(&self, level: usize) -> bool {
        let mut members = self.members(level).peekable();
        let first = members.peek().map(|piece| self.intervals_ns(piece));
        members.all(|piece| !piece.is_burst() && Some(self.intervals_ns(piece)) == first)
    }

    /// The length of a level's longest burst; 0 if it has none.
    pub(crate) fn longest_burst_ns(&self, level: usize) -> Nanos {
        let bursts = self.members(level).filter(|piece| piece.is_burst());
        bursts.map(Piece::length_ns).fold(0.0, f64::max)
    }

    /// The schedule of the sample with that `number`, and the span in which it has the level. The
    /// jobs get `start_up_ns` before it. A piece with one rate is held for `held_ns`, and is chosen as
    /// often as its length says.
    pub(crate) fn replay(
        &self,
        level: usize,
        number: usize,
        start_up_ns: Nanos,
        held_ns: Nanos,
    ) -> (Vec<Rates>, Span) {
        let mut members = Vec::from_iter(self.members(level));
        let calm = self.schedule[members[0].rates.end - 1].intervals_ns.clone();
        if self.is_constant(level) {
            let span = Span { time_ns: 0.0..NEVER_NS, level, cuts_ns: Vec::new() };
            return (vec![Rates { from_ns: 0.0, intervals_ns: calm }], span);
        }

        members.sort_by(|a, b| a.load.total_cmp(&b.load));
        // The last piece has no end, and counts as much as the whole schedule before it.
        let weight = |piece: &Piece| match piece.is_burst() {
            true => 1.0,
            false => piece.length_ns().min(self.pieces[self.pieces.len() - 1].time_ns.start),
        };
        let total: f64 = members.iter().map(|piece| weight(piece)).sum();
        let mut schedule = Vec::new();
        let mut now_ns = hold(&mut schedule, 0.0, start_up_ns, &calm);
        let mut cuts_ns = vec![now_ns];
        for turn in number * Background::MAX_CHANGES.. {
            let mut left = total * (0.5 + turn as f64 * GOLDEN).fract();
            let chosen = members.iter().position(|piece| {
                left -= weight(piece);
                left < 0.0
            });
            let piece = members[chosen.unwrap_or(0)];
            if schedule.len() + piece.rates.len() > Background::MAX_CHANGES {
                break;
            }
            for at in piece.rates.clone() {
                let Rates { from_ns, intervals_ns } = &self.schedule[at];
                let to_ns = end_of(self.schedule, at).min(piece.time_ns.end);
                let length_ns = if piece.is_burst() { to_ns - from_ns } else { held_ns };
                now_ns = hold(&mut schedule, now_ns, length_ns, intervals_ns);
            }
            cuts_ns.push(now_ns);
        }
        (schedule, Span { time_ns: cuts_ns[0]..now_ns, level, cuts_ns })
    }
}

/// Adds rates that last for `length_ns`, and returns when they end.
fn hold(schedule: &mut Vec<Rates>, from_ns: Nanos, length_ns: Nanos, intervals: &[Nanos]) -> Nanos {
    // A rank takes its next rate when it sends, so it must send as the span ends.
    let fitted = intervals.iter().map(|ns| length_ns / (length_ns / ns).round().max(1.0));
    schedule.push(Rates { from_ns, intervals_ns: fitted.collect() });
    from_ns + length_ns
}

fn end_of(schedule: &[Rates], at: usize) -> Nanos {
    schedule.get(at + 1).map_or(NEVER_NS, |next| next.from_ns)
}

/// Cuts a schedule into pieces, which have no levels yet.
fn cut(background: &Background) -> Vec<Piece> {
    let Background { schedule, messages, payload_bytes, bytes_per_ns, .. } = background;
    let loads = |at: usize| {
        messages
            .iter()
            .zip(&schedule[at].intervals_ns)
            .map(|(count, ns)| count * payload_bytes / ns)
    };
    let draining = DRAINING_SHARE * bytes_per_ns;
    let mut pieces = Vec::new();
    let (mut at, mut from_ns) = (0, 0.0);
    while at < schedule.len() {
        let (first, start_ns) = (at, from_ns);
        let (mut backlog_bytes, mut sent_bytes) = (0.0, 0.0);
        loop {
            let (load, busiest) = (loads(at).sum::<f64>(), loads(at).fold(0.0, f64::max));
            let mut to_ns = end_of(schedule, at);
            if backlog_bytes > 0.0 && busiest < draining {
                to_ns = to_ns.min(from_ns + backlog_bytes / (draining - busiest));
            }
            if to_ns == NEVER_NS && at > first {
                // The last rates keep the links busy for good, and are a piece of their own.
                let load = sent_bytes / (from_ns - start_ns);
                pieces.push(Piece { time_ns: start_ns..from_ns, level: 0, rates: first..at, load });
                break;
            }
            if backlog_bytes > 0.0 || busiest > *bytes_per_ns {
                backlog_bytes += (busiest - draining) * (to_ns - from_ns);
            }
            sent_bytes += load * (to_ns - from_ns);
            let rates = first..at + 1;
            let is_over = to_ns < end_of(schedule, at) || backlog_bytes <= 0.0 || to_ns == NEVER_NS;
            at += usize::from(to_ns == end_of(schedule, at));
            from_ns = to_ns;
            if is_over {
                let load = sent_bytes / (to_ns - start_ns);
                pieces.push(Piece { time_ns: start_ns..to_ns, level: 0, rates, load });
                break;
            }
        }
    }
    pieces
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use smart_core::JobId;

    use super::*;

    /// Links of 1 byte a nanosecond, and messages of 1 byte.
    fn background(changes: &[(Nanos, Nanos)]) -> Background {
        let rates = |&(from_ns, ns): &(Nanos, Nanos)| Rates { from_ns, intervals_ns: vec![ns] };
        Background {
            jobs: vec![JobId(0)],
            messages: vec![1.0],
            payload_bytes: 1.0,
            bytes_per_ns: 1.0,
            schedule: changes.iter().map(rates).collect(),
        }
    }

    #[test]
    fn a_burst_that_outruns_the_links_lasts_until_its_backlog_has_drained() {
        let background = background(&[(0.0, 4.0), (100.0, 0.5), (110.0, 4.0), (500.0, 2.0)]);
        let levels = Levels::of(&background);
        let found = levels.pieces.iter().map(|piece| (piece.time_ns.start, piece.level));
        assert_eq!(Vec::from_iter(found), [(0.0, 0), (100.0, 1), (170.0, 0), (500.0, 2)]);
        let (schedule, span) = levels.replay(1, 1, 8.0, 1e9);
        assert_eq!(span.cuts_ns[..3], [8.0, 78.0, 148.0]);
        assert_eq!(schedule[1..3], self::background(&[(8.0, 0.5), (18.0, 4.0)]).schedule);
    }

    #[test]
    fn pieces_cover_any_schedule_and_a_replay_has_its_levels_mean_load() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0);
        for fastest_ns in [0.3, 1.5].into_iter().cycle().take(60) {
            let (mut changes, mut now_ns) = (Vec::new(), 0.0);
            for _ in 0..random.random_range(1..200) {
                changes.push((now_ns, random.random_range(fastest_ns..9.0)));
                now_ns += random.random_range(1e3..1e5);
            }
            let background = background(&changes);
            let levels = Levels::of(&background);
            let (first, last) = (&levels.pieces[0], &levels.pieces[levels.pieces.len() - 1]);
            assert_eq!((first.time_ns.start, last.time_ns.end), (0.0, NEVER_NS));
            assert!(levels.pieces.windows(2).all(|two| two[0].time_ns.end == two[1].time_ns.start));

            if first.level != last.level && !levels.is_constant(first.level) {
                let members = || levels.members(first.level);
                let bytes: f64 = members().map(|piece| piece.load * piece.length_ns()).sum();
                let expected = bytes / members().map(Piece::length_ns).sum::<f64>();
                let (schedule, span) = levels.replay(first.level, 3, 1e4, 1e4);
                let mut bytes = 0.0;
                for (at, rates) in schedule.iter().enumerate().skip(1) {
                    let to_ns = end_of(&schedule, at).min(span.time_ns.end);
                    bytes += (to_ns - rates.from_ns) / rates.intervals_ns[0];
                }
                let load = bytes / (span.time_ns.end - span.time_ns.start);
                assert!((load / expected - 1.0).abs() < 0.02, "{load} {expected}");
            }
        }
    }
}
