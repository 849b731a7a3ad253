//! A forecast before it is weighed: a start, and what each source of information adds to it.

use smart_core::statistics::{mean, relative_error};
use smart_core::{Error, Nanos};

use crate::forecaster::{Forecast, State};
use crate::history::Past;

/// The additions together move a forecast by at most this factor's log.
const MAX_ADDITION: f64 = 3.0;

/// A model whose forecasts are [`Components`]. [`Blended`](crate::Blended) makes it a forecaster.
pub trait Additive {
    /// The iterations that it forecasts at once.
    fn horizon(&self) -> usize;

    /// One forecast for each past, of one job.
    fn components(&mut self, pasts: &[Past<'_>]) -> Result<Vec<Components>, Error>;

    /// Whether its additions are weighed by how they have done. If not, their weights stay.
    fn is_weighed(&self) -> bool {
        true
    }

    /// By branch of its network, the [penalty](crate::Blend::with_penalties) on its weight.
    fn branch_penalties(&self) -> Vec<f64> {
        Vec::new()
    }

    /// Lets it fit itself anew to a job, after at most `every` iterations; 0 keeps it as trained.
    fn follow(&mut self, every: usize);

    /// Makes the fits that the forecast after `past` needs, which would else make them itself.
    fn prepare(&self, past: Past<'_>);

    /// Learns from the iterations since the last update.
    fn learn(&mut self, update: &Update<'_>) -> Result<(), Error>;

    /// What it has learnt.
    fn save(&self) -> State;

    /// Returns to what [`Self::save`] gave.
    fn load(&mut self, state: &State) -> Result<(), Error>;
}

/// The iterations between two updates of a model.
pub struct Update<'a> {
    /// Up to the newest iteration.
    pub(crate) past: Past<'a>,
    /// The first position that may be learnt from.
    pub(crate) first: usize,
    /// What was forecast from each position since the last update.
    pub(crate) forecasts: &'a [Components],
    /// The weight that the roll-ups had in those.
    pub(crate) roll_up_weight: f64,
    /// The learning rate of the neural network's online updates.
    pub(crate) learning_rate: f64,
}

/// The logs of the durations that follow one origin.
#[derive(Clone, Debug)]
pub struct Components {
    /// The first position that it has not seen.
    pub(crate) origin: usize,
    pub(crate) steps: Vec<Step>,
}

/// One iteration of a forecast.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    /// By rank, from the durations alone.
    pub(crate) start: Vec<f64>,
    /// `[source][rank]`: what the roll-ups add, and then what each branch of a network adds.
    pub(crate) additions: Vec<Vec<f64>>,
}

impl Components {
    /// With a weight for each addition. Those beyond `weights` are left out.
    pub fn weighed(&self, weights: &[f64]) -> Forecast {
        Forecast {
            steps: self.steps.iter().map(|step| step.durations(weights).collect()).collect(),
        }
    }

    /// The mean relative error over the steps that have happened in `past`.
    pub fn error(&self, weights: &[f64], past: Past<'_>) -> f64 {
        let predicted = self.steps.iter().flat_map(|step| step.durations(weights));
        let actual = past.iterations()[self.origin..].iter().flat_map(|done| done.durations_ns());
        mean(predicted.zip(actual).map(|(predicted, &actual)| relative_error(predicted, actual)))
    }
}

impl Step {
    pub(crate) fn log(&self, weights: &[f64], rank: usize) -> f64 {
        let weighed = self.additions.iter().zip(weights).map(|(by_rank, w)| by_rank[rank] * w);
        self.start[rank] + weighed.sum::<f64>().clamp(-MAX_ADDITION, MAX_ADDITION)
    }

    fn durations(&self, weights: &[f64]) -> impl Iterator<Item = Nanos> {
        (0..self.start.len()).map(move |rank| self.log(weights, rank).exp())
    }
}
