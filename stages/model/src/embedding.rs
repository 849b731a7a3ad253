//! What passes from a branch to the head.

use burn::tensor::backend::Backend;

use crate::tensors::Matrix;

/// What a branch hands the head. Ranks may share a row.
pub(crate) struct Embedding<B: Backend> {
    pub(crate) rows: Matrix<B>,
    /// By example, how many of the rows are its own.
    pub(crate) counts: Vec<usize>,
    /// By example and rank, its row.
    pub(crate) of_rank: Vec<usize>,
    /// `[example][rank][feature]`: what each rank keeps for itself.
    pub(crate) rank_features: Vec<f32>,
}
