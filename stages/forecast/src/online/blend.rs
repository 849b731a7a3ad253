//! Weighing the additions to a forecast by how they would have done.

use serde::{Deserialize, Serialize};

/// What is tried for each addition.
const CHOICES: [f64; 3] = [0.0, 0.5, 1.0];
/// How firmly the stored weights hold at first, in log-likelihood at distance 1.
const PRIOR: f64 = 4.0;

/// A posterior over combinations of weights, for errors that follow Laplace's distribution.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blend {
    candidates: Vec<Candidate>,
    /// The usual size of an error.
    scale: f64,
    /// By addition, the negative log prior of its full weight. Unlike the evidence, it never fades.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    penalties: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Candidate {
    weights: Vec<f64>,
    /// The negative log-likelihood.
    cost: f64,
}

impl Blend {
    /// Every combination of `count` weights is equally likely. `scale` is an error's usual size.
    pub fn uniform(count: usize, scale: f64) -> Self {
        let base = CHOICES.len();
        // The digits of a candidate's number choose its weights.
        let candidate = |number: usize| Candidate {
            weights: (0..count as u32).map(|at| CHOICES[number / base.pow(at) % base]).collect(),
            cost: 0.0,
        };
        Self {
            candidates: (0..base.pow(count as u32)).map(candidate).collect(),
            scale,
            penalties: Vec::new(),
        }
    }

    /// Combinations near `stored` are likelier.
    pub(crate) fn around(stored: &[f64], scale: f64) -> Self {
        let mut blend = Self::uniform(stored.len(), scale);
        for Candidate { weights, cost } in &mut blend.candidates {
            *cost = PRIOR * weights.iter().zip(stored).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
        }
        blend
    }

    /// Makes each addition earn its weight against a lasting penalty.
    pub fn with_penalties(self, penalties: Vec<f64>) -> Self {
        Self { penalties, ..self }
    }

    /// Multiplies the evidence so far by `keep`, and adds one iteration's relative `error`.
    pub fn observe(&mut self, keep: f64, error: impl Fn(&[f64]) -> f64) {
        for Candidate { weights, cost } in &mut self.candidates {
            *cost = *cost * keep + error(weights) / self.scale;
        }
    }

    /// Adds the evidence of another over the same weights.
    pub fn join(mut self, other: Self) -> Self {
        self.candidates
            .iter_mut()
            .zip(other.candidates)
            .for_each(|(own, other)| own.cost += other.cost);
        self
    }

    /// The posterior mean.
    pub fn weights(&self) -> Vec<f64> {
        let costs =
            || self.candidates.iter().map(|candidate| candidate.cost + self.penalty(candidate));
        let least = costs().fold(f64::INFINITY, f64::min);
        let odds: Vec<f64> = costs().map(|cost| (least - cost).exp()).collect();

        let mut sums = vec![0.0; self.candidates[0].weights.len()];
        for (candidate, odds) in self.candidates.iter().zip(&odds) {
            sums.iter_mut().zip(&candidate.weights).for_each(|(sum, weight)| *sum += weight * odds);
        }
        let total: f64 = odds.iter().sum();
        sums.into_iter().map(|sum| sum / total).collect()
    }

    fn penalty(&self, candidate: &Candidate) -> f64 {
        candidate
            .weights
            .iter()
            .zip(&self.penalties)
            .map(|(weight, penalty)| weight * penalty)
            .sum()
    }

    /// Whether it is over so many weights.
    pub(crate) fn has_size(&self, count: usize) -> bool {
        self.scale > 0.0
            && self.candidates.len() == CHOICES.len().pow(count as u32)
            && self.candidates.iter().all(|candidate| candidate.weights.len() == count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_evidence_an_addition_with_a_penalty_gets_little_weight_for_good() {
        let mut blend = Blend::around(&[0.0, 0.0], 1.0).with_penalties(vec![0.0, 4.0]);
        (0..2000).for_each(|_| blend.observe(0.99, |_| 1.0));
        let weights = blend.weights();
        assert!((weights[0] - 0.5).abs() < 1e-6 && weights[1] < 0.1, "{weights:?}");
    }

    #[test]
    fn evidence_keeps_the_addition_that_helps_and_drops_the_one_that_harms() {
        let mut blend = Blend::around(&[0.0, 1.0], 1.0);
        (0..50).for_each(|_| blend.observe(0.99, |weights| (1.0 - weights[0]) + weights[1]));
        let weights = blend.weights();
        assert!(weights[0] > 0.99 && weights[1] < 0.01, "{weights:?}");
    }
}
