//! A perceptron on the inputs that the ridge and the trees read.

use burn::tensor::activation::relu;
use burn::tensor::backend::Backend;
use smart_learner::Example;

use crate::embedding::Embedding;
use crate::layers::Linear;
use crate::pass::Pass;
use crate::recurrent::HIDDEN;
use crate::tensors::Source;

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
    pub(crate) fn embed(&self, pass: &Pass<'_, B>) -> Embedding<B> {
        let features = pass.examples.iter().flat_map(|e| &e.features).copied().collect();
        let hidden = relu(self.first.forward(pass.matrix(features, [1, Example::FEATURES])));
        let rows = relu(self.second.forward(hidden.clone())) + hidden;

        let of_ranks = |(row, ranks)| std::iter::repeat_n(row, ranks);
        Embedding {
            rows,
            counts: vec![1; pass.examples.len()],
            of_rank: pass.ranks().enumerate().flat_map(of_ranks).collect(),
            rank_features: pass.histories(),
        }
    }
}
