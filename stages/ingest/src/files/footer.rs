//! What a Parquet file's footer says of its columns, with the notes of pandas and Spark.

use std::sync::Arc;

use arrow_schema::{DataType, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::reader::ChunkReader;
use parquet::file::statistics::Statistics;
use serde_json::Value;

use super::columns::Role;
use super::values::nanoseconds;
use crate::fields::normalised;

const SPARK_SCHEMA: &str = "org.apache.spark.sql.parquet.row.metadata";

pub(super) struct Footer {
    /// Without the writer's types, so that categories and every kind of string arrive as text.
    pub(super) metadata: ArrowReaderMetadata,
    pub(super) fields: Vec<Field>,
    pub(super) range_index: Option<RangeIndex>,
    pub(super) rows: u64,
}

pub(super) struct Field {
    pub(super) name: String,
    pub(super) written_as: DataType,
    pub(super) role: Role,
}

/// A named index of evenly spaced numbers, of which pandas saves only the first and the step.
pub(super) struct RangeIndex {
    pub(super) name: String,
    pub(super) start: f64,
    pub(super) step: f64,
}

impl Footer {
    pub(super) fn read(file: &impl ChunkReader) -> Result<Self, ParquetError> {
        let written = ArrowReaderMetadata::load(file, ArrowReaderOptions::new())?;
        let stored = written.metadata();
        let note = |key: &str| {
            let notes = stored.file_metadata().key_value_metadata()?;
            serde_json::from_str(notes.iter().find(|note| note.key == key)?.value.as_ref()?).ok()
        };
        let (pandas, spark): (Value, Value) =
            (note("pandas").unwrap_or_default(), note(SPARK_SCHEMA).unwrap_or_default());
        let indices = pandas["index_columns"].as_array().map_or(&[][..], Vec::as_slice);

        let mut fields = Vec::new();
        for (at, field) in written.schema().fields().iter().enumerate() {
            let written_as = match field.data_type() {
                DataType::Int64 if is_interval(&spark["fields"][at]) => {
                    DataType::Duration(TimeUnit::Microsecond)
                }
                DataType::Dictionary(_, values) => (**values).clone(),
                other => other.clone(),
            };
            let role = match written_as.is_temporal() {
                _ if indices.iter().any(|index| index == field.name()) => Role::Index,
                true => Role::Time,
                false => Role::Data,
            };
            fields.push(Field { name: field.name().clone(), written_as, role });
        }
        let is_new = |index: &RangeIndex| fields.iter().all(|field| field.name != index.name);
        let range_index = indices.first().and_then(RangeIndex::of).filter(is_new);

        let rows: i128 = stored.row_groups().iter().map(|group| i128::from(group.num_rows())).sum();
        let rows = u64::try_from(rows)
            .ok()
            .filter(|_| rows == stored.file_metadata().num_rows().into())
            .ok_or_else(|| ParquetError::General("its counts of rows disagree".to_owned()))?;
        let plain = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let metadata = ArrowReaderMetadata::try_new(Arc::clone(stored), plain)?;
        Ok(Self { metadata, fields, range_index, rows })
    }

    /// The one codec that the decoder lacks.
    pub(super) fn has_lzo(&self) -> bool {
        let groups = self.metadata.metadata().row_groups().iter();
        groups
            .flat_map(|group| group.columns())
            .any(|chunk| chunk.compression() == Compression::LZO)
    }

    /// The position of the column of that name, if it holds timestamps.
    pub(super) fn timestamps(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| {
            normalised(field.name.as_bytes()) == name
                && matches!(field.written_as, DataType::Timestamp(..))
        })
    }

    /// The earliest of a column's timestamps in nanoseconds, if the writer noted it.
    pub(super) fn earliest(&self, column: usize) -> Option<i128> {
        let stored = self.metadata.schema().field(column).data_type();
        let unit = [stored, &self.fields[column].written_as].into_iter().find_map(|kind| {
            if let DataType::Timestamp(unit, _) = kind { Some(*unit) } else { None }
        })?;
        let schema = self.metadata.parquet_schema();
        let leaf =
            (0..schema.num_columns()).find(|&at| schema.get_column_root_idx(at) == column)?;

        let mut least = Vec::new();
        for group in self.metadata.metadata().row_groups() {
            let Statistics::Int64(known) = group.columns().get(leaf)?.statistics()? else {
                return None;
            };
            least.push(i128::from(*known.min_opt()?) * nanoseconds(unit));
        }
        least.into_iter().min()
    }
}

impl RangeIndex {
    fn of(note: &Value) -> Option<Self> {
        let name = note["name"].as_str()?.to_owned();
        Some(Self { name, start: note["start"].as_f64()?, step: note["step"].as_f64()? })
    }
}

/// Spark stores `interval day to second` and its like as plain microseconds.
fn is_interval(field: &Value) -> bool {
    field["type"].as_str().is_some_and(|kind| kind.starts_with("interval "))
}
