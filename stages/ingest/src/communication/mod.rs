//! An application's communication: Open MPI's monitoring files, an edge list or a matrix.

mod edges;
mod grid;
mod ipm;
mod market;
mod monitoring;
mod op_logs;
mod orientation;
mod pivot;
mod table;
mod tally;

use smart_core::traffic::{Collective, Messages, Traffic};
use smart_core::{Error, JobId};
use tally::{Amount, Tally};

use crate::fields::MAX_LINE;
use crate::files::{Input, InputFile, join_parts};

/// All that a record of communication holds.
pub struct Communication {
    /// The bytes.
    pub traffic: Traffic,
    /// None unless the record counts the messages of all of them.
    pub messages: Option<Messages>,
    /// What was left out or guessed.
    pub notes: Vec<String>,
}

/// Reads a file, a folder of monitoring files, or a table that is saved as a folder.
pub fn read_communication(location: &str) -> Result<Communication, Error> {
    let mut tally = Tally::default();
    match Input::at(location)? {
        Input::Folder(folder) => match join_parts(&folder.location, &folder.files)? {
            Some(table) => table::read(&table, &mut tally)?,
            None => monitoring::read(&folder, &mut tally)?,
        },
        Input::File(file) => read_file(&file.recognised()?, &mut tally)?,
    }
    let Tally { ranks, pairs, messages, collectives, notes } = tally;
    let of_collectives = Vec::from_iter(collectives.values().map(|amount| amount.messages));
    let is_counted = messages.len() == pairs.len() && !of_collectives.iter().any(|n| n.is_nan());
    let counted = Vec::from_iter(pairs.iter().map(|pair| (pair.from, pair.to)).zip(messages));

    let collective = |((operation, members, root), Amount { bytes, .. })| Collective {
        operation,
        members,
        root,
        bytes,
    };
    let traffic = Traffic::new(ranks, pairs, collectives.into_iter().map(collective).collect());
    let messages = is_counted.then(|| {
        let mut pairs = vec![0.0; traffic.pairs.len()];
        for ((from, to), count) in counted {
            traffic.position(from, to).into_iter().for_each(|at| pairs[at] += count);
        }
        Messages { pairs, collectives: of_collectives }
    });
    let notes = notes.iter().map(|note| format!("{location}: {note}")).collect();
    Ok(Communication { traffic, messages, notes })
}

/// The traffic of one job. CODES's `mpi-op-logs` has that of all jobs, and any other record is of one.
/// With `is_of_all`, only that log will do.
pub fn read_traffic_of(location: &str, job: JobId, is_of_all: bool) -> Result<Traffic, Error> {
    if let Input::File(file) = Input::at(location)? {
        let file = file.recognised()?;
        if op_logs::recognises(file.head(MAX_LINE)?.bytes()) {
            let mut tally = Tally::default();
            op_logs::read(&file, Some(job), &mut tally)?;
            return Ok(Traffic::new(tally.ranks, tally.pairs, Vec::new()));
        }
    }
    if is_of_all {
        let cause = "it is no mpi-op-logs of CODES, so say whose traffic it is, as in JOB=FILE";
        return Err(Error::bad_input(cause).at(location));
    }
    let Communication { traffic, notes, .. } = read_communication(location)?;
    notes.iter().for_each(|note| log::warn!("{note}"));
    Ok(traffic)
}

fn read_file(file: &InputFile, tally: &mut Tally) -> Result<(), Error> {
    let head = file.head(MAX_LINE)?;
    if market::recognises(head.bytes()) {
        market::read(file, tally)
    } else if file.extension() == "mtx" {
        file.check_claims()?;
        Err(file.error("does not start with `%%MatrixMarket`, which says how to read it"))
    } else if op_logs::recognises(head.bytes()) {
        op_logs::read(file, None, tally)
    } else if let Some(header) = head.header(&ipm::COLUMNS) {
        ipm::read(file, &header, tally)
    } else if file.extension() == "prof" || monitoring::recognises(head.bytes()) {
        monitoring::read_joined(file, tally)
    } else {
        table::read(file, tally)
    }
}
