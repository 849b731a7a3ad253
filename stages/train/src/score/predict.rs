//! Forecasting the iterations that a run has not reached.

use std::time::Instant;

use serde::Serialize;
use smart_core::{Alone, Error, JobId, Nanos};
use smart_dataset::Dataset;
use smart_forecast::intervals::{MEMORY, log_errors, margin};
use smart_forecast::kinds::Ensemble;
use smart_forecast::{Additive, Forecaster, Past};

use crate::context::Context;
use crate::data::job::LoadedJob;
use crate::data::select::Selection;
use crate::folder::model::Model;
use crate::settings::Settings;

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

/// How many of a job's newest windows [`predict`] reads. The dataset needs only the marks.
pub fn windows_needed(
    model: &Model,
    dataset: &Dataset,
    selection: &Selection,
    settings: &Settings,
) -> Result<usize, Error> {
    let mut unlearnt = 0;
    if let Some(tuned) = model.tuned(settings) {
        for chosen in model.choose(dataset, selection)? {
            let job = LoadedJob::read(&dataset.store, chosen, settings.split())?;
            let behind = job.past().len() - tuned.first_needed(&job);
            // Some iterations wait for the next update, and with a horizon it reaches further back.
            if behind >= settings.online.every {
                unlearnt = unlearnt.max(behind + settings.model.horizon);
            }
        }
    }
    let fitted = if model.start.members().is_some() { Ensemble::MEMORY } else { 0 };
    Ok(unlearnt + fitted + model.memory())
}

/// Forecasts one job of a dataset that holds one run. It goes on from what online tuning had learnt,
/// if the model has stored that.
pub fn predict(
    model: &Model,
    dataset: &Dataset,
    selection: &Selection,
    settings: &Settings,
    context: Context<'_>,
) -> Result<Prediction, Error> {
    let jobs = model.jobs(dataset, selection, settings, &Alone, |job| job.past().len())?;
    let jobs = Vec::from_iter(jobs.own.into_values());
    let [job] = &jobs[..] else {
        return Err(Error::unfit(format!(
            "{} jobs have that workload; choose one with --job N",
            jobs.len()
        )));
    };
    let past = job.past();
    let simulated = &past.started()?.iterations()[past.len() - 1];
    let last = job.entry.last_iteration;
    if simulated.number() < last {
        log::warn!(
            "iterations {} to {last} were predicted or took no time, so the history ends before them",
            simulated.number() + 1
        );
    }

    let mut forecaster = model.forecaster(settings, context)?;
    if let Some(tuned) = model.tuned(settings) {
        tuned.resume(&mut *forecaster, job, &model.store)?;
    } else if model.start.members().is_some() {
        forecaster.start_tuning(past.len());
    }
    let margin = recent_margin(model, &mut *forecaster, past)?.unwrap_or(model.card.margins[0]);
    // Neither fitting nor reading the ports is part of the forward pass.
    if settings.model.kind.learns() {
        model.start_for(settings).prepare(past);
    }
    past.port_windows(settings.model.t_in_gnn)?;
    let clock = Instant::now();
    let mut steps = forecaster.forecast(past)?.steps;
    let seconds = clock.elapsed().as_secs_f64();

    let sampling = job.run.sampling.as_ref();
    Ok(Prediction {
        run: job.run.name.clone(),
        job: job.entry.job,
        iteration: last + 1,
        predicted_ns: steps.remove(0),
        interval_factor: margin.exp(),
        later_ns: steps,
        sample_age_ns: sampling.map(|sampling| (simulated.end_ns() - sampling.end_ns).max(0.0)),
        covered: model.card.counters.is_empty() || past.is_sampled(),
        seconds,
    })
}

/// The margin that the job's own last errors give. A network has learnt from those iterations, and
/// so has the ridge of format 1: their errors there would be too small.
fn recent_margin(
    model: &Model,
    forecaster: &mut dyn Forecaster,
    past: Past<'_>,
) -> Result<Option<f64>, Error> {
    if model.card.has_network() || model.start.members().is_none() {
        return Ok(None);
    }
    let mut errors = Vec::new();
    for origin in past.len().saturating_sub(MEMORY).max(2)..past.len() {
        let forecast = forecaster.forecast(past.until(origin))?;
        errors.push(log_errors(&forecast.steps[0], past.iterations()[origin].durations_ns()));
    }
    Ok(margin(&errors))
}
