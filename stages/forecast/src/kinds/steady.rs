//! The forecaster that needs no training: a job's mean pace, and a memory that fades.

use smart_core::statistics::mean;
use smart_core::{Error, Nanos};

use crate::forecaster::{Forecast, Forecaster};
use crate::history::Past;
use crate::iteration::Iteration;

/// The most iterations that it reads.
const MEMORY: usize = 512;

/// Forecasts the mean duration, plus the newest distance from it, which fades as in an AR(1)
/// process. Every rank gets the same, since ranks that wait for each other keep one pace.
#[derive(Clone, Copy, Debug)]
pub struct Steady {
    /// The first position that it reads: where the job's present conditions began.
    pub since: usize,
    /// The iterations to forecast.
    pub horizon: usize,
}

impl Steady {
    /// What its forecasts fade to.
    pub(crate) fn usual_ns(&self, past: Past<'_>) -> Nanos {
        mean(self.durations_ns(past))
    }

    fn durations_ns(&self, past: Past<'_>) -> impl Iterator<Item = Nanos> {
        let first = self.since.max(past.len().saturating_sub(MEMORY));
        past.iterations()[first.min(past.len() - 1)..].iter().map(Iteration::mean_ns)
    }
}

impl Forecaster for Steady {
    fn forecast(&mut self, past: Past<'_>) -> Result<Forecast, Error> {
        let usual = self.usual_ns(past.started()?);
        let distances: Vec<f64> = self.durations_ns(past).map(|ns| ns - usual).collect();
        let variance: f64 = distances.iter().map(|distance| distance * distance).sum();
        let covariance: f64 = distances.windows(2).map(|pair| pair[0] * pair[1]).sum();
        let memory = if covariance > 0.0 { covariance / variance } else { 0.0 };

        let newest = distances[distances.len() - 1];
        let step = |ahead: usize| vec![usual + newest * memory.powi(ahead as i32); past.ranks()];
        Ok(Forecast { steps: (1..=self.horizon).map(step).collect() })
    }
}
