//! Forecasts and optimiser steps on one device.

use burn::backend::Autodiff;
use burn::optim::{AdamWConfig, AdamWState, AdaptiveMomentumState, SimpleOptimizer};
use burn::tensor::Tensor;
use burn::tensor::backend::Backend;

use crate::lanes::{Lanes, passes};
use crate::language::{Frozen, Words};
use crate::network::Network;
use crate::pretrained::Pretrained;
use crate::prompt::Prompts;
use crate::weights::{Matrix, matrix, values, vector};
use crate::{Error, Example, Moments, Spec, Weights, fetch};

/// By branch, what it adds to the log of an example's forecasts, as `[rank][horizon]`.
pub type Forecast = Vec<Vec<f32>>;

/// The settings of one optimiser step.
pub struct Step<'a> {
    /// AdamW's learning rate.
    pub rate: f64,
    /// AdamW's weight decay.
    pub decay: f32,
    /// The longest gradient, for errors in units of [`Spec::spread`].
    pub clip: f32,
    /// Sums the flat gradient over all processes; none for a process on its own.
    pub all_reduce: Option<&'a AllReduce<'a>>,
}

type AllReduce<'a> = dyn Fn(&mut [f32]) + 'a;

/// Processes that cut a list of values into equal blocks, one for each.
pub trait Shards {
    /// This process's number, and how many there are.
    fn place(&self) -> (usize, usize);
    /// This process's block of the sum over all.
    fn sum_block(&self, values: Vec<f32>) -> Vec<f32>;
    /// Every process's block, one after the other.
    fn join_blocks(&self, block: Vec<f32>) -> Vec<f32>;
}

/// A network with its weights and its optimiser's state.
pub trait Learner {
    /// One forecast for each example.
    fn predict(&mut self, examples: &[Example]) -> Vec<Forecast>;

    /// Steps against the weighted sum of the relative errors, and returns that sum over all
    /// processes. If it or its gradient is not finite, the weights stay and NaN is returned.
    fn step(&mut self, examples: &[Example], step: &Step<'_>) -> f32;

    /// The same, but each process may step only its block of the weights, and get the others.
    fn step_sharded(&mut self, examples: &[Example], step: &Step<'_>, _: &dyn Shards) -> f32 {
        self.step(examples, step)
    }

    /// After sharded steps, gives every process the whole of the optimiser's state.
    fn join_moments(&mut self, _: &dyn Shards) {}

    /// A copy of the weights.
    fn weights(&self) -> Weights;

    /// Replaces the weights by others of this network, and resets the optimiser.
    fn restore(&mut self, weights: &Weights) {
        self.resume(weights, None);
    }

    /// A copy of the optimiser's state; none before its first step.
    fn moments(&self) -> Option<Moments>;

    /// Replaces the weights and the optimiser's state.
    fn resume(&mut self, weights: &Weights, moments: Option<Moments>);
}

/// The parameters are one flat tensor, and so are the gradient and the optimiser's moments.
pub(crate) struct Engine<B: Backend> {
    spec: Spec,
    device: B::Device,
    lanes: Lanes,
    language: Option<(Words, Prompts<B>)>,
    layout: Vec<(String, [usize; 2])>,
    flat: Tensor<B, 1>,
    /// Of all weights, or after a sharded step of this process's block.
    moments: Option<AdamWState<B, 1>>,
}

impl<B: Backend> Engine<B> {
    pub(crate) fn new(
        spec: Spec,
        seed: u64,
        device: B::Device,
        lanes: Lanes,
    ) -> Result<Self, Error> {
        let load = || {
            let files = Pretrained::open(&fetch(&spec.config.llm)?)?;
            Ok((Words::read(&files)?, Prompts::new(&files, &spec, &device)?))
        };
        let language = spec.config.uses_gpt2().then(load).transpose()?;
        let words = language.as_ref().map(|language| &language.0);
        let weights =
            Weights::draw::<B>(seed, &device, |source| drop(Network::new(source, &spec, words)));
        let flat = vector(weights.values, &device);
        Ok(Self { spec, device, lanes, language, layout: weights.layout, flat, moments: None })
    }

    fn prepare(&mut self, examples: &[Example]) {
        self.lanes.fit(examples.len());
        if let Some((_, prompts)) = &mut self.language {
            prompts.prepare(examples.iter().flat_map(|e| &e.groups).map(|group| group.statistics));
        }
    }

    /// Runs one pass on a back end that wraps this one. `parameter` makes each trained matrix.
    fn forward<T: Backend<Device = B::Device>>(
        &self,
        examples: &[Example],
        lift: fn(Matrix<B>) -> Matrix<T>,
        mut parameter: impl FnMut(Matrix<B>) -> Matrix<T>,
    ) -> Vec<Matrix<T>> {
        let mut end = 0;
        let source = &mut |_, shape: [usize; 2], _: crate::weights::Init<'_>| {
            let size = shape[0] * shape[1];
            end += size;
            parameter(self.flat.clone().narrow(0, end - size, size).reshape(shape))
        };
        let network = Network::new(source, &self.spec, self.language.as_ref().map(|l| &l.0));
        let frozen = self.language.as_ref().map(|(_, prompts)| -> Frozen<T> {
            let keys: Vec<_> =
                examples.iter().flat_map(|e| &e.groups).map(|g| g.statistics).collect();
            let past = prompts.past(&keys).into_iter().map(|pair| pair.map(lift));
            (prompts.gpt2.lift(lift), past.collect())
        });
        network.forward(examples, &self.spec, frozen.as_ref(), &self.device)
    }

    /// The flat gradient of one pass, followed by its loss.
    fn pass_gradient(&self, examples: &[Example]) -> Tensor<B, 1> {
        let mut parameters = Vec::new();
        let outputs = self.forward::<Autodiff<B>>(examples, Tensor::from_inner, |inner| {
            parameters.push(Tensor::from_inner(inner).require_grad());
            parameters[parameters.len() - 1].clone()
        });

        let (targets, weights) = examples.iter().flat_map(|e| &e.targets).copied().unzip();
        let [targets, weights] =
            [targets, weights].map(|all| matrix(all, self.spec.config.horizon, &self.device));
        let errors = outputs.into_iter().fold(-targets, |sum, output| sum + output);
        let loss = ((errors.exp() - 1.0).abs() * weights).sum();

        let mut gradients = loss.backward();
        let flat = parameters.iter().map(|parameter| {
            let gradient = parameter.grad_remove(&mut gradients).expect("every parameter is used");
            gradient.reshape([-1])
        });
        Tensor::cat(flat.chain([loss.inner()]).collect(), 0)
    }

    /// Some weights after AdamW's step. `length` is that of the gradient of all.
    fn stepped(
        &mut self,
        weights: Tensor<B, 1>,
        gradient: Tensor<B, 1>,
        length: f32,
        step: &Step<'_>,
    ) -> Tensor<B, 1> {
        let gradient = gradient * (step.clip / length).min(self.spec.spread.recip());
        let optimiser = AdamWConfig::new().with_epsilon(1e-6).with_weight_decay(step.decay).build();
        let (weights, moments) = optimiser.step(step.rate, weights, gradient, self.moments.take());
        self.moments = moments;
        weights
    }

    fn map_moments(&mut self, map: impl Fn(Tensor<B, 1>) -> Tensor<B, 1>) {
        if let Some(AdamWState { momentum }) = &mut self.moments {
            momentum.moment_1 = map(momentum.moment_1.clone());
            momentum.moment_2 = map(momentum.moment_2.clone());
        }
    }

    /// The flat gradient of all examples, followed by their loss.
    pub(crate) fn gradient(&mut self, examples: &[Example]) -> Tensor<B, 1> {
        self.prepare(examples);
        let add = |a: Tensor<B, 1>, b| a + b;
        let by_lane = self
            .lanes
            .run(examples, |lane| passes(lane).map(|p| self.pass_gradient(p)).reduce(add));
        let sum = by_lane.into_iter().flatten().reduce(add);
        sum.unwrap_or_else(|| Tensor::zeros([self.flat.dims()[0] + 1], &self.device))
    }
}

/// The `count` values that the processes hold in blocks.
fn joined<B: Backend>(block: Tensor<B, 1>, count: usize, shards: &dyn Shards) -> Tensor<B, 1> {
    let device = block.device();
    let mut all = shards.join_blocks(values(block));
    all.truncate(count);
    vector(all, &device)
}

impl<B: Backend> Learner for Engine<B> {
    fn predict(&mut self, examples: &[Example]) -> Vec<Forecast> {
        self.prepare(examples);
        let config = &self.spec.config;
        let of_pass = |pass: &[Example]| {
            let outputs = self.forward::<B>(pass, |same| same, |same| same);
            let outputs: Vec<Vec<f32>> = outputs.into_iter().map(values).collect();
            let mut end = 0;
            let of_example = |example: &Example| {
                let size = example.history.len() / config.t_in_llm * config.horizon;
                end += size;
                outputs.iter().map(|branch| branch[end - size..end].to_vec()).collect()
            };
            pass.iter().map(of_example).collect::<Vec<Forecast>>()
        };
        self.lanes.run(examples, |lane| passes(lane).flat_map(of_pass).collect::<Vec<_>>()).concat()
    }

    fn step(&mut self, examples: &[Example], step: &Step<'_>) -> f32 {
        let count = self.flat.dims()[0];
        let mut sum = self.gradient(examples);
        if let Some(all_reduce) = step.all_reduce {
            let mut host = values(sum);
            all_reduce(&mut host);
            sum = vector(host, &self.device);
        }

        let loss = values(sum.clone().narrow(0, count, 1))[0];
        let gradient = sum.narrow(0, 0, count);
        let length = values((gradient.clone() * gradient.clone()).sum())[0].sqrt();
        if !(loss + length).is_finite() {
            return f32::NAN;
        }

        self.flat = self.stepped(self.flat.clone(), gradient, length, step);
        loss
    }

    fn step_sharded(&mut self, examples: &[Example], step: &Step<'_>, shards: &dyn Shards) -> f32 {
        let count = self.flat.dims()[0];
        let (index, processes) = shards.place();
        let block = count.div_ceil(processes);
        let mut gradient = values(self.gradient(examples));
        let loss = gradient.pop().expect("the loss follows the gradient");
        gradient.resize(block * processes, 0.0);
        let gradient = vector::<B>(shards.sum_block(gradient), &self.device);

        let squares = values((gradient.clone() * gradient.clone()).sum())[0];
        let both = shards.join_blocks(vec![loss, squares]);
        let [loss, squares] = [0, 1].map(|at| both.iter().skip(at).step_by(2).sum::<f32>());
        if !(loss + squares).is_finite() {
            return f32::NAN;
        }

        let device = self.device.clone();
        let own = |all: Tensor<B, 1>| {
            let mut own = values(all)
                .get(index * block..)
                .map_or(Vec::new(), |rest| rest[..block.min(rest.len())].to_vec());
            own.resize(block, 0.0);
            vector(own, &device)
        };
        self.map_moments(|moment| if moment.dims() == [count] { own(moment) } else { moment });
        let stepped = self.stepped(own(self.flat.clone()), gradient, squares.sqrt(), step);
        self.flat = joined(stepped, count, shards);
        loss
    }

    fn join_moments(&mut self, shards: &dyn Shards) {
        let count = self.flat.dims()[0];
        self.map_moments(|moment| {
            if moment.dims() == [count] { moment } else { joined(moment, count, shards) }
        });
    }

    fn weights(&self) -> Weights {
        Weights { layout: self.layout.clone(), values: values(self.flat.clone()) }
    }

    fn moments(&self) -> Option<Moments> {
        let momentum = &self.moments.as_ref()?.momentum;
        Some(Moments {
            steps: momentum.time,
            values: [&momentum.moment_1, &momentum.moment_2].map(|m| values(m.clone())),
        })
    }

    fn resume(&mut self, weights: &Weights, moments: Option<Moments>) {
        self.flat = vector(weights.values.clone(), &self.device);
        self.moments = moments.map(|Moments { steps, values }| {
            let [moment_1, moment_2] = values.map(|moment| vector(moment, &self.device));
            AdamWState {
                momentum: AdaptiveMomentumState {
                    time: steps,
                    moment_1,
                    moment_2,
                    max_moment_2: None,
                },
            }
        });
    }
}
