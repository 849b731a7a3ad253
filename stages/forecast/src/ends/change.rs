//! Finding where a job's pace changed.

use serde::Serialize;
use smart_core::Nanos;
use smart_core::statistics::{mean, median, robust_spread};

/// A step must be this many standard errors high.
const SIGNIFICANCE: f64 = 4.0;

/// A step in a job's pace.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Change {
    /// The first iteration at the new pace.
    pub iteration: u32,
    /// The median duration before it.
    pub before_ns: Nanos,
    /// The median duration since.
    pub after_ns: Nanos,
}

/// A step in a series of durations.
pub(super) struct Step {
    /// The first position after it.
    pub(super) at: usize,
    pub(super) before: Nanos,
    pub(super) after: Nanos,
}

/// What it takes for a step to count.
pub(super) struct Persistence {
    /// The fewest iterations on each side.
    side: usize,
    /// The least ratio of the two paces.
    ratio: f64,
}

impl Persistence {
    /// Enough to tell the user.
    pub(super) const WARNING: Self = Self { side: 8, ratio: 1.15 };
    /// Enough to forget the pace before it. A burst of traffic should not pass for that.
    pub(super) const LASTING: Self = Self { side: 32, ratio: 1.25 };

    /// The share of the iterations that it takes which a step has shown so far, up to 1.
    pub(super) fn share_shown(&self, iterations: usize) -> f64 {
        (iterations as f64 / self.side as f64).min(1.0)
    }

    /// The last step to a pace that the job had not shown since the step before.
    pub(super) fn latest_step(&self, durations: &[Nanos]) -> Option<Step> {
        let mut latest = None;
        let mut first = 0;
        while let Some(step) = self.clearest_step(&durations[first..]) {
            first += step.at;
            latest = Some(Step { at: first, ..step });
        }
        latest
    }

    fn clearest_step(&self, durations: &[Nanos]) -> Option<Step> {
        let (earlier, later) = durations.split_at(self.best_cut(durations)?);
        let (before, after) = (median(earlier), median(later));
        if (before / after).max(after / before) < self.ratio {
            return None;
        }

        let distances =
            earlier.iter().map(|ns| ns - before).chain(later.iter().map(|ns| ns - after));
        let weight = (earlier.len() as f64).recip() + (later.len() as f64).recip();
        let is_clear =
            (after - before).abs() > SIGNIFICANCE * robust_spread(distances) * weight.sqrt();
        let is_like_later =
            |block: &[Nanos]| (median(block) - after).abs() < (after - before).abs() / 4.0;
        let is_new = !earlier.chunks_exact(self.side).any(is_like_later);
        (is_clear && is_new).then_some(Step { at: earlier.len(), before, after })
    }

    /// Where two levels fit the logs best: the peak of their standardised cumulative sum.
    fn best_cut(&self, durations: &[Nanos]) -> Option<usize> {
        let count = durations.len();
        let logs: Vec<f64> = durations.iter().map(|ns| ns.ln()).collect();
        let centre = mean(logs.iter().copied());
        let mut sum = 0.0;
        let gains = (1..count).map(|cut| {
            sum += logs[cut - 1] - centre;
            (sum * sum / (cut * (count - cut)) as f64, cut)
        });
        // A peak at the edge is a step too young to judge, or the start-up.
        let (_, cut) = gains.skip(self.side - 1).max_by(|a, b| a.0.total_cmp(&b.0))?;
        (count - cut >= self.side).then_some(cut)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// Noise of 5 %, and a spike every tenth iteration.
    fn series(seed: u64, levels: &[(usize, f64)]) -> Vec<Nanos> {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
        let levels = levels.iter().flat_map(|&(count, level)| std::iter::repeat_n(level, count));
        let spike = |at: usize| if at % 10 == 9 { 1.4 } else { 1.0 };
        let noisy = |(at, level)| level * spike(at) * random.random_range(0.95..1.05);
        levels.enumerate().map(noisy).collect()
    }

    #[test]
    fn the_latest_step_is_found_and_noise_or_a_repeated_burst_is_none() {
        for seed in 0..50 {
            let at = |levels| Persistence::WARNING.latest_step(&series(seed, levels)).map(|s| s.at);
            assert_eq!(at(&[(300, 1e6)]), None);
            assert_eq!(at(&[(100, 1e6), (12, 5e5)]), Some(100));
            assert_eq!(at(&[(100, 1e6), (5, 5e5)]), None);
            assert_eq!(at(&[(100, 4e6), (100, 1e6), (40, 5e5)]), Some(200));
            assert_eq!(at(&[(50, 1e6), (20, 2e6), (200, 1e6), (20, 2e6)]), None);
        }
    }
}
