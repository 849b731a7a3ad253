//! The machine as a graph: a node per port, a clique per router, and an edge per link.

use std::ops::Range;

/// Ports are numbered router by router. Every port also has an edge to itself.
#[derive(Debug)]
pub struct Graph {
    /// Each router's ports.
    pub routers: Vec<Range<usize>>,
    /// By port, its router and the port at the other end of its link.
    pub ports: Vec<(usize, Option<usize>)>,
    /// The most ports of a router.
    pub radix: usize,
}

impl Graph {
    /// Takes each port's router, in order, and the port at the other end of its link.
    pub fn new(ports: &[(u32, Option<usize>)]) -> Self {
        let mut graph = Self { routers: Vec::new(), ports: Vec::new(), radix: 0 };
        for clique in ports.chunk_by(|a, b| a.0 == b.0) {
            let router = graph.routers.len();
            let first = graph.ports.len();
            graph.ports.extend(clique.iter().map(|port| (router, port.1)));
            graph.routers.push(first..first + clique.len());
            graph.radix = graph.radix.max(clique.len());
        }
        graph
    }

    /// The port's edges, with the one to itself.
    pub fn degree(&self, port: usize) -> f32 {
        let (router, peer) = self.ports[port];
        (self.routers[router].len() + usize::from(peer.is_some())) as f32
    }

    /// Appends one router's rows of D^-½ A D^-½ X. `features` is X, as `[port][feature]`.
    /// The clique's messages are one sum.
    pub fn propagate(&self, router: usize, features: &[f32], out: &mut Vec<f32>) {
        let width = features.len() / self.ports.len();
        let add = |sum: &mut [f32], port: usize| {
            let scale = self.degree(port).sqrt().recip();
            sum.iter_mut().zip(&features[port * width..]).for_each(|(sum, x)| *sum += scale * x);
        };

        let mut clique = vec![0.0; width];
        for port in self.routers[router].clone() {
            add(&mut clique, port);
        }

        for port in self.routers[router].clone() {
            let start = out.len();
            out.extend_from_slice(&clique);
            if let Some(peer) = self.ports[port].1 {
                add(&mut out[start..], peer);
            }
            let scale = self.degree(port).sqrt().recip();
            out[start..].iter_mut().for_each(|value| *value *= scale);
        }
    }
}
