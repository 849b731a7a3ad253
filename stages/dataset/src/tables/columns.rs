//! Typed columns to and from Parquet files.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, Float64Array, Int32Array, PrimitiveArray,
    RecordBatch, StringArray,
};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use smart_core::Error;

use crate::{Store, guarded};

/// A table under construction.
#[derive(Default)]
pub(super) struct Columns(Vec<(String, ArrayRef, bool)>);

impl Columns {
    /// Starts with the `run` column that every table has.
    pub(super) fn of_run(run: &str, rows: usize) -> Self {
        Self::default().text("run", std::iter::repeat_n(run, rows))
    }

    pub(super) fn text<'a>(self, name: &str, values: impl Iterator<Item = &'a str>) -> Self {
        self.with(name, Arc::new(StringArray::from_iter_values(values)), false)
    }

    /// Signed, because differences of unsigned columns wrap around in users' queries.
    pub(super) fn ids(self, name: &str, values: impl Iterator<Item = u32>) -> Self {
        self.with(name, Arc::new(Int32Array::from_iter_values(values.map(u32::cast_signed))), false)
    }

    pub(super) fn optional_ids(
        self,
        name: &str,
        values: impl Iterator<Item = Option<u32>>,
    ) -> Self {
        let array: Int32Array = values.map(|value| value.map(u32::cast_signed)).collect();
        self.with(name, Arc::new(array), true)
    }

    pub(super) fn times(self, name: &str, values: impl Iterator<Item = f64>) -> Self {
        self.with(name, Arc::new(Float64Array::from_iter_values(values)), false)
    }

    pub(super) fn with(mut self, name: &str, array: ArrayRef, nullable: bool) -> Self {
        self.0.push((name.to_owned(), array, nullable));
        self
    }

    /// The content of the file at `path`: these rows, and then `more`.
    pub(super) fn bytes(
        self,
        more: impl IntoIterator<Item = Self>,
        store: &Store,
        path: &str,
    ) -> Result<Vec<u8>, Error> {
        self.encode(more).map_err(|e| Error::machine(e).at(store.url_of(path)))
    }

    fn encode(self, more: impl IntoIterator<Item = Self>) -> Result<Vec<u8>, ParquetError> {
        let mut writer = self.start()?;
        more.into_iter().try_for_each(|columns| columns.append_to(&mut writer))?;
        writer.into_inner()
    }

    pub(super) fn append_to(self, writer: &mut ArrowWriter<Vec<u8>>) -> Result<(), ParquetError> {
        writer.write(&RecordBatch::try_from_iter_with_nullable(self.0)?)
    }

    /// A file that starts with these rows.
    pub(super) fn start(self) -> Result<ArrowWriter<Vec<u8>>, ParquetError> {
        // Dictionaries and statistics help readers of the keys, and only cost time on measurements.
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_write_batch_size(16 * 1024)
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::None);
        for (name, ..) in self.0.iter().filter(|(_, array, _)| !array.data_type().is_floating()) {
            properties = properties
                .set_column_dictionary_enabled(name.as_str().into(), true)
                .set_column_statistics_enabled(name.as_str().into(), EnabledStatistics::Chunk);
        }
        let batch = RecordBatch::try_from_iter_with_nullable(self.0)?;
        let mut writer = ArrowWriter::try_new(
            Vec::with_capacity(batch.get_array_memory_size() / 2),
            batch.schema(),
            Some(properties.build()),
        )?;
        writer.write(&batch)?;
        Ok(writer)
    }
}

/// Some rows of a stored table. A column that is missing or of another type is an error.
pub(super) struct Rows<'a> {
    batch: RecordBatch,
    store: &'a Store,
    path: &'a str,
}

impl Rows<'_> {
    pub(super) fn len(&self) -> usize {
        self.batch.num_rows()
    }

    pub(super) fn numbers<T: ArrowPrimitiveType>(
        &self,
        name: &str,
    ) -> Result<&PrimitiveArray<T>, Error> {
        let column = self.batch.column_by_name(name).and_then(|c| c.as_primitive_opt());
        column.ok_or_else(|| self.damaged(format!("no column {name} of type {}", T::DATA_TYPE)))
    }

    pub(super) fn ids(&self, name: &str) -> Result<Vec<u32>, Error> {
        Ok(self.numbers::<Int32Type>(name)?.values().iter().map(|id| id.cast_unsigned()).collect())
    }

    pub(super) fn optional_ids(&self, name: &str) -> Result<Vec<Option<u32>>, Error> {
        Ok(self.numbers::<Int32Type>(name)?.iter().map(|id| id.map(i32::cast_unsigned)).collect())
    }

    pub(super) fn flags(&self, name: &str) -> Result<&BooleanArray, Error> {
        let column = self.batch.column_by_name(name).and_then(|c| c.as_boolean_opt());
        column.ok_or_else(|| self.damaged(format!("no boolean column {name}")))
    }

    pub(super) fn text(&self, name: &str) -> Result<&StringArray, Error> {
        let column = self.batch.column_by_name(name).and_then(|c| c.as_string_opt());
        column.ok_or_else(|| self.damaged(format!("no text column {name}")))
    }

    pub(super) fn damaged(&self, cause: String) -> Error {
        self.store.damaged(self.path, cause)
    }
}

/// Fails unless all of a file can be read as Parquet.
pub(crate) fn decode(store: &Store, path: &str) -> Result<(), Error> {
    read(store, &[path.to_owned()], |_| Ok(()))
}

/// Visits every row of the files, a batch at a time.
pub(super) fn read(
    store: &Store,
    paths: &[String],
    mut visit: impl FnMut(&Rows<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    for path in paths {
        // An older part has no checksum, so its damage reaches the decoder.
        let content = store.get_part(path)?;
        let damaged = |error| store.damaged(path, error);
        // Another program may have noted other types of Arrow for the same columns.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let open = || {
            let builder = ParquetRecordBatchReaderBuilder::try_new_with_options(content, options)?;
            builder.with_batch_size(8192).build()
        };
        let mut reader = guarded(open).map_err(damaged)?;
        while let Some(batch) = guarded(|| Ok(reader.next().transpose()?)).map_err(damaged)? {
            visit(&Rows { batch, store, path })?;
        }
    }
    Ok(())
}
