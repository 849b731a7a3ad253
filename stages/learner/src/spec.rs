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
    /// See [`Design`].
    pub design: Design,
}

/// Which layers a network has, and how they learn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Design {
    /// What is trained today.
    Current,
    /// The design of the models and checkpoints of formats 1 and 2. The graph branch reads no means of
    /// the link classes, and all weights share one learning rate.
    Format2,
}
