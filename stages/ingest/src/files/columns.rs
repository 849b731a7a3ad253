//! Rows of a Parquet table, column by column.

use std::sync::{Arc, OnceLock};

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
    TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType, UInt8Type,
    UInt16Type, UInt32Type, UInt64Type,
};
use arrow_array::{Array, ArrowPrimitiveType, RecordBatch};
use arrow_schema::{DataType, TimeUnit};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::errors::ParquetError;
use parquet::file::reader::ChunkReader;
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
    /// Numbers as text, made only where they serve as names.
    #[serde(skip)]
    printed: OnceLock<Vec<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Values {
    /// Null is NaN.
    Numbers(Vec<f64>),
    /// Null is empty.
    Texts(Vec<String>),
}

impl Column {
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

/// Reads a table a batch of rows at a time.
pub(super) struct ColumnReader {
    batches: ParquetRecordBatchReader,
    /// The columns' names and their types as the writer had them.
    fields: Vec<(String, DataType)>,
    pub(super) batch_rows: usize,
}

impl ColumnReader {
    /// Starts after `skipped` rows. A batch has about `batch_cells` cells.
    pub(super) fn new(
        file: impl ChunkReader + 'static,
        skipped: usize,
        batch_cells: usize,
    ) -> Result<Self, ParquetError> {
        let written = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())?;
        let fields = written.schema().fields().iter();
        let fields: Vec<_> = fields.map(|f| (f.name().clone(), f.data_type().clone())).collect();

        // Without the writer's types, categories and every kind of string arrive as plain text.
        let plain = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let metadata = ArrowReaderMetadata::try_new(Arc::clone(written.metadata()), plain)?;
        let batch_rows = (batch_cells / fields.len().max(1)).max(1);
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
        let batches = builder.with_offset(skipped).with_batch_size(batch_rows).build()?;
        Ok(Self { batches, fields, batch_rows })
    }

    /// The next rows. After the last there are still columns, without rows.
    pub(super) fn read(&mut self) -> Result<Columns, ParquetError> {
        let batch = self.batches.next().transpose()?;
        let column = |(at, (name, written_as)): (usize, &(String, DataType))| Column {
            name: name.clone(),
            values: match &batch {
                Some(batch) => values(batch.column(at), written_as),
                None => Values::Numbers(Vec::new()),
            },
            printed: OnceLock::new(),
        };
        let all = self.fields.iter().enumerate().map(column).collect();
        Ok(Columns { rows: batch.as_ref().map_or(0, RecordBatch::num_rows), all })
    }
}

/// Timestamps and durations become nanoseconds.
fn values(array: &dyn Array, written_as: &DataType) -> Values {
    use TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
    let unit = match written_as {
        DataType::Duration(Second) | DataType::Timestamp(Second, _) => 1e9,
        DataType::Duration(Millisecond) => 1e6,
        DataType::Duration(Microsecond) => 1e3,
        _ => 1.0,
    };
    match array.data_type() {
        DataType::Float64 => numbers::<Float64Type>(array, |value| value),
        DataType::Float32 => numbers::<Float32Type>(array, f64::from),
        DataType::Int8 => numbers::<Int8Type>(array, f64::from),
        DataType::Int16 => numbers::<Int16Type>(array, f64::from),
        DataType::Int32 => numbers::<Int32Type>(array, f64::from),
        DataType::Int64 => numbers::<Int64Type>(array, |value| value as f64 * unit),
        DataType::UInt8 => numbers::<UInt8Type>(array, f64::from),
        DataType::UInt16 => numbers::<UInt16Type>(array, f64::from),
        DataType::UInt32 => numbers::<UInt32Type>(array, f64::from),
        DataType::UInt64 => numbers::<UInt64Type>(array, |value| value as f64),
        DataType::Decimal128(_, scale) => {
            numbers::<Decimal128Type>(array, |value| value as f64 / 10f64.powi((*scale).into()))
        }
        DataType::Timestamp(Millisecond, _) => {
            numbers::<TimestampMillisecondType>(array, |value| value as f64 * 1e6)
        }
        DataType::Timestamp(Microsecond, _) => {
            numbers::<TimestampMicrosecondType>(array, |value| value as f64 * 1e3)
        }
        DataType::Timestamp(Nanosecond, _) => {
            numbers::<TimestampNanosecondType>(array, |value| value as f64)
        }
        DataType::Float16 => numbers::<arrow_array::types::Float16Type>(array, f64::from),
        DataType::Utf8 => texts(array.as_string::<i32>().iter()),
        DataType::Binary => {
            texts(array.as_binary::<i32>().iter().map(|bytes| bytes.map(String::from_utf8_lossy)))
        }
        DataType::Boolean => texts(array.as_boolean().iter()),
        DataType::Null => Values::Numbers(vec![f64::NAN; array.len()]),
        // The error then names the type, if the column is read at all.
        other => Values::Texts(vec![format!("a value of type {other}"); array.len()]),
    }
}

fn numbers<T: ArrowPrimitiveType>(array: &dyn Array, convert: impl Fn(T::Native) -> f64) -> Values {
    let cells = array.as_primitive::<T>().iter();
    Values::Numbers(cells.map(|cell| cell.map_or(f64::NAN, &convert)).collect())
}

fn texts(cells: impl Iterator<Item = Option<impl ToString>>) -> Values {
    Values::Texts(cells.map(|cell| cell.map(|text| text.to_string()).unwrap_or_default()).collect())
}
