//! Fitting the predictor on training iterations, with the penalties that do best on validation.
//!
//! A checkpoint of format 1 does not hold the ridge that its network adds to, so that is fitted again.

use std::ops::Range;

use smart_core::statistics::robust_spread;

use super::inputs::{RANK_INPUTS, rank_inputs};
use super::predictor::{Coefficients, LagRidge, Regressions};
use super::regression::{Observation, Regression};
use crate::features::Shape;
use crate::history::Past;
use crate::kinds::recent::Recent;

const HISTORY_PENALTIES: [f64; 4] = [1.0, 10.0, 100.0, 1000.0];
const NETWORK_PENALTIES: [f64; 3] = [10.0, 100.0, 1000.0];
const CONSTANT_PENALTY: f64 = 1.0;
const RANK_PENALTY: f64 = 10.0;
/// These bound the time of a fit.
const MAX_TARGETS: usize = 4096;
const MAX_RANK_TARGETS: usize = 4 * MAX_TARGETS;

/// A job to fit on.
#[derive(Clone)]
pub struct TrainingJob<'a> {
    /// Up to the end of validation.
    pub past: Past<'a>,
    /// The positions that training forecasts from, all above 0.
    pub training: Range<usize>,
    /// The positions that choose the penalties.
    pub validation: Range<usize>,
}

/// An iteration whose level is to be explained.
#[derive(Clone, Copy)]
struct Target<'a> {
    job: Past<'a>,
    position: usize,
}

impl LagRidge {
    /// Fits one for every step of the horizon.
    pub fn fit(shape: Shape, jobs: &[TrainingJob<'_>]) -> Self {
        let mut jumps = Vec::new();
        let mut deviations = Vec::new();
        for TrainingJob { past, training, .. } in jobs {
            for position in training.clone() {
                let iteration = &past.iterations()[position];
                let recent = Recent::of(past.until(position), shape.history, f64::INFINITY);
                jumps.push(iteration.level() - recent.base);
                deviations.extend((0..past.ranks()).map(|rank| iteration.deviation(rank)));
            }
        }
        let coefficients = Coefficients {
            spread: robust_spread(jumps.into_iter()),
            rank_spread: robust_spread(deviations.into_iter()),
            steps: Vec::new(),
        };

        let mut ridge = Self { shape, coefficients };
        ridge.coefficients.steps =
            (0..shape.horizon).map(|ahead| ridge.fit_step(jobs, ahead)).collect();
        ridge
    }

    fn fit_step(&self, jobs: &[TrainingJob<'_>], ahead: usize) -> Regressions {
        let training = targets(jobs, ahead, |job| job.training.start + ahead..job.training.end);
        let validation = targets(jobs, ahead, |job| job.validation.clone());
        let observe = |target: &Target<'_>| self.observation(target.job, target.position, ahead);
        let seen: Vec<Observation> = training.iter().map(observe).collect();
        let unseen: Vec<Observation> = validation.iter().map(observe).collect();

        let alone = HISTORY_PENALTIES.map(|history| self.penalties(history, None));
        let with_network = HISTORY_PENALTIES.into_iter().flat_map(|history| {
            NETWORK_PENALTIES.map(|network| self.penalties(history, Some(network)))
        });
        Regressions {
            history: self.best(alone.into_iter(), &seen, &unseen),
            with_network: (self.shape.counters > 0)
                .then(|| self.best(with_network, &seen, &unseen)),
            ranks: self.fit_ranks(&training, ahead),
        }
    }

    /// One for each input that a regression is to read.
    fn penalties(&self, history: f64, network: Option<f64>) -> Vec<f64> {
        let mut penalties = vec![history; self.shape.history_inputs()];
        penalties[0] = CONSTANT_PENALTY;
        if let Some(network) = network {
            penalties.resize(self.shape.all_inputs(), network);
        }
        penalties
    }

    /// The fit to `training` whose relative error on `validation` is least.
    fn best(
        &self,
        candidates: impl Iterator<Item = Vec<f64>>,
        training: &[Observation],
        validation: &[Observation],
    ) -> Regression {
        let fits = candidates.map(|penalties| {
            let fit = Regression::fit(training, penalties);
            let log_errors = validation.iter().map(|next| -fit.residual(next) * self.spread());
            (log_errors.map(|error| error.exp_m1().abs()).sum::<f64>(), fit)
        });
        fits.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are penalties to try").1
    }

    fn fit_ranks(&self, targets: &[Target<'_>], ahead: usize) -> Regression {
        let spread = self.coefficients.rank_spread;
        let ranks: usize = targets.iter().map(|target| target.job.ranks()).sum();
        let stride = (ranks / MAX_RANK_TARGETS).max(1);

        let mut observations = Vec::new();
        for (nth, &Target { job, position }) in targets.iter().enumerate() {
            let recent = self.recent(job.until(position - ahead));
            for rank in (nth % stride..job.ranks()).step_by(stride) {
                observations.push(Observation {
                    inputs: rank_inputs(&recent, rank, spread).to_vec(),
                    target: job.iterations()[position].deviation(rank) / spread,
                });
            }
        }
        Regression::fit(&observations, vec![RANK_PENALTY; RANK_INPUTS])
    }
}

/// At most [`MAX_TARGETS`] of each job's `span`. They are spread by the golden ratio, which falls
/// in step with no job's period.
fn targets<'a>(
    jobs: &[TrainingJob<'a>],
    ahead: usize,
    span: impl Fn(&TrainingJob<'a>) -> Range<usize>,
) -> Vec<Target<'a>> {
    let mut all = Vec::new();
    for job in jobs {
        let positions = span(job).filter(|&position| position > ahead);
        all.extend(positions.map(|position| Target { job: job.past, position }));
    }
    let share = MAX_TARGETS as f64 / all.len() as f64;
    let is_kept = |nth: usize| (nth as f64 * 0.618_033_988_749_895).fract() < share;
    (0..all.len()).filter(|&nth| is_kept(nth)).map(|nth| all[nth]).collect()
}
