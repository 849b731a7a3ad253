//! The `<counter>_<stat>` columns of the `windows` and `aggregates` tables.

use arrow_array::Array;
use arrow_array::types::Float32Type;
use serde::{Deserialize, Serialize};
use smart_core::{Error, STATS};

use super::columns::Rows;
use super::pages::{self, Values};
use crate::{Counter, Store};

/// The feature columns' names: for each counter, each of [`STATS`].
fn feature_names(counters: &[Counter]) -> Vec<String> {
    counters
        .iter()
        .flat_map(|counter| STATS.map(|stat| format!("{}_{stat}", counter.name)))
        .collect()
}

/// Feature values as `[feature][row]`. NaN stands for null.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Features(pub Vec<Vec<f32>>);

impl Features {
    /// The content of the file at `path`, which has the columns `keys` and then these.
    pub(super) fn encode(
        &self,
        store: &Store,
        path: &str,
        keys: Vec<(&str, Values<'_>)>,
        counters: &[Counter],
    ) -> Result<Vec<u8>, Error> {
        let (names, mut columns) = (feature_names(counters), keys);
        for (name, values) in names.iter().zip(&self.0) {
            columns.push((name, Values::Measurements(values)));
        }
        pages::encode(store, path, self.0.first().map_or(0, Vec::len), &columns)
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
