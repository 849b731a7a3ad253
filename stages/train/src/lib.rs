//! Training, online tuning, evaluation and prediction.
//!
//! A forecast is a linear predictor's, plus what the branches of a network add to it. [`train`]
//! fits both on the first 60 % of each job, and [`evaluate`] scores the rest. Every process calls
//! them alike; they meet in a [`Collective`].

mod blend;
mod config;
mod context;
mod epochs;
mod error;
mod evaluate;
mod fit;
mod forecaster;
mod groups;
mod history;
mod intervals;
mod linear;
mod metrics;
mod online;
mod ports;
mod predict;
mod ridge;
mod saved;
mod scaler;
mod select;
mod series;

pub use config::{Config, Online, Settings};
pub use context::{Collective, Context};
pub use error::Error;
pub use evaluate::evaluate;
pub use fit::train;
pub use metrics::{Epoch, Metrics, Score, Tuning};
pub use predict::{Prediction, predict};
pub use saved::{Card, Model, Provenance};
pub use select::{JobChoice, Selection, jobs};
