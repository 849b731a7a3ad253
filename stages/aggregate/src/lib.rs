//! Spatial and spatio-temporal aggregation, after Dosimont et al. (CLUSTER 2014).
//!
//! A [`Micro`] model says how long each resource spent in each state during each slice of time. An
//! [`Aggregation`] tiles it with blocks, each a node of a tree over a range of slices, so as to
//! maximise p·gain − (1 − p)·loss. [`RegionFit`] does the same in space alone, for training.
//!
//! ```
//! use smart_aggregate::{Aggregation, Axis, Micro, Options};
//!
//! // Two workers differ in the first slice, and are alike in the second.
//! let micro = Micro {
//!     resources: ["a", "b"].map(|name| vec!["root".into(), name.into()]).into(),
//!     states: vec!["busy".into()],
//!     axis: Axis { start: 0.0, end: 2.0, slices: 2, unit: "s".into() },
//!     values: vec![2.0, 1.0, 0.0, 1.0],
//! };
//! let all = Aggregation::new(micro, Options { likeness: None, phases: 1, limit_bytes: 1 << 20 })?;
//! let blocks = all.solve(&[0.25]).remove(0).blocks;
//! let nodes: Vec<&str> = blocks.iter().map(|block| all.path(block)).collect();
//! assert_eq!(nodes, ["root/a", "root/b", "root"]);
//! # Ok::<(), smart_core::Error>(())
//! ```

mod aggregation;
mod micro;
mod network;
mod overview;
mod regions;
mod scale;
mod similar;
mod solve;
mod tables;
#[cfg(test)]
mod tests;
mod tiles;
mod tradeoffs;
mod tree;

pub use aggregation::{Aggregation, Block, Options, Partition, Phase};
pub use micro::{Axis, Micro};
pub use network::{PortMicro, port_groups, port_paths};
pub use overview::Overview;
pub use regions::{RegionFit, Regions};
pub use scale::Scale;
pub use similar::Likeness;
pub use tiles::{Tile, tiles};
pub use tradeoffs::{Listing, best, main_tradeoffs};
pub use tree::Tree;
