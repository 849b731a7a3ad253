//! A model with weights for its additions: the forecaster of every kind that learns.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smart_core::Error;

use super::blend::Blend;
use crate::components::{Additive, Components, Update};
use crate::forecaster::{Forecast, Forecaster, State};
use crate::history::Past;

/// In iterations, how soon the evidence on the weights counts half.
const HALF_LIFE: f64 = 64.0;

/// How a model keeps learning while it forecasts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Online {
    /// Iterations between two updates; 0 turns online tuning off.
    pub every: usize,
    /// The network's learning rate in those updates.
    pub learning_rate: f64,
}

impl Default for Online {
    fn default() -> Self {
        Self { every: 8, learning_rate: 1e-4 }
    }
}

/// Forecasts with a model's weighed [`Components`]. Once tuning has started, the weights and the
/// model learn every [`Online::every`] iterations.
pub struct Blended<M> {
    model: M,
    /// By addition.
    weights: Vec<f64>,
    /// The model's usual relative error.
    spread: f64,
    online: Online,
    tuning: Option<Tuning>,
    /// By origin, the forecasts that the next update will judge.
    pending: BTreeMap<usize, Components>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Tuning {
    /// The first position that may be learnt from.
    first: usize,
    /// The first origin whose forecast has not been judged.
    since: usize,
    blend: Blend,
}

impl<M: Additive> Blended<M> {
    /// `weights` has one for each addition, and `spread` is the model's usual relative error.
    pub fn new(model: M, weights: Vec<f64>, spread: f64, online: Online) -> Self {
        Self { model, weights, spread, online, tuning: None, pending: BTreeMap::new() }
    }

    /// Judges the forecasts since the last update, and learns from them.
    fn update(&mut self, past: Past<'_>) -> Result<(), Error> {
        let Some(tuning) = &mut self.tuning else { return Ok(()) };
        let origins = tuning.since..past.len();
        let unasked = origins.clone().filter(|origin| !self.pending.contains_key(origin));
        let unasked: Vec<Past<'_>> = unasked.map(|origin| past.until(origin)).collect();
        let late = self.model.components(&unasked)?;
        self.pending.extend(late.into_iter().map(|forecast| (forecast.origin, forecast)));
        let forecasts: Vec<Components> = std::mem::take(&mut self.pending).into_values().collect();

        let keep = 0.5f64.powf(HALF_LIFE.recip());
        for forecast in &forecasts {
            tuning.blend.observe(keep, |weights| forecast.error(weights, past));
        }
        self.model.learn(&Update {
            past,
            first: tuning.first,
            forecasts: &forecasts,
            roll_up_weight: self.weights[0],
            learning_rate: self.online.learning_rate,
        })?;
        if self.model.is_weighed() {
            self.weights = tuning.blend.weights();
        }
        tuning.since = origins.end;
        Ok(())
    }
}

impl<M: Additive> Forecaster for Blended<M> {
    fn observe(&mut self, past: Past<'_>) -> Result<(), Error> {
        while let Some(due) = self.next_update().filter(|&due| due <= past.len()) {
            self.update(past.until(due))?;
        }
        self.model.prepare(past);
        Ok(())
    }

    fn forecast(&mut self, past: Past<'_>) -> Result<Forecast, Error> {
        Ok(self.forecast_each(&[past])?.remove(0))
    }

    fn forecast_each(&mut self, pasts: &[Past<'_>]) -> Result<Vec<Forecast>, Error> {
        let all = self.model.components(pasts)?;
        let forecasts = all.iter().map(|components| components.weighed(&self.weights)).collect();
        if let Some((tuning, due)) = self.tuning.as_ref().zip(self.next_update()) {
            let judged = all.into_iter().filter(|next| (tuning.since..due).contains(&next.origin));
            self.pending.extend(judged.map(|forecast| (forecast.origin, forecast)));
        }
        Ok(forecasts)
    }

    fn save(&self) -> State {
        self.model.save().with("weights", &self.weights).with("tuning", &self.tuning)
    }

    fn load(&mut self, state: &State) -> Result<(), Error> {
        let weights: Vec<f64> = state.get("weights")?;
        let tuning: Option<Tuning> = state.get("tuning")?;
        let count = self.weights.len();
        let is_valid = |tuning: &Tuning| tuning.since > 0 && tuning.blend.has_size(count);
        if weights.len() != count || !tuning.as_ref().is_none_or(is_valid) {
            return Err(Error::damaged("its blend is another model's"));
        }
        self.model.load(state)?;
        self.model.follow(if tuning.is_some() { self.online.every } else { 0 });
        self.weights = weights;
        self.tuning = tuning;
        self.pending.clear();
        Ok(())
    }

    fn start_tuning(&mut self, first: usize) {
        // With a horizon, forecasts from before `first` reach it too.
        let since = (first + 1).saturating_sub(self.model.horizon()).max(1);
        // The roll-ups, which come first, have no penalty.
        let penalties = [vec![0.0], self.model.branch_penalties()].concat();
        let blend = Blend::around(&self.weights, self.spread).with_penalties(penalties);
        self.model.follow(self.online.every);
        self.tuning = Some(Tuning { first, since, blend });
        self.pending.clear();
    }

    fn next_update(&self) -> Option<usize> {
        let tuning = self.tuning.as_ref().filter(|_| self.online.every > 0)?;
        Some(tuning.since.max(tuning.first).saturating_add(self.online.every))
    }
}
