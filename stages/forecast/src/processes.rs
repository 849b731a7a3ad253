//! The processes that share a network's work.

use std::ops::Range;

/// The processes that train or forecast together.
pub trait Collective {
    /// This process's number.
    fn index(&self) -> usize;
    /// How many there are.
    fn count(&self) -> usize;
    /// Replaces `values` by their sum over all processes, the same on each.
    fn all_reduce(&self, values: &mut [f32]);
}

/// A process on its own.
#[derive(Clone, Copy, Debug)]
pub struct Alone;

impl Collective for Alone {
    fn index(&self) -> usize {
        0
    }

    fn count(&self) -> usize {
        1
    }

    fn all_reduce(&self, _: &mut [f32]) {}
}

/// This process's part of `count` things.
pub fn share(processes: &dyn Collective, count: usize) -> Range<usize> {
    let edge = |process: usize| process * count / processes.count();
    edge(processes.index())..edge(processes.index() + 1)
}
