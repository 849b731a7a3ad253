//! Training: the linear predictor, then the network on what that leaves.

use std::time::Instant;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use smart_dataset::{Dataset, Store};
use smart_model::{Config, Dropout, Kind};

use crate::blend::Blend;
use crate::evaluate::{self, Scored};
use crate::forecaster::{Forecaster, Job, Lesson, Parts};
use crate::linear::Linear;
use crate::saved::{FORMAT_VERSION, Fitted};
use crate::scaler::{Aggregates, Scaler};
use crate::select::Chosen;
use crate::series::{Series, splits};
use crate::{Card, Context, Epoch, Error, Metrics, Model, Provenance, Selection, Settings};

const MIN_WINDOWS: usize = 4;
const WARM_UP_STEPS: f64 = 8.0;

/// Trains a model, evaluates it, and stores both results in `out`.
pub fn train(
    dataset: &Dataset,
    selection: &Selection,
    settings: &Settings,
    out: &Store,
    context: Context<'_>,
) -> Result<Metrics, Error> {
    settings.check()?;
    let config = &settings.model;
    let chosen = long_enough(selection.resolve(dataset)?, config)?;
    let series = chosen.iter().map(|&chosen| Series::load(&dataset.store, chosen));
    let series = series.collect::<Result<Vec<_>, _>>()?;
    let scaler = fit_scaler(&dataset.store, &chosen, &series, config.kind)?;
    let jobs =
        series.into_iter().map(|series| Job::load(&dataset.store, series, config, scaler.as_ref()));
    let jobs = jobs.collect::<Result<Vec<_>, _>>()?;
    let linear = Linear::fit(&jobs, config);
    let (spread, mix) = weigh_linear(&linear, &jobs, config);
    let card = Card {
        format_version: FORMAT_VERSION,
        provenance: Provenance::of(dataset, &chosen),
        settings: settings.clone(),
        counters: scaler
            .iter()
            .flat_map(|s| &s.counters)
            .map(|counter| counter.name.clone())
            .collect(),
        parameters: 0,
        blend: std::iter::once(mix).chain(config.kind.branches().iter().map(|_| 0.0)).collect(),
        spread,
        margins: vec![None; config.horizon],
    };
    let fitted = Fitted { format_version: FORMAT_VERSION, scaler, linear };
    let mut model = Model { card, fitted, store: out.clone() };

    let mut card = model.card.clone();
    let mut forecaster =
        model.forecaster(dataset, settings, context, model.learner(settings, context)?);
    let mut epochs = Vec::new();
    let scored = fit_network(&mut forecaster, &jobs, &mut card, &mut epochs)
        .and_then(|()| Scored::new(&mut forecaster, &jobs, &card));
    let learner = forecaster.learner;
    if let Ok(scored) = &scored {
        card.margins = scored.margins();
    }
    model.card = card;
    if context.is_first() && matches!(scored, Ok(_) | Err(Error::Diverged(_))) {
        model.save(learner.as_deref())?;
    }
    let scored = scored.map_err(|error| match error {
        Error::Diverged(place) => Error::Diverged(format!(
            "{place}; {out} holds the best model before that. Try a lower train.learning_rate"
        )),
        other => other,
    })?;
    let metrics = scored.metrics(&model.card, settings, model.card.provenance.clone(), epochs);
    evaluate::store(&scored, &metrics, out, context)?;
    Ok(metrics)
}

/// Leaves out the jobs that are too short, unless they are all there is.
fn long_enough<'a>(chosen: Vec<Chosen<'a>>, config: &Config) -> Result<Vec<Chosen<'a>>, Error> {
    let steps = if config.kind.needs_ports() { config.t_in_gnn } else { 0 };
    let history =
        if matches!(config.kind, Kind::Last | Kind::Mean) { 0 } else { config.t_in_llm.max(steps) };
    let needed =
        (0..).find(|&n| splits(n).0 >= history + MIN_WINDOWS + config.horizon).unwrap_or(0);
    let (long, short): (Vec<_>, Vec<_>) =
        chosen.into_iter().partition(|(_, job)| job.iterations >= needed);
    for (run, job) in short {
        let text = format!(
            "run {} job {} has {} iterations, and training with a history of {history} needs {needed}",
            run.name, job.job, job.iterations
        );
        if long.is_empty() {
            return Err(Error::TooShort(format!(
                "{text}; lower model.t_in_llm, or simulate longer"
            )));
        }
        log::warn!("{text}; skipped");
    }
    Ok(long)
}

/// The scaler of the port features; none for a model that reads none.
fn fit_scaler(
    store: &Store,
    chosen: &[Chosen<'_>],
    series: &[Series<'_>],
    kind: Kind,
) -> Result<Option<Scaler>, Error> {
    let counters = Scaler::shared_counters(chosen);
    if counters.is_empty() && kind.needs_ports() {
        let cause = match chosen.iter().find(|(run, _)| run.sampling.is_none()) {
            Some((run, _)) => format!("run {} has no port samples", run.name),
            None => "the runs have no counter in common".to_owned(),
        };
        let (name, advice) =
            (kind.name(), "use model.kind=llm, lstm or ridge, or pick runs with --run");
        return Err(Error::Request(format!(
            "{cause}, and model.kind={name} reads ports; {advice}"
        )));
    }
    if counters.is_empty() || !(kind.needs_ports() || kind == Kind::Ridge) {
        return Ok(None);
    }
    if chosen.iter().any(|&run| Scaler::shared_counters(&[run]).len() > counters.len()) {
        let names: Vec<&str> = counters.iter().map(|counter| counter.name.as_str()).collect();
        log::warn!(
            "the runs differ in their counters; using those that all have: {}",
            names.join(", ")
        );
    }
    let jobs =
        series.iter().map(|series| Ok((series, Aggregates::load(store, series, &counters)?)));
    let jobs = jobs.collect::<Result<Vec<_>, Error>>()?;
    Ok(Some(Scaler::fit(counters, &jobs)))
}

/// The linear predictor's mean error in training, and the weight of its roll-ups by validation.
fn weigh_linear(linear: &Linear, jobs: &[Job<'_>], config: &Config) -> (f64, f64) {
    let (mut sum, mut count) = (0.0, 0.0);
    for job in jobs {
        let training = job.series.training(config.t_in_llm);
        for origin in training.clone() {
            sum += Parts::linear(linear, job, config, origin).error(&[], &job.series, training.end);
            count += 1.0;
        }
    }
    let spread = (sum / f64::max(count, 1.0)).clamp(1e-4, 1.0);
    let mut blend = Blend::uniform(1, spread);
    for job in jobs {
        for origin in job.series.validation() {
            let parts = Parts::linear(linear, job, config, origin);
            blend.observe(1.0, |mix| parts.error(mix, &job.series, job.series.validation().end));
        }
    }
    (spread, blend.weights()[0])
}

/// Leaves the network with the weights that did best on validation, and `card` with their blend.
fn fit_network(
    forecaster: &mut Forecaster<'_>,
    jobs: &[Job<'_>],
    card: &mut Card,
    epochs: &mut Vec<Epoch>,
) -> Result<(), Error> {
    let Some(mut best) = forecaster.learner.as_ref().map(|learner| learner.weights()) else {
        return Ok(());
    };
    card.parameters = best.count();
    let (train, config) = (&forecaster.settings.train, &forecaster.settings.model);
    let windows =
        jobs.iter().flat_map(|job| job.series.training(config.t_in_llm).map(move |at| (job, at)));
    let windows: Vec<(&Job<'_>, usize)> = windows.collect();
    if forecaster.context.processes.count() > train.batch {
        log::warn!("train.batch is {}, so the processes beyond that number are idle", train.batch);
    }
    let mut run = || {
        // The first epoch need not beat the linear predictor: online tuning may yet find use for it.
        let (mut least, mut since) = (f64::INFINITY, 0);
        for epoch in 1..=train.epochs {
            let start = Instant::now();
            let train_loss = 100.0 * run_epoch(forecaster, &windows, card.blend[0], epoch)?;
            let seconds = start.elapsed().as_secs_f64();
            let (validation_mape, blend) = validate(forecaster, jobs, card)?;
            log::info!(
                "epoch {epoch}: training {train_loss:.3} %, validation {validation_mape:.3} %, {} windows in {seconds:.1} s",
                windows.len()
            );
            epochs.push(Epoch {
                epoch,
                train_loss,
                validation_mape,
                windows: windows.len(),
                seconds,
            });
            since += 1;
            if let Some(learner) = forecaster.learner.as_ref().filter(|_| validation_mape < least) {
                (best, card.blend, least, since) = (learner.weights(), blend, validation_mape, 0);
            } else if since == train.patience {
                log::info!("stopping early: epoch {} was the best", epoch - since);
                break;
            }
        }
        Ok(())
    };
    let result = run();
    forecaster.learner.iter_mut().for_each(|learner| learner.restore(&best));
    result
}

/// One pass over the windows. Returns their mean relative error.
///
/// The windows are cut into one stretch for each place in a batch, and a step takes one window of
/// each. So the batches do not depend on the processes, and each process reads only its stretches.
fn run_epoch(
    forecaster: &mut Forecaster<'_>,
    windows: &[(&Job<'_>, usize)],
    mix: f64,
    epoch: usize,
) -> Result<f64, Error> {
    let (Settings { train, model: config, .. }, context) =
        (forecaster.settings, forecaster.context);
    let batch = train.batch.min(windows.len());
    let stretch = |place: usize| {
        let mut own: Vec<usize> =
            (place * windows.len() / batch..(place + 1) * windows.len() / batch).collect();
        own.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(derive(train.seed, [0, epoch, place])));
        own
    };
    let stretches: Vec<Vec<usize>> = context.share(batch).map(stretch).collect();
    let (steps, mut total) = (windows.len().div_ceil(batch), 0.0);
    for step in 0..steps {
        let lesson = |&at: &usize| {
            let (job, origin) = windows[at];
            let dropout =
                Dropout { rate: train.dropout as f32, seed: derive(train.seed, [1, epoch, at]) };
            let parts = Parts::linear(&forecaster.linear, job, config, origin);
            Lesson { job, parts, known: splits(job.series.len()).0, dropout: Some(dropout) }
        };
        let lessons: Vec<Lesson<'_>> =
            stretches.iter().filter_map(|own| own.get(step)).map(lesson).collect();
        let done = ((epoch - 1) * steps + step) as f64;
        let cosine = (std::f64::consts::PI * done / (train.epochs * steps) as f64).cos();
        let rate =
            train.learning_rate * ((done + 1.0) / WARM_UP_STEPS).min(1.0) * (0.55 + 0.45 * cosine);
        total += forecaster.learn(&lessons, batch, mix, rate)?;
        if !total.is_finite() {
            return Err(Error::Diverged(format!("in step {} of epoch {epoch}", step + 1)));
        }
        (context.progress)(&format!("epoch {epoch}"), (step + 1) as f64 / steps as f64);
    }
    Ok(total * batch as f64 / windows.len() as f64)
}

/// The validation MAPE, with the blend that validation favours.
fn validate(
    forecaster: &mut Forecaster<'_>,
    jobs: &[Job<'_>],
    card: &Card,
) -> Result<(f64, Vec<f64>), Error> {
    let mut forecasts = Vec::new();
    for job in jobs {
        forecasts.extend(
            forecaster
                .forecast(job, job.series.validation())?
                .into_iter()
                .map(|p| (&job.series, p)),
        );
    }
    let mut blend = Blend::uniform(card.blend.len() - 1, card.spread);
    let with_mix = |branches: &[f64]| [&card.blend[..1], branches].concat();
    for (series, parts) in &forecasts {
        blend.observe(1.0, |branches| {
            parts.error(&with_mix(branches), series, series.validation().end)
        });
    }
    let weights = with_mix(&blend.weights());
    let errors = forecasts
        .iter()
        .map(|(series, parts)| parts.error(&weights, series, series.validation().end));
    Ok((100.0 * errors.sum::<f64>() / forecasts.len() as f64, weights))
}

/// A seed for one purpose, by SplitMix64's mixing.
fn derive(seed: u64, path: [usize; 3]) -> u64 {
    let mix = |state: u64| rand::Rng::next_u64(&mut rand_xoshiro::SplitMix64::seed_from_u64(state));
    path.into_iter().fold(mix(seed), |state, part| mix(state ^ part as u64))
}
