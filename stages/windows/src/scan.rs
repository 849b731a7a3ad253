//! One pass over files: any worker parses a chunk, and each gets its share in file order.
//!
//! The pass goes in rounds, which are timely's timestamps. A worker feeds a round only when the
//! round [`AHEAD`] before it is complete, which bounds the memory whatever the files' length.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use smart_core::Error;
use smart_ingest::{Chunk, Framing, InputFile};
use timely::ExchangeData;
use timely::dataflow::InputHandleVec;
use timely::dataflow::channels::pact;
use timely::dataflow::operators::vec::{Broadcast, Map};
use timely::dataflow::operators::{Exchange, Input, Inspect, Operator, Probe};
use timely::worker::Worker;

/// Chunks per worker and round.
const BATCH: usize = 2;
const AHEAD: u64 = 8;
/// Compressed files that one worker reads by turns.
const OPEN_STREAMS: usize = 8;

/// A file, and which of its chunks to read.
#[derive(Clone)]
pub(crate) struct Source {
    pub(crate) file: InputFile,
    pub(crate) framing: Framing,
    /// The chunks' indices and offsets, in order; none for all.
    pub(crate) wanted: Option<Vec<(u32, u64)>>,
}

impl Source {
    /// The chunks to read, if each can be read on its own.
    fn indices(&self) -> Option<Vec<u32>> {
        let count = self.file.chunk_count(self.framing)?;
        let named = |wanted: &Vec<(u32, u64)>| wanted.iter().map(|chunk| chunk.0).collect();
        Some(self.wanted.as_ref().map_or_else(|| (0..count).collect(), named))
    }

    /// Opens the file only at the first chunk, and stops after the last wanted one.
    fn stream(self, file: usize) -> Stream {
        let last = self.wanted.as_ref().map_or(Some(u32::MAX), |all| Some(all.last()?.0));
        let start = self.wanted.as_ref().and_then(|all| all.first()).map_or(0, |chunk| chunk.1);
        let input = self.file;
        let framing = self.framing;
        let chunks = last.into_iter().flat_map(move |last| {
            let (chunks, error) = match input.chunks(framing, start) {
                Ok(chunks) => (Some(chunks), None),
                Err(error) => (None, Some(Err(error))),
            };
            let within = move |chunk: &Result<Chunk, _>| !matches!(chunk, Ok(c) if c.index > last);
            chunks.into_iter().flatten().take_while(within).chain(error)
        });
        let is_wanted = move |chunk: &Result<Chunk, Error>| match (chunk, &self.wanted) {
            (Ok(chunk), Some(all)) => all.binary_search_by_key(&chunk.index, |c| c.0).is_ok(),
            _ => true,
        };
        Box::new(chunks.filter(is_wanted).map(move |chunk| Task::Parse(file, chunk)))
    }
}

type Stream = Box<dyn Iterator<Item = Task>>;

#[derive(Clone, Serialize, Deserialize)]
enum Task {
    Read(usize, u32),
    Parse(usize, Result<Chunk, Error>),
}

/// How files relate in time.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    /// One continues the other.
    Consecutive,
    /// They run side by side, so reading them by turns lets windows close early.
    SideBySide,
}

/// The tasks that one worker feeds, each with the worker that is to do it.
struct Feed {
    index: usize,
    peers: usize,
    /// Of chunks that can be read on their own.
    reads: std::vec::IntoIter<Task>,
    streams: VecDeque<Stream>,
    /// Streamed chunks per round.
    share: usize,
    handed: usize,
}

impl Feed {
    fn new(sources: &[Source], order: Order, index: usize, peers: usize) -> Self {
        let mut plain: Vec<Option<Vec<u32>>> = sources.iter().map(Source::indices).collect();
        let stream = |file: usize| sources[file].clone().stream(file);
        let mut streams: VecDeque<Stream> = VecDeque::new();
        let mut readers = 1;
        if order == Order::Consecutive && plain.iter().any(Option::is_none) {
            // A stream's length is unknown, so only a single reader can keep the order.
            let all: Vec<Stream> = (0..sources.len()).filter(|_| index == 0).map(stream).collect();
            streams.push_back(Box::new(all.into_iter().flatten()));
            plain.clear();
        } else {
            let streamed: Vec<usize> = (0..plain.len()).filter(|&f| plain[f].is_none()).collect();
            readers = streamed.len().clamp(1, peers);
            streams.extend(streamed.into_iter().skip(index).step_by(peers).map(stream));
        }

        let mut schedule = Vec::new();
        for (file, chunks) in plain.iter().enumerate() {
            let size = sources[file].file.size as f64;
            let place =
                |chunk| if order == Order::SideBySide { f64::from(chunk) / size } else { 0.0 };
            schedule.extend(chunks.iter().flatten().map(|&chunk| (place(chunk), file, chunk)));
        }
        schedule.sort_by(|a, b| a.0.total_cmp(&b.0));
        let reads = schedule.iter().skip(index).step_by(peers).map(|at| Task::Read(at.1, at.2));
        let reads = reads.collect::<Vec<_>>().into_iter();
        Self { index, peers, reads, streams, share: BATCH * peers / readers, handed: index }
    }

    fn round(&mut self) -> Vec<(usize, Task)> {
        let mut tasks: Vec<_> = self.reads.by_ref().take(BATCH).map(|t| (self.index, t)).collect();
        let full = tasks.len() + self.share;
        while let Some(mut stream) = self.streams.pop_front() {
            if let Some(task) = stream.next() {
                self.handed += 1;
                tasks.push((self.handed % self.peers, task));
                self.streams.insert(self.streams.len().min(OPEN_STREAMS - 1), stream);
            }
            if tasks.len() == full {
                break;
            }
        }
        tasks
    }
}

/// What a chunk has for one worker, after the file's and the chunk's number.
type Share<T> = (usize, u32, Result<T, Error>);

/// Calls `parse` on every chunk, somewhere. It returns items addressed to workers, and each worker
/// calls `consume` on its own, with the file's number and in that file's order.
///
/// The first error ends the pass on every worker, but only those that met it return it.
pub(crate) fn scan<T: ExchangeData + Clone, E: From<Error>>(
    worker: &mut Worker,
    sources: Vec<Source>,
    order: Order,
    parse: impl Fn(usize, &Chunk) -> Result<Vec<(usize, T)>, Error> + 'static,
    mut consume: impl FnMut(usize, T) -> Result<(), E>,
) -> Result<(), E> {
    let peers = worker.peers();
    let mut feed = Feed::new(&sources, order, worker.index(), peers);
    let perform = move |(_, task): (usize, Task)| -> Vec<(usize, Share<T>)> {
        let (file, index, chunk) = match task {
            Task::Read(file, index) => (file, index, sources[file].file.chunk(index)),
            Task::Parse(file, chunk) => (file, chunk.as_ref().map_or(u32::MAX, |c| c.index), chunk),
        };
        match chunk.and_then(|chunk| parse(file, &chunk)) {
            Ok(items) => {
                items.into_iter().map(|(to, item)| (to, (file, index, Ok(item)))).collect()
            }
            Err(error) => (0..peers).map(|to| (to, (file, index, Err(error.clone())))).collect(),
        }
    };

    let rounds = Rc::new(RefCell::new(BTreeMap::<u64, Vec<Share<T>>>::new()));
    let halted = Rc::new(Cell::new(false));
    let inbox = Rc::clone(&rounds);
    let flag = Rc::clone(&halted);
    let mut tasks = InputHandleVec::new();
    let mut halt = InputHandleVec::new();
    let probe = worker.dataflow::<u64, _, _>(|scope| {
        scope.input_from(&mut halt).broadcast().inspect(move |(): &()| flag.set(true));
        let tasks = scope.input_from(&mut tasks).exchange(|task: &(usize, Task)| task.0 as u64);
        let by_address = pact::Exchange::new(|item: &(usize, Share<T>)| item.0 as u64);
        let received = tasks.flat_map(perform).unary(by_address, "Receive", |_, _| {
            move |input, _: &mut NoOutput<'_>| {
                input.for_each(|round, items: &mut Vec<(usize, Share<T>)>| {
                    let mut inbox = inbox.borrow_mut();
                    inbox
                        .entry(round.least().copied().unwrap_or_default())
                        .or_default()
                        .extend(items.drain(..).map(|i| i.1));
                });
            }
        });
        received.probe().0
    });

    let mut tasks = Some(tasks);
    let mut result = Ok(());
    while !probe.done() {
        if let Some(mut input) = tasks.take() {
            let round = *input.time();
            let due = !probe.less_than(&round.saturating_sub(AHEAD - 1));
            let mut new = if due && !halted.get() { feed.round() } else { Vec::new() };
            if !new.is_empty() {
                input.send_batch(&mut new);
                input.advance_to(round + 1);
            }
            tasks = (!due || *input.time() > round).then_some(input);
        }
        worker.step_or_park(Some(std::time::Duration::from_millis(2)));
        let complete = |round: &u64| !probe.less_equal(round);
        // `consume` may step the worker, which adds to the rounds.
        let next =
            || Some(rounds.borrow_mut().first_entry().filter(|at| complete(at.key()))?.remove());
        while let Some(mut shares) = next() {
            shares.sort_by_key(|share| (share.0, share.1));
            if result.is_ok() {
                result = shares.into_iter().try_for_each(|(file, _, item)| consume(file, item?));
                if result.is_err() {
                    halt.send(());
                    halt.advance_to(1);
                }
            }
        }
    }
    result
}

type NoOutput<'a> = timely::dataflow::operators::generic::OutputBuilderSession<
    'a,
    u64,
    timely::container::CapacityContainerBuilder<Vec<()>>,
>;
