//! One router's recent samples, and the windows that they fill.

use std::borrow::Cow;
use std::collections::VecDeque;

use smart_core::iterations::Window;
use smart_core::{Link, Nanos};
use smart_dataset::{Clock, Quantity};
use smart_ingest::{JITTER, PortSpan, SampleKind, Samples};

use crate::stats::Stats;

/// A sample stands in for an empty window that ends within this many intervals of it.
pub(crate) const REACH: f64 = 1.5;
/// The most samples that are made up for one window of a log that leaves out idle ports.
pub(crate) const MAX_IDLE_SAMPLES: f64 = 4e6;

/// The samples of one time and service level, as `[port][counter]`. NaN marks a port without one.
struct Tick {
    time: Nanos,
    level: u16,
    values: Vec<f32>,
    /// Whether one span filled every port, which spares the search for NaN.
    is_complete: bool,
    /// The file that all of it is from, if it is from one.
    file: Option<usize>,
}

/// Holds samples from the start of the oldest open window on.
pub(crate) struct Router {
    ports: usize,
    /// Sorted by time and level.
    ticks: VecDeque<Tick>,
    /// The values of ticks that were forgotten, to be filled again while they are in the cache.
    spare: Vec<Vec<f32>>,
    pub(crate) clock: Option<Clock>,
    pub(crate) newest: Nanos,
}

/// The router at one time, with its service levels joined.
struct Snapshot<'a> {
    time: Nanos,
    /// `[port][counter]`. NaN marks a port without a sample.
    values: Cow<'a, [f32]>,
    /// Whether every port is known to have a sample.
    is_complete: bool,
}

impl Snapshot<'_> {
    fn has_every_port(&self) -> bool {
        self.is_complete || !self.values.iter().any(|value| value.is_nan())
    }
}

impl Router {
    pub(crate) fn new(ports: usize, clock: Option<Clock>) -> Self {
        Self { ports, ticks: VecDeque::new(), spare: Vec::new(), clock, newest: f64::NEG_INFINITY }
    }

    /// Adds samples. They replace earlier ones of the same port, time and level.
    ///
    /// A repeat is a rollback within one log. If another file had other values, it is returned, and so
    /// is a table's own file.
    pub(crate) fn add(
        &mut self,
        file: usize,
        span: &PortSpan,
        values: &[f32],
        samples: &Samples,
    ) -> Option<usize> {
        let time = span.time_ns;
        let level = span.level;
        let counters = samples.counters.len();
        self.newest = self.newest.max(time);
        if self.clock.is_none_or(|clock| time < clock.time_ns) {
            self.clock = Some(Clock { time_ns: time, file, offset: span.offset });
        }

        let is_before = |tick: &Tick| (tick.time, tick.level) < (time, level);
        let at = match self.ticks.back() {
            Some(last) if !is_before(last) => self.ticks.partition_point(is_before),
            _ => self.ticks.len(),
        };
        if self.ticks.get(at).is_none_or(|tick| (tick.time, tick.level) != (time, level)) {
            let has_all = usize::from(span.ports) == self.ports;
            let is_sparse = samples.kind == SampleKind::SparseLog;
            let mut own = self.spare.pop().unwrap_or_default();
            own.clear();
            if has_all {
                own.extend_from_slice(values);
            } else {
                own.resize(self.ports * counters, if is_sparse { 0.0 } else { f32::NAN });
            }
            let is_complete = has_all || is_sparse;
            let tick = Tick { time, level, values: own, is_complete, file: Some(file) };
            if at == self.ticks.len() {
                self.ticks.push_back(tick);
            } else {
                self.ticks.insert(at, tick);
            }
            if has_all {
                return None;
            }
        }
        let tick = &mut self.ticks[at];
        let known = &mut tick.values[usize::from(span.first) * counters..][..values.len()];
        let is_table = samples.kind == SampleKind::Table;
        let is_blank = |value: f32| value.is_nan() || value == 0.0 && !is_table;
        let differs = || known.iter().zip(values).any(|(&old, &new)| old != new && !is_blank(old));
        let other = tick.file.take_if(|first| *first != file).or(is_table.then_some(file));
        let other = other.filter(|_| differs());
        known.copy_from_slice(values);
        other
    }

    /// Drops the samples that no window from `start` on needs.
    pub(crate) fn forget(&mut self, start: Nanos, samples: &Samples) {
        let needed = start - (REACH + 1.0) * samples.interval_ns;
        while let Some(tick) = self.ticks.pop_front_if(|tick| tick.time < needed) {
            self.spare.push(tick.values);
        }
    }

    /// Fills `stats` and each port's number of samples. Sampling is known to last until `until`.
    pub(crate) fn summarise(
        &self,
        window: &Window,
        until: Nanos,
        samples: &Samples,
        stats: &mut Stats,
        counts: &mut Vec<u32>,
    ) {
        let counters = samples.counters.len();
        let reach = window.end - REACH * samples.interval_ns;
        let rows = self.snapshots(window.start.min(reach), window.end, until, samples);
        stats.clear(self.ports * counters);
        counts.clear();

        let all_complete = rows.iter().all(Snapshot::has_every_port);
        let together = if all_complete { self.ports } else { 1 };
        for port in (0..self.ports).step_by(together) {
            let columns = port * counters..(port + together) * counters;
            let present = || rows.iter().filter(|row| !row.values[columns.start].is_nan());
            let inside = present().filter(|row| row.time > window.start);
            let mut chosen: Vec<&[f32]> = inside.map(|row| &row.values[columns.clone()]).collect();
            counts.extend(std::iter::repeat_n(chosen.len() as u32, together));
            if chosen.is_empty() {
                let newest = present().next_back().filter(|row| row.time >= reach);
                chosen.extend(newest.map(|row| &row.values[columns.clone()]));
            }
            stats.fill(columns.start, &chosen);
        }
    }

    /// Whether each sample in a window came one interval after its port's previous one.
    pub(crate) fn is_even(&self, window: &Window, samples: &Samples) -> bool {
        let Samples { counters, interval_ns, .. } = samples;
        // A port's first sample has none before it.
        let from = self.clock.map_or(0.0, |clock| clock.time_ns + interval_ns).max(window.start);
        let mut previous = vec![f64::NEG_INFINITY; self.ports];
        let first = self.ticks.partition_point(|tick| tick.time < window.start - 2.0 * interval_ns);
        for tick in self.ticks.range(first..).take_while(|tick| tick.time <= window.end) {
            for (previous, values) in previous.iter_mut().zip(tick.values.chunks(counters.len())) {
                if values[0].is_nan() || tick.time == *previous {
                    continue;
                }
                let gap_ns = tick.time - std::mem::replace(previous, tick.time);
                if tick.time > from && (gap_ns / interval_ns - 1.0).abs() > JITTER {
                    return false;
                }
            }
        }
        true
    }

    /// One snapshot per sample time from `from` to `to`, both included.
    fn snapshots(
        &self,
        from: Nanos,
        to: Nanos,
        until: Nanos,
        samples: &Samples,
    ) -> Vec<Snapshot<'_>> {
        let idle = |time: Nanos| Snapshot {
            time,
            values: Cow::Owned(vec![0.0; self.ports * samples.counters.len()]),
            is_complete: true,
        };
        let mut rows: Vec<Snapshot<'_>> = Vec::with_capacity(16);
        let first = self.ticks.partition_point(|tick| tick.time < from);
        for tick in self.ticks.range(first..).take_while(|tick| tick.time <= to) {
            match rows.last_mut().filter(|row| row.time == tick.time) {
                Some(row) => join_levels(row.values.to_mut(), &tick.values, samples),
                None => rows.push(Snapshot {
                    time: tick.time,
                    values: Cow::Borrowed(tick.values.as_slice()),
                    is_complete: tick.is_complete,
                }),
            }
        }

        // The network starts empty.
        if from <= 0.0 && rows.first().is_none_or(|row| row.time > 0.0) {
            rows.insert(0, idle(0.0));
        }
        if samples.kind == SampleKind::SparseLog {
            rows.extend(self.idle_times(from, to.min(until), samples.interval_ns).map(idle));
            rows.sort_by(|a, b| a.time.total_cmp(&b.time));
        }
        rows
    }

    /// The times at which the router was sampled, but wrote no row because every port was idle.
    /// Before its first row its clock is unknown, and is taken to start at zero.
    fn idle_times(&self, from: Nanos, to: Nanos, interval: Nanos) -> impl Iterator<Item = Nanos> {
        let grid = move |origin: Nanos, to: Nanos| {
            let first = ((from - origin) / interval).ceil().max(1.0) as u64;
            let times = (first..u64::MAX).map(move |k| origin + k as f64 * interval);
            times.take_while(move |&time| time <= to).take(MAX_IDLE_SAMPLES as usize + 2)
        };
        let clock = self.clock.map_or(f64::MAX, |clock| clock.time_ns);
        let times = grid(0.0, to.min(clock - interval / 2.0)).chain(grid(clock, to));
        times.filter(move |time| {
            let next = self.ticks.partition_point(|tick| tick.time <= time - interval / 2.0);
            self.ticks.get(next).is_none_or(|tick| tick.time > time + interval / 2.0)
        })
    }
}

/// Service levels share a link: what they send adds up, and their states give the highest.
fn join_levels(sum: &mut [f32], other: &[f32], samples: &Samples) {
    for ((sum, &other), counter) in sum.iter_mut().zip(other).zip(samples.counters.iter().cycle()) {
        let adds = counter.quantity == Quantity::Traffic
            || counter.name == "bw_consumed"
            || counter.quantity == Quantity::Accumulated && counter.name.starts_with("qos_");
        *sum = Some(*sum + other).filter(|both| adds && !both.is_nan()).unwrap_or(sum.max(other));
    }
}

/// The positions among a router's `links` of the ports that are never sampled. The interconnect starts
/// empty, but that must not pass for a sample of theirs.
pub(crate) fn unsampled_among<'a>(
    links: &'a [Link],
    unsampled: &'a [Link],
) -> impl Iterator<Item = usize> {
    let first = unsampled.partition_point(|link| link.router < links[0].router);
    unsampled[first..].iter().map_while(|link| Link::find(links, link.router, link.port))
}
