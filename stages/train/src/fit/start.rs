//! The model before any epoch: its scaler, its linear predictor, and how good that is.

use smart_dataset::{Counter, Store};
use smart_forecast::intervals::{MEMORY, log_errors, margin};
use smart_forecast::kinds::{Ridge, Shape, TrainingJob};
use smart_forecast::{Blend, Forecaster};
use smart_model::{Branch, Kind};

use crate::data::job::Job;
use crate::data::network::{NetworkReader, RegionSource, read_roll_ups};
use crate::data::provenance::Provenance;
use crate::data::scaler::Scaler;
use crate::data::select::{Chosen, counters_read, warn_of_lacking};
use crate::error::Error;
use crate::folder::FORMAT_VERSION;
use crate::folder::card::ModelCard;
use crate::folder::model::Model;
use crate::settings::Settings;

/// The counters that a kind of model reads in these jobs.
pub(super) fn counters(chosen: &[Chosen<'_>], kind: Kind) -> Result<Vec<Counter>, Error> {
    let counters = counters_read(chosen, kind);
    if counters.is_empty() && kind.needs_ports() {
        let cause = match chosen.iter().find(|job| job.run.sampling.is_none()) {
            Some(bare) => format!("run {} has no port samples", bare.run.name),
            None => "the runs have no counter in common".to_owned(),
        };
        return Err(Error::Request(format!(
            "{cause}, and model.kind={} reads ports; use model.kind=llm, lstm or ridge, or pick \
             runs with --run",
            kind.name()
        )));
    }
    warn_of_lacking(chosen, &Vec::from_iter(counters.iter().map(|counter| counter.name.clone())));
    if kind.needs_ports() && chosen.iter().any(|job| job.counters().len() > counters.len()) {
        let names: Vec<&str> = counters.iter().map(|counter| counter.name.as_str()).collect();
        let names = names.join(", ");
        log::warn!("the runs differ in their counters; using those that all have: [{names}]");
    }
    Ok(counters)
}

/// Adds the network in `dataset` to the jobs, and fits all but the weights of a model for `out`.
pub(super) fn fit(
    dataset: &Store,
    jobs: &mut [Job<'_>],
    counters: Vec<Counter>,
    provenance: Provenance,
    settings: &Settings,
    out: &Store,
) -> Result<Model, Error> {
    let config = &settings.model;
    let names: Vec<String> = counters.iter().map(|counter| counter.name.clone()).collect();
    let mut scaler = None;
    let mut regions = Vec::new();
    if !counters.is_empty() {
        let roll_ups = jobs.iter().map(|job| read_roll_ups(dataset, job, &counters));
        let roll_ups: Vec<_> = roll_ups.collect::<Result<_, _>>()?;
        let scaler = scaler.insert(Scaler::fit(counters, jobs, &roll_ups));
        let network = NetworkReader::new(dataset, scaler, settings);
        let has_regions = config.kind.network().contains(&Branch::Graph);
        for (job, roll_ups) in jobs.iter_mut().zip(roll_ups) {
            let source = RegionSource { known: &[], until: job.spans.training.end };
            regions.extend(network.add_to(job, roll_ups, has_regions.then_some(source))?);
        }
    }

    let training: Vec<TrainingJob<'_>> = (jobs.iter())
        .map(|job| TrainingJob {
            past: job.past().until(job.spans.validation.end),
            training: job.spans.training_origins(config.t_in_llm),
            validation: job.spans.validation.clone(),
        })
        .collect();
    let ridge = Ridge::fit(Shape::of(config, names.len()), &training);
    let spread = training_error(&ridge, &training);

    let card = ModelCard {
        format_version: FORMAT_VERSION,
        provenance,
        settings: settings.clone(),
        counters: names,
        parameters: 0,
        blend: vec![0.0; 1 + config.kind.network().len()],
        spread,
        margins: Vec::new(),
        first_margins: Vec::new(),
    };
    let mut model =
        Model { card, scaler, ridge, regions, weights: None, tuned: None, store: out.clone() };
    // No addition has any weight yet, so these are the margins of the durations alone.
    model.card.first_margins =
        training_margins(&mut *model.without_network(config.kind, settings), jobs, config.horizon)?;
    model.card.margins.clone_from(&model.card.first_margins);
    model.card.blend[0] = roll_up_weight(&model.ridge, &training, spread);
    Ok(model)
}

/// The mean relative error of the linear predictor without the roll-ups.
fn training_error(ridge: &Ridge, jobs: &[TrainingJob<'_>]) -> f64 {
    let mut errors = Vec::new();
    for job in jobs {
        let known = job.past.until(job.training.end);
        let forecasts = job.training.clone().map(|origin| ridge.predict(known.until(origin)));
        errors.extend(forecasts.map(|forecast| forecast.error(&[], known)));
    }
    (errors.iter().sum::<f64>() / errors.len().max(1) as f64).clamp(1e-4, 1.0)
}

/// The weight that validation gives the roll-ups.
fn roll_up_weight(ridge: &Ridge, jobs: &[TrainingJob<'_>], spread: f64) -> f64 {
    let mut blend = Blend::uniform(1, spread);
    for job in jobs {
        for origin in job.validation.clone() {
            let forecast = ridge.predict(job.past.until(origin));
            blend.observe(1.0, |weights| forecast.error(weights, job.past));
        }
    }
    blend.weights()[0]
}

/// By step of the horizon, the margin of the last training errors, or the largest if they are few.
fn training_margins(
    forecaster: &mut dyn Forecaster,
    jobs: &[Job<'_>],
    horizon: usize,
) -> Result<Vec<f64>, Error> {
    let mut margins = Vec::new();
    for ahead in 0..horizon {
        let mut errors = Vec::new();
        for job in jobs {
            let end = job.spans.training.end - ahead;
            for origin in end.saturating_sub(MEMORY).max(2)..end {
                let forecast = forecaster.forecast(job.past().until(origin))?;
                let actual = job.past().iterations()[origin + ahead].durations_ns();
                errors.push(log_errors(&forecast.steps[ahead], actual));
            }
        }
        let largest = || errors.iter().flatten().copied().fold(0.0, f64::max);
        margins.push(margin(&errors).unwrap_or_else(largest));
    }
    Ok(margins)
}
