//! One Parquet file, a batch of rows at a time.

use std::sync::{Arc, OnceLock};

use arrow_array::RecordBatch;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;
use parquet::file::reader::ChunkReader;
use smart_core::Error;
use smart_dataset::guarded;

use super::blocks::Blocks;
use super::columns::{Column, Columns, Role, Values};
use super::file::{Conversion, InputFile};
use super::footer::{Footer, RangeIndex};
use super::values::values;

const MAGIC: &[u8] = b"PAR1";

pub(super) struct Decoder {
    file: InputFile,
    pub(super) footer: Footer,
    batches: ParquetRecordBatchReader,
    pub(super) batch_rows: usize,
    /// The rows before the next batch.
    row: u64,
    failure: Arc<OnceLock<Error>>,
}

impl Decoder {
    /// Starts after `skipped` rows. A batch has about `cells` cells.
    pub(super) fn new(file: &InputFile, skipped: u64, cells: usize) -> Result<Self, Error> {
        // Parquet is read from its end, so a compressed file is held in memory.
        if file.is_compressed() {
            let mut content = Vec::new();
            let read = file.unpacked().and_then(|mut stream| stream.read_to_end(&mut content));
            read.map_err(|error| file.unreadable(error))?;
            return Self::of(file, bytes::Bytes::from(content), Arc::default(), skipped, cells);
        }
        if let Some(path) = file.location.path() {
            let source = std::fs::File::open(path).map_err(|error| file.unreadable(error))?;
            return Self::of(file, source, Arc::default(), skipped, cells);
        }
        let (store, name) = file.object()?;
        let source = Blocks::new(store, name, file.size, &file.stamp);
        let failure = Arc::clone(&source.failure);
        Self::of(file, source, failure, skipped, cells)
    }

    fn of(
        file: &InputFile,
        source: impl ChunkReader + 'static,
        failure: Arc<OnceLock<Error>>,
        skipped: u64,
        cells: usize,
    ) -> Result<Self, Error> {
        let end = source.get_bytes(source.len().saturating_sub(4), MAGIC.len());
        if end.is_ok_and(|end| end != MAGIC) {
            return Err(file.error(
                "cannot be read: the Parquet file has no footer; it is cut, or still being written",
            ));
        }
        let opened = guarded(|| {
            let footer = Footer::read(&source)?;
            let batch_rows = (cells / footer.fields.len().max(1)).max(1);
            let builder =
                ParquetRecordBatchReaderBuilder::new_with_metadata(source, footer.metadata.clone());
            let batches = builder.with_offset(skipped as usize).with_batch_size(batch_rows);
            Ok((footer, batches.build()?, batch_rows))
        });
        let (footer, batches, batch_rows) = opened.map_err(|e| damaged(file, &failure, &e))?;
        if footer.has_lzo() {
            return Err(file.error("is a Parquet file compressed with LZO, which is not supported"));
        }
        Ok(Self { file: file.clone(), footer, batches, batch_rows, row: skipped, failure })
    }

    /// The next rows. After the last there are still columns, without rows.
    pub(super) fn read(&mut self) -> Result<Columns, Error> {
        guarded(|| self.decode()).map_err(|error| damaged(&self.file, &self.failure, &error))
    }

    fn decode(&mut self) -> Result<Columns, ParquetError> {
        let batch = self.batches.next().transpose()?;
        let rows = batch.as_ref().map_or(0, RecordBatch::num_rows);
        let promised = self.footer.rows.saturating_sub(self.row).min(self.batch_rows as u64);
        if rows as u64 != promised {
            let cause = format!("it does not have the {} rows of its footer", self.footer.rows);
            return Err(ParquetError::General(cause));
        }

        let origin = match self.file.conversion {
            Some(Conversion::ParquetSince(origin)) => origin,
            _ => 0,
        };
        let mut all = Vec::new();
        for (at, field) in self.footer.fields.iter().enumerate() {
            let values = match &batch {
                Some(batch) => values(batch.column(at), &field.written_as, origin),
                None => Values::Numbers(Vec::new()),
            };
            all.push(Column::new(field.name.clone(), values, field.role));
        }
        if let Some(RangeIndex { name, start, step }) = &self.footer.range_index {
            let labels = (self.row..).take(rows).map(|row| start + row as f64 * step);
            all.push(Column::new(name.clone(), Values::Numbers(labels.collect()), Role::Index));
        }
        self.row += rows as u64;
        Ok(Columns { rows, all })
    }
}

fn damaged(file: &InputFile, failure: &OnceLock<Error>, error: &ParquetError) -> Error {
    let text = error.to_string();
    // Each layer of the decoder puts its own name first.
    let cause = text.rsplit("error: ").next().unwrap_or_default();
    let of_file = || file.error(format!("cannot be read: the Parquet file is damaged: {cause}"));
    failure.get().cloned().unwrap_or_else(of_file)
}
