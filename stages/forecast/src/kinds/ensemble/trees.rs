//! Extremely randomised trees (Geurts et al. 2006).

use rayon::prelude::*;
use smart_core::statistics::median;
use smartcore::ensemble::extra_trees_regressor::{
    ExtraTreesRegressor, ExtraTreesRegressorParameters,
};
use smartcore::linalg::basic::matrix::DenseMatrix;

use super::examples::{Example, varying};

/// A forest gives the mean of its trees, which a spike drags along. The median of several small
/// ones is nearer to what the absolute error asks for.
const GROVES: u64 = 16;
const TREES: usize = 3;
const LEAF: usize = 3;

type Grove = ExtraTreesRegressor<f64, f64, DenseMatrix<f64>, Vec<f64>>;

pub(super) struct Trees {
    /// The inputs that they read.
    columns: Vec<usize>,
    groves: Vec<Grove>,
}

impl Trees {
    /// There must be examples. Where no input varies there are no trees, and the forecast is 0.
    pub(super) fn fit(examples: &[Example]) -> Self {
        Self::with_leaves_of(examples, LEAF)
    }

    /// Grows trees whose leaves hold at least so many examples.
    pub(super) fn with_leaves_of(examples: &[Example], leaf: usize) -> Self {
        let columns = varying(examples);
        let rows: Vec<&[f64]> = examples.iter().map(|one| &one.inputs.values[..]).collect();
        let targets: Vec<f64> = examples.iter().map(|example| example.target).collect();
        let weights: Vec<f64> = examples.iter().map(|example| example.weight).collect();
        let grow = |inputs: DenseMatrix<f64>| {
            let grove = |seed: u64| {
                let parameters = ExtraTreesRegressorParameters::default()
                    .with_n_trees(TREES)
                    .with_m(columns.len().div_ceil(3))
                    .with_min_samples_leaf(leaf)
                    .with_seed(seed * TREES as u64);
                Grove::fit_with_weights(&inputs, &targets, &weights, parameters).ok()
            };
            (0..GROVES).into_par_iter().filter_map(grove).collect()
        };
        let groves = matrix(&rows, &columns).map(grow).unwrap_or_default();
        Self { columns, groves }
    }

    pub(super) fn predict(&self, inputs: &[f64]) -> f64 {
        median(&self.by_grove(&[inputs]).concat())
    }

    /// Each grove's forecasts of some rows.
    pub(super) fn by_grove(&self, rows: &[&[f64]]) -> Vec<Vec<f64>> {
        let Some(inputs) = matrix(rows, &self.columns) else { return Vec::new() };
        self.groves.iter().flat_map(|grove| grove.predict(&inputs)).collect()
    }
}

/// None without columns.
fn matrix(rows: &[&[f64]], columns: &[usize]) -> Option<DenseMatrix<f64>> {
    let values = columns.iter().flat_map(|&column| rows.iter().map(move |row| row[column]));
    let matrix = DenseMatrix::new(rows.len(), columns.len(), values.collect(), true);
    matrix.ok().filter(|_| !columns.is_empty())
}
