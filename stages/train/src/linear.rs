//! The linear predictor: every network's starting point, and the `ridge` baseline.
//!
//! It forecasts the log of the ranks' mean duration from the job's history, again with the
//! network's roll-ups beside that, and each rank's distance from the mean from how far it lags.

use serde::{Deserialize, Serialize};
use smart_dataset::tables::STATS;
use smart_dataset::tables::aggregates::LinkClass;
use smart_model::Config;

use crate::forecaster::Job;
use crate::history::{History, robust_spread};
use crate::ridge::{Ridge, Row};
use crate::series::{before, splits};

/// Each level enters cut off at these sizes, so that spikes and noise get their own coefficients.
const CLIPS: [f64; 3] = [1.0, 3.0, 100.0];
const HISTORY_PENALTIES: [f64; 4] = [1.0, 10.0, 100.0, 1000.0];
const NETWORK_PENALTIES: [f64; 3] = [10.0, 100.0, 1000.0];
/// Mean, max and last.
const NETWORK_STATS: [usize; 3] = [0, 2, 5];
/// These bound the size of the regression.
const MAX_STEPS: usize = 4;
const MAX_COUNTERS: usize = 16;
const MAX_LEVELS: usize = 64;
const MAX_ROWS: usize = 4096;
const RANK_INPUTS: usize = 5;

/// The predictor, for every step of the horizon.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Linear {
    /// The usual distance of a level from the median before it.
    pub(crate) spread: f64,
    /// The usual distance of a rank from the level.
    rank_spread: f64,
    steps: Vec<Step>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Step {
    history: Ridge,
    with_network: Option<Ridge>,
    ranks: Ridge,
}

impl Linear {
    /// Fits on the training windows, with the penalties that do best on validation.
    pub(crate) fn fit(jobs: &[Job<'_>], config: &Config) -> Self {
        let training = |job: &Job<'_>| job.series.training(config.t_in_llm);
        let origins = || jobs.iter().flat_map(|job| training(job).map(move |at| (&job.series, at)));
        let jumps = origins().map(|(series, at)| {
            series.levels[at] - History::at(series, at, config.t_in_llm, f64::INFINITY).base
        });
        let deviations = origins()
            .flat_map(|(s, at)| s.durations(at).iter().map(move |d| d.ln() - s.levels[at]));
        let (spread, rank_spread) = (robust_spread(jumps), robust_spread(deviations));
        let mut linear = Self { spread, rank_spread, steps: Vec::new() };
        linear.steps =
            (0..config.horizon).map(|ahead| linear.fit_step(jobs, config, ahead)).collect();
        linear
    }

    fn fit_step(&self, jobs: &[Job<'_>], config: &Config, ahead: usize) -> Step {
        let origins = |validation: bool| {
            let of_job = |job: &Job<'_>| {
                let training = job.series.training(config.t_in_llm);
                let targets = if validation {
                    job.series.validation()
                } else {
                    training.start + ahead..training.end
                };
                targets.filter(move |&target| target > ahead).map(move |target| target - ahead)
            };
            thinned(jobs.iter().flat_map(|job| of_job(job).map(move |at| (job, at))).collect())
        };
        let [training, validation] = [false, true].map(|split| {
            origins(split)
                .into_iter()
                .map(|(job, at)| self.row(job, config, at, ahead))
                .collect::<Vec<Row>>()
        });
        let best = |network: &[f64], inputs: usize| {
            let pairs = HISTORY_PENALTIES
                .iter()
                .flat_map(|&own| network.iter().map(move |&other| (own, other)));
            let fits = pairs.map(|(own, other)| {
                let penalty = |at| {
                    if at == 0 {
                        1.0
                    } else if at < history_inputs(config) {
                        own
                    } else {
                        other
                    }
                };
                let ridge = Ridge::fit(&training, (0..inputs).map(penalty).collect());
                let error =
                    |row: &Row| ((ridge.predict(&row.0) - row.1) * self.spread).exp_m1().abs();
                (validation.iter().map(error).sum::<f64>(), ridge)
            });
            fits.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are penalties to try").1
        };
        let windows = origins(false);
        let stride = (windows.iter().map(|(job, _)| job.series.ranks()).sum::<usize>()
            / (4 * MAX_ROWS))
            .max(1);
        let ranks = windows.iter().enumerate().flat_map(|(nth, &(job, at))| {
            let (series, history) = (&job.series, self.history(job, config, at));
            (nth % stride..series.ranks()).step_by(stride).map(move |rank| {
                let deviation = series.durations(at + ahead)[rank].ln() - series.levels[at + ahead];
                (self.rank_inputs(job, &history, rank).to_vec(), deviation / self.rank_spread)
            })
        });
        let counters = jobs[0]
            .aggregates
            .as_ref()
            .map(|all| all.at(0).len() / LinkClass::ALL.len() / STATS.len());
        Step {
            history: best(&[0.0], history_inputs(config)),
            with_network: counters
                .map(|counters| best(&NETWORK_PENALTIES, all_inputs(config, counters))),
            ranks: Ridge::fit(&ranks.collect::<Vec<_>>(), vec![10.0; RANK_INPUTS]),
        }
    }

    /// Whether it has the shape that these settings and so many counters give.
    pub(crate) fn fits(&self, config: &Config, counters: Option<usize>) -> bool {
        let fits = |step: &Step| {
            let sized = step
                .with_network
                .as_ref()
                .zip(counters)
                .map(|(r, n)| r.has_size(all_inputs(config, n)));
            sized.unwrap_or(step.with_network.is_none())
                && step.history.has_size(history_inputs(config))
                && step.ranks.has_size(RANK_INPUTS)
        };
        self.spread > 0.0
            && self.rank_spread > 0.0
            && self.steps.len() == config.horizon
            && self.steps.iter().all(fits)
    }

    pub(crate) fn history(&self, job: &Job<'_>, config: &Config, origin: usize) -> History {
        History::at(&job.series, origin, config.t_in_llm, self.spread)
    }

    /// The log of each duration from the history alone, and what the roll-ups add to that. Both
    /// are `[rank][horizon]`.
    pub(crate) fn forecast(&self, job: &Job<'_>, config: &Config, origin: usize) -> [Vec<f64>; 2] {
        let history = self.history(job, config, origin);
        let inputs = self.inputs(job, config, &history, origin);
        let level = |step: &Step| {
            let alone = step.history.predict(&inputs);
            let network = step.with_network.as_ref().filter(|_| job.covers(origin));
            (
                alone * self.spread,
                network.map_or(0.0, |ridge| ridge.predict(&inputs) - alone) * self.spread,
            )
        };
        let (levels, additions): (Vec<f64>, Vec<f64>) = self.steps.iter().map(level).unzip();
        let of_rank = |rank| {
            let (own, base) = (self.rank_inputs(job, &history, rank), history.base);
            let steps = self.steps.iter().zip(&levels);
            steps.map(move |(step, level)| {
                base + level + step.ranks.predict(&own) * self.rank_spread
            })
        };
        [(0..job.series.ranks()).flat_map(of_rank).collect(), additions.repeat(job.series.ranks())]
    }

    /// Learns from the iterations at `finished`. What it knew keeps the weight `keep`.
    pub(crate) fn update(
        &mut self,
        job: &Job<'_>,
        config: &Config,
        finished: std::ops::Range<usize>,
        keep: f64,
    ) {
        let first = splits(job.series.len()).0;
        for ahead in 0..self.steps.len() {
            let targets = finished.clone().filter(|&target| target >= first && target > ahead);
            let rows: Vec<Row> =
                targets.map(|target| self.row(job, config, target - ahead, ahead)).collect();
            let Step { history, with_network, .. } = &mut self.steps[ahead];
            std::iter::once(history)
                .chain(with_network)
                .for_each(|ridge| ridge.update(&rows, keep));
        }
    }

    fn row(&self, job: &Job<'_>, config: &Config, origin: usize, ahead: usize) -> Row {
        let history = self.history(job, config, origin);
        let target = (job.series.levels[origin + ahead] - history.base) / self.spread;
        (self.inputs(job, config, &history, origin), target)
    }

    /// A constant, the levels, how far the last rank lags, and the roll-ups. All are relative to
    /// the history, so that the predictor carries over to other runs and machines.
    fn inputs(&self, job: &Job<'_>, config: &Config, history: &History, origin: usize) -> Vec<f64> {
        let levels = &history.levels[history.levels.len().saturating_sub(MAX_LEVELS)..];
        let mut inputs = vec![1.0];
        inputs.extend(
            CLIPS
                .iter()
                .flat_map(|&clip| levels.iter().map(move |z| (z / self.spread).clamp(-clip, clip))),
        );
        let unusual = |value: &dyn Fn(usize) -> f64, steps: usize| {
            let known: Vec<f64> =
                history.positions.iter().map(|&at| value(at)).filter(|v| !v.is_nan()).collect();
            let mean = known.iter().sum::<f64>() / known.len() as f64;
            let distances = before(origin, steps).map(|at| (value(at) - mean).clamp(-4.0, 4.0));
            distances
                .map(|distance| if distance.is_nan() { 0.0 } else { distance })
                .collect::<Vec<_>>()
        };
        let unit = history.base.exp() * self.spread;
        inputs.extend(unusual(
            &|at| job.series.lags(at).iter().copied().fold(0.0, f64::max) / unit,
            2,
        ));
        if let Some(aggregates) = &job.aggregates {
            let features = aggregates.at(0).len() / LinkClass::ALL.len();
            let is_used = |at: &usize| {
                NETWORK_STATS.contains(&(at % STATS.len()))
                    && at % features < MAX_COUNTERS * STATS.len()
            };
            for feature in (0..aggregates.at(0).len()).filter(is_used) {
                inputs.extend(unusual(
                    &|at| aggregates.at(at)[feature].into(),
                    config.t_in_gnn.min(MAX_STEPS),
                ));
            }
        }
        inputs
    }

    /// A rank that finished late has less left to wait for, so its next iteration is shorter.
    fn rank_inputs(&self, job: &Job<'_>, history: &History, rank: usize) -> [f64; RANK_INPUTS] {
        let lag = |&at: &usize| job.series.lags(at)[rank] / history.base.exp();
        let lags: Vec<f64> = history.positions.iter().map(lag).collect();
        let deviations: Vec<f64> = history.deviations(&job.series, rank).collect();
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let last = lags.len() - 1;
        [lags[last], lags[last.saturating_sub(1)], mean(&lags), deviations[last], mean(&deviations)]
            .map(|value| (value / self.rank_spread).clamp(-100.0, 100.0))
    }
}

fn history_inputs(config: &Config) -> usize {
    1 + CLIPS.len() * config.t_in_llm.min(MAX_LEVELS) + 2
}

fn all_inputs(config: &Config, counters: usize) -> usize {
    let features = LinkClass::ALL.len() * counters.min(MAX_COUNTERS) * NETWORK_STATS.len();
    history_inputs(config) + features * config.t_in_gnn.min(MAX_STEPS)
}

/// At most [`MAX_ROWS`], spread by the golden ratio, which falls in step with no job's period.
fn thinned<T>(all: Vec<T>) -> Vec<T> {
    let share = MAX_ROWS as f64 / all.len() as f64;
    let kept = all
        .into_iter()
        .enumerate()
        .filter(|(at, _)| (*at as f64 * 0.618_033_988_749_895).fract() < share);
    kept.map(|(_, item)| item).collect()
}
