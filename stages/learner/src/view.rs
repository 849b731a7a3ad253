//! Where a job's ranks sit in the machine's graph.

use std::sync::Arc;

use crate::{Graph, RegionGraph};

/// Some ranks' places in a graph.
#[derive(Debug)]
pub struct View {
    /// The machine.
    pub graph: Arc<Graph>,
    /// By rank, the port of its terminal.
    pub ports: Vec<usize>,
    /// The routers that have a rank, in order.
    pub active: Vec<usize>,
    /// The machine's regions, for a network that uses them.
    pub regions: Option<Arc<RegionGraph>>,
}

impl View {
    /// Takes each rank's port, which must have no link to another router.
    pub fn new(graph: Arc<Graph>, ports: Vec<usize>) -> Self {
        let mut active: Vec<usize> = ports.iter().map(|&port| graph.ports[port].0).collect();
        active.sort_unstable();
        active.dedup();
        Self { graph, ports, active, regions: None }
    }

    /// The view for a network that uses regions.
    pub fn with_regions(self, regions: Option<Arc<RegionGraph>>) -> Self {
        Self { regions, ..self }
    }

    /// By rank, its router's position among the active ones.
    pub fn routers(&self) -> impl Iterator<Item = usize> {
        let of = |&port: &usize| {
            self.active.partition_point(|&router| router < self.graph.ports[port].0)
        };
        self.ports.iter().map(of)
    }
}
