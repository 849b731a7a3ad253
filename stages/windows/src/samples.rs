//! The passes over a run's samples: a survey of what changed, and the one that makes windows.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use smart_core::Error;
use smart_dataset::{Block, Clock, InputRecord};
use smart_ingest::{Chunk, Run, SampleBatch, SampleKind};
use timely::worker::Worker;

use crate::assemble::Written;
use crate::gather::agree;
use crate::pass::{Pass, sampled};
use crate::plan::Survey;
use crate::scan::{Order, Source, scan};
use crate::shard::{Shard, Stop};

/// A window stays open for this many sampling intervals, in case a rollback rewrites its end.
pub(crate) const HOLD: f64 = 16.0;

/// A chunk as it was read.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Seen {
    pub(crate) file: usize,
    pub(crate) index: usize,
    pub(crate) block: Block,
    cut: Option<u64>,
    /// The port samples that were parsed.
    rows: u64,
}

impl Survey {
    /// Learns the blocks of the files that changed. Only blocks with a new hash are parsed.
    pub(crate) fn refresh(
        &mut self,
        worker: &mut Worker,
        run: &Rc<Run>,
        before: &[InputRecord],
    ) -> Result<(), Error> {
        let mut earlier: Vec<Option<InputRecord>> = Vec::new();
        for input in &self.inputs {
            let old =
                before.iter().find(|old| old.name == input.name && old.layout == input.layout);
            earlier.push(old.cloned());
        }

        let mut wanted = vec![None; earlier.len()];
        for ((input, old), wanted) in self.inputs.iter_mut().zip(&earlier).zip(&mut wanted) {
            if let Some(old) = old
                && old.size == input.size
                && old.stamp == input.stamp
            {
                *input = old.clone();
                *wanted = Some(Vec::new());
            }
        }

        let index = worker.index();
        let shared = Rc::clone(run);
        let look = move |file: usize, chunk: &Chunk| {
            // A file's last block is parsed in any case, to learn whether it is cut.
            let settled = earlier[file].as_ref().and_then(|old| Some(old.blocks.split_last()?.1));
            let same = settled.and_then(|blocks| blocks.get(chunk.index as usize));
            let seen = match same.filter(|b| b.offset == chunk.offset && b.hash == chunk.hash()) {
                Some(block) => Seen {
                    file,
                    index: chunk.index as usize,
                    block: block.clone(),
                    cut: None,
                    rows: 0,
                },
                None => parse(&shared, file, chunk, &mut [SampleBatch::default()])?,
            };
            Ok(vec![(index, seen)])
        };
        let mut seen = Vec::new();
        let result = scan(worker, sources(run, wanted), Order::SideBySide, look, |_, new| {
            seen.push(new);
            Ok(())
        });
        self.record(run, &agree(worker, result.map(|()| seen))?.concat());
        Ok(())
    }

    pub(crate) fn record(&mut self, run: &Run, seen: &[Seen]) {
        for &Seen { file, index, ref block, cut, .. } in seen {
            let input = &mut self.inputs[file];
            input.blocks.resize(input.blocks.len().max(index + 1), block.clone());
            input.blocks[index] = block.clone();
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

pub(crate) fn parse(
    run: &Run,
    file: usize,
    chunk: &Chunk,
    batches: &mut [SampleBatch],
) -> Result<Seen, smart_core::Error> {
    let (samples, topology) = sampled(run).expect("only a run with samples has their chunks");
    let parsed = samples.files[file].parse(chunk, topology, batches)?;
    let block = Block { offset: chunk.offset, hash: chunk.hash(), span: parsed.span };
    let values: usize = batches.iter().map(|batch| batch.values.len()).sum();
    let rows = (values / samples.counters.len()) as u64;
    Ok(Seen { file, index: chunk.index as usize, block, cut: parsed.cut, rows })
}

/// What all workers made of a pass.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct PassResult {
    /// By the part's position in the pass.
    pub(crate) written: BTreeMap<usize, Written>,
    pub(crate) clocks: Vec<Option<Clock>>,
    /// Each chunk once.
    pub(crate) seen: Vec<Seen>,
    /// One that nobody has been told.
    pub(crate) warning: Option<String>,
}

impl PassResult {
    /// The port samples that were read.
    pub(crate) fn rows(&self) -> u64 {
        self.seen.iter().map(|seen| seen.rows).sum()
    }
}

impl Pass<'_> {
    /// Computes the windows with the routers shared out, and records what it reads in `survey`.
    pub(crate) fn by_router(
        &self,
        worker: &mut Worker,
        survey: &mut Survey,
    ) -> Result<PassResult, Error> {
        if let Some(made) = self.attempt(worker, survey, HOLD)? {
            return Ok(made);
        }
        // The second attempt writes files of the same names.
        agree(worker, self.target.store.flush())?;
        let source = &self.run.source;
        let mut warning =
            Some(format!("{source}: samples are not in time order, so they are held in memory"));
        // If the memory runs out, there will be no report.
        if let Some(warning) = warning.take_if(|_| self.target.progress.is_some()) {
            log::warn!("{warning}");
        }
        let made = self.attempt(worker, survey, f64::INFINITY)?.expect("no window closes early");
        Ok(PassResult { warning, ..made })
    }

    /// None if a sample came more than `hold` intervals late.
    pub(crate) fn attempt(
        &self,
        worker: &mut Worker,
        survey: &mut Survey,
        hold: f64,
    ) -> Result<Option<PassResult>, Error> {
        let (samples, topology) = sampled(self.run).expect("a pass needs samples");
        let peers = worker.peers();
        let shared = Rc::clone(self.run);
        let split = move |file: usize, chunk: &Chunk| {
            let mut batches = vec![SampleBatch::default(); peers];
            let mut seen = Some(parse(&shared, file, chunk, &mut batches)?);
            let shares = batches.into_iter().enumerate();
            let shares = shares.filter(|(to, batch)| *to == 0 || !batch.spans.is_empty());
            Ok(shares.map(|(to, batch)| (to, (batch, seen.take()))).collect())
        };

        let mut shard = Shard::new(worker, self, hold);
        let mut seen = Vec::new();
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
                let time = new.as_ref().and_then(|new| Some(new.block.span?.1));
                if let Some(((time, total), progress)) = time.zip(total).zip(self.target.progress) {
                    progress(self.target.run, (time / total).min(1.0));
                }
                seen.extend(new);
                self.target.check_not_stopped()?;
                shard.add(file, &batch)
            },
        );

        let read = match read {
            Ok(()) => Ok(Some(seen)),
            Err(Stop::Late) => Ok(None),
            Err(Stop::Failed(error)) => Err(error),
        };
        let Some(read) = agree(worker, read)?.into_iter().collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let seen = read.concat();
        survey.record(self.run, &seen);

        let finished = shard.finish(worker, &survey.inputs);
        let shares = agree(worker, finished)?;
        let clock = |router: usize| shares[router % peers].1[router / peers];
        let clocks = (0..topology.routers() as usize).map(clock).collect();
        let written = shares.into_iter().flat_map(|share| share.0).collect();
        Ok(Some(PassResult { written, clocks, seen, warning: None }))
    }
}
