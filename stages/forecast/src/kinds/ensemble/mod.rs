//! The ridge and the trees, which are fitted anew as a job goes on, and `auto`'s blend of them.
//!
//! Each member forecasts the level, which is the log of the ranks' mean duration. A rank's distance
//! from the level follows from its lead.

mod examples;
mod linear_algebra;
mod member;
mod others;
mod predictor;
mod regressor;
mod ridge;
#[cfg(test)]
mod tests;
mod training_set;
mod trees;
mod weights;

pub use member::Member;
pub use predictor::Ensemble;
pub use regressor::Regressor;
pub use training_set::{Excerpt, TrainingSet};
