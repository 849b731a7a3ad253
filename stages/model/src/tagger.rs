//! A small network that says which of several labels an input has, and a number for each.

use burn::backend::{Autodiff, Flex};
use burn::optim::{AdamWConfig, SimpleOptimizer};
use burn::tensor::Tensor;
use burn::tensor::activation::{relu, sigmoid};
use burn::tensor::backend::Backend;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use smart_learner::Weights;

use crate::batching::Batching;
use crate::layers::{Linear, WIDTH};
use crate::tensors::{Matrix, Source, matrix, values, vector};

const BATCH: usize = 64;
const STEPS: usize = 2500;
const RATE: f64 = 3e-3;
/// The weight of the numbers' squared error, against the labels' cross-entropy.
const REGRESSION: f32 = 0.2;

/// An input, and by label its number if it has that label.
pub type Tagged = (Vec<f32>, Vec<Option<f32>>);

/// A multi-label classifier and a regressor that share two hidden layers. It runs on the CPU.
pub struct Tagger {
    /// Inputs and labels.
    shape: [usize; 2],
    /// What it has learned.
    pub weights: Weights,
}

impl Tagger {
    /// An untrained network.
    pub fn new(inputs: usize, labels: usize) -> Self {
        let shape = [inputs, labels];
        let build = |source: &mut Source<'_, Flex>| drop(layers(source, shape));
        Self { shape, weights: crate::tensors::draw(0, &Default::default(), build) }
    }

    /// Trains on at least one case. The same cases give the same weights.
    pub fn fit(&mut self, cases: &[Tagged]) {
        let (device, mut random) = (Default::default(), Xoshiro256PlusPlus::seed_from_u64(0));
        let optimiser = AdamWConfig::new().with_weight_decay(0.05).build();
        let mut flat = vector::<Flex>(self.weights.values.clone(), &device);
        let mut moments = None;
        let mut order: Vec<&Tagged> = cases.iter().collect();
        for step in 0..STEPS {
            let batch = &*order.partial_shuffle(&mut random, BATCH).0;
            let inputs = batch.iter().flat_map(|case| &case.0).copied().collect();
            let labels = batch.iter().flat_map(|case| &case.1);
            let labels =
                labels.map(|label| (f32::from(label.is_some()), label.unwrap_or(0.0))).unzip();
            let [has, numbers] =
                <[_; 2]>::from(labels).map(|all| matrix(all, self.shape[1], &device));

            let parameters = Tensor::<Autodiff<Flex>, 1>::from_inner(flat.clone()).require_grad();
            let [logits, guesses] = self.forward(&parameters, inputs);
            let softplus = relu(logits.clone()) + (-logits.clone().abs()).exp().log1p();
            let errors = (guesses - numbers) * has.clone();
            let loss = (softplus - logits * has + errors.clone() * errors * REGRESSION).mean();
            let gradient = parameters.grad(&loss.backward()).expect("the loss depends on them");
            let rate = RATE * (1.0 - step as f64 / STEPS as f64);
            (flat, moments) = optimiser.step(rate, flat, gradient, moments);
        }
        self.weights.values = values(flat);
    }

    /// By label, its probability and its number.
    pub fn predict(&self, input: &[f32]) -> Vec<(f32, f32)> {
        let flat = vector::<Flex>(self.weights.values.clone(), &Default::default());
        let [logits, numbers] = self.forward(&flat, input.to_vec());
        values(sigmoid(logits)).into_iter().zip(values(numbers)).collect()
    }

    /// From `[case][input]` to the logits and the numbers, each `[case, label]`.
    fn forward<B: Backend>(&self, flat: &Tensor<B, 1>, inputs: Vec<f32>) -> [Matrix<B>; 2] {
        let mut end = 0;
        let make = &mut |_, shape: [usize; 2], _: crate::tensors::Init<'_>| {
            end += shape[0] * shape[1];
            flat.clone().narrow(0, end - shape[0] * shape[1], shape[0] * shape[1]).reshape(shape)
        };
        let [first, second, labels, numbers] =
            layers(&mut Source { batching: Batching::Cache, make }, self.shape);
        let inputs = matrix(inputs, self.shape[0], &flat.device());
        let hidden = relu(second.forward(relu(first.forward(inputs))));
        [labels.forward(hidden.clone()), numbers.forward(hidden)]
    }
}

fn layers<B: Backend>(source: &mut Source<'_, B>, [inputs, labels]: [usize; 2]) -> [Linear<B>; 4] {
    [
        ("first", [inputs, WIDTH]),
        ("second", [WIDTH, WIDTH]),
        ("labels", [WIDTH, labels]),
        ("numbers", [WIDTH, labels]),
    ]
    .map(|(name, shape)| Linear::new(source, name, shape, 1.4))
}
