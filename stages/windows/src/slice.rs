//! From a trace of states to a micro model, in two passes. Memory follows the model, not the trace.
//!
//! A resource whose rows overlap, or are out of order, takes a third pass, which holds its rows.

use std::rc::Rc;

use smart_aggregate::{Axis, Micro, Options};
use smart_core::Error;
use smart_ingest::Framing;
use smart_ingest::traces::{Choice, Record, Selection, Survey, Trace};
use timely::worker::Worker;

use crate::Network;
use crate::gather::{agree, decide};
use crate::innermost::innermost;
use crate::scan::{Order, Source, scan};

const TOO_MANY_OVERLAPS: &str = "its states overlap or are out of order, so they must be held in memory, \
    and do not fit; choose one level with --depth, or give it more memory";

/// How to slice a trace. Every process gives the same.
#[derive(Clone, Debug)]
pub struct Slicing {
    /// The trace's file or folder.
    pub location: String,
    /// Which of its rows count.
    pub choice: Choice,
    /// The start and the end, in place of those of the rows.
    pub span: [Option<f64>; 2],
    /// How many slices; none for a micro model's own, or else `default_slices`.
    pub slices: Option<usize>,
    /// See `slices`.
    pub default_slices: usize,
    /// The memory that the model may take.
    pub limit_bytes: usize,
}

/// A sliced trace.
pub struct Sliced {
    /// The model. Only the first process has it.
    pub micro: Option<Micro>,
    /// What was chosen for the user.
    pub notes: Vec<String>,
}

/// Slices a trace. A resource's rows add up on one worker in the file's order, so the model does
/// not depend on the number of workers.
pub fn slice(network: Network, slicing: Slicing) -> Result<Sliced, Error> {
    network.execute(move |worker| work(worker, &slicing, None))?
}

/// Slices a trace. A model too large to aggregate with `options` is refused before it is made.
pub fn slice_to_aggregate(
    network: Network,
    slicing: Slicing,
    options: Options,
) -> Result<Sliced, Error> {
    network.execute(move |worker| work(worker, &slicing, Some(options)))?
}

fn work(worker: &mut Worker, slicing: &Slicing, options: Option<Options>) -> Result<Sliced, Error> {
    let trace = Rc::new(decide(worker, || Trace::open(&slicing.location))?);
    let source = vec![Source { file: trace.file.clone(), framing: Framing::Lines, wanted: None }];
    let mut survey = Survey::default();
    let surveyed = Rc::clone(&trace);
    let parse = move |_, chunk: &_| Ok(vec![(0, surveyed.survey(chunk)?)]);
    let merge = |_, part| survey.merge(part, &trace);
    let surveyed = scan(worker, source.clone(), Order::Consecutive, parse, merge);
    agree(worker, surveyed)?;

    let selection = decide(worker, || Selection::new(&trace, &survey, &slicing.choice))?;
    let axis = axis(&trace, &selection, slicing)?;
    let (resources, states) = (selection.resources.len(), selection.states.len());
    let (index, peers, notes) = (worker.index(), worker.peers(), selection.notes.clone());
    let zeros = || {
        options.map_or(Ok(()), |options| options.check(resources, axis.slices, states))?;
        let (resources, states) = (selection.resources.clone(), selection.states.clone());
        Micro::zeros(resources, states, axis.clone(), slicing.limit_bytes)
    };
    let micro = (index == 0).then(zeros).transpose();
    agree(worker, micro.as_ref().map(drop).map_err(|error| trace.file.error(error)))?;

    // This worker's resources, as `[resource][slice][state]`.
    let row = axis.slices * states;
    let mut values = vec![0.0; resources.div_ceil(peers) * row];
    let is_sliced = trace.is_sliced();
    let parse = move |_, chunk: &_| {
        let mut shares = vec![Vec::new(); peers];
        for record in selection.records(&trace, chunk)? {
            shares[record.resource as usize % peers].push(record);
        }
        Ok(shares.into_iter().enumerate().collect())
    };
    let own = |record: &Record| record.resource as usize / peers;
    let add = |values: &mut [f64], record: &Record| {
        let Some(state) = record.state else { return };
        let cells = &mut values[own(record) * row + state as usize..];
        for (slice, share) in axis.shares(record.start, record.end) {
            cells[slice * states] += record.amount * share;
        }
    };

    // By resource, from its first start to its last end; none once a row has fallen within that.
    let mut spans = vec![Some([f64::INFINITY, f64::NEG_INFINITY]); resources.div_ceil(peers)];
    let sliced = scan(
        worker,
        source.clone(),
        Order::Consecutive,
        parse.clone(),
        |_, records: Vec<Record>| {
            for record in &records {
                add(&mut values, record);
                let is_apart = |&[first, last]: &[f64; 2]| {
                    is_sliced || record.start >= last || record.end <= first
                };
                let span = &mut spans[own(record)];
                *span = span
                    .filter(is_apart)
                    .map(|[first, last]| [first.min(record.start), last.max(record.end)]);
            }
            Ok(())
        },
    );
    if agree(worker, sliced.map(|()| spans.contains(&None)))?.contains(&true) {
        let mut held = vec![Vec::new(); spans.len()];
        let mut room = slicing.limit_bytes / peers / (2 * size_of::<Record>());
        let read =
            scan(worker, source.clone(), Order::Consecutive, parse, |_, records: Vec<Record>| {
                for record in records.into_iter().filter(|record| spans[own(record)].is_none()) {
                    room = room
                        .checked_sub(1)
                        .ok_or_else(|| source[0].file.error(TOO_MANY_OVERLAPS))?;
                    held[own(&record)].push(record);
                }
                Ok(())
            });
        agree(worker, read)?;
        for (at, records) in held.into_iter().enumerate().filter(|(at, _)| spans[*at].is_none()) {
            values[at * row..][..row].fill(0.0);
            innermost(records).iter().for_each(|part| add(&mut values, part));
        }
    }
    let shares = crate::gather::to_first(worker, values);
    let fill = |mut micro: Micro| {
        for (resource, cells) in micro.values.chunks_mut(row).enumerate() {
            cells.copy_from_slice(&shares[resource % peers][resource / peers * row..][..row]);
        }
        micro
    };
    Ok(Sliced { micro: micro.ok().flatten().map(fill), notes })
}

fn axis(trace: &Trace, selection: &Selection, slicing: &Slicing) -> Result<Axis, Error> {
    let [first, last] = selection.span;
    let start = slicing.span[0].unwrap_or(if trace.is_sliced() { 0.0 } else { first });
    let end = slicing.span[1].unwrap_or(last);
    if end <= start || end <= first || last <= start {
        let cause =
            format!("no time lies from {start} to {end}; its states span {first} to {last}");
        return Err(trace.file.error(cause));
    }
    let usual =
        if trace.is_sliced() { (end - start).ceil() as usize } else { slicing.default_slices };
    Ok(Axis { start, end, slices: slicing.slices.unwrap_or(usual), unit: trace.unit().to_owned() })
}
