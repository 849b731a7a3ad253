//! For tests: the factors of products with fewer bits, as a GPU's tensor cores take them.

use std::cell::Cell;

use burn::tensor::backend::Backend;
use burn::tensor::{Tensor, TensorData};

use crate::tensors::values;

thread_local! {
    /// The bits that a factor loses. The reference's passes run on other threads, and lose none.
    pub(crate) static LOST_BITS: Cell<u32> = const { Cell::new(0) };
}

/// Cut towards zero, as tensor cores do. Its gradient passes through as it is.
pub(crate) fn rounded<B: Backend, const D: usize>(factor: Tensor<B, D>) -> Tensor<B, D> {
    let lost = LOST_BITS.get();
    if lost == 0 {
        return factor;
    }
    let cut = |value: f32| f32::from_bits(value.to_bits() >> lost << lost) - value;
    let errors = Vec::from_iter(values(factor.clone()).into_iter().map(cut));
    let errors = Tensor::from_data(TensorData::new(errors, factor.shape()), &factor.device());
    factor + errors
}
