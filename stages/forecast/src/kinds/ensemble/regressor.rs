//! The ridge and the trees on any table of numbers.

use super::examples::Example;
use super::ridge::Ridge;
use super::trees::Trees;
use crate::features::Inputs;

/// The mean of a ridge regression, which extrapolates, and of trees, which level off.
pub struct Regressor {
    ridge: Ridge,
    trees: Trees,
}

impl Regressor {
    /// Learns from at least one row with its target. `groups` gives each column a number, in rising
    /// order, and the columns of one group share a penalty.
    pub fn fit<'a>(rows: impl Iterator<Item = (&'a [f64], f64)>, groups: &[usize]) -> Self {
        let mut examples = Vec::new();
        for (row, target) in rows {
            let inputs = Inputs { values: row.to_vec(), groups: groups.to_vec(), offsets: 0 };
            examples.push(Example { inputs: inputs.into(), target, weight: 1.0 });
        }
        Self { ridge: Ridge::fit(&examples), trees: Trees::with_leaves_of(&examples, 1) }
    }

    /// The target of each row.
    pub fn predict(&self, rows: &[&[f64]]) -> Vec<f64> {
        let groves = self.trees.by_grove(rows);
        let mut targets = Vec::new();
        for (at, row) in rows.iter().enumerate() {
            let linear = self.ridge.unbounded(row);
            let sum: f64 = groves.iter().map(|grove| grove[at]).sum();
            targets.push(if groves.is_empty() {
                linear
            } else {
                linear.midpoint(sum / groves.len() as f64)
            });
        }
        targets
    }
}
