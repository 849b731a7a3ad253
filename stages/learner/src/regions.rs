//! The machine as a graph of regions, each a set of ports that behave alike.

use std::collections::BTreeMap;

use crate::Graph;

/// How the graph branch uses regions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegionUse {
    /// Not at all.
    None,
    /// The head reads the features of the regions around each rank.
    Features,
    /// As `Features`, and the GCN runs on regions in place of ports.
    Coarsened,
}

/// With a region for each port, it is the graph of the ports.
#[derive(Debug)]
pub struct RegionGraph {
    /// By port, its region.
    pub of_port: Vec<usize>,
    sizes: Vec<f32>,
    /// By region, the mean of its ports' rows of D^-½ A D^-½, with the columns summed by region.
    pub edges: Vec<Vec<(usize, f32)>>,
}

impl RegionGraph {
    /// Takes each port's region. Their numbers have no gaps.
    pub fn new(graph: &Graph, of_port: Vec<usize>) -> Self {
        let mut sizes = vec![0.0; of_port.iter().max().map_or(0, |last| last + 1)];
        of_port.iter().for_each(|&region| sizes[region] += 1.0);
        let mut edges = vec![BTreeMap::new(); sizes.len()];
        for (port, (&(router, peer), &region)) in graph.ports.iter().zip(&of_port).enumerate() {
            for other in graph.routers[router].clone().chain(peer) {
                let weight = (graph.degree(port) * graph.degree(other)).sqrt().recip();
                *edges[region].entry(of_port[other]).or_insert(0.0) += weight / sizes[region];
            }
        }
        Self { of_port, sizes, edges: edges.into_iter().map(Vec::from_iter).collect() }
    }

    /// From `[port][feature]` to the means, as `[region][feature]`.
    pub fn means(&self, features: &[f32]) -> Vec<f32> {
        let width = features.len() / self.of_port.len();
        let mut means = vec![0.0; self.sizes.len() * width];
        for (row, &region) in features.chunks(width).zip(&self.of_port) {
            add(&mut means[region * width..], self.sizes[region].recip(), row);
        }
        means
    }

    /// The weighted sum of some regions' rows of `means`.
    pub fn mix(&self, means: &[f32], weights: &[(usize, f32)]) -> Vec<f32> {
        let mut sum = vec![0.0; means.len() / self.sizes.len()];
        for &(region, weight) in weights {
            let first = region * sum.len();
            add(&mut sum, weight, &means[first..]);
        }
        sum
    }

    /// The means of a port's region, and then those of the regions of its router's links.
    pub fn around(&self, graph: &Graph, means: &[f32], port: usize) -> Vec<f32> {
        let ports = graph.routers[graph.ports[port].0].clone();
        let linked = Vec::from_iter(ports.filter(|&other| graph.ports[other].1.is_some()));
        let share = |&other: &usize| (self.of_port[other], (linked.len() as f32).recip());
        let weights = [vec![(self.of_port[port], 1.0)], linked.iter().map(share).collect()];
        weights.map(|weights| self.mix(means, &weights)).concat()
    }
}

fn add(sums: &mut [f32], weight: f32, values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
}
