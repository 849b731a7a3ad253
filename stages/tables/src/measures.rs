//! One seed's errors on one job, and their mean over seeds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smart_core::statistics::relative_error;
use smart_dataset::tables::errors::ScoredIteration;

/// A mean over seeds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Estimate {
    /// The mean.
    pub mean: f64,
    /// The sample standard deviation; none of one seed.
    pub deviation: Option<f64>,
}

impl Estimate {
    /// None without a seed, or if one has no value.
    pub fn of(values: impl Iterator<Item = Option<f64>>) -> Option<Self> {
        let values = values.collect::<Option<Vec<f64>>>()?;
        let centre = mean(values.iter().copied())?;
        let squares: f64 = values.iter().map(|value| (value - centre).powi(2)).sum();
        let deviation = (values.len() > 1).then(|| (squares / (values.len() - 1) as f64).sqrt());
        Some(Self { mean: centre, deviation })
    }
}

/// The mean; none of no values.
pub(crate) fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values = values.peekable();
    values.peek()?;
    Some(smart_core::statistics::mean(values))
}

/// The forecasts of one seed for one job.
pub(crate) type Forecasts<'a> = Vec<&'a ScoredIteration>;

/// The mean of a value that every forecast has.
pub(crate) fn mean_of(
    forecasts: &Forecasts<'_>,
    value: impl Fn(&ScoredIteration) -> Option<f64>,
) -> Option<f64> {
    mean(forecasts.iter().map(|&one| value(one)).collect::<Option<Vec<f64>>>()?.into_iter())
}

/// The mean relative error of the sum over each `length` consecutive iterations.
///
/// All are forecast from before the first, as for a simulation that skips them. The mean of the
/// horizon's forecasts stands for those beyond it.
pub(crate) fn sum_error(forecasts: &Forecasts<'_>, length: u32) -> Option<f64> {
    let horizon = forecasts.iter().map(|one| one.horizon).max()?.clamp(1, length);
    let by_place: BTreeMap<(u32, u32), &ScoredIteration> =
        forecasts.iter().map(|&one| ((one.iteration, one.horizon), one)).collect();
    let from = |first: u32| {
        let at = |ahead: u32, step: u32| by_place.get(&(first.checked_add(ahead)?, step));
        let actual = (0..length).map(|ahead| Some(at(ahead, 1)?.actual_ns)).sum::<Option<f64>>()?;
        let forecast = (0..horizon).map(|ahead| Some(at(ahead, ahead + 1)?.predicted_ns));
        let predicted = forecast.sum::<Option<f64>>()? * f64::from(length) / f64::from(horizon);
        Some(relative_error(predicted, actual))
    };
    mean(by_place.keys().filter(|(_, step)| *step == 1).filter_map(|&(first, _)| from(first)))
}
