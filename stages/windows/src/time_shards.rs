//! Sharding a long log by time: each worker reads one span of its time, and no sample changes hands.
//!
//! Where a time lies in a file is guessed from a few chunks. The guess is checked once every chunk
//! has been read, so a log that is out of order only costs time.

use std::collections::BTreeMap;
use std::ops::Range;

use smart_core::{Error, Nanos};
use smart_ingest::{SampleBatch, SampleKind, Samples};
use timely::worker::Worker;

use crate::gather::{agree, all_gather};
use crate::network::apart;
use crate::pass::{Pass, sampled};
use crate::plan::{Span, Survey};
use crate::samples::{HOLD, PassResult, parse};

/// With fewer chunks of a file for each worker, finding its span takes too long.
const FEWEST_CHUNKS: usize = 32;
/// A part at the edge of a span widens it. Beyond this factor, sharding by router is quicker.
const MAX_WIDENING: f64 = 1.5;

/// One worker's share.
struct TimeShard {
    /// Positions among the pass's.
    parts: Vec<usize>,
    times: Range<Nanos>,
}

impl Pass<'_> {
    /// Computes the windows, and records the blocks in `survey`. None if the run does not suit.
    pub(crate) fn by_time(
        &self,
        worker: &mut Worker,
        survey: &mut Survey,
    ) -> Result<Option<PassResult>, Error> {
        let (samples, _) = sampled(self.run).expect("a pass needs samples");
        let Some(counts) = self.chunk_counts(samples, worker.peers()) else { return Ok(None) };
        let planned = self.plan(samples, &counts, worker.index(), worker.peers());
        if all_gather(worker, planned.is_none()).contains(&true) {
            return Ok(None);
        }
        let (parts, chunks) = planned.unwrap_or_default();

        let spans: Vec<Span> = parts.iter().map(|&part| self.spans[part].clone()).collect();
        // A plain file's chunks are found by their index alone.
        let listed = |range: &Range<u32>| Some(range.clone().map(|index| (index, 0)).collect());
        let own = Pass { spans: &spans, wanted: chunks.iter().map(listed).collect(), ..*self };
        let made = apart(|alone| own.attempt(alone, &mut survey.clone(), HOLD));
        let renumbered = |made: PassResult| PassResult {
            written: made.written.into_iter().map(|(at, files)| (parts[at], files)).collect(),
            ..made
        };
        let made = made.map(|made| made.map(renumbered));
        // If this comes to nothing, files of the same names are written again.
        let flushed = self.target.store.flush();
        let Some(shares) =
            agree(worker, flushed.and(made))?.into_iter().collect::<Option<Vec<_>>>()
        else {
            return Ok(None);
        };

        let mut all = PassResult::default();
        let mut seen = BTreeMap::new();
        for share in shares {
            all.written.extend(share.written);
            seen.extend(share.seen.into_iter().map(|one| ((one.file, one.index), one)));
        }
        all.seen = seen.into_values().collect();
        if all.seen.len() < counts.iter().sum::<u32>() as usize {
            return Ok(None);
        }
        survey.record(self.run, &all.seen);
        let needed = survey.chunks(&spans, self.jobs, samples, &survey.inputs);
        let has_missed = (needed.iter().zip(&chunks))
            .any(|(needed, read)| needed.iter().any(|(index, _)| !read.contains(index)));
        Ok((!all_gather(worker, has_missed).contains(&true)).then_some(all))
    }

    /// By file, its chunks. None unless all are to be read, and any can be read on its own.
    fn chunk_counts(&self, samples: &Samples, workers: usize) -> Option<Vec<u32>> {
        // Idle ports' samples follow from each router's first.
        let suits =
            samples.kind != SampleKind::SparseLog && self.wanted.iter().all(Option::is_none);
        let counts = samples.files.iter().map(|one| one.file.chunk_count(one.framing()));
        let is_long = |count: &u32| *count as usize >= FEWEST_CHUNKS * workers;
        let counts: Option<Vec<u32>> = counts.map(|count| count.filter(is_long)).collect();
        counts.filter(|_| suits && workers > 1)
    }

    /// A worker's parts, and by file its chunks. None if that would not pay, or a chunk is bad.
    fn plan(
        &self,
        samples: &Samples,
        counts: &[u32],
        index: usize,
        workers: usize,
    ) -> Option<(Vec<usize>, Vec<Range<u32>>)> {
        let times_of = |file: usize, chunk: u32| {
            let chunk = samples.files[file].file.chunk(chunk).ok()?;
            parse(self.run, file, &chunk, &mut [SampleBatch::default()]).ok()?.block.span
        };
        let mut sampled = Nanos::MAX..0.0;
        for (file, count) in counts.iter().enumerate() {
            // The very last chunk may have no line of its own.
            let (first, last) = (times_of(file, 0)?, times_of(file, count - 2)?);
            (first.1 < last.0).then_some(())?;
            sampled = sampled.start.min(first.0)..sampled.end.max(last.1);
        }

        let TimeShard { parts, times } = self.shard(samples, sampled, index, workers)?;
        let chunks_of = |(file, &count): (usize, &u32)| {
            let first = match index {
                0 => 0,
                _ => first_where(count - 1, |chunk| Some(times_of(file, chunk)?.1 >= times.start))?,
            };
            let end = match workers - index {
                1 => count,
                _ => first_where(count - 1, |chunk| Some(times_of(file, chunk)?.0 > times.end))?,
            };
            // With one more at either end, each record is checked against its router's previous one.
            Some(first.saturating_sub(1)..count.min(end + 1))
        };
        Some((parts, counts.iter().enumerate().map(chunks_of).collect::<Option<_>>()?))
    }

    /// An equal share of the `sampled` times, widened to hold the parts whose middle lies in it.
    fn shard(
        &self,
        samples: &Samples,
        sampled: Range<Nanos>,
        index: usize,
        workers: usize,
    ) -> Option<TimeShard> {
        let length = (sampled.end - sampled.start) / workers as f64;
        let start = sampled.start + index as f64 * length;
        let mut shard = TimeShard { parts: Vec::new(), times: start..start + length };
        for (part, span) in self.spans.iter().enumerate() {
            let (from, to) = span.reach(self.jobs, samples);
            let owner = ((from.midpoint(to) - sampled.start) / length) as usize;
            if owner.min(workers - 1) == index {
                shard.parts.push(part);
                shard.times = shard.times.start.min(from)..shard.times.end.max(to);
            }
        }
        let widened = shard.times.end.min(sampled.end) - shard.times.start.max(sampled.start);
        (widened <= MAX_WIDENING * length).then_some(shard)
    }
}

/// By bisection, the first of `0..count` for which `holds`, or else `count`.
fn first_where(count: u32, holds: impl Fn(u32) -> Option<bool>) -> Option<u32> {
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low.midpoint(high);
        if holds(middle)? { high = middle } else { low = middle + 1 }
    }
    Some(low)
}
