//! Weighing the additions to a forecast by how they would have done.

/// What is tried for each addition.
const CHOICES: [f64; 3] = [0.0, 0.5, 1.0];
/// How firmly the stored weights hold at first, in log-likelihood at distance 1.
const PRIOR: f64 = 4.0;

/// A posterior over combinations of weights, for errors that follow Laplace's distribution.
pub(crate) struct Blend {
    /// The weights, and their negative log-likelihood.
    candidates: Vec<(Vec<f64>, f64)>,
    /// The usual size of an error.
    scale: f64,
}

impl Blend {
    /// Every combination of `count` weights is equally likely.
    pub(crate) fn uniform(count: usize, scale: f64) -> Self {
        let size = CHOICES.len();
        let weights =
            |n: usize| (0..count as u32).map(|at| CHOICES[n / size.pow(at) % size]).collect();
        Self { candidates: (0..size.pow(count as u32)).map(|n| (weights(n), 0.0)).collect(), scale }
    }

    /// Combinations near `weights` are likelier.
    pub(crate) fn around(weights: &[f64], scale: f64) -> Self {
        let mut blend = Self::uniform(weights.len(), scale);
        for (own, cost) in &mut blend.candidates {
            *cost = PRIOR * own.iter().zip(weights).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
        }
        blend
    }

    /// Multiplies the evidence so far by `keep`, and adds one iteration's relative `error`.
    pub(crate) fn observe(&mut self, keep: f64, error: impl Fn(&[f64]) -> f64) {
        for (weights, cost) in &mut self.candidates {
            *cost = *cost * keep + error(weights) / self.scale;
        }
    }

    /// The posterior mean.
    pub(crate) fn weights(&self) -> Vec<f64> {
        let least =
            self.candidates.iter().map(|candidate| candidate.1).fold(f64::INFINITY, f64::min);
        let odds = || self.candidates.iter().map(|(weights, cost)| (weights, (least - cost).exp()));
        let total: f64 = odds().map(|(_, odds)| odds).sum();
        let mean =
            |at: usize| odds().map(|(weights, odds)| weights[at] * odds).sum::<f64>() / total;
        (0..self.candidates[0].0.len()).map(mean).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn evidence_keeps_the_addition_that_helps_and_drops_the_one_that_harms() {
        let mut blend = Blend::around(&[0.0, 1.0], 1.0);
        (0..50).for_each(|_| blend.observe(0.99, |weights| (1.0 - weights[0]) + weights[1]));
        let weights = blend.weights();
        assert!(weights[0] > 0.99 && weights[1] < 0.01, "{weights:?}");
    }
}
