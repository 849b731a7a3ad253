//! The graph branch: two GCN layers on each window, then a transformer over each node's windows.
//!
//! A terminal port's neighbours are its router's ports, so after a GCN layer all terminals of a
//! router are equal. The branch therefore computes one embedding per router that has a rank.

use burn::tensor::activation::relu;
use burn::tensor::backend::Backend;

use crate::layers::{Layer, Linear, Norm, WIDTH, pick, with_positions};
use crate::network::Embedding;
use crate::weights::{Init, Matrix, Source, matrix};
use crate::{Example, Spec};

const DEPTH: usize = 2;

/// A decoder layer for a single query. Its self-attention has one key, and so is an affine map.
struct Decoder<B: Backend> {
    own: Linear<B>,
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
                own: Linear::new(source, &format!("graph.decoder.{at}.own"), [WIDTH, WIDTH], 0.5),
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
        let (view, steps) = (examples[0].view(), spec.config.t_in_gnn);
        let (graph, routers) = (&view.graph, view.active.len());
        // Both are `[example][router][step][port]`. The first propagation has no parameters.
        let (mut propagated, mut to_terminal) = (Vec::new(), Vec::new());
        for (example, &router) in
            examples.iter().flat_map(|e| view.active.iter().map(move |r| (e, r)))
        {
            let ports = &graph.routers[router];
            for features in &example.ports {
                graph.propagate(router, features, &mut propagated);
                let weight = |port| (graph.degree(port) * ports.len() as f32).sqrt().recip();
                to_terminal.extend(ports.clone().map(weight));
                to_terminal.resize(to_terminal.len() + graph.radix - ports.len(), 0.0);
            }
        }
        let sequences = examples.len() * routers;
        let first = relu(self.gcn[0].forward(matrix(propagated, spec.features, device)));
        let messages = first * matrix(to_terminal, 1, device);
        let sums = messages.reshape([sequences * steps, graph.radix, WIDTH]).sum_dim(1);
        let second = relu(self.gcn[1].forward(sums.reshape([sequences * steps, WIDTH])));

        let input = with_positions(second, self.positions.clone());
        let newest = pick(input.clone(), (1..=sequences).map(|sequence| sequence * steps - 1));
        let memory =
            self.encoder.iter().fold(input, |x, layer| layer.forward(x.clone(), x, sequences));
        let rows = self.decoder.iter().fold(newest, |query, layer| {
            let query = layer.norm.forward(query.clone() + layer.own.forward(query));
            layer.rest.forward(query, memory.clone(), sequences)
        });
        Embedding {
            rows,
            counts: vec![routers; examples.len()],
            of_rank: (0..examples.len())
                .flat_map(|at| view.routers().map(move |r| at * routers + r))
                .collect(),
            own: examples.iter().flat_map(|example| example.own_ports(spec.features)).collect(),
        }
    }
}
