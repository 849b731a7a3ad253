//! What this stage needs of its surroundings.

use smart_core::{Alone, Collective};
use smart_model::Hardware;

/// The step under which a training reports its progress, from its first epoch to its scores.
pub const TRAINING: &str = "training";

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
    /// The context of a quiet process on its own, with so many threads of the CPU.
    pub fn alone(threads: usize) -> Self {
        Self {
            processes: &Alone,
            hardware: Hardware { threads, gpu: None },
            progress: &|_, _| {},
            is_stopped: &|| false,
            overwrite: false,
        }
    }

    /// Whether each of these holds on any process.
    pub fn anywhere<const N: usize>(&self, here: [bool; N]) -> [bool; N] {
        let mut votes = here.map(f32::from);
        self.processes.all_reduce(&mut votes);
        votes.map(|votes| votes > 0.0)
    }

    pub(crate) fn is_first(&self) -> bool {
        self.processes.index() == 0
    }
}
