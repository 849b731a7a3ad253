//! Checking every network on a device against the CPU, and timing it there. It needs no data and
//! no download.

mod bench;
mod compare;
mod job;
mod speed;
mod stand_in;
#[cfg(test)]
mod tests;

pub use bench::Bench;
pub use compare::{Case, Comparison, Difference, cases};
pub use speed::{Timing, Work, works};

/// The seed of all weights and data.
const SEED: u64 = 1;
