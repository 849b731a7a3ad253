//! Forecasts and optimiser steps on one back end.
//!
//! A device runs behind the host, and every read waits for it. So a step of one process reads once,
//! at its end, and so does a call for forecasts.

use burn::backend::Autodiff;
use burn::optim::{AdamWConfig, AdamWState, AdaptiveMomentumState, SimpleOptimizer};
use burn::tensor::Tensor;
use burn::tensor::backend::{AutodiffBackend, Backend};
use smart_core::{Collective, Error};
use smart_learner::{Example, Forecast, Learner, Moments, Spec, Step, Weights};

use crate::batching::Batching;
use crate::exchange::{Cut, before_cut};
use crate::fetch;
use crate::lanes::Lanes;
use crate::language::Words;
use crate::network::Network;
use crate::pass::Pass;
use crate::pretrained::Pretrained;
use crate::prompt::{Prompts, Statistics};
use crate::rates::rates;
use crate::tensors::{Init, Matrix, Source, values, vector};

/// Beyond so many units an error counts linearly again, so that a freak iteration moves little.
const LARGEST_SQUARED: f32 = 4.0;

/// The parameters are one flat tensor, and so are the gradient and the optimiser's moments.
pub(crate) struct Engine<B: Backend> {
    spec: Spec,
    device: B::Device,
    batching: Batching,
    lanes: Lanes,
    language: Option<(Words, Prompts<B>)>,
    layout: Vec<(String, [usize; 2])>,
    flat: Tensor<B, 1>,
    /// See [`Learner::update_average`].
    average: Tensor<B, 1>,
    /// By weight, its learning rate as a multiple of the step's.
    rates: Tensor<B, 1>,
    /// Of all weights, or after a sharded step of this process's block.
    moments: Option<AdamWState<B, 1>>,
}

impl<B: Backend> Engine<B> {
    pub(crate) fn new(
        spec: Spec,
        seed: u64,
        device: B::Device,
        batching: Batching,
        threads: usize,
    ) -> Result<Self, Error> {
        let load = || {
            let files = Pretrained::open(&fetch(&spec.config.llm)?)?;
            Ok((Words::read(&files)?, Prompts::new(&files, &spec, &device)?))
        };
        let language = spec.config.uses_gpt2().then(load).transpose()?;
        let words = language.as_ref().map(|language| &language.0);
        let weights = crate::tensors::draw::<B>(seed, &device, |source| {
            drop(Network::new(source, &spec, words))
        });
        let rates = vector(rates(&weights, &spec), &device);
        let Weights { layout, values } = weights;
        let flat = vector(values, &device);
        let lanes = Lanes::new(threads);
        Ok(Self {
            spec,
            device,
            batching,
            lanes,
            language,
            layout,
            average: flat.clone(),
            flat,
            rates,
            moments: None,
        })
    }

    /// Calls `work` with each lane's passes. A device has one lane, on this thread: another would
    /// have a stream of its own, whose errors no read here would report.
    fn in_lanes<T: Send>(
        &mut self,
        examples: &[Example],
        work: impl Fn(&Self, Vec<&[Example]>) -> T + Sync,
    ) -> Vec<T> {
        let width = self.language.as_ref().map_or(0, |(words, _)| words.width);
        let of_lane = |engine: &Self, lane: &[Example]| {
            work(engine, engine.batching.passes(lane, &engine.spec, width))
        };
        if let Batching::Device { .. } = self.batching {
            return vec![of_lane(self, examples)];
        }
        self.lanes.fit(examples.len());
        if let Some((_, prompts)) = &mut self.language {
            prompts.prepare(statistics(examples));
        }
        self.lanes.run(examples, |lane| of_lane(self, lane))
    }

    fn pass<'a, T: Backend<Device = B::Device>>(&'a self, examples: &'a [Example]) -> Pass<'a, T> {
        Pass {
            examples,
            spec: &self.spec,
            device: &self.device,
            batching: self.batching,
            cut: None,
        }
    }

    /// Runs one pass on a back end that wraps this one. `parameter` makes each trained matrix.
    fn forward<T: Backend<Device = B::Device>>(
        &self,
        examples: &[Example],
        cut: Option<&Cut<T>>,
        lift: fn(Matrix<B>) -> Matrix<T>,
        mut parameter: impl FnMut(Matrix<B>) -> Matrix<T>,
    ) -> Vec<Matrix<T>> {
        let mut end = 0;
        let make = &mut |_, shape: [usize; 2], _: Init<'_>| {
            let size = shape[0] * shape[1];
            end += size;
            parameter(self.flat.clone().narrow(0, end - size, size).reshape(shape))
        };
        let (words, prompts) = self.language.as_ref().map(|both| (&both.0, &both.1)).unzip();
        let network =
            Network::new(&mut Source { batching: self.batching, make }, &self.spec, words);
        let frozen = prompts
            .map(|prompts| prompts.frozen(statistics(examples).collect(), self.batching, lift));
        network.forward(&Pass { cut, ..self.pass(examples) }, frozen.as_ref())
    }

    fn forecasts(&self, passes: Vec<&[Example]>) -> Vec<Forecast> {
        let outputs = passes.iter().flat_map(|pass| self.forward::<B>(pass, None, |x| x, |x| x));
        let outputs: Vec<Matrix<B>> = outputs.collect();
        let all = if outputs.is_empty() { Vec::new() } else { values(Tensor::cat(outputs, 0)) };

        let config = &self.spec.config;
        let mut rest = all.as_slice();
        let mut forecasts = Vec::new();
        for examples in passes {
            let ranks = Vec::from_iter(self.pass::<B>(examples).ranks());
            let padded = self.batching.padded(ranks.iter().sum());
            let mut branches = Vec::from_iter(
                config.network().iter().flat_map(|_| rest.split_off(..padded * config.horizon)),
            );
            for count in ranks {
                let own =
                    branches.iter_mut().flat_map(|left| left.split_off(..count * config.horizon));
                forecasts.push(own.map(<[f32]>::to_vec).collect());
            }
        }
        forecasts
    }

    /// The forward half of one pass.
    fn objective(&self, examples: &[Example], cut: Option<&Cut<Autodiff<B>>>) -> Objective<B> {
        let mut parameters = Vec::new();
        let outputs = self.forward::<Autodiff<B>>(examples, cut, Tensor::from_inner, |inner| {
            parameters.push(Tensor::from_inner(inner).require_grad());
            parameters[parameters.len() - 1].clone()
        });

        let (targets, weights) = examples.iter().flat_map(|e| &e.targets).copied().unzip();
        let pass = self.pass::<Autodiff<B>>(examples);
        let [targets, weights] =
            [targets, weights].map(|all| pass.matrix(all, [1, self.spec.config.horizon]));
        let errors = outputs.into_iter().fold(-targets, |sum, output| sum + output);
        let relative = (errors.exp() - 1.0).abs();
        let loss = (relative.clone() * weights.clone()).sum();

        let mut objective = loss.clone();
        if examples.iter().any(|example| example.squared > 0.0) {
            let mut factors = Vec::new();
            for example in examples {
                factors.resize(factors.len() + example.targets.len(), example.squared);
            }
            let factors = pass.matrix(factors, [1, self.spec.config.horizon]) * weights;
            let in_units = (relative.clone() / self.spec.spread).clamp_max(LARGEST_SQUARED);
            objective = objective + (relative * in_units * factors).sum();
        }

        Objective { parameters, value: objective, loss: loss.inner() }
    }

    /// The flat gradient of one pass, followed by its loss.
    fn pass_gradient(&self, examples: &[Example]) -> Tensor<B, 1> {
        let Objective { parameters, value, loss } = self.objective(examples, None);
        let mut pieces = take_gradients(&parameters, &mut value.backward());
        pieces.push(loss);
        Tensor::cat(pieces, 0)
    }

    /// [`Self::gradient`], summed over all processes. See [`crate::exchange`].
    pub(crate) fn exchanged_gradient(
        &mut self,
        examples: &[Example],
        all: &dyn Collective,
    ) -> Vec<f32> {
        let width = self.language.as_ref().map_or(0, |(words, _)| words.width);
        let passes = self.batching.passes(examples, &self.spec, width);
        let late = if self.language.is_some() { before_cut(&self.layout) } else { 0..0 };
        let last = passes.last().copied().filter(|_| !late.is_empty()).unwrap_or_default();
        let others = &examples[..examples.len() - last.len()];
        let mut sum = self.gradient(others);

        let cut = Cut::new();
        let mut unfinished = None;
        if !last.is_empty() {
            let Objective { parameters, value, loss } = self.objective(last, Some(&cut));
            let mut gradients = value.backward();
            let [states, copy] = cut.into_sides().expect("the network has GPT-2");
            let slopes = copy.grad_remove(&mut gradients).expect("the head reads GPT-2");
            let mut pieces = take_gradients(&parameters, &mut gradients);
            pieces.push(loss);
            sum = sum + Tensor::cat(pieces, 0);
            unfinished = Some((parameters, (states * Tensor::from_inner(slopes)).sum()));
        }
        let mut host = values(sum);
        let mut rest = Vec::from_iter(host.drain(late.clone()));

        // This only queues the work. The device does it while the host is inside MPI.
        let queued = unfinished.map(|(parameters, value)| {
            let gradients = value.backward();
            let pieces = parameters.iter().filter_map(|parameter| parameter.grad(&gradients));
            Tensor::<B, 1>::cat(pieces.map(|gradient| gradient.reshape([-1])).collect(), 0)
        });
        all.all_reduce(&mut host);
        for (sum, value) in rest.iter_mut().zip(queued.map(values).unwrap_or_default()) {
            *sum += value;
        }
        if !late.is_empty() {
            all.all_reduce(&mut rest);
        }
        host.splice(late.start..late.start, rest);
        host
    }

    /// Steps against a `sum` as [`Self::gradient`] gives it.
    fn step_along(&mut self, sum: Tensor<B, 1>, step: &Step<'_>) -> f32 {
        let count = self.flat.dims()[0];
        let loss = sum.clone().narrow(0, count, 1);
        let gradient = sum.narrow(0, 0, count);
        let length = (gradient.clone() * gradient.clone()).sum().sqrt();
        let stepped =
            self.stepped(self.flat.clone(), self.rates.clone(), gradient, length.clone(), step);

        let both = values(Tensor::cat(vec![loss, length], 0));
        if !both.iter().all(|value| value.is_finite()) {
            return f32::NAN;
        }
        (self.flat, self.moments) = stepped;
        both[0]
    }

    /// The flat gradient of all examples, followed by their loss.
    pub(crate) fn gradient(&mut self, examples: &[Example]) -> Tensor<B, 1> {
        let add = |a: Tensor<B, 1>, b| a + b;
        let by_lane = self.in_lanes(examples, |engine, passes| {
            passes.into_iter().map(|pass| engine.pass_gradient(pass)).reduce(add)
        });
        let sum = by_lane.into_iter().flatten().reduce(add);
        sum.unwrap_or_else(|| Tensor::zeros([self.flat.dims()[0] + 1], &self.device))
    }

    /// Some weights and their moments after AdamW's step. `length` is that of the gradient of all.
    fn stepped(
        &self,
        weights: Tensor<B, 1>,
        rates: Tensor<B, 1>,
        gradient: Tensor<B, 1>,
        length: Tensor<B, 1>,
        step: &Step<'_>,
    ) -> (Tensor<B, 1>, Option<AdamWState<B, 1>>) {
        let scale = (length.full_like(step.clip) / length).clamp_max(self.spec.spread.recip());
        let optimiser = AdamWConfig::new().with_epsilon(1e-6).with_weight_decay(step.decay).build();
        let (moved, moments) =
            optimiser.step(step.rate, weights.clone(), gradient * scale, self.moments.clone());
        // AdamW's step is proportional to the learning rate.
        ((moved - weights.clone()) * rates + weights, moments)
    }

    fn map_moments(&mut self, map: impl Fn(Tensor<B, 1>) -> Tensor<B, 1>) {
        if let Some(AdamWState { momentum }) = &mut self.moments {
            momentum.moment_1 = map(momentum.moment_1.clone());
            momentum.moment_2 = map(momentum.moment_2.clone());
        }
    }
}

/// What a pass has computed, before its backward half.
struct Objective<B: Backend> {
    parameters: Vec<Matrix<Autodiff<B>>>,
    value: Tensor<Autodiff<B>, 1>,
    /// The value without the squared errors.
    loss: Tensor<B, 1>,
}

/// Each parameter's flat gradient. It is zero on the other side of a cut.
fn take_gradients<B: Backend>(
    parameters: &[Matrix<Autodiff<B>>],
    gradients: &mut <Autodiff<B> as AutodiffBackend>::Gradients,
) -> Vec<Tensor<B, 1>> {
    let mut pieces = Vec::new();
    for parameter in parameters {
        pieces.push(match parameter.grad_remove(gradients) {
            Some(gradient) => gradient.reshape([-1]),
            None => Tensor::zeros([parameter.shape().num_elements()], &parameter.device()),
        });
    }
    pieces
}

fn statistics(examples: &[Example]) -> impl Iterator<Item = Statistics> {
    examples.iter().flat_map(|example| &example.groups).map(|group| group.statistics)
}

/// The `count` values that the processes hold in blocks.
fn joined<B: Backend>(block: Tensor<B, 1>, count: usize, shards: &dyn Collective) -> Tensor<B, 1> {
    let device = block.device();
    let mut all = shards.join_blocks(values(block));
    all.truncate(count);
    vector(all, &device)
}

impl<B: Backend> Learner for Engine<B> {
    fn predict(&mut self, examples: &[Example]) -> Vec<Forecast> {
        self.in_lanes(examples, Self::forecasts).concat()
    }

    fn step(&mut self, examples: &[Example], step: &Step<'_>) -> f32 {
        let mut sum = self.gradient(examples);
        if let Some(all_reduce) = step.all_reduce {
            let mut host = values(sum);
            all_reduce(&mut host);
            sum = vector(host, &self.device);
        }

        self.step_along(sum, step)
    }

    /// On CPUs each process steps its block of the weights. A GPU steps all of them sooner than it
    /// could get the other blocks through the host.
    fn step_sharded(
        &mut self,
        examples: &[Example],
        step: &Step<'_>,
        shards: &dyn Collective,
    ) -> f32 {
        let mut cpus = [f32::from(matches!(self.batching, Batching::Cache))];
        shards.all_reduce(&mut cpus);
        if cpus == [0.0] {
            let sum = self.exchanged_gradient(examples, shards);
            return self.step_along(vector(sum, &self.device), step);
        }

        let count = self.flat.dims()[0];
        let (index, processes) = (shards.index(), shards.count());
        let block = count.div_ceil(processes);
        let mut gradient = values(self.gradient(examples));
        let loss = gradient.pop().expect("the loss follows the gradient");
        gradient.resize(block * processes, 0.0);
        let gradient = shards.sum_block(gradient);

        let squares: f64 = gradient.iter().map(|&slope| f64::from(slope * slope)).sum();
        let both = shards.join_blocks(vec![loss, squares as f32]);
        let [loss, squares] = [0, 1].map(|at| both.iter().skip(at).step_by(2).sum::<f32>());
        if !(loss + squares).is_finite() {
            return f32::NAN;
        }

        let device = self.device.clone();
        let own = |all: Tensor<B, 1>| {
            let padded = Tensor::cat(vec![all, Tensor::zeros([processes], &device)], 0);
            padded.narrow(0, index * block, block)
        };
        self.map_moments(|moment| if moment.dims() == [count] { own(moment) } else { moment });
        let [gradient, length] = [gradient, vec![squares.sqrt()]].map(|host| vector(host, &device));
        let (stepped, moments) =
            self.stepped(own(self.flat.clone()), own(self.rates.clone()), gradient, length, step);
        self.moments = moments;
        self.flat = joined(stepped, count, shards);
        loss
    }

    fn join_moments(&mut self, shards: &dyn Collective) {
        let count = self.flat.dims()[0];
        self.map_moments(|moment| {
            if moment.dims() == [count] { moment } else { joined(moment, count, shards) }
        });
    }

    fn update_average(&mut self, share: f32) {
        self.average = self.average.clone() * (1.0 - share) + self.flat.clone() * share;
    }

    fn swap_average(&mut self) {
        std::mem::swap(&mut self.flat, &mut self.average);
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
