//! The fitted predictor: its forecasts, and its updates.

use serde::{Deserialize, Serialize};
use smart_core::Error;

use super::inputs::{RANK_INPUTS, rank_inputs};
use super::regression::{Observation, Regression};
use crate::components::{Components, Step, Update};
use crate::features::Shape;
use crate::forecaster::State;
use crate::history::Past;
use crate::kinds::recent::Recent;

/// In iterations, how soon what it has learnt counts half.
const HALF_LIFE: f64 = 300.0;

/// The linear predictor. Its one addition is what the roll-ups say.
#[derive(Clone, Debug)]
pub struct LagRidge {
    pub(super) shape: Shape,
    pub(super) coefficients: Coefficients,
}

/// What a linear predictor has learnt, as a model stores it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Coefficients {
    /// The usual distance of a level from the median before it.
    pub(super) spread: f64,
    /// The usual distance of a rank from the level.
    pub(super) rank_spread: f64,
    /// By step of the horizon.
    pub(super) steps: Vec<Regressions>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Regressions {
    /// The level, from the durations alone.
    pub(super) history: Regression,
    /// The level, with the roll-ups.
    pub(super) with_network: Option<Regression>,
    /// A rank's distance from the level.
    pub(super) ranks: Regression,
}

impl LagRidge {
    /// None if the coefficients are those of another shape.
    pub fn new(shape: Shape, coefficients: Coefficients) -> Option<Self> {
        let fits = |step: &Regressions| {
            step.history.has_size(shape.history_inputs())
                && step.with_network.iter().all(|level| level.has_size(shape.all_inputs()))
                && step.ranks.has_size(RANK_INPUTS)
        };
        let is_valid = coefficients.spread > 0.0
            && coefficients.rank_spread > 0.0
            && coefficients.steps.len() == shape.horizon
            && coefficients.steps.iter().all(fits);
        is_valid.then_some(Self { shape, coefficients })
    }

    /// What it has learnt.
    pub fn coefficients(&self) -> &Coefficients {
        &self.coefficients
    }

    /// The forecast from a past that is not empty.
    pub fn predict(&self, past: Past<'_>) -> Components {
        let &Coefficients { spread, rank_spread, ref steps } = &self.coefficients;
        let recent = self.recent(past);
        let inputs = self.shape.level_inputs(&recent, spread);
        let by_rank: Vec<_> =
            (0..past.ranks()).map(|rank| rank_inputs(&recent, rank, rank_spread)).collect();

        let step = |regressions: &Regressions| {
            let alone = regressions.history.predict(&inputs);
            let with_network = regressions.with_network.as_ref().filter(|_| past.is_sampled());
            let addition = with_network.map_or(0.0, |level| level.predict(&inputs) - alone);
            let level = recent.base + alone * spread;
            let offsets = by_rank.iter().map(|inputs| regressions.ranks.predict(inputs));
            Step {
                start: offsets.map(|offset| level + offset * rank_spread).collect(),
                additions: vec![vec![addition * spread; by_rank.len()]],
            }
        };
        Components { origin: past.len(), steps: steps.iter().map(step).collect() }
    }

    /// The usual distance of a level from the median before it.
    pub(crate) fn spread(&self) -> f64 {
        self.coefficients.spread
    }

    pub(super) fn recent<'a>(&self, past: Past<'a>) -> Recent<'a> {
        Recent::of(past, self.shape.history, self.spread())
    }

    /// The level at position `target` of a job, with what was known `ahead` iterations before it.
    pub(super) fn observation(&self, job: Past<'_>, target: usize, ahead: usize) -> Observation {
        let recent = self.recent(job.until(target - ahead));
        Observation {
            inputs: self.shape.level_inputs(&recent, self.spread()),
            target: (job.iterations()[target].level() - recent.base) / self.spread(),
        }
    }

    pub(crate) fn horizon(&self) -> usize {
        self.shape.horizon
    }

    pub(crate) fn learn(&mut self, update: &Update<'_>) {
        let keep = 0.5f64.powf(update.forecasts.len() as f64 / HALF_LIFE);
        for ahead in 0..self.shape.horizon {
            let ended = update.forecasts.iter().map(|forecast| forecast.origin);
            let observations: Vec<Observation> = ended
                .filter(|&target| target >= update.first && target > ahead)
                .map(|target| self.observation(update.past, target, ahead))
                .collect();

            let Regressions { history, with_network, .. } = &mut self.coefficients.steps[ahead];
            for level in std::iter::once(history).chain(with_network) {
                level.update(&observations, keep);
            }
        }
    }

    pub(crate) fn save(&self) -> State {
        State::default().with("linear", &self.coefficients)
    }

    pub(crate) fn load(&mut self, state: &State) -> Result<(), Error> {
        *self = Self::new(self.shape, state.get("linear")?)
            .ok_or_else(|| Error::damaged("its linear predictor is another model's"))?;
        Ok(())
    }
}
