//! The network's training loop, with early stopping.

use std::time::Instant;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use smart_model::Dropout;

use crate::blend::Blend;
use crate::forecaster::{Forecaster, Job, Lesson, Parts};
use crate::series::splits;
use crate::{Card, Epoch, Error, Settings};

const WARM_UP_STEPS: f64 = 8.0;

/// Leaves the network with the weights that did best on validation, and `card` with their blend.
pub(crate) fn fit_network(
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
