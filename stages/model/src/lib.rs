//! The SMART network, its frozen GPT-2, the networks that it is compared with, and a [`Tagger`].
//!
//! A [`Learner`] owns the weights and the optimiser on one device. It takes [`Example`]s, which
//! are plain numbers on the host, so no other crate sees a tensor.
//!
//! ```
//! use smart_learner::{Config, Design, Example, Kind, RegionUse, Spec};
//! use smart_model::{Hardware, learner};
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
//! # Ok::<(), smart_core::Error>(())
//! ```

mod batching;
pub mod check;
mod device;
mod download;
mod embedding;
mod engine;
mod exchange;
mod gpt2;
mod gpu;
mod hub;
mod lanes;
mod language;
mod layers;
mod loaded;
mod mlp;
mod network;
mod pass;
mod pretrained;
mod prompt;
mod rates;
mod recurrent;
#[cfg(test)]
mod rounding;
mod spatial;
mod tagger;
mod tensors;
#[cfg(test)]
mod tests;

pub use device::{Device, Hardware, learner};
pub use gpu::{Api, Gpu, cuda_path_to_set, gpus};
pub use hub::{cached, check_layers, fetch};
pub use tagger::{Tagged, Tagger};
