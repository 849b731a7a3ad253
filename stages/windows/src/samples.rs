//! The passes over a run's samples: a survey of what changed, and the one that makes windows.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use smart_dataset::{Block, Clock, InputRecord};
use smart_ingest::{Chunk, Run, SampleBatch, SampleKind};
use timely::worker::Worker;

use crate::Error;
use crate::gather::agree;
use crate::parts::Written;
use crate::pass::{Pass, sampled};
use crate::plan::Survey;
use crate::scan::{Order, Source, scan};
use crate::shard::{Shard, Stop};

/// A window stays open for this many sampling intervals, in case a rollback rewrites its end.
const HOLD: f64 = 16.0;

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

/// What all workers made of a pass.
pub(crate) struct PassResult {
    /// `[worker][part]`.
    pub(crate) written: Vec<Vec<Written>>,
    pub(crate) clocks: Vec<Option<Clock>>,
    /// Port samples read.
    pub(crate) rows: u64,
}

impl Pass<'_> {
    /// Computes the windows, and records the blocks that it reads in `survey`.
    pub(crate) fn perform(
        &self,
        worker: &mut Worker,
        survey: &mut Survey,
    ) -> Result<PassResult, Error> {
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
        let mut rows = 0;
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

        let finished = shard.finish(worker, &survey.inputs);
        let shares = agree(worker, finished)?;
        let clock = |router: usize| shares[router % peers].1[router / peers];
        let clocks = (0..topology.routers() as usize).map(clock).collect();
        Ok(Some(PassResult {
            written: shares.into_iter().map(|share| share.0).collect(),
            clocks,
            rows,
        }))
    }
}
