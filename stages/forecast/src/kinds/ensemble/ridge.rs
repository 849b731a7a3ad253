//! Ridge regression with Huber's loss, which is close to the absolute error that MAPE measures.
//!
//! Each group of inputs has its own penalty, which MacKay's evidence updates find (MacKay 1992). So
//! a group that says nothing of a job drops out, and no iterations are spent on choosing.

use nalgebra::{DMatrix, DVector};

use super::examples::{Example, varying};
use super::linear_algebra::{gram, inverse_factor};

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
    /// Those of the inputs that differ among the examples.
    fn of_all(examples: &[Example]) -> Vec<Self> {
        let total: f64 = examples.iter().map(|example| example.weight).sum();
        let mut means = vec![0.0; examples[0].inputs.values.len()];
        let mut squares = means.clone();
        for Example { inputs, weight, .. } in examples {
            means.iter_mut().zip(&inputs.values).for_each(|(sum, value)| *sum += weight * value);
        }
        means.iter_mut().for_each(|sum| *sum /= total);
        for Example { inputs, weight, .. } in examples {
            for ((sum, value), mean) in squares.iter_mut().zip(&inputs.values).zip(&means) {
                *sum += weight * (value - mean).powi(2);
            }
        }
        let column = |input: usize| Self {
            input,
            mean: means[input],
            deviation: (squares[input] / total).sqrt() + 1e-9,
        };
        varying(examples).into_iter().map(column).collect()
    }
}

fn standardised(columns: &[Column], inputs: &[f64]) -> impl Iterator<Item = f64> {
    let score = |column: &Column| (inputs[column.input] - column.mean) / column.deviation;
    columns.iter().map(move |column| score(column).clamp(-CLIP, CLIP)).chain([1.0])
}

impl Ridge {
    /// There must be examples.
    pub(super) fn fit(examples: &[Example]) -> Self {
        let columns = Column::of_all(examples);
        let groups: Vec<usize> =
            columns.iter().map(|column| examples[0].inputs.groups[column.input]).collect();
        let mut values = Vec::with_capacity((columns.len() + 1) * examples.len());
        for example in examples {
            values.extend(standardised(&columns, &example.inputs.values));
        }
        let inputs = DMatrix::from_vec(columns.len() + 1, examples.len(), values);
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

/// `inputs` has an example in each column. Its last input is the constant, which is in no group.
fn slopes(
    inputs: &DMatrix<f64>,
    targets: &DVector<f64>,
    weights: &DVector<f64>,
    groups: &[usize],
) -> DVector<f64> {
    let mut penalties = vec![FIRST_PENALTY; groups.last().map_or(0, |last| last + 1)];
    let mut robust = weights.clone();
    let mut slopes = DVector::zeros(inputs.nrows());
    let whole = gram(inputs, weights);
    for _ in 0..ROUNDS {
        // Huber's loss lowers the weights of a minority, so only their part is computed again.
        let mut gram = &whole - gram(inputs, &(weights - &robust));
        groups.iter().enumerate().for_each(|(at, &group)| gram[(at, at)] += penalties[group]);
        let Some(factor) = inverse_factor(gram) else { break };
        slopes = &factor * factor.tr_mul(&(inputs * robust.component_mul(targets)));

        let errors = (targets - inputs.tr_mul(&slopes)).abs();
        let usual = (errors.dot(weights) / weights.sum()).max(1e-12);
        robust = weights.zip_map(&errors, |weight, error| weight / (error / usual).max(1.0));

        // By group, how many slopes the data have decided, and the sum of their squares.
        let mut sums = vec![(0.0, 1e-18); penalties.len()];
        let diagonal = factor.component_mul(&factor).column_sum();
        for (at, &group) in groups.iter().enumerate() {
            sums[group].0 += 1.0 - penalties[group] * diagonal[at];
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
