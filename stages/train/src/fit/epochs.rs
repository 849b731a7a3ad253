//! The network's training loop, with early stopping and checkpoints.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Instant;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use smart_core::Error;
use smart_core::statistics::mean;
use smart_forecast::kinds::{Batcher, Network, Noise, TrainingWindow};
use smart_forecast::{Additive, Blend, Past};
use smart_learner::{Dropout, Kind, Weights};

use super::pretrain::pretrain;
use super::schedule::Schedule;
use super::seeds::derive;
use super::windows::Windows;
use crate::context::{Context, TRAINING};
use crate::data::jobs::Jobs;
use crate::folder::card::ModelCard;
use crate::folder::checkpoint::{Checkpoints, Progress};
use crate::folder::metrics::Epoch;
use crate::settings::Config;

/// About the share of a training's time that its epochs take. Scoring takes the rest.
pub(super) const EPOCHS_SHARE: f64 = 0.85;
/// The epochs of a short job take less time than their checkpoints would.
const LEAST_CHECKPOINT_SECONDS: f64 = 5.0;
/// `auto` gives its network so many epochs to show a gain on validation.
const PROBE_EPOCHS: usize = 2;
/// The share of the error that it must save, and that over the root of the iterations. A smaller
/// gain comes by luck, from choosing the epoch and the weight on the same iterations.
const CLEAR_GAIN: f64 = 0.02;
const LUCKY_GAIN: f64 = 0.5;

/// Leaves the network with the weights that did best on validation, `card` with their blend, and
/// `epochs` with those that finished. That holds after an error too. Where `auto` gains nothing from
/// its network, the blend is left without one.
pub(super) fn fit_network<'p>(
    network: &mut Network<'p>,
    jobs: &Jobs<'_, 'p>,
    windows: &Windows<'_>,
    card: &mut ModelCard,
    epochs: &mut Vec<Epoch>,
    mut checkpoints: Checkpoints<'_>,
    context: Context<'_>,
) -> Result<(), Error> {
    let config = &card.settings.train;
    if context.processes.count() > config.batch.max(windows.batch) {
        log::warn!("train.batch is {}, so the processes beyond that number are idle", config.batch);
    }
    if windows.batch > config.batch {
        log::info!("a step has {} windows, by train.batch_per_gpu", windows.batch);
    }
    let (progress, best) = checkpoints.resume(&mut *network.learner, card, windows.batch)?;
    network.follow(card.settings.online.every);
    let bar = (network.config.kind == Kind::Auto).then(|| validation_without(network, jobs));
    let validated: usize = jobs.outlines.iter().map(|job| job.spans.validation.len()).sum();
    let gain = CLEAR_GAIN.max(LUCKY_GAIN / (validated as f64).sqrt());
    let bar = bar.transpose()?.map(|mape| (1.0 - gain) * mape);

    let saved = Instant::now();
    let schedule = Schedule::new(card, windows.count, windows.batch);
    let mut training = Training {
        network,
        config,
        schedule,
        context,
        windows,
        checkpoints,
        progress,
        best,
        saved,
        bar,
    };
    let result = training.run(jobs, card);

    let is_kept = training.has_gained();
    let Training { progress, best, .. } = training;
    network.follow(0);
    network.learner.restore(&best);
    if is_kept {
        card.parameters = best.count();
        card.blend = progress.blend;
    } else {
        log::info!("validation shows no gain from a neural network, so the model has none");
        card.blend.truncate(1);
    }
    *epochs = progress.epochs;
    result
}

struct Training<'a, 'p> {
    network: &'a mut Network<'p>,
    config: &'a Config,
    schedule: Schedule,
    context: Context<'a>,
    windows: &'a Windows<'a>,
    checkpoints: Checkpoints<'a>,
    progress: Progress,
    best: Weights,
    /// When the last checkpoint was written.
    saved: Instant,
    /// For `auto`, the validation MAPE that its network must beat.
    bar: Option<f64>,
}

impl<'p> Training<'_, 'p> {
    fn run(&mut self, jobs: &Jobs<'_, 'p>, card: &ModelCard) -> Result<(), Error> {
        if self.progress.epochs.is_empty() && self.progress.steps == 0 && self.config.epochs > 0 {
            pretrain(self.network, card, self.context)?;
        }
        // In order, each fit is made once. The windows come shuffled, and find them made.
        for window in self.windows.shards().flat_map(|(_, shard)| shard) {
            let (known, position) = self.windows.origin(window, jobs);
            self.network.without_branches(known.until(position));
        }

        for epoch in self.progress.epochs.len() + 1..=self.config.epochs {
            if epoch > PROBE_EPOCHS && !self.has_gained() {
                break;
            }
            // The first epoch need not beat the start: online tuning may yet use it.
            if epoch > self.schedule.last_epoch(&self.progress.epochs) {
                let best = self.schedule.best_epoch(&self.progress.epochs);
                log::info!("stopping early: epoch {best} was the best");
                break;
            }
            let train_loss = 100.0 * self.epoch(epoch, jobs)?;
            // What is judged and kept is the running average.
            self.network.learner.swap_average();
            let (validation_mape, blend) = validate(self.network, jobs, card)?;

            let progress = &mut self.progress;
            let windows = self.windows.count;
            let seconds = std::mem::take(&mut progress.seconds);
            log::info!(
                "epoch {epoch}: training {train_loss:.3} %, validation {validation_mape:.3} %, \
                 {windows} windows in {seconds:.1} s"
            );
            progress.epochs.push(Epoch { epoch, train_loss, validation_mape, windows, seconds });
            progress.steps = 0;
            progress.loss = 0.0;
            if self.schedule.best_epoch(&progress.epochs) == epoch {
                self.best = self.network.learner.weights();
                progress.blend = blend;
            }
            self.network.learner.swap_average();

            let is_due =
                epoch == 1 || self.saved.elapsed().as_secs_f64() >= LEAST_CHECKPOINT_SECONDS;
            self.checkpoint(is_due)?;
        }
        Ok(())
    }

    fn has_gained(&self) -> bool {
        let beats = |bar: f64| self.progress.epochs.iter().any(|epoch| epoch.validation_mape < bar);
        self.bar.is_none_or(beats)
    }

    /// The rest of one pass over the windows. Returns their mean relative error.
    fn epoch(&mut self, epoch: usize, jobs: &Jobs<'_, '_>) -> Result<f64, Error> {
        let &Config { seed, dropout, .. } = self.config;
        let &Windows { count, batch, .. } = self.windows;
        let shuffled = |(place, shard): (usize, Range<usize>)| {
            let mut windows: Vec<usize> = shard.collect();
            windows
                .shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(derive(seed, [0, epoch, place])));
            windows
        };
        let shards: Vec<Vec<usize>> = self.windows.shards().map(shuffled).collect();

        let steps = self.schedule.steps;
        let (all, roll_up_weight) = (self.windows, self.progress.blend[0]);
        let (schedule, earlier_steps) = (&self.schedule, (epoch - 1) * steps);
        let noise = schedule.noise(&self.progress.epochs);
        let squared =
            Vec::from_iter((0..=steps).map(|step| schedule.squared(earlier_steps + step)));
        // It finds a step's windows here, and returns what makes their examples on any thread.
        let examples_of = |step: usize| {
            let numbers = shards.iter().filter_map(|shard| shard.get(step));
            let origins = Vec::from_iter(numbers.map(|&window| (window, all.origin(window, jobs))));
            let squared = squared[step];
            move |batcher: Batcher<'_>| {
                let mut windows = Vec::new();
                for (window, (known, position)) in origins {
                    windows.push(TrainingWindow {
                        known,
                        start: batcher.without_branches(known.until(position)),
                        dropout: Some(Dropout {
                            rate: dropout as f32,
                            seed: derive(seed, [1, epoch, window]),
                        }),
                        noise: Noise { seed: derive(seed, [4, epoch, window]), ..noise },
                        squared,
                    });
                }
                batcher.examples(&windows, batch, roll_up_weight)
            }
        };

        let mut prepared = None;
        for step in self.progress.steps..steps {
            let clock = Instant::now();
            let examples = prepared.unwrap_or_else(|| examples_of(step)(self.network.batcher()))?;
            let rate = self.schedule.learning_rate(earlier_steps + step);
            let (loss, next) = self.network.step_beside(&examples, rate, examples_of(step + 1));
            prepared = Some(next);
            self.network.learner.update_average(self.schedule.averaging(earlier_steps + step));

            let progress = &mut self.progress;
            progress.loss += loss;
            if !progress.loss.is_finite() {
                return Err(Error::diverged(format!("in step {} of epoch {epoch}", step + 1)));
            }
            progress.steps = step + 1;
            progress.seconds += clock.elapsed().as_secs_f64();
            // The end is not known, so one more epoch is allowed for than is sure to come.
            let expected = (self.schedule.last_epoch(&progress.epochs) + 1).min(self.config.epochs);
            let done = (earlier_steps + step + 1) as f64 / (expected * steps) as f64;
            (self.context.progress)(TRAINING, EPOCHS_SHARE * done);
            self.checkpoint(false)?;
        }
        Ok(self.progress.loss * batch as f64 / count as f64)
    }

    /// Writes a checkpoint if one is due, or if any process was asked to stop. Then all stop.
    fn checkpoint(&mut self, is_due: bool) -> Result<(), Error> {
        let context = self.context;
        let is_old = self.saved.elapsed().as_secs_f64() >= self.config.checkpoint_seconds;
        let [is_due, is_stopped] = context.anywhere([is_due || is_old, (context.is_stopped)()]);
        if is_due || is_stopped {
            self.network.learner.join_moments(context.processes);
            self.checkpoints.save(
                &mut *self.network.learner,
                &self.progress,
                &self.best,
                context,
            )?;
            self.saved = Instant::now();
        }
        if is_stopped {
            return Err(Error::stopped(format!("with a checkpoint {}", self.progress.place())));
        }
        Ok(())
    }
}

/// The validation MAPE, with the blend that validation favours. The roll-ups keep their weight.
fn validate<'p>(
    network: &mut Network<'p>,
    jobs: &Jobs<'_, 'p>,
    card: &ModelCard,
) -> Result<(f64, Vec<f64>), Error> {
    let with_roll_ups = |branches: &[f64]| [&card.blend[..1], branches].concat();
    let unknown = Blend::uniform(card.blend.len() - 1, card.spread);
    let mut forecasts = BTreeMap::new();
    let all = std::mem::replace(&mut network.processes, jobs.communicators.within);
    let evidence = jobs.map_trained(|place, job| {
        let known = job.past().until(job.spans.validation.end);
        let pasts: Vec<Past<'_>> = job.spans.validation.clone().map(|at| known.until(at)).collect();
        let mut blend = unknown.clone();
        for forecast in &*forecasts.entry(place).or_insert(network.components(&pasts)?) {
            blend.observe(1.0, |branches| forecast.error(&with_roll_ups(branches), known));
        }
        Ok(blend)
    });
    network.processes = all;

    let blend =
        evidence?.into_iter().fold(unknown, Blend::join).with_penalties(network.branch_penalties());
    let weights =
        if network.is_weighed() { with_roll_ups(&blend.weights()) } else { card.blend.clone() };
    let errors = jobs.map_trained(|place, job| {
        let known = job.past().until(job.spans.validation.end);
        Ok(Vec::from_iter(forecasts[&place].iter().map(|forecast| forecast.error(&weights, known))))
    })?;
    Ok((100.0 * mean(errors.into_iter().flatten()), weights))
}

/// The validation MAPE of what a network adds to.
fn validation_without(network: &Network<'_>, jobs: &Jobs<'_, '_>) -> Result<f64, Error> {
    let errors = jobs.map_trained(|_, job| {
        let known = job.past().until(job.spans.validation.end);
        let error = |origin| network.without_branches(known.until(origin)).error(&[], known);
        Ok(Vec::from_iter(job.spans.validation.clone().map(error)))
    })?;
    Ok(100.0 * mean(errors.into_iter().flatten()))
}
