//! An application's communication: Open MPI's monitoring files, an edge list or a matrix.

mod edges;
mod monitoring;
mod table;

use std::collections::BTreeMap;

use smart_dataset::traffic::{Collective, Operation, Pair, Traffic};

use crate::Error;
use crate::files::Input;
use crate::table::Cell;

const MAX_RANKS: u32 = 1 << 20;
const MAX_PAIRS: usize = 50_000_000;

/// Reads a file, or a folder of monitoring files. It also returns what was left out.
pub fn read_traffic(location: &str) -> Result<(Traffic, Vec<String>), Error> {
    let mut tally = Tally::default();
    match Input::at(location)? {
        Input::Folder(folder) => monitoring::read(&folder, &mut tally)?,
        Input::File(file) if file.plain_name().ends_with(".prof") => {
            return Err(file.error("is one rank's file; name the folder that holds all of them"));
        }
        Input::File(file) => table::read(&file.recognised()?, &mut tally)?,
    }
    let collective =
        |((operation, members, root), bytes)| Collective { operation, members, root, bytes };
    let collectives = tally.collectives.into_iter().map(collective).collect();
    let notes = tally.notes.iter().map(|note| format!("{location}: {note}")).collect();
    Ok((Traffic::new(tally.ranks, tally.pairs, collectives), notes))
}

/// The traffic so far.
#[derive(Default)]
struct Tally {
    ranks: u32,
    pairs: Vec<Pair>,
    /// By operation, communicator and root.
    collectives: BTreeMap<(Operation, Vec<u32>, Option<u32>), f64>,
    notes: Vec<String>,
}

impl Tally {
    fn pair(&mut self, pair: Pair) -> Result<(), String> {
        self.pairs.extend(Some(pair).filter(|pair| pair.bytes > 0.0));
        match self.pairs.len() > MAX_PAIRS {
            true => Err(format!("over {MAX_PAIRS} pairs of ranks communicate, which is the limit")),
            false => Ok(()),
        }
    }

    /// `members` must be sorted.
    fn collective(&mut self, operation: Operation, members: Vec<u32>, root: u32, bytes: f64) {
        if bytes > 0.0 && members.len() > 1 {
            let root = (operation != Operation::AllToAll).then_some(root);
            *self.collectives.entry((operation, members, root)).or_default() += bytes;
        }
    }
}

fn volume(cell: Cell<'_>, name: &str) -> Result<f64, String> {
    match cell.number(name)? {
        bytes if bytes < 0.0 => Err(format!("{name} is {bytes}, and a volume cannot be negative")),
        bytes if bytes > 1e30 => Err(format!("{name} is {bytes:e}, over the limit of 1e30")),
        bytes => Ok(bytes),
    }
}

fn rank(cell: Cell<'_>, name: &str) -> Result<u32, String> {
    cell.id(name, MAX_RANKS)
}
