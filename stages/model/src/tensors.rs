//! Values on the host as tensors, and how a network's matrices start.

use burn::tensor::backend::Backend;
use burn::tensor::{Tensor, TensorData};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use smart_learner::Weights;

use crate::batching::Batching;

/// `[rows, columns]`.
pub(crate) type Matrix<B> = Tensor<B, 2>;

/// Host values as a matrix with so many columns.
pub(crate) fn matrix<B: Backend>(
    values: Vec<f32>,
    columns: usize,
    device: &B::Device,
) -> Matrix<B> {
    let rows = values.len() / columns;
    Tensor::from_data(TensorData::new(values, [rows, columns]), device)
}

/// Host values as one flat tensor.
pub(crate) fn vector<B: Backend>(values: Vec<f32>, device: &B::Device) -> Tensor<B, 1> {
    let shape = [values.len()];
    Tensor::from_data(TensorData::new(values, shape), device)
}

/// A tensor's values on the host.
pub(crate) fn values<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Vec<f32> {
    // A device reports here what went wrong in any kernel since the last read.
    let data = tensor.try_into_data().unwrap_or_else(|error| panic!("{error}"));
    data.into_vec().expect("every tensor here is f32")
}

/// How a matrix starts.
pub(crate) enum Init<'a> {
    Zero,
    /// Uniform, with this standard deviation.
    Spread(f32),
    Given(&'a [f32]),
}

/// Hands a network its matrices, by name and shape. A network asks in the same order every time.
pub(crate) struct Source<'a, B: Backend> {
    /// What the network's passes are shaped for.
    pub(crate) batching: Batching,
    pub(crate) make: &'a mut Make<'a, B>,
}

type Make<'a, B> = dyn FnMut(String, [usize; 2], Init<'_>) -> Matrix<B> + 'a;

impl<B: Backend> Source<'_, B> {
    pub(crate) fn get(&mut self, name: String, shape: [usize; 2], init: Init<'_>) -> Matrix<B> {
        (self.make)(name, shape, init)
    }
}

/// Draws the matrices that `build` asks for.
pub(crate) fn draw<B: Backend>(
    seed: u64,
    device: &B::Device,
    build: impl FnOnce(&mut Source<'_, B>),
) -> Weights {
    let mut weights = Weights::default();
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let make = &mut |name, shape: [usize; 2], init: Init<'_>| {
        weights.values.extend((0..shape[0] * shape[1]).map(|at| match init {
            Init::Zero => 0.0,
            Init::Spread(spread) => spread * 3f32.sqrt() * random.random_range(-1.0..1.0),
            Init::Given(values) => values[at],
        }));
        weights.layout.push((name, shape));
        Tensor::empty(shape, device)
    };
    build(&mut Source { batching: Batching::Cache, make });
    weights
}
