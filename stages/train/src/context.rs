//! What this stage needs of its surroundings.

use std::ops::Range;

use smart_model::Hardware;

/// The processes that train together.
pub trait Collective {
    /// This process's number.
    fn index(&self) -> usize;
    /// How many there are.
    fn count(&self) -> usize;
    /// Replaces `values` by their sum over all processes, the same on each.
    fn all_reduce(&self, values: &mut [f32]);
}

/// One process's surroundings. The first process writes the results.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The other processes.
    pub processes: &'a dyn Collective,
    /// What to compute on.
    pub hardware: Hardware,
    /// Is told a step's name and the share of it that is done.
    pub progress: &'a dyn Fn(&str, f64),
    /// Says whether this process was asked to stop.
    pub is_stopped: &'a dyn Fn() -> bool,
    /// Whether another config's results may be replaced.
    pub overwrite: bool,
}

impl Context<'_> {
    /// This process's part of `count` things.
    pub(crate) fn share(&self, count: usize) -> Range<usize> {
        let edge = |process: usize| process * count / self.processes.count();
        edge(self.processes.index())..edge(self.processes.index() + 1)
    }

    /// Whether each of these holds on any process.
    pub fn anywhere<const N: usize>(&self, own: [bool; N]) -> [bool; N] {
        let mut votes = own.map(f32::from);
        self.processes.all_reduce(&mut votes);
        votes.map(|votes| votes > 0.0)
    }

    pub(crate) fn is_first(&self) -> bool {
        self.processes.index() == 0
    }
}
