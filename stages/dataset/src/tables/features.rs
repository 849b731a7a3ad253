//! The `<counter>_<stat>` columns of the `windows` and `aggregates` tables.

use std::sync::Arc;

use arrow_array::types::Float32Type;
use arrow_array::{Array, Float32Array};
use smart_core::{Error, STATS};

use super::columns::{Columns, Rows};
use crate::Counter;

/// The feature columns' names: for each counter, each of [`STATS`].
fn feature_names(counters: &[Counter]) -> Vec<String> {
    counters
        .iter()
        .flat_map(|counter| STATS.map(|stat| format!("{}_{stat}", counter.name)))
        .collect()
}

/// Feature values as `[feature][row]`. NaN stands for null.
#[derive(Clone, Debug, Default)]
pub struct Features(pub Vec<Vec<f32>>);

impl Features {
    pub(super) fn append_to(self, mut columns: Columns, counters: &[Counter]) -> Columns {
        for (name, values) in feature_names(counters).iter().zip(self.0) {
            // Without an early exit the test vectorises.
            let array: Float32Array = if values.iter().fold(false, |any, v| any | v.is_nan()) {
                values.into_iter().map(|v| (!v.is_nan()).then_some(v)).collect()
            } else {
                values.into()
            };
            columns = columns.with(name, Arc::new(array), true);
        }
        columns
    }
}

/// Calls `visit` with each row's number and its features, with NaN for null.
pub(super) fn for_each_row(
    rows: &Rows<'_>,
    counters: &[Counter],
    mut visit: impl FnMut(usize, &[f32]) -> Result<(), Error>,
) -> Result<(), Error> {
    let names = feature_names(counters);
    let columns = names.iter().map(|name| rows.numbers::<Float32Type>(name));
    let columns = columns.collect::<Result<Vec<_>, _>>()?;
    let mut values = vec![0.0; columns.len()];
    (0..rows.len()).try_for_each(|row| {
        for (value, column) in values.iter_mut().zip(&columns) {
            *value = if column.is_null(row) { f32::NAN } else { column.value(row) };
        }
        visit(row, &values)
    })
}
