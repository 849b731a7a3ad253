//! A network's forecasts and optimiser steps, shared among the processes.

use smart_core::{Collective, Error, share};
use smart_learner::{Config, Example, Learner, StartFrom, Step};

use super::batches::{Batcher, TrainingWindow};
use super::examples::Blocks;
use super::scaling::Scaling;
use crate::components::{Additive, Components, Update};
use crate::forecaster::State;
use crate::history::Past;
use crate::kinds::start::Start;

/// Examples that are held at once while forecasting.
const FORECAST_BATCH: usize = 64;
/// In log-likelihood. Without it, a branch that has learnt only noise would get half its weight.
const BRANCH_PENALTY: f64 = 4.0;

/// A start, and a network whose branches each add to its forecast.
///
/// Every process must make the same calls. On a history without a machine, a network that reads
/// ports adds nothing and learns nothing.
pub struct Network<'a> {
    /// Where it starts from.
    pub start: Start,
    /// Its weights, on their device.
    pub learner: Box<dyn Learner>,
    /// The settings that `learner` was built with.
    pub config: Config,
    /// How it reads durations.
    pub scaling: Scaling,
    /// How it learns.
    pub optimiser: Optimiser,
    /// Who shares the work.
    pub processes: &'a dyn Collective,
}

/// The settings that every optimiser step has.
#[derive(Clone, Copy, Debug)]
pub struct Optimiser {
    /// AdamW's weight decay.
    pub weight_decay: f64,
    /// The longest gradient.
    pub clip: f64,
}

impl Network<'_> {
    /// What makes its batches.
    pub fn batcher(&self) -> Batcher<'_> {
        Batcher { start: &self.start, config: &self.config, scaling: self.scaling }
    }

    /// What it adds to, after a past that is not empty.
    pub fn without_branches(&self, past: Past<'_>) -> Components {
        self.batcher().without_branches(past)
    }

    /// One optimiser step on this process's windows, of `batch` on all processes.
    ///
    /// Returns the loss over all processes, or NaN.
    pub fn step(
        &mut self,
        windows: &[TrainingWindow<'_>],
        batch: usize,
        roll_up_weight: f64,
        learning_rate: f64,
    ) -> Result<f64, Error> {
        let examples = self.batcher().examples(windows, batch, roll_up_weight)?;
        Ok(step(&mut *self.learner, &examples, learning_rate, self.optimiser, self.processes))
    }

    /// Takes one optimiser step on a [`Batcher`]'s examples, while another thread makes the `next`.
    pub fn step_beside<T: Send>(
        &mut self,
        examples: &[Example],
        learning_rate: f64,
        next: impl FnOnce(Batcher<'_>) -> T + Send,
    ) -> (f64, T) {
        let batcher = Batcher { start: &self.start, config: &self.config, scaling: self.scaling };
        std::thread::scope(|scope| {
            let next = scope.spawn(move || next(batcher));
            let loss =
                step(&mut *self.learner, examples, learning_rate, self.optimiser, self.processes);
            (loss, next.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    /// The branches' outputs as `[past][branch][rank][step]`. Each process computes those of a
    /// share of the pasts, and all get all.
    fn outputs(&mut self, pasts: &[Past<'_>]) -> Result<Vec<f32>, Error> {
        let horizon = self.config.horizon;
        let per_branch = pasts[0].ranks() * horizon;
        let per_past = self.config.network().len() * per_branch;
        let mut outputs = vec![0.0; pasts.len() * per_past];

        let blocks = Blocks::new(&self.config, pasts[0].ranks());
        let shared = share(self.processes, pasts.len());
        let mut places = outputs.chunks_mut(per_past).skip(shared.start);
        for batch in pasts[shared].chunks(FORECAST_BATCH.div_ceil(blocks.ranks.len())) {
            let mut examples = Vec::new();
            for &past in batch {
                examples.extend(blocks.examples(past, &self.start, &self.config, self.scaling)?);
            }
            let forecasts = self.learner.predict(&examples);
            for (by_block, place) in forecasts.chunks(blocks.ranks.len()).zip(&mut places) {
                for (branch, place) in place.chunks_mut(per_branch).enumerate() {
                    let values = by_block.iter().flat_map(|block| &block[branch]);
                    place.iter_mut().zip(values).for_each(|(to, value)| *to = *value);
                }
            }
        }

        self.processes.all_reduce(&mut outputs);
        if !outputs.iter().all(|output| output.is_finite()) {
            let place = format!("in the forecasts for {}", pasts[0].name());
            return Err(Error::diverged(place));
        }
        Ok(outputs)
    }

    fn can_read(&self, past: Past<'_>) -> bool {
        past.machine().is_some() || !self.config.kind.needs_ports()
    }
}

fn step(
    learner: &mut dyn Learner,
    examples: &[Example],
    rate: f64,
    Optimiser { weight_decay, clip }: Optimiser,
    processes: &dyn Collective,
) -> f64 {
    let alone = Step { rate, decay: weight_decay as f32, clip: clip as f32, all_reduce: None };
    f64::from(if processes.count() == 1 {
        learner.step(examples, &alone)
    } else {
        let all_reduce = |values: &mut [f32]| processes.all_reduce(values);
        let shared = Step { all_reduce: Some(&all_reduce), ..alone };
        learner.step_sharded(examples, &shared, processes)
    })
}

impl Additive for Network<'_> {
    fn horizon(&self) -> usize {
        self.config.horizon
    }

    fn components(&mut self, pasts: &[Past<'_>]) -> Result<Vec<Components>, Error> {
        let started = pasts.iter().map(|past| Ok(self.without_branches(past.started()?)));
        let mut forecasts = started.collect::<Result<Vec<Components>, Error>>()?;
        let Some(first) = pasts.first().filter(|&&first| self.can_read(first)) else {
            return Ok(forecasts);
        };
        let horizon = self.config.horizon;
        let outputs = self.outputs(pasts)?;
        let mut by_branch = outputs.chunks(first.ranks() * horizon);

        for (forecast, past) in forecasts.iter_mut().zip(pasts) {
            for (branch, output) in self.config.network().iter().zip(&mut by_branch) {
                // A branch that reads ports has nothing to say without them.
                let gain = f64::from(past.is_sampled() || !branch.reads_ports());
                for (ahead, step) in forecast.steps.iter_mut().enumerate() {
                    let by_rank = output.chunks(horizon).map(|steps| f64::from(steps[ahead]));
                    step.additions.push(by_rank.map(|addition| addition * gain).collect());
                }
            }
        }
        Ok(forecasts)
    }

    fn is_weighed(&self) -> bool {
        self.config.start == StartFrom::Ridge
    }

    fn branch_penalties(&self) -> Vec<f64> {
        match self.scaling {
            Scaling::Centred { .. } => vec![BRANCH_PENALTY; self.config.network().len()],
            Scaling::Format2 { .. } => Vec::new(),
        }
    }

    fn follow(&mut self, every: usize) {
        self.start.follow(every);
    }

    fn prepare(&self, past: Past<'_>) {
        if self.config.start == StartFrom::Ridge {
            self.start.prepare(past);
        }
    }

    fn learn(&mut self, update: &Update<'_>) -> Result<(), Error> {
        let &Update { past, forecasts, roll_up_weight, learning_rate, .. } = update;
        if learning_rate > 0.0 && self.can_read(past) {
            let shared = forecasts[share(self.processes, forecasts.len())].iter().cloned();
            let windows: Vec<TrainingWindow<'_>> =
                shared.map(|start| TrainingWindow::new(past, start)).collect();
            if !self.step(&windows, forecasts.len(), roll_up_weight, learning_rate)?.is_finite() {
                let place = format!("in online tuning on {}", past.name());
                return Err(Error::diverged(place));
            }
        }
        self.start.learn(update)
    }

    fn save(&self) -> State {
        State { weights: Some(self.learner.weights().to_bytes()), ..self.start.save() }
    }

    /// The optimiser starts afresh: its moments would triple the size of a stored state.
    fn load(&mut self, state: &State) -> Result<(), Error> {
        let mut weights = self.learner.weights();
        weights.read(state.weights.as_deref().unwrap_or_default()).map_err(Error::damaged)?;
        self.start.load(state)?;
        self.learner.restore(&weights);
        Ok(())
    }
}
