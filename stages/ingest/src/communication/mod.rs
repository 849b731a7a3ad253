//! An application's communication: Open MPI's monitoring files, an edge list or a matrix.

mod edges;
mod grid;
mod market;
mod monitoring;
mod orientation;
mod pivot;
mod table;
mod tally;

use smart_dataset::traffic::{Collective, Traffic};

use crate::error::Error;
use crate::fields::MAX_LINE;
use crate::files::{Input, InputFile, join_parts};
use tally::Tally;

/// Reads a file, a folder of monitoring files, or a table that is saved as a folder. It also
/// returns what was left out or guessed.
pub fn read_traffic(location: &str) -> Result<(Traffic, Vec<String>), Error> {
    let mut tally = Tally::default();
    match Input::at(location)? {
        Input::Folder(folder) => match join_parts(&folder.location, &folder.files)? {
            Some(table) => table::read(&table, &mut tally)?,
            None => monitoring::read(&folder, &mut tally)?,
        },
        Input::File(file) => read_file(&file.recognised()?, &mut tally)?,
    }
    let collective =
        |((operation, members, root), bytes)| Collective { operation, members, root, bytes };
    let collectives = tally.collectives.into_iter().map(collective).collect();
    let notes = tally.notes.iter().map(|note| format!("{location}: {note}")).collect();
    Ok((Traffic::new(tally.ranks, tally.pairs, collectives), notes))
}

fn read_file(file: &InputFile, tally: &mut Tally) -> Result<(), Error> {
    let head = file.head(MAX_LINE)?;
    if market::recognises(head.bytes()) {
        market::read(file, tally)
    } else if file.extension() == "mtx" {
        file.check_claims()?;
        Err(file.error("does not start with `%%MatrixMarket`, which says how to read it"))
    } else if file.extension() == "prof" || monitoring::recognises(head.bytes()) {
        monitoring::read_joined(file, tally)
    } else {
        table::read(file, tally)
    }
}
