//! What an application's ranks send each other over a whole run.

use serde::{Deserialize, Serialize};

/// A sparse graph of ranks, with the collectives apart from it.
#[derive(Clone, Debug, PartialEq)]
pub struct Traffic {
    /// How many ranks there are.
    pub ranks: u32,
    /// Point-to-point traffic, sorted, with each pair once.
    pub pairs: Vec<Pair>,
    /// The collectives that were recorded as such.
    pub collectives: Vec<Collective>,
}

impl Traffic {
    /// Adds up repeated pairs. What a rank sends to itself crosses no network, and is dropped.
    pub fn new(ranks: u32, mut pairs: Vec<Pair>, collectives: Vec<Collective>) -> Self {
        pairs.retain(|pair| pair.from != pair.to && pair.bytes > 0.0);
        pairs.sort_by_key(|pair| (pair.from, pair.to));
        pairs.dedup_by(|later, kept| {
            let is_same = (later.from, later.to) == (kept.from, kept.to);
            kept.bytes += if is_same { later.bytes } else { 0.0 };
            is_same
        });
        Self { ranks, pairs, collectives }
    }

    /// Where a pair is among its `pairs`.
    pub fn position(&self, from: u32, to: u32) -> Option<usize> {
        self.pairs.binary_search_by_key(&(from, to), |pair| (pair.from, pair.to)).ok()
    }
}

/// How many messages carried some [`Traffic`], in the order of its lists.
#[derive(Clone, Debug, PartialEq)]
pub struct Messages {
    /// By pair.
    pub pairs: Vec<f64>,
    /// By collective: one for each pair of ranks in each call.
    pub collectives: Vec<f64>,
}

/// What one rank sends another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair {
    /// The sender.
    pub from: u32,
    /// The receiver.
    pub to: u32,
    /// The volume.
    pub bytes: f64,
}

/// Which way a collective's data goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    /// From the root to the others. A scatter is alike.
    Broadcast,
    /// From the others to the root. A gather is alike.
    Reduce,
    /// From each to each. An all-reduce is alike.
    AllToAll,
}

/// All calls of one operation with one root on one communicator.
#[derive(Clone, Debug, PartialEq)]
pub struct Collective {
    /// The operation.
    pub operation: Operation,
    /// The communicator's ranks, in order.
    pub members: Vec<u32>,
    /// The root, if the operation has one.
    pub root: Option<u32>,
    /// The volume over all members.
    pub bytes: f64,
}

/// A job's communication in words, as a dataset stores it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// How many ranks were recorded.
    pub ranks: u32,
    /// Each pattern and its share of the bytes, the largest first.
    pub patterns: Vec<(String, f64)>,
    /// All of them in one line.
    pub description: String,
}
