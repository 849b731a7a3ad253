//! The recurrent baselines: an LSTM on each rank's history, and DCRNN on the graph.

use burn::tensor::Tensor;
use burn::tensor::activation::sigmoid;
use burn::tensor::backend::Backend;
use smart_learner::Spec;

use crate::batching::Batching;
use crate::embedding::Embedding;
use crate::layers::{Linear, indices, pick};
use crate::pass::Pass;
use crate::tensors::{Matrix, Source, matrix};

pub(crate) const HIDDEN: usize = 64;
/// A diffusion convolution sees a node itself, and one and two steps of a random walk.
const WALKS: usize = 3;

fn tanh<B: Backend>(x: Matrix<B>) -> Matrix<B> {
    sigmoid(x * 2.0) * 2.0 - 1.0
}

/// One row for each rank.
fn by_rank<B: Backend>(
    rows: Matrix<B>,
    pass: &Pass<'_, B>,
    rank_features: Vec<f32>,
) -> Embedding<B> {
    let of_rank = (0..pass.ranks().sum()).collect();
    Embedding { rows, counts: pass.ranks().collect(), of_rank, rank_features }
}

pub(crate) struct Lstm<B: Backend> {
    input: Linear<B>,
    state: Linear<B>,
}

impl<B: Backend> Lstm<B> {
    pub(crate) fn new(source: &mut Source<'_, B>) -> Self {
        Self {
            input: Linear::new(source, "lstm.input", [1, 4 * HIDDEN], 1.0),
            state: Linear::new(source, "lstm.state", [HIDDEN, 4 * HIDDEN], 1.0),
        }
    }

    pub(crate) fn embed(&self, pass: &Pass<'_, B>) -> Embedding<B> {
        let history = pass.histories();
        let steps = pass.spec.config.t_in_llm;
        let rows = pass.batching.padded(history.len() / steps);
        let mut hidden = Tensor::zeros([rows, HIDDEN], pass.device);
        let mut cell = hidden.clone();
        for step in 0..steps {
            let input =
                pass.matrix(history[step..].iter().step_by(steps).copied().collect(), [1, 1]);
            let gates = self.input.forward(input) + self.state.forward(hidden);
            let gate = |at: usize| gates.clone().narrow(1, at * HIDDEN, HIDDEN);
            // The forget gate starts open.
            cell = sigmoid(gate(1) + 1.0) * cell + sigmoid(gate(0)) * tanh(gate(2));
            hidden = sigmoid(gate(3)) * tanh(cell.clone());
        }
        by_rank(hidden, pass, history)
    }
}

/// A GRU whose products are diffusion convolutions. A rank's duration is a feature of its port.
pub(crate) struct Dcrnn<B: Backend> {
    gates: Linear<B>,
    candidate: Linear<B>,
}

impl<B: Backend> Dcrnn<B> {
    pub(crate) fn new(source: &mut Source<'_, B>, spec: &Spec) -> Self {
        let inputs = WALKS * (spec.features + 1 + HIDDEN);
        Self {
            gates: Linear::new(source, "dcrnn.gates", [inputs, 2 * HIDDEN], 1.0),
            candidate: Linear::new(source, "dcrnn.candidate", [inputs, HIDDEN], 1.0),
        }
    }

    /// Nodes are `[example][router][port]`, padded to the radix.
    pub(crate) fn embed(&self, pass: &Pass<'_, B>) -> Embedding<B> {
        let &Pass { examples, spec, device, batching, .. } = pass;
        let width = spec.features + 1;
        let radix = pass.radix();
        let mut routers = 0;
        let mut first_routers = Vec::new();
        for example in examples {
            first_routers.push(routers);
            routers += example.view().graph.routers.len();
        }
        let cliques = batching.padded(routers);
        let nodes = cliques * radix;
        let node = |at: usize, port: usize| {
            let graph = &examples[at].view().graph;
            let router = graph.ports[port].0;
            (first_routers[at] + router) * radix + port - graph.routers[router].start
        };

        // By node: its link's other end or else itself, and the shares of a step from each side.
        let mut peers = Vec::from_iter(0..nodes);
        let mut from_clique = vec![0.0f32; nodes];
        let mut from_peer = vec![0.0f32; nodes];
        for (at, example) in examples.iter().enumerate() {
            let graph = &example.view().graph;
            for port in 0..graph.ports.len() {
                let here = node(at, port);
                let share = graph.degree(port).recip();
                from_clique[here] = share;
                if let Some(peer) = graph.ports[port].1 {
                    peers[here] = node(at, peer);
                    from_peer[here] = share;
                }
            }
        }
        let peers = indices::<B>(peers.into_iter(), device);
        let present = from_clique.iter().map(|&share| f32::from(share > 0.0));
        let present = matrix::<B>(present.collect(), 1, device);
        let from_clique = matrix::<B>(from_clique, 1, device);
        let from_peer = matrix::<B>(from_peer, 1, device);

        let walk = |x: Matrix<B>| {
            let sums = x.clone().reshape([cliques as i32, radix as i32, -1]).sum_dim(1);
            let (sums, at_peers) = match batching {
                Batching::Cache => (
                    pick(sums.reshape([cliques as i32, -1]), (0..nodes).map(|at| at / radix)),
                    x.select(0, peers.clone()),
                ),
                // A device adds up the gradient of a pick row by row, and that of these at once.
                // The second must take no row twice.
                Batching::Device { .. } => (
                    sums.repeat_dim(1, radix).reshape([nodes as i32, -1]),
                    x.gather_nd(peers.clone().reshape([nodes, 1])),
                ),
            };
            sums * from_clique.clone() + at_peers * from_peer.clone()
        };
        let diffuse = |input: &Matrix<B>, state: Matrix<B>| {
            let unmoved = Tensor::cat(vec![input.clone(), state], 1);
            let once = walk(unmoved.clone());
            Tensor::cat(vec![unmoved, once.clone(), walk(once)], 1)
        };

        let steps = spec.config.t_in_gnn;
        let history = spec.config.t_in_llm;
        let mut hidden: Matrix<B> = Tensor::zeros([nodes, HIDDEN], device);
        for step in 0..steps {
            let mut input = vec![0.0; nodes * width];
            for (at, example) in examples.iter().enumerate() {
                for (port, features) in example.ports[step].chunks(spec.features).enumerate() {
                    input[node(at, port) * width..][..spec.features].copy_from_slice(features);
                }
                for (&port, durations) in
                    example.view().ports.iter().zip(example.history.chunks(history))
                {
                    let duration = (history + step).checked_sub(steps).map(|at| durations[at]);
                    input[node(at, port) * width + spec.features] = duration.unwrap_or(0.0);
                }
            }
            let input = matrix(input, width, device);
            let gates = sigmoid(self.gates.forward(diffuse(&input, hidden.clone())));
            let [reset, update] = [0, 1].map(|at| gates.clone().narrow(1, at * HIDDEN, HIDDEN));
            let candidate = tanh(self.candidate.forward(diffuse(&input, reset * hidden.clone())));
            hidden = (candidate.clone() + update * (hidden - candidate)) * present.clone();
        }

        let active = (0..examples.len())
            .flat_map(|at| examples[at].view().ports.iter().map(move |&p| node(at, p)));
        let rank_features =
            examples.iter().flat_map(|example| example.rank_ports(spec.features)).collect();
        by_rank(pass.pick(hidden, active.collect()), pass, rank_features)
    }
}
