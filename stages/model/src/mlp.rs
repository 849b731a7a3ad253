//! A perceptron on the inputs that the ridge and the trees read.

use burn::tensor::activation::relu;
use burn::tensor::backend::Backend;

use crate::embedding::Embedding;
use crate::layers::Linear;
use crate::recurrent::HIDDEN;
use crate::weights::{Source, matrix};
use crate::{Example, Spec};

pub(crate) struct Mlp<B: Backend> {
    first: Linear<B>,
    second: Linear<B>,
}

impl<B: Backend> Mlp<B> {
    pub(crate) fn new(source: &mut Source<'_, B>) -> Self {
        Self {
            first: Linear::new(source, "mlp.first", [Example::FEATURES, HIDDEN], 1.0),
            second: Linear::new(source, "mlp.second", [HIDDEN, HIDDEN], 1.0),
        }
    }

    /// One row for each example, which its ranks share.
    pub(crate) fn embed(
        &self,
        examples: &[Example],
        spec: &Spec,
        device: &B::Device,
    ) -> Embedding<B> {
        let features = examples.iter().flat_map(|example| &example.features).copied().collect();
        let hidden = relu(self.first.forward(matrix(features, Example::FEATURES, device)));
        let rows = relu(self.second.forward(hidden.clone())) + hidden;

        let of_ranks = |(row, example): (usize, &Example)| {
            std::iter::repeat_n(row, example.history.len() / spec.config.t_in_llm)
        };
        Embedding {
            rows,
            counts: vec![1; examples.len()],
            of_rank: examples.iter().enumerate().flat_map(of_ranks).collect(),
            rank_features: examples.iter().flat_map(|example| &example.history).copied().collect(),
        }
    }
}
