//! Forecasting the iterations that a run has not reached.

use std::time::Instant;

use serde::Serialize;
use smart_dataset::{Dataset, JobId, Nanos};

use crate::scored::durations;
use crate::{Context, Error, Model, Selection, Settings};

/// The next iteration of every rank.
#[derive(Clone, Debug, Serialize)]
pub struct Prediction {
    /// The run's name.
    pub run: String,
    /// The job.
    pub job: JobId,
    /// The iteration after the last one that every rank finished.
    pub iteration: u32,
    /// Its duration, by rank.
    pub predicted_ns: Vec<Nanos>,
    /// The 90 % interval is each duration divided and multiplied by this.
    pub interval_factor: f64,
    /// The durations of the iterations after that, as `[step][rank]`, if the model has a horizon.
    pub later_ns: Vec<Vec<Nanos>>,
    /// How long before the end of the last iteration the newest sample was taken; 0 if after it.
    pub sample_age_ns: Option<Nanos>,
    /// Whether sampling reached the last iteration. If not, the forecast rests on history alone.
    pub covered: bool,
    /// The time of the forward pass.
    pub seconds: f64,
}

/// Forecasts one job of a dataset that holds one run, with the stored weights.
pub fn predict(
    model: &Model,
    dataset: &Dataset,
    selection: &Selection,
    settings: &Settings,
    context: Context<'_>,
) -> Result<Prediction, Error> {
    let jobs = model.jobs(dataset, selection, settings, |length| length)?;
    let [job] = &jobs[..] else {
        return Err(Error::Request(format!(
            "{} jobs have that workload; choose one with --job N",
            jobs.len()
        )));
    };
    let (series, config) = (&job.series, &settings.model);
    let (last, simulated) = (series.job.last_iteration, series.iterations[series.len() - 1]);
    if simulated < last {
        log::warn!(
            "iterations {} to {last} were predicted, so the history ends before them",
            simulated + 1
        );
    }
    let mut forecaster = model.restore(dataset, settings, context)?;
    forecaster.load(job, series.len())?;
    let clock = Instant::now();
    let parts = forecaster.forecast(job, series.len()..series.len() + 1)?.remove(0);
    let step = |ahead| durations(config.kind, series, &parts, &model.card.blend, ahead);
    Ok(Prediction {
        run: series.run.name.clone(),
        job: series.job.job,
        iteration: last + 1,
        predicted_ns: step(0),
        interval_factor: model.card.margins[0].exp(),
        later_ns: (1..config.horizon).map(step).collect(),
        sample_age_ns: series.run.sampling.as_ref().map(|s| (series.end_ns - s.end_ns).max(0.0)),
        covered: job.covers(series.len()),
        seconds: clock.elapsed().as_secs_f64(),
    })
}
