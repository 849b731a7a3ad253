//! LAST, the paper's first baseline.

use smart_core::Error;

use crate::forecaster::{Forecast, Forecaster};
use crate::history::Past;

/// Repeats each rank's last duration.
#[derive(Clone, Copy, Debug)]
pub struct Last {
    /// The iterations to forecast.
    pub horizon: usize,
}

impl Forecaster for Last {
    fn forecast(&mut self, past: Past<'_>) -> Result<Forecast, Error> {
        let newest = &past.started()?.iterations()[past.len() - 1];
        Ok(Forecast { steps: vec![newest.durations_ns().to_vec(); self.horizon] })
    }
}
