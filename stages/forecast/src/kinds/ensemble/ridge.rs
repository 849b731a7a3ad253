//! Ridge regression with Huber's loss, which is close to the absolute error that MAPE measures.
//!
//! Each group of inputs has its own penalty, which MacKay's evidence updates find (MacKay 1992). So
//! a group that says nothing of a job drops out, and no iterations are spent on choosing.

use nalgebra::{DMatrix, DVector};

use super::examples::{Example, varying};

const ROUNDS: usize = 8;
const FIRST_PENALTY: f64 = 100.0;
const PENALTIES: (f64, f64) = (0.1, 1e6);
/// In standard deviations, beyond which an input says no more.
const CLIP: f64 = 5.0;

pub(super) struct Ridge {
    columns: Vec<Column>,
    /// One for each column, and then the constant.
    slopes: DVector<f64>,
    /// The least target and the largest. No forecast lies outside.
    range: (f64, f64),
}

/// An input, and what standardises it.
struct Column {
    input: usize,
    mean: f64,
    deviation: f64,
}

impl Column {
    fn of(examples: &[Example], input: usize) -> Self {
        let total: f64 = examples.iter().map(|example| example.weight).sum();
        let mean_of = |value: &dyn Fn(f64) -> f64| {
            let weighed = examples.iter().map(|one| one.weight * value(one.inputs.values[input]));
            weighed.sum::<f64>() / total
        };
        let mean = mean_of(&|value| value);
        Self { input, mean, deviation: mean_of(&|value| (value - mean).powi(2)).sqrt() + 1e-9 }
    }
}

fn standardised(columns: &[Column], inputs: &[f64]) -> impl Iterator<Item = f64> {
    let score = |column: &Column| (inputs[column.input] - column.mean) / column.deviation;
    columns.iter().map(move |column| score(column).clamp(-CLIP, CLIP)).chain([1.0])
}

impl Ridge {
    /// There must be examples.
    pub(super) fn fit(examples: &[Example]) -> Self {
        let columns: Vec<Column> =
            varying(examples).into_iter().map(|input| Column::of(examples, input)).collect();
        let groups: Vec<usize> =
            columns.iter().map(|column| examples[0].inputs.groups[column.input]).collect();
        let values = examples.iter().flat_map(|one| standardised(&columns, &one.inputs.values));
        let inputs = DMatrix::from_iterator(columns.len() + 1, examples.len(), values).transpose();
        let of_each = |value: fn(&Example) -> f64| {
            DVector::from_iterator(examples.len(), examples.iter().map(value))
        };
        let targets = of_each(|example| example.target);
        let slopes = slopes(&inputs, &targets, &of_each(|example| example.weight), &groups);
        Self { columns, slopes, range: (targets.min(), targets.max()) }
    }

    pub(super) fn predict(&self, inputs: &[f64]) -> f64 {
        self.unbounded(inputs).clamp(self.range.0, self.range.1)
    }

    pub(super) fn unbounded(&self, inputs: &[f64]) -> f64 {
        standardised(&self.columns, inputs).zip(&self.slopes).map(|(x, by)| x * by).sum()
    }
}

/// `inputs` is `[example][column]`. Its last column is the constant, which is in no group.
fn slopes(
    inputs: &DMatrix<f64>,
    targets: &DVector<f64>,
    weights: &DVector<f64>,
    groups: &[usize],
) -> DVector<f64> {
    let mut penalties = vec![FIRST_PENALTY; groups.last().map_or(0, |last| last + 1)];
    let mut robust = weights.clone();
    let mut slopes = DVector::zeros(inputs.ncols());
    let transposed = inputs.transpose();
    for _ in 0..ROUNDS {
        let mut weighed = transposed.clone();
        weighed.column_iter_mut().zip(&robust).for_each(|(mut example, by)| example *= *by);
        let mut gram = &weighed * inputs;
        groups.iter().enumerate().for_each(|(at, &group)| gram[(at, at)] += penalties[group]);
        let Some(inverse) = gram.cholesky().map(|factors| factors.inverse()) else { break };
        slopes = &inverse * (weighed * targets);

        let errors = (targets - inputs * &slopes).abs();
        let usual = (errors.dot(weights) / weights.sum()).max(1e-12);
        robust = weights.zip_map(&errors, |weight, error| weight / (error / usual).max(1.0));

        // By group, how many slopes the data have decided, and the sum of their squares.
        let mut sums = vec![(0.0, 1e-18); penalties.len()];
        for (at, &group) in groups.iter().enumerate() {
            sums[group].0 += 1.0 - penalties[group] * inverse[(at, at)];
            sums[group].1 += slopes[at].powi(2);
        }
        let free = weights.sum() - sums.iter().map(|(decided, _)| decided).sum::<f64>();
        let noise = robust.dot(&errors.component_mul(&errors)) / free.max(1.0);
        for (penalty, (decided, squares)) in penalties.iter_mut().zip(sums) {
            *penalty = (noise * decided / squares).clamp(PENALTIES.0, PENALTIES.1);
        }
    }
    slopes
}
