//! The ridge of format 1, which stored models of that format still forecast and learn with.
//!
//! It forecasts the level from the last levels, and again with the network's roll-ups beside those.
//! Each rank's distance from the level follows from how far the rank lags.

mod fit;
mod inputs;
mod predictor;
mod regression;

pub use fit::TrainingJob;
pub use predictor::{Coefficients, LagRidge};
