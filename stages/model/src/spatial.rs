//! The graph branch: two GCN layers on each window, then a transformer over each node's windows.
//!
//! A terminal port's neighbours are its router's ports, so after a GCN layer all terminals of a
//! router are equal. The branch therefore computes one embedding per router that has a rank.
//!
//! Two hops reach a small part of the machine, so each embedding also gets a linear map of the
//! means of the link classes, as from a virtual node that every port is joined to.

use std::collections::BTreeSet;

use burn::tensor::Tensor;
use burn::tensor::activation::relu;
use burn::tensor::backend::Backend;
use smart_learner::{Design, Example, RegionUse, Spec, View};

use crate::embedding::Embedding;
use crate::layers::{Layer, Linear, Norm, WIDTH, pick_trained, with_positions};
use crate::pass::Pass;
use crate::tensors::{Init, Matrix, Source, matrix};

const DEPTH: usize = 2;

/// A decoder layer for a single query. Its self-attention has one key, and so is an affine map.
struct Decoder<B: Backend> {
    self_attention: Linear<B>,
    norm: Norm<B>,
    rest: Layer<B>,
}

pub(crate) struct Spatial<B: Backend> {
    gcn: [Linear<B>; 2],
    /// None in [`Design::Format2`].
    links: Option<Linear<B>>,
    positions: Matrix<B>,
    encoder: [Layer<B>; DEPTH],
    decoder: [Decoder<B>; DEPTH],
}

impl<B: Backend> Spatial<B> {
    pub(crate) fn new(source: &mut Source<'_, B>, spec: &Spec) -> Self {
        let mut gcn = |name, inputs| Linear::new(source, name, [inputs, WIDTH], 2.0);
        Self {
            gcn: [gcn("graph.gcn.0", spec.features), gcn("graph.gcn.1", WIDTH)],
            links: match spec.design {
                Design::Current => {
                    Some(Linear::new(source, "graph.links", [Example::LINKS, WIDTH], 1.0))
                }
                Design::Format2 => None,
            },
            positions: source.get(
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

    pub(crate) fn embed(&self, pass: &Pass<'_, B>) -> Embedding<B> {
        let &Pass { examples, spec, .. } = pass;
        let steps = spec.config.t_in_gnn;
        let (messages, rows_of_ranks): (_, Vec<Vec<usize>>) = match spec.regions {
            RegionUse::Coarsened if examples[0].view().regions.is_some() => self.over_regions(pass),
            _ => {
                let routers = examples.iter().map(|example| example.view().routers().collect());
                (self.over_ports(pass), routers.collect())
            }
        };

        let mut counts = Vec::new();
        let mut of_rank = Vec::new();
        let mut first = 0;
        for own_rows in rows_of_ranks {
            let count = own_rows.iter().max().map_or(0, |last| last + 1);
            of_rank.extend(own_rows.iter().map(|row| first + row));
            counts.push(count);
            first += count;
        }

        let sequences = messages.dims()[0] / steps;
        let mut nodes = relu(self.gcn[1].forward(messages));
        if let Some(links) = &self.links {
            let mut means = Vec::new();
            for (example, &count) in examples.iter().zip(&counts) {
                means.extend(example.links.repeat(count));
            }
            nodes = nodes + links.forward(pass.matrix(means, [steps, Example::LINKS]));
        }
        let input = with_positions(nodes, self.positions.clone());
        let newest =
            input.clone().reshape([sequences, steps * WIDTH]).narrow(1, (steps - 1) * WIDTH, WIDTH);
        let memory =
            self.encoder.iter().fold(input, |x, layer| layer.forward(x.clone(), x, sequences));
        let rows = self.decoder.iter().fold(newest, |query, layer| {
            let query = layer.norm.forward(query.clone() + layer.self_attention.forward(query));
            layer.rest.forward(query, memory.clone(), sequences)
        });

        let mut rank_features = Vec::new();
        for example in examples {
            let (view, newest) = (example.view(), &example.ports[steps - 1]);
            let regions = view.regions.as_deref().filter(|_| spec.regions != RegionUse::None);
            let means = regions.map(|regions| (regions, regions.means(newest)));
            for &port in &view.ports {
                rank_features.extend_from_slice(&newest[port * spec.features..][..spec.features]);
                rank_features.extend(
                    means.iter().flat_map(|(all, means)| all.around(&view.graph, means, port)),
                );
                if self.links.is_some() {
                    rank_features.extend_from_slice(&example.links[(steps - 1) * Example::LINKS..]);
                }
            }
        }
        Embedding { rows, counts, of_rank, rank_features }
    }

    /// What the second layer gets at the terminals of each active router, as
    /// `[example · router · step, width]`.
    fn over_ports(&self, pass: &Pass<'_, B>) -> Matrix<B> {
        let (radix, features) = (pass.radix(), pass.spec.features);
        // Both are `[example][router][step][port]`. The first propagation has no parameters.
        let mut propagated = Vec::new();
        let mut to_terminal = Vec::new();
        for example in pass.examples {
            let View { graph, active, .. } = example.view();
            for &router in active {
                let ports = &graph.routers[router];
                for window in &example.ports {
                    let weight = |port| (graph.degree(port) * ports.len() as f32).sqrt().recip();
                    to_terminal.extend(ports.clone().map(weight));
                    to_terminal.resize(to_terminal.len() + radix - ports.len(), 0.0);
                    graph.propagate(router, window, &mut propagated);
                    propagated.resize(to_terminal.len() * features, 0.0);
                }
            }
        }

        let of_router = pass.spec.config.t_in_gnn * radix;
        let first = relu(self.gcn[0].forward(pass.matrix(propagated, [of_router, features])));
        let messages = first * pass.matrix(to_terminal, [of_router, 1]);
        let rows = messages.dims()[0] / radix;
        messages.reshape([rows, radix, WIDTH]).sum_dim(1).reshape([rows, WIDTH])
    }

    /// The graph's output for each region that has a rank, and by example and rank the position of
    /// its region.
    fn over_regions(&self, pass: &Pass<'_, B>) -> (Matrix<B>, Vec<Vec<usize>>) {
        let mut parts = Vec::new();
        let mut rows_of_ranks = Vec::new();
        for alike in pass.examples.chunk_by(|a, b| std::ptr::eq(a.view(), b.view())) {
            let (messages, of_rank) = self.over_regions_of_one_view(alike, pass);
            parts.push(messages);
            rows_of_ranks.extend(std::iter::repeat_n(of_rank, alike.len()));
        }

        let steps = pass.spec.config.t_in_gnn;
        let rows: usize = parts.iter().map(|part| part.dims()[0]).sum();
        let padding = pass.batching.padded(rows / steps) * steps - rows;
        parts.extend((padding > 0).then(|| Tensor::zeros([padding, WIDTH], pass.device)));
        (Tensor::cat(parts, 0), rows_of_ranks)
    }

    fn over_regions_of_one_view(
        &self,
        examples: &[Example],
        &Pass { spec, device, batching, .. }: &Pass<'_, B>,
    ) -> (Matrix<B>, Vec<usize>) {
        let regions =
            examples[0].view().regions.as_deref().expect("all views have regions, or none");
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
            pick_trained(sums.reshape([count * length, WIDTH]), order.collect(), batching),
            of_rank.map(|region| place(&active, region)).collect(),
        )
    }
}
