//! The network's training loop, with early stopping and checkpoints.

use std::time::Instant;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use smart_model::{Dropout, Weights};

use crate::blend::Blend;
use crate::checkpoint::{Checkpoints, Progress};
use crate::forecaster::{Forecaster, Job, Lesson, Parts};
use crate::series::splits;
use crate::{Card, Epoch, Error, Settings};

const WARM_UP_STEPS: f64 = 8.0;

/// Leaves the network with the weights that did best on validation, and `card` with their blend.
pub(crate) fn fit_network(
    forecaster: &mut Forecaster<'_>,
    jobs: &[Job<'_>],
    card: &mut Card,
    checkpoints: &mut Checkpoints<'_>,
    epochs: &mut Vec<Epoch>,
) -> Result<(), Error> {
    let Some(learner) = forecaster.learner.as_deref_mut() else { return Ok(()) };
    let (progress, best) = checkpoints.resume(learner, card)?;
    card.parameters = best.count();
    let (train, config) = (&forecaster.settings.train, &forecaster.settings.model);
    let windows =
        jobs.iter().flat_map(|job| job.series.training(config.t_in_llm).map(move |at| (job, at)));
    if forecaster.context.processes.count() > train.batch {
        log::warn!("train.batch is {}, so the processes beyond that number are idle", train.batch);
    }
    let windows = windows.collect();
    let mut training =
        Training { forecaster, windows, checkpoints, progress, best, saved: Instant::now() };
    let result = training.run(jobs, card);
    let Training { progress, best, .. } = training;
    (card.blend, *epochs) = (progress.blend, progress.epochs);
    forecaster.learner.iter_mut().for_each(|learner| learner.restore(&best));
    result
}

struct Training<'a, 'f> {
    forecaster: &'a mut Forecaster<'f>,
    windows: Vec<(&'a Job<'a>, usize)>,
    checkpoints: &'a Checkpoints<'a>,
    progress: Progress,
    best: Weights,
    /// When the last checkpoint was written.
    saved: Instant,
}

impl Training<'_, '_> {
    fn run(&mut self, jobs: &[Job<'_>], card: &Card) -> Result<(), Error> {
        let train = &self.forecaster.settings.train;
        for epoch in self.progress.epochs.len() + 1..=train.epochs {
            // The first epoch need not beat the linear predictor: online tuning may yet use it.
            let best = self.progress.best_epoch();
            if train.patience > 0 && epoch > best + train.patience {
                log::info!("stopping early: epoch {best} was the best");
                break;
            }
            let (train_loss, windows) = (100.0 * self.epoch(epoch)?, self.windows.len());
            let (validation_mape, blend) = validate(self.forecaster, jobs, card)?;
            let progress = &mut self.progress;
            let seconds = std::mem::take(&mut progress.seconds);
            log::info!(
                "epoch {epoch}: training {train_loss:.3} %, validation {validation_mape:.3} %, \
                 {windows} windows in {seconds:.1} s"
            );
            progress.epochs.push(Epoch { epoch, train_loss, validation_mape, windows, seconds });
            (progress.steps, progress.loss) = (0, 0.0);
            if let Some(learner) =
                self.forecaster.learner.as_ref().filter(|_| progress.best_epoch() == epoch)
            {
                (self.best, progress.blend) = (learner.weights(), blend);
            }
            self.checkpoint(true)?;
        }
        Ok(())
    }

    /// The rest of one pass over the windows. Returns their mean relative error.
    ///
    /// The windows are cut into one stretch for each place in a batch, and a step takes one window
    /// of each. So the batches do not depend on the processes, and each reads only its stretches.
    fn epoch(&mut self, epoch: usize) -> Result<f64, Error> {
        let (Settings { train, model: config, .. }, context) =
            (self.forecaster.settings, self.forecaster.context);
        let (count, batch) = (self.windows.len(), train.batch.min(self.windows.len()));
        let stretch = |place: usize| {
            let mut own: Vec<usize> =
                (place * count / batch..(place + 1) * count / batch).collect();
            own.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(derive(
                train.seed,
                [0, epoch, place],
            )));
            own
        };
        let stretches: Vec<Vec<usize>> = context.share(batch).map(stretch).collect();
        let steps = count.div_ceil(batch);
        for step in self.progress.steps..steps {
            let clock = Instant::now();
            let lesson = |&at: &usize| {
                let (job, origin) = self.windows[at];
                let dropout = Dropout {
                    rate: train.dropout as f32,
                    seed: derive(train.seed, [1, epoch, at]),
                };
                let parts = Parts::linear(&self.forecaster.linear, job, config, origin);
                Lesson { job, parts, known: splits(job.series.len()).0, dropout: Some(dropout) }
            };
            let lessons: Vec<Lesson<'_>> =
                stretches.iter().filter_map(|own| own.get(step)).map(lesson).collect();
            let done = ((epoch - 1) * steps + step) as f64;
            let cosine = (std::f64::consts::PI * done / (train.epochs * steps) as f64).cos();
            let rate = train.learning_rate
                * ((done + 1.0) / WARM_UP_STEPS).min(1.0)
                * (0.55 + 0.45 * cosine);
            let progress = &mut self.progress;
            progress.loss += self.forecaster.learn(&lessons, batch, progress.blend[0], rate)?;
            if !progress.loss.is_finite() {
                return Err(Error::Diverged(format!("in step {} of epoch {epoch}", step + 1)));
            }
            progress.steps = step + 1;
            progress.seconds += clock.elapsed().as_secs_f64();
            (context.progress)(&format!("epoch {epoch}"), (step + 1) as f64 / steps as f64);
            self.checkpoint(false)?;
        }
        Ok(self.progress.loss * batch as f64 / count as f64)
    }

    /// Writes a checkpoint if one is due, or if any process was asked to stop. Then all stop.
    fn checkpoint(&mut self, is_due: bool) -> Result<(), Error> {
        let Forecaster { settings, context, learner, .. } = &*self.forecaster;
        let is_old = self.saved.elapsed().as_secs_f64() >= settings.train.checkpoint_seconds;
        let [is_due, is_stopped] = context.anywhere([is_due || is_old, (context.is_stopped)()]);
        if let Some(learner) = learner.as_deref().filter(|_| is_due || is_stopped) {
            self.checkpoints.save(learner, (&self.progress, &self.best), *context)?;
            self.saved = Instant::now();
        }
        match is_stopped {
            true => Err(Error::Stopped(format!("with a checkpoint {}", self.progress.place()))),
            false => Ok(()),
        }
    }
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
