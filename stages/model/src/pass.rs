//! Some examples on their way through a network together.

use burn::tensor::backend::Backend;
use smart_learner::{Example, Spec};

use crate::batching::Batching;
use crate::exchange::Cut;
use crate::layers::pick_trained;
use crate::tensors::{Matrix, matrix};

/// Its tensors may end in rows of padding. Those have no weight in the loss.
pub(crate) struct Pass<'a, B: Backend> {
    pub(crate) examples: &'a [Example],
    pub(crate) spec: &'a Spec,
    pub(crate) device: &'a B::Device,
    pub(crate) batching: Batching,
    /// Where the backward pass is to be made in two parts.
    pub(crate) cut: Option<&'a Cut<B>>,
}

impl<B: Backend> Pass<'_, B> {
    /// Host values as `[item · rows, columns]`, with items of zeros as padding.
    pub(crate) fn matrix(&self, mut values: Vec<f32>, [rows, columns]: [usize; 2]) -> Matrix<B> {
        let item = rows * columns;
        values.resize(self.batching.padded(values.len() / item) * item, 0.0);
        matrix(values, columns, self.device)
    }

    /// The rows at those positions. The padding takes all rows in turn, so that none is picked often.
    pub(crate) fn pick(&self, rows: Matrix<B>, mut positions: Vec<usize>) -> Matrix<B> {
        let padding = self.batching.padded(positions.len()) - positions.len();
        positions.extend((0..rows.dims()[0]).rev().cycle().take(padding));
        pick_trained(rows, positions, self.batching)
    }

    /// By example, how many ranks it has.
    pub(crate) fn ranks(&self) -> impl Iterator<Item = usize> {
        self.examples.iter().map(|example| example.history.len() / self.spec.config.t_in_llm)
    }

    /// `[example][rank][step]`.
    pub(crate) fn histories(&self) -> Vec<f32> {
        self.examples.iter().flat_map(|example| &example.history).copied().collect()
    }

    /// The most ports of a router in any of the examples.
    pub(crate) fn radix(&self) -> usize {
        self.examples.iter().map(|example| example.view().graph.radix).max().unwrap_or(0)
    }
}
