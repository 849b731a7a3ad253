//! The passes over a run's samples: a survey of what changed, and the one that makes windows.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use smart_dataset::{Block, InputRecord, Nanos, RouterId};
use smart_ingest::{Chunk, Run, SampleBatch, SampleKind, Samples, Topology};
use timely::worker::Worker;

use crate::Error;
use crate::bounds::{Job, Window};
use crate::gather::agree;
use crate::parts::{Parts, Written};
use crate::plan::{Span, Survey};
use crate::router::Router;
use crate::run::Target;
use crate::scan::{Order, Source, scan};
use crate::stats::Stats;

/// A window stays open for this many sampling intervals, in case a rollback rewrites its end.
const HOLD: f64 = 16.0;

/// A run that has samples.
pub(crate) fn sampled(run: &Run) -> Option<(&Samples, &Topology)> {
    run.samples.as_ref().zip(run.topology.as_ref())
}

/// A chunk as it was read.
#[derive(Clone, Serialize, Deserialize)]
struct Seen {
    file: usize,
    index: usize,
    block: Block,
    cut: Option<u64>,
}

impl Survey {
    /// Learns the blocks of the files that changed. Only blocks with a new hash are parsed.
    pub(crate) fn refresh(
        &mut self,
        worker: &mut Worker,
        run: &Rc<Run>,
        before: &[InputRecord],
    ) -> Result<(), Error> {
        let earlier: Vec<Option<InputRecord>> = (self.inputs.iter())
            .map(|input| before.iter().find(|old| old.name == input.name).cloned())
            .collect();
        let mut wanted = vec![None; earlier.len()];
        for ((input, old), wanted) in self.inputs.iter_mut().zip(&earlier).zip(&mut wanted) {
            if let Some(old) =
                old.as_ref().filter(|o| (o.size, &o.stamp) == (input.size, &input.stamp))
            {
                (*input, *wanted) = (old.clone(), Some(Vec::new()));
            }
        }
        let (index, shared) = (worker.index(), Rc::clone(run));
        let look = move |file: usize, chunk: &Chunk| {
            // A file's last block is parsed in any case, to learn whether it is cut.
            let settled = earlier[file].as_ref().and_then(|old| Some(old.blocks.split_last()?.1));
            let same = settled.and_then(|blocks| blocks.get(chunk.index as usize));
            let seen = match same.filter(|b| b.offset == chunk.offset && b.hash == chunk.hash()) {
                Some(block) => {
                    Seen { file, index: chunk.index as usize, block: block.clone(), cut: None }
                }
                None => parse(&shared, file, chunk, &mut [SampleBatch::default()])?,
            };
            Ok(vec![(index, seen)])
        };
        let mut seen = Vec::new();
        let result = scan(worker, sources(run, wanted), Order::SideBySide, look, |_, new| {
            seen.push(new);
            Ok(())
        });
        self.record(run, agree(worker, result.map(|()| seen))?.concat());
        Ok(())
    }

    fn record(&mut self, run: &Run, seen: Vec<Seen>) {
        for Seen { file, index, block, cut } in seen {
            let input = &mut self.inputs[file];
            input.blocks.resize(input.blocks.len().max(index + 1), block.clone());
            input.blocks[index] = block;
            if let Some((offset, samples)) = cut.zip(run.samples.as_ref()) {
                let warning =
                    samples.files[file].error_at(offset, "the last sample is cut; dropped");
                input.cut = Some(warning.to_string());
            }
        }
    }
}

fn sources(run: &Run, wanted: Vec<Option<Vec<(u32, u64)>>>) -> Vec<Source> {
    let files = run.samples.iter().flat_map(|samples| &samples.files).zip(wanted);
    files.map(|(s, wanted)| Source { file: s.file.clone(), framing: s.framing(), wanted }).collect()
}

fn parse(
    run: &Run,
    file: usize,
    chunk: &Chunk,
    batches: &mut [SampleBatch],
) -> Result<Seen, smart_ingest::Error> {
    let (samples, topology) = sampled(run).expect("only a run with samples has their chunks");
    let parsed = samples.files[file].parse(chunk, topology, batches)?;
    let block = Block { offset: chunk.offset, hash: chunk.hash(), span: parsed.span };
    Ok(Seen { file, index: chunk.index as usize, block, cut: parsed.cut })
}

/// What a pass is to compute.
pub(crate) struct Pass<'a> {
    pub(crate) target: &'a Target<'a>,
    pub(crate) run: &'a Rc<Run>,
    pub(crate) jobs: &'a [Job],
    pub(crate) spans: &'a [Span],
    /// By file, the chunks to read; none for all.
    pub(crate) wanted: Vec<Option<Vec<(u32, u64)>>>,
    /// By router, as far as earlier passes saw them.
    pub(crate) clocks: &'a [Option<Nanos>],
}

/// What all workers made of a pass.
pub(crate) struct Made {
    /// `[worker][part]`.
    pub(crate) written: Vec<Vec<Written>>,
    pub(crate) clocks: Vec<Option<Nanos>>,
    /// Port samples read.
    pub(crate) rows: u64,
}

enum Stop {
    Failed(Error),
    /// A sample came for a window that was closed.
    Late,
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl Pass<'_> {
    /// Computes the windows, and records the blocks that it reads in `survey`.
    pub(crate) fn perform(&self, worker: &mut Worker, survey: &mut Survey) -> Result<Made, Error> {
        if let Some(made) = self.attempt(worker, survey, HOLD)? {
            return Ok(made);
        }
        // The second attempt writes files of the same names.
        agree(worker, self.target.store.flush().map_err(Error::from))?;
        if worker.index() == 0 {
            log::warn!(
                "{}: samples are not in time order, so they are held in memory",
                self.run.source
            );
        }
        Ok(self.attempt(worker, survey, f64::INFINITY)?.expect("no window closes early"))
    }

    fn attempt(
        &self,
        worker: &mut Worker,
        survey: &mut Survey,
        hold: f64,
    ) -> Result<Option<Made>, Error> {
        let (samples, topology) = sampled(self.run).expect("a pass needs samples");
        let (index, peers, shared) = (worker.index(), worker.peers(), Rc::clone(self.run));
        let split = move |file: usize, chunk: &Chunk| {
            let mut batches = vec![SampleBatch::default(); peers];
            let mut seen = Some(parse(&shared, file, chunk, &mut batches)?);
            let shares = batches.into_iter().enumerate();
            let shares = shares.filter(|(to, batch)| *to == 0 || !batch.spans.is_empty());
            Ok(shares.map(|(to, batch)| (to, (batch, seen.take()))).collect())
        };
        let mut shard = Shard::new(worker, self, hold);
        let (mut seen, mut rows) = (Vec::new(), 0);
        let total =
            self.spans.last().and_then(|span| span.windows(self.jobs).last()).map(|w| w.end);
        let order = match samples.kind {
            SampleKind::Log | SampleKind::SparseLog => Order::SideBySide,
            SampleKind::Binary | SampleKind::Table => Order::Consecutive,
        };
        let sources = sources(self.run, self.wanted.clone());
        let read = scan(
            worker,
            sources,
            order,
            split,
            |file, (batch, new): (SampleBatch, Option<Seen>)| {
                if let Some(((_, time), total)) =
                    new.as_ref().and_then(|new| new.block.span).zip(total)
                {
                    (self.target.progress)(self.target.run, (time / total).min(1.0));
                }
                seen.extend(new);
                rows += (batch.values.len() / samples.counters.len()) as u64;
                shard.add(file, &batch)
            },
        );
        let read = match read {
            Ok(()) => Ok(Some((seen, rows))),
            Err(Stop::Late) => Ok(None),
            Err(Stop::Failed(error)) => Err(error),
        };
        let Some(read) = agree(worker, read)?.into_iter().collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let rows = read.iter().map(|share| share.1).sum();
        survey.record(self.run, read.into_iter().flat_map(|share| share.0).collect());
        let closed =
            (0..shard.routers.len()).try_for_each(|at| shard.close(at, None, survey.end_ns()));
        let clocks: Vec<_> = shard.routers.iter().map(|open| open.router.clock).collect();
        let written = shard.parts.finish(worker);
        let shares = agree(worker, closed.and(written).map(|written| (index, written, clocks)))?;
        let clock = |router: usize| shares[router % peers].2[router / peers];
        let clocks = (0..topology.routers() as usize).map(clock).collect();
        Ok(Some(Made { written: shares.into_iter().map(|share| share.1).collect(), clocks, rows }))
    }
}

/// A router and its progress through the windows.
struct Progress {
    id: RouterId,
    router: Router,
    /// Its next window in [`Shard::queue`].
    next: usize,
    /// The file and the time of its latest record.
    latest: (usize, Nanos),
}

/// A window to compute.
struct Due {
    window: Window,
    /// The part, and the position in it.
    place: (usize, usize),
    /// The earliest start of this and every later window.
    needs_from: Nanos,
}

/// One worker's routers.
struct Shard<'a> {
    samples: &'a Samples,
    topology: &'a Topology,
    peers: usize,
    hold_ns: Nanos,
    /// Every job's windows, by their end.
    queue: Vec<Due>,
    routers: Vec<Progress>,
    parts: Parts<'a>,
    stats: Stats,
    counts: Vec<u32>,
}

impl<'a> Shard<'a> {
    fn new(worker: &mut Worker, pass: &'a Pass<'a>, hold: f64) -> Self {
        let (samples, topology) = sampled(pass.run).expect("a pass needs samples");
        let mut queue = Vec::new();
        for (part, span) in pass.spans.iter().enumerate() {
            let windows = span.windows(pass.jobs).iter().enumerate();
            queue.extend(windows.map(|(at, &window)| Due {
                window,
                place: (part, at),
                needs_from: 0.0,
            }));
        }
        queue.sort_by(|a, b| a.window.end.total_cmp(&b.window.end));
        queue.iter_mut().rev().fold(f64::INFINITY, |later, due| {
            due.needs_from = later.min(due.window.start);
            due.needs_from
        });
        let ids =
            (0..topology.routers()).skip(worker.index()).step_by(worker.peers()).map(RouterId);
        let ports = ids.clone().map(|id| topology.ports(id).len()).sum();
        let start = |id: RouterId| {
            let clock = pass.clocks.get(id.index()).copied().flatten();
            Progress {
                id,
                router: Router::new(topology.ports(id).len(), clock),
                next: 0,
                latest: (0, 0.0),
            }
        };
        Self {
            samples,
            topology,
            peers: worker.peers(),
            hold_ns: hold * samples.interval_ns,
            queue,
            routers: ids.map(start).collect(),
            parts: Parts::new(
                worker,
                pass.target,
                (pass.jobs, pass.spans),
                &samples.counters,
                ports,
            ),
            stats: Stats::default(),
            counts: Vec::new(),
        }
    }

    fn add(&mut self, file: usize, batch: &SampleBatch) -> Result<(), Stop> {
        let mut rest = batch.values.as_slice();
        for span in &batch.spans {
            let (values, after) =
                rest.split_at(usize::from(span.ports) * self.samples.counters.len());
            rest = after;
            let at = span.router.index() / self.peers;
            let Progress { router, next, latest, .. } = &mut self.routers[at];
            if self.samples.kind == SampleKind::Binary
                && latest.0 == file
                && span.time_ns < latest.1
            {
                let cause = format!(
                    "router {}'s time runs backwards, from {} to {} ns",
                    span.router, latest.1, span.time_ns
                );
                return Err(self.samples.files[file].error_at(span.offset, cause).into());
            }
            *latest = (file, span.time_ns);
            if *next > 0
                && span.time_ns <= self.queue[*next - 1].window.end + self.samples.interval_ns
            {
                return Err(Stop::Late);
            }
            router.add(span, values, self.samples);
            let newest = router.newest;
            self.close(at, Some(newest - self.hold_ns), newest)?;
        }
        Ok(self.parts.write_totals()?)
    }

    /// Closes a router's windows that end before `before`, or all.
    fn close(&mut self, at: usize, before: Option<Nanos>, until: Nanos) -> Result<(), Error> {
        let Progress { id, router, next, .. } = &mut self.routers[at];
        let links = self.topology.ports(*id);
        let is_due =
            |due: &&Due| !links.is_empty() && before.is_none_or(|time| due.window.end < time);
        while let Some(due) = self.queue.get(*next).filter(is_due) {
            router.summarise(&due.window, until, self.samples, &mut self.stats, &mut self.counts);
            self.parts.add(due.place, links, &self.stats.values, &self.counts)?;
            *next += 1;
        }
        router.forget(self.queue.get(*next).map_or(f64::MAX, |due| due.needs_from), self.samples);
        Ok(())
    }
}
