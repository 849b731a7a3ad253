//! A network on top of the linear predictor. SMART and its rivals differ only in their branches.

mod examples;
mod groups;
mod predictor;

pub use predictor::{Network, Optimiser, TrainingWindow};
