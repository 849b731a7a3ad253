//! Rows of a Parquet table, column by column.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

/// Some rows of a table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Columns {
    pub(crate) rows: usize,
    pub(crate) all: Vec<Column>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) values: Values,
    pub(crate) role: Role,
    /// Numbers as text, made only where they serve as names.
    #[serde(skip)]
    printed: OnceLock<Vec<String>>,
}

/// What a table's writer says of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Role {
    Data,
    /// The labels that pandas gave the rows.
    Index,
    /// Timestamps or durations, and so nanoseconds.
    Time,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Values {
    /// Null is NaN.
    Numbers(Vec<f64>),
    /// Null is empty.
    Texts(Vec<String>),
}

impl Column {
    pub(crate) fn new(name: String, values: Values, role: Role) -> Self {
        Self { name, values, role, printed: OnceLock::new() }
    }

    /// One value in every row.
    pub(super) fn constant(name: &str, value: &str, rows: usize) -> Self {
        // A name such as `007` must keep its spelling.
        let values = match value.parse::<f64>() {
            Ok(number) if number.to_string() == value => Values::Numbers(vec![number; rows]),
            _ => Values::Texts(vec![value.to_owned(); rows]),
        };
        Self::new(name.to_owned(), values, Role::Data)
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self.values, Values::Texts(_))
    }

    pub(crate) fn text(&self, row: usize) -> &str {
        let print = |number: &f64| if number.is_nan() { String::new() } else { number.to_string() };
        match &self.values {
            Values::Texts(texts) => &texts[row],
            Values::Numbers(all) => {
                &self.printed.get_or_init(|| all.iter().map(print).collect())[row]
            }
        }
    }
}

impl Columns {
    pub(super) fn hash(&self) -> u64 {
        let mut hash = Xxh3::new();
        for column in &self.all {
            match &column.values {
                Values::Numbers(numbers) => hash.update(bytemuck::cast_slice(numbers)),
                Values::Texts(texts) => {
                    for text in texts {
                        hash.update(&text.len().to_le_bytes());
                        hash.update(text.as_bytes());
                    }
                }
            }
        }
        hash.digest()
    }
}
