//! What a model forecasts without a network.

use smart_core::Error;
use smart_learner::Kind;

use super::ensemble::Ensemble;
use super::lags::LagRidge;
use crate::components::{Additive, Components, Update};
use crate::forecaster::State;
use crate::history::Past;

/// A kind of its own, and what a network adds to.
#[derive(Clone)]
pub enum Start {
    /// The ridge, the trees or the blend.
    Ensemble(Ensemble),
    /// The ridge of a model of format 1.
    Lags(LagRidge),
}

impl Start {
    /// The forecast from a past that is not empty.
    pub fn predict(&self, past: Past<'_>) -> Components {
        match self {
            Self::Ensemble(members) => members.predict(past),
            Self::Lags(ridge) => ridge.predict(past),
        }
    }

    /// The forecast for a caller that gives its addition no weight.
    pub fn predict_start(&self, past: Past<'_>) -> Components {
        match self {
            Self::Ensemble(members) => members.predict_start(past),
            Self::Lags(ridge) => ridge.predict(past),
        }
    }

    /// What another kind would start from, after the same training.
    pub fn of_kind(&self, kind: Kind) -> Self {
        match self {
            Self::Ensemble(members) => Self::Ensemble(members.of_kind(kind)),
            Self::Lags(_) => self.clone(),
        }
    }

    /// None for a model of format 1.
    pub fn members(&self) -> Option<&Ensemble> {
        match self {
            Self::Ensemble(members) => Some(members),
            Self::Lags(_) => None,
        }
    }

    /// None for a model of a later format.
    pub fn lags(&self) -> Option<&LagRidge> {
        match self {
            Self::Ensemble(_) => None,
            Self::Lags(ridge) => Some(ridge),
        }
    }

    /// The usual distance of a level from the median before it.
    pub fn spread(&self) -> f64 {
        match self {
            Self::Ensemble(members) => members.spread(),
            Self::Lags(ridge) => ridge.spread(),
        }
    }
}

impl Additive for Start {
    fn horizon(&self) -> usize {
        match self {
            Self::Ensemble(members) => members.shape().horizon,
            Self::Lags(ridge) => ridge.horizon(),
        }
    }

    fn components(&mut self, pasts: &[Past<'_>]) -> Result<Vec<Components>, Error> {
        pasts.iter().map(|past| Ok(self.predict(past.started()?))).collect()
    }

    fn follow(&mut self, every: usize) {
        if let Self::Ensemble(members) = self {
            members.follow(every);
        }
    }

    fn prepare(&self, past: Past<'_>) {
        if let Some(members) = self.members().filter(|_| !past.is_empty()) {
            members.prepare(past);
        }
    }

    fn learn(&mut self, update: &Update<'_>) -> Result<(), Error> {
        if let Self::Lags(ridge) = self {
            ridge.learn(update);
        }
        Ok(())
    }

    fn save(&self) -> State {
        match self {
            Self::Ensemble(_) => State::default(),
            Self::Lags(ridge) => ridge.save(),
        }
    }

    fn load(&mut self, state: &State) -> Result<(), Error> {
        match self {
            Self::Ensemble(_) => Ok(()),
            Self::Lags(ridge) => ridge.load(state),
        }
    }
}
