//! The machine as a graph: a node per port, a clique per router, and an edge per link.

use std::ops::Range;
use std::sync::Arc;

use crate::RegionGraph;

/// Ports are numbered router by router. Every port also has an edge to itself.
#[derive(Debug)]
pub struct Graph {
    /// Each router's ports.
    pub(crate) routers: Vec<Range<usize>>,
    /// By port, its router and the port at the other end of its link.
    pub(crate) ports: Vec<(usize, Option<usize>)>,
    /// The most ports of a router.
    pub(crate) radix: usize,
}

impl Graph {
    /// Takes each port's router, in order, and the port at the other end of its link.
    pub fn new(ports: &[(u32, Option<usize>)]) -> Self {
        let mut graph = Self { routers: Vec::new(), ports: Vec::new(), radix: 0 };
        for own in ports.chunk_by(|a, b| a.0 == b.0) {
            let (router, first) = (graph.routers.len(), graph.ports.len());
            graph.ports.extend(own.iter().map(|port| (router, port.1)));
            graph.routers.push(first..first + own.len());
            graph.radix = graph.radix.max(own.len());
        }
        graph
    }

    pub(crate) fn degree(&self, port: usize) -> f32 {
        let (router, peer) = self.ports[port];
        (self.routers[router].len() + usize::from(peer.is_some())) as f32
    }

    /// Appends one router's rows of D^-½ A D^-½ X, padded with zeros to the radix. `features` is
    /// X, as `[port][feature]`. The clique's messages are one sum.
    pub(crate) fn propagate(&self, router: usize, features: &[f32], out: &mut Vec<f32>) {
        let width = features.len() / self.ports.len();
        let add = |sum: &mut [f32], port: usize| {
            let scale = self.degree(port).sqrt().recip();
            sum.iter_mut().zip(&features[port * width..]).for_each(|(sum, x)| *sum += scale * x);
        };
        let (mut clique, end) = (vec![0.0; width], out.len() + self.radix * width);
        self.routers[router].clone().for_each(|port| add(&mut clique, port));
        for port in self.routers[router].clone() {
            let start = out.len();
            out.extend_from_slice(&clique);
            self.ports[port].1.inspect(|&peer| add(&mut out[start..], peer));
            let scale = self.degree(port).sqrt().recip();
            out[start..].iter_mut().for_each(|value| *value *= scale);
        }
        out.resize(end, 0.0);
    }
}

/// Some ranks' places in a graph.
#[derive(Debug)]
pub struct View {
    pub(crate) graph: Arc<Graph>,
    /// By rank, the port of its terminal.
    pub(crate) ports: Vec<usize>,
    /// The routers that have a rank, in order.
    pub(crate) active: Vec<usize>,
    pub(crate) regions: Option<Arc<RegionGraph>>,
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
    pub(crate) fn routers(&self) -> impl Iterator<Item = usize> {
        let of = |&port: &usize| {
            self.active.partition_point(|&router| router < self.graph.ports[port].0)
        };
        self.ports.iter().map(of)
    }
}
