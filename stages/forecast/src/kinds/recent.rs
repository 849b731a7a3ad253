//! A job's last levels, relative to their median.

use smart_core::statistics::median;

use crate::history::Past;
use crate::iteration::Iteration;

/// A step of this many spreads is a change of regime.
const STEP: f64 = 4.0;
/// Iterations on each side of a step. One alone could be a spike.
const SIDE: usize = 2;

/// The iterations that a forecast sees.
pub(crate) struct Recent<'a> {
    pub(crate) past: Past<'a>,
    /// The usual level, which [`Self::of`] takes to be their median.
    pub(crate) base: f64,
    /// Oldest first, each level minus `base`.
    pub(crate) levels: Vec<f64>,
}

impl<'a> Recent<'a> {
    /// `spread` is the usual distance of a level from the median before it.
    pub(crate) fn of(past: Past<'a>, length: usize, spread: f64) -> Self {
        let level = |position: usize| past.iterations()[position].level();
        let mut levels: Vec<f64> = past.last_positions(length).map(level).collect();
        align(&mut levels, STEP * spread);
        let base = median(&levels);
        Self { past, base, levels: levels.iter().map(|level| level - base).collect() }
    }

    /// Oldest first.
    pub(crate) fn positions(&self) -> impl Iterator<Item = usize> + Clone {
        self.past.last_positions(self.levels.len())
    }

    /// Oldest first.
    pub(crate) fn iterations(&self) -> impl Iterator<Item = &'a Iteration> + Clone {
        self.positions().map(|position| &self.past.iterations()[position])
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
