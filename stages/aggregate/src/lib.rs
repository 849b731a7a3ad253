//! Spatial and spatio-temporal aggregation, after Dosimont et al. (CLUSTER 2014).
//!
//! A [`Micro`] model says how long each resource spent in each state during each slice of time. An
//! [`Aggregation`] tiles it with blocks, each a node of a tree over a range of slices, so as to
//! maximise p·gain − (1 − p)·loss. [`RegionFit`] does the same in space alone, for training.

mod aggregation;
mod error;
mod micro;
mod network;
mod regions;
mod similar;
mod solve;
mod tables;
#[cfg(test)]
mod tests;
mod tiles;
mod tradeoffs;
mod tree;

pub use aggregation::{Aggregation, Block, Options, Partition, Phase};
pub use error::Error;
pub use micro::{Axis, Micro};
pub use network::{PortMicro, port_paths};
pub use regions::{RegionFit, Regions};
pub use similar::Likeness;
pub use tiles::{Tile, tiles};
pub use tradeoffs::{Listing, best, main_tradeoffs};
pub use tree::Tree;
