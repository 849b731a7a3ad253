//! The graph branch: two GCN layers on each window, then a transformer over each node's windows.
//!
//! A terminal port's neighbours are its router's ports, so after a GCN layer all terminals of a
//! router are equal. The branch therefore computes one embedding per router that has a rank.

use std::collections::BTreeSet;

use burn::tensor::activation::relu;
use burn::tensor::backend::Backend;

use crate::embedding::Embedding;
use crate::layers::{Layer, Linear, Norm, WIDTH, pick, with_positions};
use crate::weights::{Init, Matrix, Source, matrix};
use crate::{Example, RegionGraph, RegionUse, Spec};

const DEPTH: usize = 2;

/// A decoder layer for a single query. Its self-attention has one key, and so is an affine map.
struct Decoder<B: Backend> {
    self_attention: Linear<B>,
    norm: Norm<B>,
    rest: Layer<B>,
}

pub(crate) struct Spatial<B: Backend> {
    gcn: [Linear<B>; 2],
    positions: Matrix<B>,
    encoder: [Layer<B>; DEPTH],
    decoder: [Decoder<B>; DEPTH],
}

impl<B: Backend> Spatial<B> {
    pub(crate) fn new(source: &mut Source<'_, B>, spec: &Spec) -> Self {
        let mut gcn = |name, inputs| Linear::new(source, name, [inputs, WIDTH], 2.0);
        Self {
            gcn: [gcn("graph.gcn.0", spec.features), gcn("graph.gcn.1", WIDTH)],
            positions: source(
                "graph.positions".into(),
                [spec.config.t_in_gnn, WIDTH],
                Init::Spread(0.3),
            ),
            encoder: std::array::from_fn(|at| Layer::new(source, &format!("graph.encoder.{at}"))),
            decoder: std::array::from_fn(|at| Decoder {
                self_attention: Linear::new(
                    source,
                    &format!("graph.decoder.{at}.own"),
                    [WIDTH, WIDTH],
                    0.5,
                ),
                norm: Norm::new(source, &format!("graph.decoder.{at}.norm")),
                rest: Layer::new(source, &format!("graph.decoder.{at}")),
            }),
        }
    }

    /// The examples share a view.
    pub(crate) fn embed(
        &self,
        examples: &[Example],
        spec: &Spec,
        device: &B::Device,
    ) -> Embedding<B> {
        let view = examples[0].view();
        let steps = spec.config.t_in_gnn;
        let regions = view.regions.as_deref().filter(|_| spec.regions != RegionUse::None);
        let (messages, of_rank) = match regions.filter(|_| spec.regions == RegionUse::Coarsened) {
            Some(regions) => self.over_regions(examples, regions, spec, device),
            None => (self.over_ports(examples, spec, device), view.routers().collect()),
        };

        let sequences = messages.dims()[0] / steps;
        let input = with_positions(relu(self.gcn[1].forward(messages)), self.positions.clone());
        let newest = pick(input.clone(), (1..=sequences).map(|sequence| sequence * steps - 1));
        let memory =
            self.encoder.iter().fold(input, |x, layer| layer.forward(x.clone(), x, sequences));
        let rows = self.decoder.iter().fold(newest, |query, layer| {
            let query = layer.norm.forward(query.clone() + layer.self_attention.forward(query));
            layer.rest.forward(query, memory.clone(), sequences)
        });

        let mut rank_features = Vec::new();
        for newest in examples.iter().map(|example| &example.ports[steps - 1]) {
            let means = regions.map(|regions| (regions, regions.means(newest)));
            for &port in &view.ports {
                rank_features.extend_from_slice(&newest[port * spec.features..][..spec.features]);
                rank_features.extend(
                    means.iter().flat_map(|(all, means)| all.around(&view.graph, means, port)),
                );
            }
        }

        let count = sequences / examples.len();
        Embedding {
            rows,
            counts: vec![count; examples.len()],
            of_rank: (0..examples.len())
                .flat_map(|at| of_rank.iter().map(move |row| at * count + row))
                .collect(),
            rank_features,
        }
    }

    /// What the second layer gets at the terminals of each active router, as
    /// `[example · router · step, width]`.
    fn over_ports(&self, examples: &[Example], spec: &Spec, device: &B::Device) -> Matrix<B> {
        let view = examples[0].view();
        let graph = &view.graph;
        // Both are `[example][router][step][port]`. The first propagation has no parameters.
        let mut propagated = Vec::new();
        let mut to_terminal = Vec::new();
        for example in examples {
            for &router in &view.active {
                let ports = &graph.routers[router];
                for features in &example.ports {
                    graph.propagate(router, features, &mut propagated);
                    let weight = |port| (graph.degree(port) * ports.len() as f32).sqrt().recip();
                    to_terminal.extend(ports.clone().map(weight));
                    to_terminal.resize(to_terminal.len() + graph.radix - ports.len(), 0.0);
                }
            }
        }

        let rows = to_terminal.len() / graph.radix;
        let first = relu(self.gcn[0].forward(matrix(propagated, spec.features, device)));
        let messages = first * matrix(to_terminal, 1, device);
        messages.reshape([rows, graph.radix, WIDTH]).sum_dim(1).reshape([rows, WIDTH])
    }

    /// The same for each region that has a rank, and by rank the position of its region.
    fn over_regions(
        &self,
        examples: &[Example],
        regions: &RegionGraph,
        spec: &Spec,
        device: &B::Device,
    ) -> (Matrix<B>, Vec<usize>) {
        let of_rank = examples[0].view().ports.iter().map(|&port| regions.of_port[port]);
        let active = Vec::from_iter(BTreeSet::from_iter(of_rank.clone()));
        let edges = || {
            active
                .iter()
                .enumerate()
                .flat_map(|(at, &region)| regions.edges[region].iter().map(move |edge| (at, edge)))
        };
        let near = Vec::from_iter(BTreeSet::from_iter(edges().map(|(_, edge)| edge.0)));
        let place = |all: &[usize], region: usize| all.partition_point(|&other| other < region);
        let mut weights = vec![0.0; active.len() * near.len()];
        for (at, &(region, weight)) in edges() {
            weights[at * near.len() + place(&near, region)] = weight;
        }

        let windows = Vec::from_iter(
            examples.iter().flat_map(|e| &e.ports).map(|ports| regions.means(ports)),
        );
        // `[region][example][step]`, so that the second propagation is one product.
        let propagated = near.iter().flat_map(|&region| {
            windows.iter().flat_map(move |means| regions.mix(means, &regions.edges[region]))
        });
        let first = relu(self.gcn[0].forward(matrix(propagated.collect(), spec.features, device)));
        let sums = matrix::<B>(weights, near.len(), device)
            .matmul(first.reshape([near.len(), windows.len() * WIDTH]));

        let steps = spec.config.t_in_gnn;
        let count = active.len();
        let length = windows.len();
        let order = (0..count * length).map(|at| {
            let example = at / steps / count;
            let region = at / steps % count;
            let step = at % steps;
            region * length + example * steps + step
        });
        (
            pick(sums.reshape([count * length, WIDTH]), order),
            of_rank.map(|region| place(&active, region)).collect(),
        )
    }
}
