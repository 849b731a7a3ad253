//! The traffic that a reader has found so far, and the limits on it.

use std::collections::BTreeMap;

use smart_dataset::traffic::{Operation, Pair};

use crate::table::Cell;
use crate::{Error, InputFile};

pub(super) const MAX_RANKS: u32 = 1 << 20;
const MAX_PAIRS: usize = 50_000_000;

#[derive(Default)]
pub(super) struct Tally {
    pub(super) ranks: u32,
    pub(super) pairs: Vec<Pair>,
    /// By operation, communicator and root.
    pub(super) collectives: BTreeMap<(Operation, Vec<u32>, Option<u32>), f64>,
    pub(super) notes: Vec<String>,
}

impl Tally {
    pub(super) fn pair(&mut self, pair: Pair) -> Result<(), String> {
        self.pairs.extend(Some(pair).filter(|pair| pair.bytes > 0.0));
        match self.pairs.len() > MAX_PAIRS {
            true => Err(format!("over {MAX_PAIRS} pairs of ranks communicate, which is the limit")),
            false => Ok(()),
        }
    }

    /// `members` must be sorted.
    pub(super) fn collective(
        &mut self,
        operation: Operation,
        members: Vec<u32>,
        root: u32,
        bytes: f64,
    ) {
        if bytes > 0.0 && members.len() > 1 {
            let root = (operation != Operation::AllToAll).then_some(root);
            *self.collectives.entry((operation, members, root)).or_default() += bytes;
        }
    }
}

pub(super) fn volume(cell: Cell<'_>, name: &str) -> Result<f64, String> {
    match cell.number(name)? {
        bytes if bytes < 0.0 => Err(format!("{name} is {bytes}, and a volume cannot be negative")),
        bytes if bytes > 1e30 => Err(format!("{name} is {bytes:e}, over the limit of 1e30")),
        bytes => Ok(bytes),
    }
}

pub(super) fn rank(cell: Cell<'_>, name: &str) -> Result<u32, String> {
    cell.id(name, MAX_RANKS)
}

pub(super) fn not_square(file: &InputFile, rows: usize, columns: usize) -> Error {
    file.error(format!(
        "has {rows} rows of {columns} values, but a matrix must be square. If it is a list of \
         edges, give it the header source,destination,bytes"
    ))
}
