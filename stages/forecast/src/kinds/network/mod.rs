//! A network on top of the linear predictor. SMART and its rivals differ only in their branches.

mod batches;
mod examples;
mod groups;
mod predictor;

pub use batches::{Batcher, TrainingWindow};
pub use predictor::{Network, Optimiser};
