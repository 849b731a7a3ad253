//! The SMART network, its frozen GPT-2, the networks that it is compared with, and a [`Tagger`].
//!
//! A [`Learner`] owns the weights and the optimiser on one device. It takes [`Example`]s, which
//! are plain numbers on the host, so no other crate sees a tensor.
//!
//! ```
//! use smart_model::{Config, Design, Example, Hardware, Kind, RegionUse, Spec, learner};
//!
//! let spec = Spec {
//!     config: Config { kind: Kind::Lstm, t_in_llm: 3, ..Config::default() },
//!     features: 0,
//!     workload: None,
//!     communication: None,
//!     regions: RegionUse::None,
//!     spread: 0.02,
//!     design: Design::Current,
//! };
//! let mut network = learner(spec, 0, Hardware { threads: 1, gpu: None })?;
//!
//! // An untrained network adds nothing to the forecast that it starts from.
//! let one_rank = Example { history: vec![0.5, -1.0, 0.25], ..Example::default() };
//! assert_eq!(network.predict(&[one_rank]), [[[0.0]]]);
//! # Ok::<(), smart_model::Error>(())
//! ```

mod batching;
pub mod check;
mod checkpoint;
mod config;
mod device;
mod download;
mod embedding;
mod engine;
mod error;
mod example;
mod gpt2;
mod gpu;
mod graph;
mod hub;
mod lanes;
mod language;
mod layers;
mod learner;
mod mlp;
mod network;
mod pass;
mod pretrained;
mod prompt;
mod rates;
mod recurrent;
mod regions;
#[cfg(test)]
mod rounding;
mod spatial;
mod spec;
mod tagger;
#[cfg(test)]
mod tests;
mod view;
mod weights;

pub use checkpoint::{Checkpoint, Moments, check_safetensors};
pub use config::{Backbone, Branch, Config, Kind, Precision, RankGroups, StartFrom};
pub use device::{Device, Hardware, learner};
pub use error::Error;
pub use example::{Dropout, Example, Group};
pub use gpu::{Api, Fault, Gpu, cuda_path_to_set, gpus};
pub use graph::Graph;
pub use hub::{cached, fetch};
pub use learner::{Forecast, Learner, Shards, Step};
pub use regions::{RegionGraph, RegionUse};
pub use spec::{Design, Spec};
pub use tagger::{Tagged, Tagger};
pub use view::View;
pub use weights::Weights;
