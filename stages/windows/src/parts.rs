//! Bringing each part's closed windows together on one worker, which writes it.
//!
//! So a dataset's files are the same for any number of workers.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use smart_core::Error;
use timely::dataflow::operators::{Exchange, Input, Inspect, Probe};
use timely::dataflow::{InputHandleVec, ProbeHandle};
use timely::worker::Worker;

use crate::assemble::{Assembler, Written};
use crate::pass::{Pass, sampled};
use crate::rows::Summary;
use crate::spill::{Spill, Spilt};

/// In words of four bytes: the size at which a piece is sent, and that of all jobs' together.
const PIECE_WORDS: usize = 64 * 1024;
const UNSENT_WORDS: usize = 4 << 20;
/// What one worker holds of its unfinished parts. The rest waits on disk.
const BUDGET_WORDS: usize = 12 << 20;

/// Some summaries of one part.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Piece {
    /// The part's position in the pass.
    part: usize,
    rows: usize,
    words: Vec<u32>,
}

/// What has come of a part.
#[derive(Default)]
struct Unfinished {
    rows: usize,
    held: Vec<Vec<u32>>,
    spilt: Vec<Spilt>,
}

/// One worker's output of a pass over the samples.
pub(crate) struct PartWriter<'a> {
    pass: &'a Pass<'a>,
    assembler: Assembler<'a>,
    worker: Worker,
    /// All of the machine's.
    ports: usize,
    index: usize,
    /// The workers that write parts.
    owners: usize,
    /// By part, the rows that this worker has yet to make.
    missing: Vec<usize>,
    unsent: HashMap<usize, Piece>,
    /// None once all is sent.
    input: Option<InputHandleVec<u64, Piece>>,
    inbox: Rc<RefCell<Vec<Piece>>>,
    probe: ProbeHandle<u64>,
    unfinished: HashMap<usize, Unfinished>,
    held_words: usize,
    spill: Spill,
    written: BTreeMap<usize, Written>,
}

impl<'a> PartWriter<'a> {
    /// For a worker whose routers have so many ports.
    pub(crate) fn new(worker: &mut Worker, pass: &'a Pass<'a>, own_ports: usize) -> Self {
        let (_, topology) = sampled(pass.run).expect("a pass needs samples");
        // A worker without routers gets no samples, and would not look at its inbox.
        let owners = worker.peers().min(topology.routers() as usize);
        let mut input = InputHandleVec::new();
        let inbox = Rc::new(RefCell::new(Vec::new()));
        let received = Rc::clone(&inbox);
        let probe = worker.dataflow(|scope| {
            let pieces = scope
                .input_from(&mut input)
                .exchange(move |piece: &Piece| (piece.part % owners) as u64);
            pieces.inspect(move |piece: &Piece| received.borrow_mut().push(piece.clone())).probe().0
        });
        Self {
            assembler: Assembler::new(pass),
            worker: worker.clone(),
            ports: topology.links().len(),
            index: worker.index(),
            missing: pass.spans.iter().map(|span| span.range.len() * own_ports).collect(),
            unsent: HashMap::new(),
            input: Some(input),
            unfinished: HashMap::new(),
            held_words: 0,
            spill: Spill::default(),
            written: BTreeMap::new(),
            pass,
            owners,
            inbox,
            probe,
        }
    }

    /// Adds a router's window to the part at that position.
    pub(crate) fn add(&mut self, part: usize, summary: &Summary<'_>) -> Result<(), Error> {
        let full = PIECE_WORDS.min(UNSENT_WORDS / self.pass.jobs.len());
        let piece = self.unsent.entry(part).or_insert_with(|| {
            let words = Vec::with_capacity(full + 2 * summary.stats.len());
            Piece { part, rows: 0, words }
        });
        summary.append_to(&mut piece.words);
        piece.rows += summary.links.len();
        self.missing[part] -= summary.links.len();
        if piece.words.len() < full && self.missing[part] > 0 {
            return Ok(());
        }

        let piece = self.unsent.remove(&part).unwrap_or_default();
        match &mut self.input {
            Some(input) if part % self.owners != self.index => {
                input.send(piece);
                input.advance_to(input.time() + 1);
                // With many jobs one batch of samples makes many pieces, and the others' would pile up.
                self.worker.step();
                self.receive_all()
            }
            _ => self.receive(piece),
        }
    }

    /// Takes in what the others have sent, and writes the parts that this completes.
    pub(crate) fn receive_all(&mut self) -> Result<(), Error> {
        self.inbox.take().into_iter().try_for_each(|piece| self.receive(piece))
    }

    /// Waits for the other workers' pieces. Returns what this one wrote, by part.
    pub(crate) fn finish(mut self, worker: &mut Worker) -> Result<BTreeMap<usize, Written>, Error> {
        self.input = None;
        while !self.probe.done() {
            worker.step_or_park(None);
            self.receive_all()?;
        }
        self.receive_all()?;
        Ok(self.written)
    }

    fn receive(&mut self, Piece { part, rows, words }: Piece) -> Result<(), Error> {
        let unfinished = self.unfinished.entry(part).or_default();
        unfinished.rows += rows;
        if unfinished.rows < self.pass.spans[part].range.len() * self.ports {
            if self.held_words + words.len() > BUDGET_WORDS {
                unfinished.spilt.push(self.spill.put(&words)?);
            } else {
                self.held_words += words.len();
                unfinished.held.push(words);
            }
            return Ok(());
        }

        let Unfinished { held: mut pieces, spilt, .. } =
            self.unfinished.remove(&part).unwrap_or_default();
        self.held_words -= pieces.iter().map(Vec::len).sum::<usize>();
        pieces.push(words);
        for spilt in spilt {
            pieces.push(self.spill.take(spilt)?);
        }
        self.written.insert(part, self.assembler.write(part, pieces)?);
        Ok(())
    }
}
