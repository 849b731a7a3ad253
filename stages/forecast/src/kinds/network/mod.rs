//! A network on top of the linear predictor. SMART and its baselines differ only in their branches.

mod batches;
mod examples;
mod groups;
mod noise;
mod predictor;
mod scaling;

pub use batches::{Batcher, TrainingWindow};
pub use noise::Noise;
pub use predictor::{Network, Optimiser};
pub use scaling::Scaling;
