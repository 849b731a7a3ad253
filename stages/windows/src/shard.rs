//! One worker's routers: their samples come in, and their windows go out as they close.

use std::collections::BTreeMap;

use smart_core::iterations::Window;
use smart_core::{Error, ErrorKind, Nanos, RouterId};
use smart_dataset::{Clock, InputRecord};
use smart_ingest::{SampleBatch, SampleKind, Samples, Topology};
use timely::worker::Worker;

use crate::assemble::Written;
use crate::parts::PartWriter;
use crate::pass::{Pass, sampled};
use crate::router::{Router, unsampled_among};
use crate::rows::Summary;
use crate::stats::Stats;

/// A log whose time falls back by more intervals than this is damaged.
const MAX_ROLLBACK: f64 = 10_000.0;

/// Why a pass ends early.
pub(crate) enum Stop {
    Failed(Error),
    /// A sample came for a window that was closed.
    Late,
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// A router and its progress through the windows.
struct Progress {
    id: RouterId,
    router: Router,
    /// Its next window in [`Shard::queue`].
    next: usize,
    latest: Record,
}

/// Where and when a router was sampled.
struct Record {
    file: usize,
    time_ns: Nanos,
}

/// A window to compute.
struct Due {
    window: Window,
    /// Its part's position in the pass, and its own in the part.
    part: usize,
    at: usize,
    /// The earliest start of this and every later window.
    needs_from: Nanos,
}

/// The windows of all of a pass's parts, by their end.
fn queue(pass: &Pass<'_>) -> Vec<Due> {
    let mut queue = Vec::new();
    for (part, span) in pass.spans.iter().enumerate() {
        for (at, &window) in span.windows(pass.jobs).iter().enumerate() {
            queue.push(Due { window, part, at, needs_from: 0.0 });
        }
    }
    queue.sort_by(|a, b| a.window.end.total_cmp(&b.window.end));

    let mut earliest = f64::INFINITY;
    for due in queue.iter_mut().rev() {
        earliest = earliest.min(due.window.start);
        due.needs_from = earliest;
    }
    queue
}

/// The parts that a worker wrote, by their position in the pass, and its routers' clocks.
pub(crate) type Made = (BTreeMap<usize, Written>, Vec<Option<Clock>>);

/// One worker's routers.
pub(crate) struct Shard<'a> {
    pass: &'a Pass<'a>,
    samples: &'a Samples,
    topology: &'a Topology,
    peers: usize,
    hold_ns: Nanos,
    /// Every job's windows, by their end.
    queue: Vec<Due>,
    routers: Vec<Progress>,
    parts: PartWriter<'a>,
    stats: Stats,
    counts: Vec<u32>,
}

impl<'a> Shard<'a> {
    pub(crate) fn new(worker: &mut Worker, pass: &'a Pass<'a>, hold: f64) -> Self {
        let (samples, topology) = sampled(pass.run).expect("a pass needs samples");
        let ids =
            (0..topology.routers()).skip(worker.index()).step_by(worker.peers()).map(RouterId);
        let ports = ids.clone().map(|id| topology.ports(id).len()).sum();
        let start = |id: RouterId| {
            let clock = pass.clocks.get(id.index()).copied().flatten();
            Progress {
                id,
                router: Router::new(topology.ports(id).len(), clock),
                next: 0,
                latest: Record { file: 0, time_ns: 0.0 },
            }
        };
        Self {
            pass,
            samples,
            topology,
            peers: worker.peers(),
            hold_ns: hold * samples.interval_ns,
            queue: queue(pass),
            routers: ids.map(start).collect(),
            parts: PartWriter::new(worker, pass, ports),
            stats: Stats::default(),
            counts: Vec::new(),
        }
    }

    pub(crate) fn add(&mut self, file: usize, batch: &SampleBatch) -> Result<(), Stop> {
        for (span, values) in batch.iter(self.samples.counters.len()) {
            let at = span.router.index() / self.peers;
            let Progress { router, next, latest, .. } = &mut self.routers[at];

            let rollback = match self.samples.kind {
                SampleKind::Binary => 0.0,
                SampleKind::Log | SampleKind::SparseLog => MAX_ROLLBACK * self.samples.interval_ns,
                SampleKind::Table => f64::INFINITY,
            };
            if latest.file == file && span.time_ns < latest.time_ns - rollback {
                let cause = format!(
                    "router {}'s time runs backwards, from {} to {} ns",
                    span.router, latest.time_ns, span.time_ns
                );
                return Err(self.samples.files[file].error_at(span.offset, cause).into());
            }
            *latest = Record { file, time_ns: span.time_ns };

            if *next > 0
                && span.time_ns <= self.queue[*next - 1].window.end + self.samples.interval_ns
            {
                return Err(Stop::Late);
            }
            if let Some(other) = router.add(file, span, values, self.samples) {
                // Only the whole table shows whether that is a rollback, or each port has several rows.
                if other == file {
                    let error =
                        self.samples.files[file].error_at(span.offset, "a port has two rows");
                    return Err(error.with_kind(ErrorKind::IrregularSamples).into());
                }
                let cause = format!(
                    "{} has other values for router {} at {} ns; name the files that belong \
                     together in the run's `samples`",
                    self.samples.files[other].file.name, span.router, span.time_ns
                );
                return Err(self.samples.files[file].error_at(span.offset, cause).into());
            }
            let newest = router.newest;
            self.close(at, Some(newest - self.hold_ns), newest)?;
        }
        Ok(self.parts.receive_all()?)
    }

    /// Closes every window.
    pub(crate) fn finish(
        mut self,
        worker: &mut Worker,
        inputs: &[InputRecord],
    ) -> Result<Made, Error> {
        // A file that lags says nothing of its routers' later samples, whatever the others hold.
        let ends: Vec<Nanos> = inputs.iter().map(InputRecord::end_ns).collect();
        let earliest = ends.iter().copied().fold(f64::MAX, f64::min);
        let last_windows =
            self.pass.spans.iter().filter_map(|span| span.windows(self.pass.jobs).last());
        let part_ends: Vec<Nanos> = last_windows.map(|window| window.end).collect();
        let mut close_all = |before: Option<Nanos>| {
            for at in 0..self.routers.len() {
                let Router { clock, newest, .. } = self.routers[at].router;
                self.close(
                    at,
                    before,
                    clock.map_or(earliest, |clock| ends[clock.file]).max(newest),
                )?;
            }
            worker.step();
            self.parts.receive_all()
        };
        // Part by part, so that few are unfinished at once.
        let closed = part_ends.into_iter().map(Some).chain([None]).try_for_each(&mut close_all);
        let written = self.parts.finish(worker);
        Ok((closed.and(written)?, self.routers.iter().map(|open| open.router.clock).collect()))
    }

    /// Closes a router's windows that end before `before`, or all.
    fn close(&mut self, at: usize, before: Option<Nanos>, until: Nanos) -> Result<(), Error> {
        let Progress { id, router, next, .. } = &mut self.routers[at];
        let links = self.topology.ports(*id);
        let is_due =
            |due: &&Due| !links.is_empty() && before.is_none_or(|time| due.window.end < time);
        while let Some(due) = self.queue.get(*next).filter(is_due) {
            if self.samples.must_be_even() && !router.is_even(&due.window, self.samples) {
                let cause = format!("the samples of router {id} are not evenly spaced");
                return Err(self.samples.files[0]
                    .file
                    .error(cause)
                    .with_kind(ErrorKind::IrregularSamples));
            }
            router.summarise(&due.window, until, self.samples, &mut self.stats, &mut self.counts);
            self.stats.blank_ports(unsampled_among(links, &self.pass.run.unsampled), links.len());
            let (counts, stats) = (&self.counts, &self.stats.values);
            self.parts.add(due.part, &Summary { window: due.at, links, counts, stats })?;
            *next += 1;
        }
        router.forget(self.queue.get(*next).map_or(f64::MAX, |due| due.needs_from), self.samples);
        Ok(())
    }
}
