//! The dataflow: marks are gathered by iteration, and samples meet the windows that they fall in.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use differential_dataflow::input::{Input, InputSession};
use serde::{Deserialize, Serialize};
use smart_core::marks::Mark;
use smart_core::{JobId, Nanos, Rank, TerminalId};
use smart_ingest::{Run, SampleBatch};
use timely::WorkerConfig;
use timely::communication::Allocator;
use timely::communication::allocator::Thread;
use timely::dataflow::ProbeHandle;
use timely::worker::Worker;

/// A job's iteration, or with none, all of the job.
pub(crate) type Key = (JobId, Option<u32>);
/// A span of simulated time, by its number.
pub(crate) type Bucket = u64;
/// The number of one bucket's samples in one piece of a file. Later pieces have higher ones.
pub(crate) type SlabId = u64;
/// A change of a collection: a record, and how many copies of it came or went.
pub(crate) type Updates<T> = Vec<(T, isize)>;

/// What one rank says of a [`Key`]. Times are kept as their bits, which order as they do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct RankMark {
    pub(crate) rank: Rank,
    pub(crate) node: u32,
    end: u64,
    pub(crate) skipped: bool,
}

impl RankMark {
    /// The mark that it was made from.
    pub(crate) fn of(self, job: JobId, iteration: u32) -> Mark {
        let Self { rank, node, end, skipped } = self;
        Mark { job, rank, node, iteration, end_ns: f64::from_bits(end), skipped }
    }
}

/// The span of one iteration, and the terminals that its job runs on, sorted.
#[derive(Clone, Debug, Hash, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Window {
    pub(crate) job: JobId,
    pub(crate) iteration: u32,
    bounds: [u64; 2],
    terminals: Vec<TerminalId>,
}

impl Window {
    pub(crate) fn new(
        job: JobId,
        iteration: u32,
        time: Range<Nanos>,
        terminals: Vec<TerminalId>,
    ) -> Self {
        Self { job, iteration, bounds: [time.start, time.end].map(f64::to_bits), terminals }
    }

    pub(crate) fn time(&self) -> Range<Nanos> {
        f64::from_bits(self.bounds[0])..f64::from_bits(self.bounds[1])
    }
}

/// The samples themselves. The dataflow holds their numbers, so that a join copies nothing.
#[derive(Default)]
pub(crate) struct Slabs {
    pub(crate) by_id: BTreeMap<SlabId, SampleBatch>,
    /// The run that they were read as.
    pub(crate) run: Option<Run>,
}

/// What a step has changed.
#[derive(Default)]
pub(crate) struct Changes {
    /// All that the ranks say of a key, sorted and without repeats.
    pub(crate) gathered: Updates<(Key, Vec<RankMark>)>,
    /// A window's roll-up, as bits.
    pub(crate) roll_ups: Updates<(Window, Vec<u32>)>,
}

pub(crate) struct Dataflow {
    marks: InputSession<u64, (Key, RankMark), isize>,
    pub(crate) windows: InputSession<u64, (Bucket, Window), isize>,
    pub(crate) samples: InputSession<u64, (Bucket, SlabId), isize>,
    pub(crate) slabs: Rc<RefCell<Slabs>>,
    changes: Rc<RefCell<Changes>>,
    probe: ProbeHandle<u64>,
    worker: Worker,
}

impl Dataflow {
    pub(crate) fn new() -> Self {
        let allocator = Allocator::Thread(Thread::default());
        let mut worker = Worker::new(WorkerConfig::default(), allocator, Some(Instant::now()));
        let slabs = Rc::<RefCell<Slabs>>::default();
        let changes = Rc::<RefCell<Changes>>::default();
        let probe = ProbeHandle::new();

        let (marks, windows, samples) = worker.dataflow::<u64, _, _>(|scope| {
            let (marks_input, marks) = scope.new_collection::<(Key, RankMark), isize>();
            let outbox = Rc::clone(&changes);
            marks
                .reduce(|_, marks, out| {
                    out.push((Vec::from_iter(marks.iter().map(|(mark, _)| **mark)), 1))
                })
                .inspect(move |(all, _, count)| {
                    outbox.borrow_mut().gathered.push((all.clone(), *count))
                })
                .probe_with(&probe);

            let (windows_input, windows) = scope.new_collection::<(Bucket, Window), isize>();
            let (samples_input, samples) = scope.new_collection::<(Bucket, SlabId), isize>();
            let (slabs, outbox) = (Rc::clone(&slabs), Rc::clone(&changes));
            windows
                .join_map(samples, |_, window, &slab| (window.clone(), slab))
                .reduce(move |window, ids, out| {
                    out.push((roll_up(window, ids, &slabs.borrow()), 1))
                })
                .inspect(move |(row, _, count)| {
                    outbox.borrow_mut().roll_ups.push((row.clone(), *count))
                })
                .probe_with(&probe);
            (marks_input, windows_input, samples_input)
        });
        Self { marks, windows, samples, slabs, changes, probe, worker }
    }

    /// Puts a mark in, or with a `count` of -1 takes it back.
    pub(crate) fn mark(&mut self, mark: Mark, count: isize) {
        let Mark { job, rank, node, iteration, end_ns, skipped } = mark;
        let end = end_ns.abs().to_bits();
        self.marks.update(((job, Some(iteration)), RankMark { rank, node, end, skipped }), count);
        self.marks.update(((job, None), RankMark { rank, node, end: 0, skipped: false }), count);
    }

    /// Works through what has been put in since the last step.
    pub(crate) fn step(&mut self) -> Changes {
        let next = self.marks.time() + 1;
        self.marks.advance_to(next);
        self.windows.advance_to(next);
        self.samples.advance_to(next);
        self.marks.flush();
        self.windows.flush();
        self.samples.flush();
        self.worker.step_while(|| self.probe.less_than(&next));

        // What went comes before what replaces it.
        let mut changes = self.changes.take();
        changes.gathered.sort_by_key(|&(_, count)| count);
        changes.roll_ups.sort_by_key(|&(_, count)| count);
        changes
    }
}

fn roll_up(window: &Window, ids: &[(&SlabId, isize)], slabs: &Slabs) -> Vec<u32> {
    let run = slabs.run.as_ref();
    let Some((samples, topology)) =
        run.and_then(|run| run.samples.as_ref().zip(run.topology.as_ref()))
    else {
        return Vec::new();
    };
    let batches = ids.iter().map(|(id, _)| &slabs.by_id[id]);
    let unsampled = run.map_or(&[][..], |run| &run.unsampled);
    let values = smart_windows::roll_up(
        window.time(),
        batches,
        &window.terminals,
        samples,
        topology,
        unsampled,
    );
    values.into_iter().map(f32::to_bits).collect()
}
