//! A table of results whose columns are known only at run time, such as a leaderboard.

use std::sync::Arc;

use arrow_array::Float64Array;
use smart_core::Error;

use super::columns::Columns;
use crate::Store;

/// The values of one column.
#[derive(Clone, Debug)]
pub enum Column<'a> {
    /// Text.
    Text(Vec<&'a str>),
    /// Whole numbers, or null.
    Integer(Vec<Option<u32>>),
    /// Real numbers, or null.
    Real(Vec<Option<f64>>),
}

/// At least one batch of rows as the content of one file. All have the same columns.
pub fn encode<'a>(
    store: &Store,
    path: &str,
    batches: impl IntoIterator<Item = Vec<(&'a str, Column<'a>)>>,
) -> Result<Vec<u8>, Error> {
    let add = |table: Columns, (name, column)| match column {
        Column::Text(values) => table.text(name, values.into_iter()),
        Column::Integer(values) => table.optional_ids(name, values.into_iter()),
        Column::Real(values) => table.with(name, Arc::new(Float64Array::from(values)), true),
    };
    let mut batches =
        batches.into_iter().map(|batch| batch.into_iter().fold(Columns::default(), add));
    let first = batches.next().unwrap_or_default();
    first.bytes(batches, store, path)
}
