//! The traffic that a reader has found so far, and the limits on it.

use std::collections::BTreeMap;

use smart_core::Error;
use smart_core::traffic::{Operation, Pair};

use crate::InputFile;
use crate::table::Cell;

pub(super) const MAX_RANKS: u32 = 1 << 20;
const MAX_PAIRS: usize = 50_000_000;

#[derive(Default)]
pub(super) struct Tally {
    pub(super) ranks: u32,
    pub(super) pairs: Vec<Pair>,
    /// By pair, its messages. It is shorter than `pairs` unless all have a count.
    pub(super) messages: Vec<f64>,
    /// By operation, communicator and root.
    pub(super) collectives: BTreeMap<(Operation, Vec<u32>, Option<u32>), Amount>,
    pub(super) notes: Vec<String>,
}

/// What was sent.
#[derive(Clone, Copy, Default)]
pub(super) struct Amount {
    pub(super) bytes: f64,
    /// NaN unless all of it was counted.
    pub(super) messages: f64,
}

impl Amount {
    /// A count is no part of the volumes, so one that cannot be read is only unknown.
    pub(super) fn counted(bytes: f64, count: Cell<'_>) -> Self {
        let count = count.number("").ok().filter(|count| (1.0..1e30).contains(count));
        Self { bytes, messages: count.unwrap_or(if bytes > 0.0 { f64::NAN } else { 0.0 }) }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.messages += other.messages;
    }
}

impl Tally {
    pub(super) fn counted_pair(&mut self, from: u32, to: u32, amount: Amount) -> Result<(), Error> {
        let Amount { bytes, messages } = amount;
        self.messages.extend(Some(messages).filter(|count| bytes > 0.0 && !count.is_nan()));
        self.pair(Pair { from, to, bytes })
    }

    pub(super) fn pair(&mut self, pair: Pair) -> Result<(), Error> {
        self.pairs.extend(Some(pair).filter(|pair| pair.bytes > 0.0));
        match self.pairs.len() > MAX_PAIRS {
            true => Err(Error::bad_input(format!(
                "over {MAX_PAIRS} pairs of ranks communicate, which is the limit"
            ))),
            false => Ok(()),
        }
    }

    /// `members` must be sorted.
    pub(super) fn collective(
        &mut self,
        operation: Operation,
        members: Vec<u32>,
        root: u32,
        amount: Amount,
    ) {
        if amount.bytes > 0.0 && members.len() > 1 {
            let root = (operation != Operation::AllToAll).then_some(root);
            self.collectives.entry((operation, members, root)).or_default().add(amount);
        }
    }
}

pub(super) fn volume(cell: Cell<'_>, name: &str) -> Result<f64, Error> {
    match cell.number(name)? {
        bytes if bytes < 0.0 => {
            Err(Error::bad_input(format!("{name} is {bytes}, and a volume cannot be negative")))
        }
        bytes if bytes > 1e30 => {
            Err(Error::bad_input(format!("{name} is {bytes:e}, over the limit of 1e30")))
        }
        bytes => Ok(bytes),
    }
}

pub(super) fn rank(cell: Cell<'_>, name: &str) -> Result<u32, Error> {
    cell.id(name, MAX_RANKS)
}

pub(super) fn not_square(file: &InputFile, rows: usize, columns: usize) -> Error {
    file.error(format!(
        "has {rows} rows of {columns} values, but a matrix must be square. If it is a list of \
         edges, give it the header source,destination,bytes"
    ))
}
