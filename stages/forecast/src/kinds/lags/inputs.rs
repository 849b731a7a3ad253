//! What the regressions read. All of it is relative to the recent past, so that a predictor carries
//! over to other runs and machines.

use smart_core::LinkClass;
use smart_core::statistics::mean;

use crate::features::Shape;
use crate::iteration::Iteration;
use crate::kinds::recent::Recent;

/// Each level enters cut off at these sizes, so that spikes and noise get their own coefficients.
const CLIPS: [f64; 3] = [1.0, 3.0, 100.0];
/// Mean, max and last, among a counter's statistics.
const STATISTICS: [usize; 3] = [0, 2, 5];
/// The iterations in which the slowest rank's lag is read.
const LAG_STEPS: usize = 2;
/// These bound the size of the regression.
const MAX_WINDOWS: usize = 4;
const MAX_COUNTERS: usize = 16;
const MAX_LEVELS: usize = 64;
pub(super) const RANK_INPUTS: usize = 5;

impl Shape {
    /// How many of the level's inputs come from the durations. They are the first.
    pub(super) fn history_inputs(&self) -> usize {
        1 + CLIPS.len() * self.history.min(MAX_LEVELS) + LAG_STEPS
    }

    pub(super) fn all_inputs(&self) -> usize {
        let features = LinkClass::ALL.len() * self.counters.min(MAX_COUNTERS) * STATISTICS.len();
        self.history_inputs() + features * self.windows.min(MAX_WINDOWS)
    }

    /// A constant, the levels, how far the slowest rank lags, and the roll-ups.
    pub(super) fn level_inputs(&self, recent: &Recent<'_>, spread: f64) -> Vec<f64> {
        let past = recent.past;
        let mut inputs = Vec::with_capacity(self.all_inputs());
        inputs.push(1.0);

        let levels = &recent.levels[recent.levels.len().saturating_sub(MAX_LEVELS)..];
        for clip in CLIPS {
            inputs.extend(levels.iter().map(|level| (level / spread).clamp(-clip, clip)));
        }

        let unit = recent.base.exp() * spread;
        inputs.extend(surprises(recent, LAG_STEPS, |position| {
            past.iterations()[position].lags_ns().iter().copied().fold(0.0, f64::max) / unit
        }));

        for class in LinkClass::ALL {
            for counter in 0..self.counters.min(MAX_COUNTERS) {
                for statistic in STATISTICS {
                    inputs.extend(surprises(recent, self.windows.min(MAX_WINDOWS), |position| {
                        let roll_ups = past.roll_ups(position);
                        roll_ups.map_or(f64::NAN, |all| all.get(class, counter, statistic).into())
                    }));
                }
            }
        }
        inputs
    }
}

/// How far a value lay from its recent mean in each of the last `steps`. A missing one is usual.
fn surprises(
    recent: &Recent<'_>,
    steps: usize,
    value_at: impl Fn(usize) -> f64,
) -> impl Iterator<Item = f64> {
    let usual = mean(recent.positions().map(&value_at).filter(|value| !value.is_nan()));
    recent.past.last_positions(steps).map(move |position| {
        let distance = value_at(position) - usual;
        if distance.is_nan() { 0.0 } else { distance.clamp(-4.0, 4.0) }
    })
}

/// A rank that finished late has less left to wait for, so its next iteration is shorter.
pub(super) fn rank_inputs(recent: &Recent<'_>, rank: usize, spread: f64) -> [f64; RANK_INPUTS] {
    let usual_ns = recent.base.exp();
    let lag = |iteration: &Iteration| iteration.lags_ns()[rank] / usual_ns;
    let lags: Vec<f64> = recent.iterations().map(lag).collect();
    let deviations: Vec<f64> = recent.iterations().map(|done| done.deviation(rank)).collect();

    let last = lags.len() - 1;
    let inputs = [
        lags[last],
        lags[last.saturating_sub(1)],
        mean(lags.iter().copied()),
        deviations[last],
        mean(deviations.iter().copied()),
    ];
    inputs.map(|value| (value / spread).clamp(-100.0, 100.0))
}
