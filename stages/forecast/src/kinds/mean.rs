//! MEAN, the paper's second baseline.

use smart_core::Error;
use smart_core::statistics::mean;

use crate::forecaster::{Forecast, Forecaster};
use crate::history::Past;

/// The durations that are averaged.
const WINDOW: usize = 8;

/// Repeats the mean of each rank's last eight durations.
#[derive(Clone, Copy, Debug)]
pub struct Mean {
    /// The iterations to forecast.
    pub horizon: usize,
}

impl Forecaster for Mean {
    fn forecast(&mut self, past: Past<'_>) -> Result<Forecast, Error> {
        let recent = &past.started()?.iterations()[past.len().saturating_sub(WINDOW)..];
        let of_rank = |rank: usize| mean(recent.iter().map(|done| done.durations_ns()[rank]));
        Ok(Forecast { steps: vec![(0..past.ranks()).map(of_rank).collect(); self.horizon] })
    }
}
