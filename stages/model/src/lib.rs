//! The SMART network, its frozen GPT-2, the networks that it is compared with, and a [`Tagger`].
//!
//! A [`Learner`] owns the weights and the optimiser on one device. It takes [`Example`]s, which
//! are plain numbers on the host, so no other crate sees a tensor.

mod checkpoint;
mod config;
mod device;
mod embedding;
mod error;
mod example;
mod gpt2;
mod graph;
mod hub;
mod lanes;
mod language;
mod layers;
mod learner;
mod network;
mod pretrained;
mod prompt;
mod recurrent;
mod regions;
mod spatial;
mod spec;
mod tagger;
#[cfg(test)]
mod tests;
mod view;
mod weights;

pub use checkpoint::{Checkpoint, Moments};
pub use config::{Backbone, Branch, Config, Kind, RankGroups};
pub use device::{Device, Hardware, learner};
pub use error::Error;
pub use example::{Dropout, Example, Group};
pub use graph::Graph;
pub use hub::{cached, fetch};
pub use learner::{Forecast, Learner, Step};
pub use regions::{RegionGraph, RegionUse};
pub use spec::Spec;
pub use tagger::{Tagged, Tagger};
pub use view::View;
pub use weights::Weights;
