//! What other crates ask of a network: forecasts and optimiser steps.

use smart_core::Collective;

use crate::{Checkpoint, Example, Moments, Weights};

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

/// A network with its weights and its optimiser's state.
///
/// A GPU that fails cannot be used again, so any method may then panic, with an
/// [`Error`](smart_core::Error) as the payload.
pub trait Learner {
    /// One forecast for each example.
    fn predict(&mut self, examples: &[Example]) -> Vec<Forecast>;

    /// Steps against the weighted sum of the relative errors, with their
    /// [squares](Example::squared), and returns the sum without the squares, over all processes. If
    /// it or its gradient is not finite, the weights stay and NaN is returned.
    fn step(&mut self, examples: &[Example], step: &Step<'_>) -> f32;

    /// Takes a [`Self::step`] in which each process may step only its block of the weights, and get
    /// the others.
    fn step_sharded(&mut self, examples: &[Example], step: &Step<'_>, _: &dyn Collective) -> f32 {
        self.step(examples, step)
    }

    /// After sharded steps, gives every process the whole of the optimiser's state.
    fn join_moments(&mut self, _: &dyn Collective) {}

    /// Moves a running average of the weights by that share of the way to the weights. The average
    /// is steadier than the weights, which each step jolts.
    fn update_average(&mut self, share: f32);

    /// Lets the weights and their average change places.
    fn swap_average(&mut self);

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

    /// All of its state, beside the `best` weights so far.
    fn checkpoint(&mut self, best: Weights) -> Checkpoint {
        self.swap_average();
        let average = self.weights();
        self.swap_average();
        Checkpoint { weights: self.weights(), average, best, moments: self.moments() }
    }

    /// Returns to a checkpoint's state, and gives back its best weights.
    fn resume_from(&mut self, checkpoint: Checkpoint) -> Weights {
        self.restore(&checkpoint.average);
        self.swap_average();
        self.resume(&checkpoint.weights, checkpoint.moments);
        checkpoint.best
    }
}
