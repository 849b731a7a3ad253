//! What a neural network is given and what it answers, as plain numbers on the host.
//!
//! `smart-model` implements [`Learner`] with burn. Everything else uses only this crate, and so
//! builds without a tensor library.

mod checkpoint;
mod config;
mod example;
mod graph;
mod learner;
mod regions;
mod spec;
mod view;
mod weights;

pub use checkpoint::{Checkpoint, Moments, check_safetensors};
pub use config::{Backbone, Branch, Config, Kind, Precision, RankGroups, StartFrom};
pub use example::{Dropout, Example, Group};
pub use graph::Graph;
pub use learner::{Forecast, Learner, Step};
pub use regions::{RegionGraph, RegionUse};
pub use spec::{Design, Spec};
pub use view::View;
pub use weights::Weights;
