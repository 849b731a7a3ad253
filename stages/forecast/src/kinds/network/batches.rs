//! From forecasts whose outcome is known to the examples of an optimiser step.

use smart_core::Error;
use smart_learner::{Config, Dropout, Example, StartFrom};

use super::examples::Blocks;
use super::noise::Noise;
use super::scaling::Scaling;
use crate::components::{self, Components};
use crate::history::Past;
use crate::kinds::start::Start;

/// A forecast to learn from.
pub struct TrainingWindow<'a> {
    /// The job, as far as it may be seen. It goes on after the forecast's origin.
    pub known: Past<'a>,
    /// The forecast without the network, whose error the network is to explain.
    pub start: Components,
    /// None while tuning online.
    pub dropout: Option<Dropout>,
    /// What is added to its inputs.
    pub noise: Noise,
    /// See [`Example::squared`].
    pub squared: f32,
}

impl<'a> TrainingWindow<'a> {
    /// One that is learnt as it is, by its relative error.
    pub fn new(known: Past<'a>, start: Components) -> Self {
        Self { known, start, dropout: None, noise: Noise::default(), squared: 0.0 }
    }
}

/// The part of a network that makes batches. It reads no weights, so it can work during a step.
#[derive(Clone, Copy)]
pub struct Batcher<'a> {
    pub(super) start: &'a Start,
    pub(super) config: &'a Config,
    pub(super) scaling: Scaling,
}

impl Batcher<'_> {
    /// What the network adds to, after a past that is not empty.
    pub fn without_branches(&self, past: Past<'_>) -> Components {
        if self.config.start == StartFrom::Ridge {
            return self.start.predict(past);
        }
        // The network's inputs are relative to this, so it only undoes their scaling.
        let usual = self.scaling.recent(past, self.config.t_in_llm).base;
        let step = components::Step {
            start: vec![usual; past.ranks()],
            additions: vec![vec![0.0; past.ranks()]],
        };
        Components { origin: past.len(), steps: vec![step; self.config.horizon] }
    }

    /// The examples of this process's windows, of `batch` on all processes.
    pub fn examples(
        &self,
        windows: &[TrainingWindow<'_>],
        batch: usize,
        roll_up_weight: f64,
    ) -> Result<Vec<Example>, Error> {
        let mut examples = Vec::new();
        for window in windows {
            examples.extend(self.with_targets(window, batch, roll_up_weight)?);
        }
        Ok(examples)
    }

    /// A window's examples. Steps that have not happened get no weight in the loss.
    fn with_targets(
        &self,
        &TrainingWindow { known, ref start, dropout, noise, squared }: &TrainingWindow<'_>,
        batch: usize,
        roll_up_weight: f64,
    ) -> Result<Vec<Example>, Error> {
        let happened = &known.iterations()[start.origin..];
        let weight = 1.0 / (batch * known.ranks() * happened.len().min(start.steps.len())) as f32;
        let blocks = Blocks::new(self.config, known.ranks());
        let mut examples =
            blocks.examples(known.until(start.origin), self.start, self.config, self.scaling)?;

        for (example, ranks) in examples.iter_mut().zip(blocks.ranks) {
            example.dropout = dropout;
            example.squared = squared;
            noise.add_to(example, self.scaling, self.config.t_in_llm);
            for rank in ranks {
                for (ahead, step) in start.steps.iter().enumerate() {
                    let actual = happened.get(ahead).map(|done| done.durations_ns()[rank].ln());
                    let left = actual.map(|actual| actual - step.log(&[roll_up_weight], rank));
                    example.targets.push(left.map_or((0.0, 0.0), |left| (left as f32, weight)));
                }
            }
        }
        Ok(examples)
    }
}
