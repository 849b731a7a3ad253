//! The linear predictor: a kind of its own, and every network's starting point.
//!
//! It forecasts the level, which is the log of the ranks' mean duration, from the job's past, and
//! again with the network's roll-ups beside that. Each rank's distance from the level follows from
//! how far the rank lags.

mod fit;
mod inputs;
mod predictor;
mod recent;
mod regression;

pub use fit::TrainingJob;
pub use inputs::Shape;
pub use predictor::{Coefficients, Ridge};
