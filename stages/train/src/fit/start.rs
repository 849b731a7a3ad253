//! The model before any epoch: its scaler, its experience, and how good it is without a network.

use smart_dataset::{Counter, Store};
use smart_forecast::intervals::{MEMORY, log_errors, margin};
use smart_forecast::kinds::{Experience, LagRidge, Members, Start, TrainingJob};
use smart_forecast::statistics::mean;
use smart_forecast::{Additive, Blend, Forecaster, Past, Shape};
use smart_model::{Branch, Kind, StartFrom};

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
    is_format_1: bool,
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
            // A held-out job's are found as `evaluate` finds them: before its first forecast.
            let first_origin = job.spans.test.start + 1 - config.horizon;
            let until = if job.is_held_out() { first_origin } else { job.spans.training.end };
            let source = RegionSource { known: &[], until };
            let found = network.add_to(job, roll_ups, has_regions.then_some(source))?;
            regions.extend(found.filter(|_| !job.is_held_out()));
        }
    }

    let jobs: Vec<&Job<'_>> = jobs.iter().filter(|job| !job.is_held_out()).collect();
    let known: Vec<Past<'_>> = jobs.iter().map(|job| job.training()).collect();
    let shape = Shape::of(config, names.len());
    let start = if is_format_1 {
        lags(&jobs, shape)
    } else {
        Start::Members(Members::new(config.kind, shape, Experience::of(&known)))
    };
    // A network starts from the ridge, so those two share what they work out.
    let is_ridge = !matches!(config.kind, Kind::Auto | Kind::Trees);
    let ridge = if is_ridge { start.clone() } else { start.of_kind(Kind::Ridge) };

    // Errors are those of a job that is followed, which no fit has seen.
    let following = |start: &Start| {
        let mut start = start.clone();
        start.follow(if config.kind.learns() { settings.online.every } else { 0 });
        start
    };
    let spread = training_error(&following(&start), &jobs, config.t_in_llm);
    let mut blend = vec![f64::from(config.start == StartFrom::None); 1 + config.network().len()];
    blend[0] = 0.0;

    let card = ModelCard {
        format_version: FORMAT_VERSION,
        provenance,
        settings: settings.clone(),
        counters: names,
        parameters: 0,
        blend,
        spread,
        margins: Vec::new(),
        first_margins: Vec::new(),
    };
    let signatures = jobs.iter().map(|job| job.signature()).collect();
    let (weights, tuned, store) = (None, None, out.clone());
    let mut model =
        Model { card, scaler, start, ridge, signatures, regions, weights, tuned, store };
    // The roll-ups have no weight yet, so a ridge's margins are those of the durations alone.
    let mut forecaster = model.without_network(config.kind, &following(&model.start), settings);
    model.card.first_margins = training_margins(&mut *forecaster, &jobs, config.horizon)?;
    model.card.margins.clone_from(&model.card.first_margins);
    model.card.blend[0] = roll_up_weight(&following(&model.ridge), &jobs, spread);
    Ok(model)
}

/// The ridge of format 1.
fn lags(jobs: &[&Job<'_>], shape: Shape) -> Start {
    let jobs = jobs.iter().map(|job| TrainingJob {
        past: job.past().until(job.spans.validation.end),
        training: job.spans.training_origins(shape.history),
        validation: job.spans.validation.clone(),
    });
    Start::Lags(LagRidge::fit(shape, &Vec::from_iter(jobs)))
}

/// The mean relative error over each job's training windows.
fn training_error(start: &Start, jobs: &[&Job<'_>], history: usize) -> f64 {
    let errors = jobs.iter().flat_map(|job| {
        let known = job.training();
        let origins = job.spans.training_origins(history.min(known.len() - 2));
        origins.map(move |origin| start.predict(known.until(origin)).error(&[], known))
    });
    mean(errors).clamp(1e-4, 1.0)
}

/// The weight that validation gives the roll-ups.
fn roll_up_weight(ridge: &Start, jobs: &[&Job<'_>], spread: f64) -> f64 {
    let mut blend = Blend::uniform(1, spread);
    for job in jobs {
        let known = job.past().until(job.spans.validation.end);
        for origin in job.spans.validation.clone() {
            let forecast = ridge.predict(known.until(origin));
            blend.observe(1.0, |weights| forecast.error(weights, known));
        }
    }
    blend.weights()[0]
}

/// By step of the horizon, the margin of the last training errors, or the largest if they are few.
fn training_margins(
    forecaster: &mut dyn Forecaster,
    jobs: &[&Job<'_>],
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
