//! What a network is built from.

use crate::{Config, RegionUse};

/// Everything that shapes a network. No part of it depends on the number of ranks or ports.
#[derive(Clone, Debug)]
pub struct Spec {
    /// The settings.
    pub config: Config,
    /// Features of a port.
    pub features: usize,
    /// The application's name, for the prompt.
    pub workload: Option<String>,
    /// How it communicates, for the prompt.
    pub communication: Option<String>,
    /// How the graph branch uses regions.
    pub regions: RegionUse,
    /// The usual size of the log error that is left to the network: the unit of its output.
    pub spread: f32,
}
