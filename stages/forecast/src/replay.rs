//! Showing a forecaster a job that has already happened, as if it were running.

use std::ops::Range;
use std::time::Instant;

use smart_core::Error;

use crate::forecaster::{Forecast, Forecaster};
use crate::history::Past;

/// What a forecaster made of a job.
#[derive(Clone, Debug, Default)]
pub struct Replay {
    /// One for each origin.
    pub forecasts: Vec<Forecast>,
    /// For each origin, its share of the time that forecasts and learning took.
    pub seconds: Vec<f64>,
    /// How often it learnt on the way.
    pub updates: usize,
    /// The time that this took.
    pub update_seconds: f64,
}

/// Forecasts from each position in `origins`, each time from the iterations before it. The last
/// origin is at most the job's end.
///
/// `report` is told the share that is done, and ends the replay by failing.
pub fn replay<E: From<Error>>(
    forecaster: &mut dyn Forecaster,
    job: Past<'_>,
    origins: Range<usize>,
    mut report: impl FnMut(f64) -> Result<(), E>,
) -> Result<Replay, E> {
    let origins = origins.start..origins.end.min(job.len() + 1);
    let mut replay = Replay::default();
    let mut origin = origins.start;
    while origin < origins.end {
        let clock = Instant::now();
        replay.updates += usize::from(forecaster.next_update().is_some_and(|due| due <= origin));
        forecaster.observe(job.until(origin))?;
        replay.update_seconds += clock.elapsed().as_secs_f64();

        // Nothing changes before the next update, so those forecasts are made together.
        let end = forecaster.next_update().map_or(origins.end, |due| due.min(origins.end));
        let pasts: Vec<Past<'_>> = (origin..end).map(|origin| job.until(origin)).collect();
        replay.forecasts.extend(forecaster.forecast_each(&pasts)?);
        let seconds = clock.elapsed().as_secs_f64() / pasts.len() as f64;
        replay.seconds.resize(replay.forecasts.len(), seconds);

        origin = end;
        report((origin - origins.start) as f64 / origins.len() as f64)?;
    }
    Ok(replay)
}
