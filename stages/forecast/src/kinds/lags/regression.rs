//! Ridge regression with Huber's loss, which is close to the absolute error that MAPE measures.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

/// Errors beyond this, in the targets' units, count by their size and not by its square.
const HUBER: f64 = 0.8;
const ROUNDS: usize = 8;

/// What a regression learns from.
pub(crate) struct Observation {
    /// A regression with fewer coefficients reads the first of them.
    pub(crate) inputs: Vec<f64>,
    pub(crate) target: f64,
}

/// A fitted model, with the sums that let it go on learning.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Regression {
    coefficients: Vec<f64>,
    penalties: Vec<f64>,
    /// XᵀWX, column by column.
    gram: Vec<f64>,
    /// XᵀWy.
    moments: Vec<f64>,
}

impl Regression {
    /// One coefficient for each penalty, by iteratively reweighted least squares.
    pub(crate) fn fit(observations: &[Observation], penalties: Vec<f64>) -> Self {
        let size = penalties.len();
        let mut regression = Self {
            coefficients: vec![0.0; size],
            gram: vec![0.0; size * size],
            moments: vec![0.0; size],
            penalties,
        };
        for _ in 0..ROUNDS {
            regression.update(observations, 0.0);
        }
        regression
    }

    /// Multiplies the weight of everything so far by `keep`, and adds observations.
    pub(crate) fn update(&mut self, observations: &[Observation], keep: f64) {
        let size = self.penalties.len();
        let mut inputs = DMatrix::zeros(size, observations.len());
        let mut targets = DVector::zeros(observations.len());
        for (at, observation) in observations.iter().enumerate() {
            let weight = (HUBER / self.residual(observation).abs()).min(1.0).sqrt();
            let weighed = inputs.as_mut_slice()[at * size..][..size].iter_mut();
            weighed.zip(&observation.inputs).for_each(|(to, input)| *to = input * weight);
            targets[at] = observation.target * weight;
        }

        let gram = DMatrix::from_column_slice(size, size, &self.gram) * keep
            + &inputs * inputs.transpose();
        let moments = DVector::from_column_slice(&self.moments) * keep + inputs * targets;
        let penalised =
            &gram + DMatrix::from_diagonal(&DVector::from_column_slice(&self.penalties));
        if let Some(factors) = penalised.cholesky() {
            self.coefficients = factors.solve(&moments).data.into();
            self.gram = gram.data.into();
            self.moments = moments.data.into();
        }
    }

    pub(crate) fn residual(&self, observation: &Observation) -> f64 {
        observation.target - self.predict(&observation.inputs)
    }

    pub(crate) fn predict(&self, inputs: &[f64]) -> f64 {
        self.coefficients.iter().zip(inputs).map(|(a, b)| a * b).sum()
    }

    /// Whether it has so many coefficients throughout.
    pub(crate) fn has_size(&self, size: usize) -> bool {
        let lengths =
            [&self.coefficients, &self.penalties, &self.moments, &self.gram].map(Vec::len);
        lengths == [size, size, size, size * size]
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn line(slope: f64) -> Vec<Observation> {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(3);
        let observation = |at: usize| {
            let x = random.random_range(-2.0..2.0);
            let outlier = if at.is_multiple_of(20) { 100.0 } else { 0.0 };
            Observation { inputs: vec![1.0, x], target: 0.5 + slope * x + outlier }
        };
        (0..400).map(observation).collect()
    }

    #[test]
    fn the_fit_is_the_minimum_of_the_penalised_huber_loss() {
        let points = line(2.0);
        let ridge = Regression::fit(&points, vec![3.0, 3.0]);
        for at in 0..2 {
            let pull =
                |point: &Observation| ridge.residual(point).clamp(-HUBER, HUBER) * point.inputs[at];
            let slope = points.iter().map(pull).sum::<f64>() - 3.0 * ridge.coefficients[at];
            assert!(slope.abs() < 1e-3, "{slope}");
        }
        assert!((ridge.predict(&[1.0, 1.0]) - 2.5).abs() < 0.1);
    }

    #[test]
    fn updates_that_forget_follow_a_new_relation() {
        let mut ridge = Regression::fit(&line(2.0), vec![0.1, 0.1]);
        (0..10).for_each(|_| ridge.update(&line(-1.0), 0.3));
        assert!((ridge.predict(&[0.0, 1.0]) + 1.0).abs() < 0.05);
    }
}
