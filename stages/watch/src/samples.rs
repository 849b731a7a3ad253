//! Following the files of samples. Only those near the newest windows are held.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use smart_core::{Error, Nanos};
use smart_ingest::{Run, SampleBatch, Samples, Tail};

use crate::dataflow::{Bucket, Dataflow, SlabId, Window};

/// The sampling intervals in a bucket.
const BUCKET_INTERVALS: f64 = 8.0;
/// A window over more buckets gets no roll-up.
const MAX_BUCKETS: u64 = 1 << 12;
/// Samples are held from this many of the longest windows before the newest mark on, since a job
/// that is behind will come to them.
const SLACK_WINDOWS: f64 = 8.0;

#[derive(Default)]
pub(crate) struct SampleFeeds {
    /// How the files were read.
    layout: String,
    /// By file.
    tails: Vec<Tail>,
    held: BTreeMap<SlabId, Origin>,
    next_id: SlabId,
    /// The buckets of which samples were let go.
    dropped: BTreeSet<Bucket>,
    /// The windows in the dataflow, once for each bucket that they reach into.
    windows: BTreeSet<(Bucket, Window)>,
}

/// Where a slab comes from.
struct Origin {
    bucket: Bucket,
    file: usize,
    piece: usize,
}

impl SampleFeeds {
    /// Makes `windows` those that have roll-ups, and puts in the samples that they may need.
    pub(crate) fn follow(
        &mut self,
        run: Option<&Run>,
        windows: Vec<Window>,
        dataflow: &mut Dataflow,
    ) -> Result<(), Error> {
        let machine = run.and_then(|run| run.samples.as_ref().zip(run.topology.as_ref()));
        let layout = machine.map(|(samples, topology)| layout(samples, topology.links().len()));
        let layout = layout.unwrap_or_default();
        let width_ns =
            machine.map_or(f64::MAX, |(samples, _)| BUCKET_INTERVALS * samples.interval_ns);
        let bucket_of = |time_ns: Nanos| (time_ns / width_ns) as Bucket;

        let newest_ns = windows.iter().map(|window| window.time().end).fold(0.0, f64::max);
        let longest_ns = windows
            .iter()
            .map(|window| window.time().end - window.time().start)
            .fold(0.0, f64::max);
        let recent = bucket_of(newest_ns - SLACK_WINDOWS * longest_ns).saturating_sub(1);
        let interval_ns = width_ns / BUCKET_INTERVALS;
        let buckets = |window: &Window| -> RangeInclusive<Bucket> {
            let times = smart_windows::sampled_times(window.time(), interval_ns);
            // The bucket after it shows that an idle network was still being sampled.
            bucket_of(times.start)..=bucket_of(times.end).saturating_add(1)
        };
        let fitting =
            windows.iter().filter(|w| buckets(w).end() - buckets(w).start() < MAX_BUCKETS);
        let placed =
            fitting.flat_map(|window| buckets(window).map(move |bucket| (bucket, window.clone())));
        self.set_windows(placed.collect(), dataflow);

        let needed: BTreeSet<Bucket> = self.windows.iter().map(|&(bucket, _)| bucket).collect();
        if layout != self.layout || !needed.is_disjoint(&self.dropped) {
            self.release(|_| true, dataflow);
            self.dropped.clear();
            self.tails.clear();
            self.layout = layout;
            dataflow.slabs.borrow_mut().run = run.cloned();
        }
        let is_wanted = |bucket: Bucket| bucket >= recent || needed.contains(&bucket);
        let stale = self.release(|origin| !is_wanted(origin.bucket), dataflow);
        self.dropped.extend(stale);

        let Some((samples, topology)) = machine else { return Ok(()) };
        self.tails.resize_with(samples.files.len(), Tail::default);
        for (file, source) in samples.files.iter().enumerate() {
            let mut piece = self.tails[file].rewind(&source.file)?;
            self.release(|origin| origin.file == file && origin.piece >= piece, dataflow);

            self.tails[file].advance(&source.file, source.framing(), |chunk| {
                let mut batch = [SampleBatch::default()];
                source.parse(chunk, topology, &mut batch)?;
                let mut slabs = BTreeMap::<Bucket, SampleBatch>::new();
                for (span, values) in batch[0].iter(samples.counters.len()) {
                    let bucket = bucket_of(span.time_ns);
                    if is_wanted(bucket) {
                        let slab = slabs.entry(bucket).or_default();
                        slab.spans.push(*span);
                        slab.values.extend_from_slice(values);
                    } else {
                        self.dropped.insert(bucket);
                    }
                }
                for (bucket, slab) in slabs {
                    dataflow.slabs.borrow_mut().by_id.insert(self.next_id, slab);
                    dataflow.samples.insert((bucket, self.next_id));
                    self.held.insert(self.next_id, Origin { bucket, file, piece });
                    self.next_id += 1;
                }
                piece += 1;
                Ok(())
            })?;
        }
        Ok(())
    }

    fn set_windows(&mut self, windows: BTreeSet<(Bucket, Window)>, dataflow: &mut Dataflow) {
        self.windows.difference(&windows).for_each(|old| dataflow.windows.remove(old.clone()));
        windows.difference(&self.windows).for_each(|new| dataflow.windows.insert(new.clone()));
        self.windows = windows;
    }

    /// Takes some slabs back, and returns their buckets.
    fn release(
        &mut self,
        is_over: impl Fn(&Origin) -> bool,
        dataflow: &mut Dataflow,
    ) -> Vec<Bucket> {
        let mut buckets = Vec::new();
        for (id, Origin { bucket, .. }) in self.held.extract_if(.., |_, origin| is_over(origin)) {
            dataflow.samples.remove((bucket, id));
            dataflow.slabs.borrow_mut().by_id.remove(&id);
            buckets.push(bucket);
        }
        buckets
    }
}

/// Everything besides their content that decides what is made of the files.
fn layout(samples: &Samples, ports: usize) -> String {
    let files: Vec<_> =
        samples.files.iter().map(|source| (&source.file.name, source.layout())).collect();
    serde_json::json!((files, samples.interval_ns, ports)).to_string()
}
