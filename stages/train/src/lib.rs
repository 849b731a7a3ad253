//! Training, online tuning, evaluation and prediction.
//!
//! A forecast is a linear predictor's, plus what the branches of a network add to it. [`train`]
//! fits both on the first 60 % of each job, and [`evaluate`] scores the rest. Every process calls
//! them alike; they meet in a [`Collective`].

mod blend;
mod checkpoint;
mod config;
mod context;
mod epochs;
mod error;
mod evaluate;
mod fit;
mod folder;
mod forecaster;
mod groups;
mod history;
mod intervals;
mod latest;
mod linear;
mod metrics;
mod online;
mod ports;
mod predict;
mod provenance;
mod regions;
mod ridge;
mod saved;
mod scaler;
mod scored;
mod select;
mod series;

pub use config::{Aggregate, Config, Online, Settings};
pub use context::{Collective, Context};
pub use error::Error;
pub use evaluate::{PREDICTIONS, evaluate};
pub use fit::train;
pub use folder::{check_folder, finished};
pub use latest::Latest;
pub use metrics::{Epoch, METRICS, Metrics, Score, Tuning};
pub use predict::{Prediction, predict};
pub use provenance::Provenance;
pub use saved::{Card, Model};
pub use select::{JobChoice, Selection, jobs};
