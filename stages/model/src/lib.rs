//! The SMART network, its frozen GPT-2, the networks that it is compared with, and a [`Tagger`].
//!
//! A [`Learner`] owns the weights and the optimiser on one device. It takes [`Example`]s, which
//! are plain numbers on the host, so no other crate sees a tensor.

mod checkpoint;
mod config;
mod device;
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
mod tagger;
#[cfg(test)]
mod tests;
mod weights;

pub use checkpoint::{Checkpoint, Moments};
pub use config::{Backbone, Config, Kind, RankGroups};
pub use device::{Device, Hardware, learner};
pub use error::Error;
pub use example::{Dropout, Example, Group};
pub use graph::{Graph, View};
pub use hub::{cached, fetch};
pub use learner::{Forecast, Learner, Step};
pub use network::Spec;
pub use regions::{RegionGraph, RegionUse};
pub use tagger::{Tagged, Tagger};
pub use weights::Weights;
