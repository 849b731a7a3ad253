//! The model before any epoch: its scaler, its training set, and how good it is without a neural
//! network.

use std::collections::BTreeMap;

use smart_core::Error;
use smart_core::statistics::mean;
use smart_dataset::{Counter, Store};
use smart_forecast::intervals::{MEMORY, log_errors, margin, thinned};
use smart_forecast::kinds::{
    Ensemble, Excerpt, LagRidge, Scaling, Start, TrainingJob, TrainingSet,
};
use smart_forecast::{Additive, Blend, Forecaster, Shape};
use smart_learner::{Branch, Kind, StartFrom};

use crate::data::job::LoadedJob;
use crate::data::jobs::Jobs;
use crate::data::network::{NetworkReader, RegionSource, read_roll_ups};
use crate::data::provenance::Provenance;
use crate::data::regions::JobRegions;
use crate::data::scaler::Scaler;
use crate::data::select::{Chosen, counters_read, warn_of_lacking};
use crate::folder::FORMAT_VERSION;
use crate::folder::card::ModelCard;
use crate::folder::model::Model;
use crate::settings::Settings;

/// Errors are divided by their usual size, so that of an exact job is taken to be this.
const LEAST_ERROR: f64 = 1e-4;

/// The counters that a kind of model reads in these jobs.
pub(super) fn counters(chosen: &[Chosen<'_>], kind: Kind) -> Result<Vec<Counter>, Error> {
    let counters = counters_read(chosen, kind);
    if counters.is_empty() && kind.needs_ports() {
        let cause = match chosen.iter().find(|job| job.run.sampling.is_none()) {
            Some(bare) => format!("run {} has no port samples", bare.run.name),
            None => "the runs have no counter in common".to_owned(),
        };
        return Err(Error::unfit(format!(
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

/// What a model has learnt of the network, and how it reads that of one more job.
#[derive(Default)]
pub(super) struct Machines<'a> {
    scaler: Option<Scaler>,
    regions: Vec<JobRegions>,
    reader: Option<NetworkReader<'a>>,
}

impl<'a> Machines<'a> {
    /// Adds the network in `dataset` to this process's jobs.
    pub(super) fn fit(
        dataset: &'a Store,
        jobs: &mut Jobs<'_, '_>,
        counters: Vec<Counter>,
        settings: &'a Settings,
    ) -> Result<Self, Error> {
        if counters.is_empty() {
            return Ok(Self::default());
        }
        let read = |(&place, job)| Ok((place, read_roll_ups(dataset, job, &counters)?));
        let roll_ups: BTreeMap<_, _> = jobs.own.iter().map(read).collect::<Result<_, Error>>()?;
        let scaler = Scaler::fit(counters, jobs, &roll_ups)?;
        let reader = NetworkReader::new(dataset, scaler.clone(), settings);

        let has_regions = settings.model.kind.network().contains(&Branch::Graph);
        let mut regions = Vec::new();
        for (job, roll_ups) in jobs.own.values_mut().zip(roll_ups.into_values()) {
            let is_held_out = job.spans.is_held_out();
            // A held-out job's are found as `evaluate` finds them: before its first forecast.
            let first_origin = job.spans.test.start + 1 - settings.model.horizon;
            let until = if is_held_out { first_origin } else { job.spans.training.end };
            let source = has_regions.then_some(RegionSource { known: &[], until });
            regions.extend(reader.add_to(job, roll_ups, source)?.filter(|_| !is_held_out));
        }
        Ok(Self {
            scaler: Some(scaler),
            regions: jobs.communicators.gather(Ok(regions))?,
            reader: Some(reader),
        })
    }

    /// Adds the network to a job that another process has fitted it to.
    pub(super) fn add_to(&self, job: &mut LoadedJob<'_>) -> Result<(), Error> {
        let source = RegionSource { known: &self.regions, until: job.spans.training.end };
        let source = (!self.regions.is_empty()).then_some(source);
        self.reader.iter().try_for_each(|reader| reader.read_into(job, source))
    }
}

/// Fits all but the weights of a model for `out`. Given every job as `lags`, it starts from the ridge
/// of format 1.
pub(super) fn fit(
    jobs: &Jobs<'_, '_>,
    Machines { scaler, regions, .. }: &Machines<'_>,
    provenance: Provenance,
    settings: &Settings,
    out: &Store,
    lags: Option<&[LoadedJob<'_>]>,
) -> Result<Model, Error> {
    let config = &settings.model;
    let counters = scaler.iter().flat_map(|scaler| &scaler.counters);
    let names: Vec<String> = counters.map(|counter| counter.name.clone()).collect();
    let trained =
        |before: usize| jobs.outlines[..before].iter().filter(|job| !job.spans.is_held_out());
    let excerpts = jobs.map_trained(|place, job| {
        Ok(Excerpt::of(job.training(), trained(place).count(), jobs.trained()))
    })?;
    let shape = Shape::of(config, names.len());
    let start = match lags {
        Some(jobs) => Start::Lags(lag_ridge(jobs, shape)),
        None => Start::Ensemble(Ensemble::new(config.kind, shape, TrainingSet::of(excerpts))),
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
    let spread = training_error(&following(&start), jobs, config.t_in_llm)?;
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
        unit: None,
        margins: Vec::new(),
        first_margins: Vec::new(),
    };
    let mut model = Model {
        signatures: trained(jobs.outlines.len()).map(|job| job.signature.clone()).collect(),
        scaler: scaler.clone(),
        regions: regions.clone(),
        weights: None,
        tuned: None,
        store: out.clone(),
        card,
        start,
        ridge,
    };
    // The roll-ups have no weight yet, so a ridge's margins are those of the durations alone.
    let mut forecaster = model.without_network(config.kind, &following(&model.start), settings);
    let margins = (0..config.horizon).map(|ahead| training_margin(&mut *forecaster, jobs, ahead));
    model.card.first_margins = margins.collect::<Result<_, _>>()?;
    model.card.margins.clone_from(&model.card.first_margins);
    model.card.blend[0] = roll_up_weight(&following(&model.ridge), jobs, spread)?;
    Ok(model)
}

/// See [`ModelCard::unit`].
pub(super) fn unit(jobs: &Jobs<'_, '_>) -> Result<f64, Error> {
    let variances = jobs.map_trained(|_, job| Ok(Scaling::variance(job.training())))?;
    Ok(mean(variances.into_iter()).sqrt().max(LEAST_ERROR))
}

fn lag_ridge(jobs: &[LoadedJob<'_>], shape: Shape) -> LagRidge {
    let jobs = jobs.iter().map(|job| TrainingJob {
        past: job.past().until(job.spans.validation.end),
        training: job.spans.training_origins(shape.history),
        validation: job.spans.validation.clone(),
    });
    LagRidge::fit(shape, &Vec::from_iter(jobs))
}

/// The mean relative error over the training windows.
fn training_error(start: &Start, jobs: &Jobs<'_, '_>, history: usize) -> Result<f64, Error> {
    let errors = jobs.map_trained(|_, job| {
        let known = job.training();
        let origins = job.spans.training_origins(history.min(known.len() - 2));
        Ok(Vec::from_iter(
            origins.map(|origin| start.predict_start(known.until(origin)).error(&[], known)),
        ))
    })?;
    Ok(mean(errors.into_iter().flatten()).clamp(LEAST_ERROR, 1.0))
}

/// The weight that validation gives the roll-ups.
fn roll_up_weight(ridge: &Start, jobs: &Jobs<'_, '_>, spread: f64) -> Result<f64, Error> {
    let evidence = jobs.map_trained(|_, job| {
        let mut blend = Blend::uniform(1, spread);
        let known = job.past().until(job.spans.validation.end);
        for origin in job.spans.validation.clone() {
            let forecast = ridge.predict(known.until(origin));
            blend.observe(1.0, |weights| forecast.error(weights, known));
        }
        Ok(blend)
    })?;
    Ok(evidence.into_iter().fold(Blend::uniform(1, spread), Blend::join).weights()[0])
}

/// The margin of each job's last training errors, or the largest if they are few.
fn training_margin(
    forecaster: &mut dyn Forecaster,
    jobs: &Jobs<'_, '_>,
    ahead: usize,
) -> Result<f64, Error> {
    let of_job = |_, job: &LoadedJob<'_>| {
        let end = job.spans.training.end - ahead;
        let error = |origin: usize| {
            let forecast = forecaster.forecast(job.past().until(origin))?;
            let actual = job.past().iterations()[origin + ahead].durations_ns();
            Ok(thinned(&log_errors(&forecast.steps[ahead], actual)))
        };
        let origins = end.saturating_sub(MEMORY.div_ceil(jobs.trained())).max(2)..end;
        origins.map(error).collect::<Result<Vec<_>, Error>>()
    };
    let errors = jobs.map_trained(of_job)?.concat();
    Ok(margin(&errors).unwrap_or_else(|| errors.iter().flatten().copied().fold(0.0, f64::max)))
}
