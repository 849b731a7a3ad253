//! A job's last durations, relative to their median.

use crate::series::{Series, before};

/// A step of this many spreads is a change of regime.
const STEP: f64 = 4.0;
/// Iterations on each side of a step. One alone could be a spike.
const SIDE: usize = 2;

/// What is known at an origin, the first position that a forecast does not see.
pub(crate) struct History {
    /// Oldest first.
    pub(crate) positions: Vec<usize>,
    /// The median of the levels.
    pub(crate) base: f64,
    /// By step, the level minus `base`.
    pub(crate) levels: Vec<f64>,
}

impl History {
    /// `spread` is the usual distance of a level from the median before it.
    pub(crate) fn at(series: &Series<'_>, origin: usize, length: usize, spread: f64) -> Self {
        let positions: Vec<usize> = before(origin, length).collect();
        let mut levels: Vec<f64> = positions.iter().map(|&at| series.levels[at]).collect();
        align(&mut levels, STEP * spread);
        let base = median(&levels);
        Self { positions, base, levels: levels.iter().map(|level| level - base).collect() }
    }

    /// By step, the log of a rank's duration over the ranks' mean.
    pub(crate) fn deviations(&self, series: &Series<'_>, rank: usize) -> impl Iterator<Item = f64> {
        self.positions.iter().map(move |&at| series.durations(at)[rank].ln() - series.levels[at])
    }
}

/// Moves the levels before a clear step to the height of those after it. Otherwise the median
/// would lag half a history behind a change of regime, as when another job ends.
fn align(levels: &mut [f64], threshold: f64) {
    let misfit = |part: &[f64]| {
        let centre = median(part);
        part.iter().map(|level| (level - centre).abs()).sum::<f64>()
    };
    let cuts = (SIDE..=levels.len().saturating_sub(SIDE)).rev();
    let costs = cuts.map(|cut| (misfit(&levels[..cut]) + misfit(&levels[cut..]), cut));
    let Some((cost, cut)) = costs.min_by(|a, b| a.0.total_cmp(&b.0)) else { return };
    let now = median(&levels[cut..]);
    let step = now - median(&levels[..cut]);
    let holds =
        levels[levels.len() - SIDE..].iter().all(|level| (level - now).abs() < step.abs() / 2.0);
    if holds && step.abs() > threshold && misfit(levels) - cost > 0.9 * SIDE as f64 * threshold {
        levels[..cut].iter_mut().for_each(|level| *level += step);
    }
}

pub(crate) fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted.get(sorted.len() / 2).map_or(0.0, |upper| upper.midpoint(sorted[(sorted.len() - 1) / 2]))
}

/// A standard deviation around zero that outliers do not move. It is never zero.
pub(crate) fn robust_spread(values: impl Iterator<Item = f64>) -> f64 {
    let sizes: Vec<f64> = values.map(f64::abs).collect();
    // A job that is exact but for its spikes has a median of zero.
    let mean = sizes.iter().sum::<f64>() / sizes.len().max(1) as f64;
    (1.48 * median(&sizes)).max(mean / 4.0).max(1e-4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_levelled_after_two_iterations_and_a_spike_is_not() {
        let aligned = |mut levels: Vec<f64>| {
            align(&mut levels, 0.1);
            levels
        };
        assert_eq!(aligned(vec![1.0, 1.0, 1.0, 1.0, 0.5, 0.5]), [0.5; 6]);
        for kept in [vec![1.0, 1.0, 1.0, 1.0, 1.0, 0.5], vec![1.0, 1.0, 2.0, 1.0, 1.0], vec![3.0]] {
            assert_eq!(aligned(kept.clone()), kept);
        }
    }
}
