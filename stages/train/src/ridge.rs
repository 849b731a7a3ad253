//! Ridge regression with Huber's loss, which is close to the absolute error that MAPE measures.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

/// Errors beyond this, in the targets' units, count by their size and not by its square.
const HUBER: f64 = 0.8;
const ROUNDS: usize = 8;

/// Inputs and a target. A model with fewer coefficients reads the first inputs.
pub(crate) type Row = (Vec<f64>, f64);

/// A fitted model, with the sums that let it go on learning.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ridge {
    coefficients: Vec<f64>,
    penalties: Vec<f64>,
    /// XᵀWX, column by column.
    gram: Vec<f64>,
    /// XᵀWy.
    moments: Vec<f64>,
}

impl Ridge {
    /// One coefficient for each penalty, by iteratively reweighted least squares.
    pub(crate) fn fit(rows: &[Row], penalties: Vec<f64>) -> Self {
        let size = penalties.len();
        let zeros = |count| vec![0.0; count];
        let mut ridge = Self {
            coefficients: zeros(size),
            gram: zeros(size * size),
            moments: zeros(size),
            penalties,
        };
        (0..ROUNDS).for_each(|_| ridge.update(rows, 0.0));
        ridge
    }

    /// Multiplies the weight of everything so far by `keep`, and adds rows.
    pub(crate) fn update(&mut self, rows: &[Row], keep: f64) {
        let size = self.penalties.len();
        let weight = |row: &Row| (HUBER / (row.1 - self.predict(&row.0)).abs()).min(1.0).sqrt();
        let weights: Vec<f64> = rows.iter().map(weight).collect();
        let inputs = DMatrix::from_fn(size, rows.len(), |at, row| rows[row].0[at] * weights[row]);
        let targets = DVector::from_fn(rows.len(), |row, _| rows[row].1 * weights[row]);
        let gram = DMatrix::from_column_slice(size, size, &self.gram) * keep
            + &inputs * inputs.transpose();
        let moments = DVector::from_column_slice(&self.moments) * keep + inputs * targets;
        let penalised =
            &gram + DMatrix::from_diagonal(&DVector::from_column_slice(&self.penalties));
        if let Some(factors) = penalised.cholesky() {
            self.coefficients = factors.solve(&moments).data.into();
            (self.gram, self.moments) = (gram.data.into(), moments.data.into());
        }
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

    fn rows(slope: f64) -> Vec<Row> {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(3);
        let row = |at: usize| {
            let x = random.random_range(-2.0..2.0);
            (vec![1.0, x], 0.5 + slope * x + if at.is_multiple_of(20) { 100.0 } else { 0.0 })
        };
        (0..400).map(row).collect()
    }

    #[test]
    fn the_fit_is_the_minimum_of_the_penalised_huber_loss() {
        let (rows, ridge) = (rows(2.0), Ridge::fit(&rows(2.0), vec![3.0, 3.0]));
        for at in 0..2 {
            let pull = |row: &Row| (row.1 - ridge.predict(&row.0)).clamp(-HUBER, HUBER) * row.0[at];
            let slope = rows.iter().map(pull).sum::<f64>() - 3.0 * ridge.coefficients[at];
            assert!(slope.abs() < 1e-3, "{slope}");
        }
        assert!((ridge.predict(&[1.0, 1.0]) - 2.5).abs() < 0.1);
    }

    #[test]
    fn updates_that_forget_follow_a_new_relation() {
        let mut ridge = Ridge::fit(&rows(2.0), vec![0.1, 0.1]);
        (0..10).for_each(|_| ridge.update(&rows(-1.0), 0.3));
        assert!((ridge.predict(&[0.0, 1.0]) + 1.0).abs() < 0.05);
    }
}
