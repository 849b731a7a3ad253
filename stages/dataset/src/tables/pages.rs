//! The files of a dataset's large tables: one row group, and each column in the encoding that suits it.
//!
//! Keys and counters with few different values get a dictionary. Measurements with many do not shrink
//! under any fast codec, and are stored as they are unless they are mostly zero. The `parquet` crate
//! writes the pages' headers and the footer.

use std::io::Write;
use std::sync::Arc;

use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type};
use smart_core::Error;

use super::encodings::{Dictionary, append_repeats, append_runs, width_for};
use crate::Store;

/// A column's values.
pub(super) enum Values<'a> {
    /// The same text in every row.
    Text(&'a str),
    /// Some texts, and each row's position among them.
    Texts(&'a [&'a str], Vec<u16>),
    /// The same id in every row.
    Id(u32),
    /// Stored signed, because differences of unsigned columns wrap around in users' queries.
    Ids(&'a [u32]),
    Times(Vec<f64>),
    /// NaN stands for null.
    Measurements(&'a [f32]),
}

/// The content of the file at `path`, whose columns all have so many `rows`.
pub(super) fn encode(
    store: &Store,
    path: &str,
    rows: usize,
    columns: &[(&str, Values<'_>)],
) -> Result<Vec<u8>, Error> {
    file(rows, columns).map_err(|error| Error::machine(error).at(store.url_of(path)))
}

fn file(rows: usize, columns: &[(&str, Values<'_>)]) -> Result<Vec<u8>, ParquetError> {
    let mut fields = Vec::new();
    for (name, values) in columns {
        fields.push(Arc::new(values.field(name)?));
    }
    let root = Type::group_type_builder("schema").with_fields(fields).build()?;
    let schema = Arc::new(SchemaDescriptor::new(Arc::new(root)));

    let mut content = Vec::with_capacity((rows * 5 / 2 + 256) * columns.len());
    let mut sink = TrackedWrite::new(&mut content);
    sink.write_all(b"PAR1")?;
    let mut chunks = Vec::new();
    for ((_, values), column) in columns.iter().zip(schema.columns()) {
        chunks.push(values.encoded(rows).write(rows, Arc::clone(column), &mut sink)?);
    }
    let group = RowGroupMetaData::builder(Arc::clone(&schema))
        .set_num_rows(rows as i64)
        .set_total_byte_size(chunks.iter().map(ColumnChunkMetaData::uncompressed_size).sum())
        .set_column_metadata(chunks)
        .build()?;
    let writer = concat!("smart version ", env!("CARGO_PKG_VERSION")).to_owned();
    let about = FileMetaData::new(1, rows as i64, Some(writer), None, schema, None);
    let metadata = ParquetMetaData::new(about, vec![group]);
    // The footer's writer takes the sink, and flushes it when it is done.
    ParquetMetaDataWriter::new_with_tracked(sink, &metadata).finish()?;
    Ok(content)
}

/// A column's pages.
#[derive(Default)]
struct Encoded {
    /// Its number of entries, and their bytes.
    dictionary: Option<(usize, Vec<u8>)>,
    data: Vec<u8>,
    is_worth_compressing: bool,
    /// They let a reader skip a file by its keys.
    statistics: Option<Statistics>,
}

impl Values<'_> {
    fn field(&self, name: &str) -> Result<Type, ParquetError> {
        let (physical, logical, repetition) = match self {
            Self::Text(_) | Self::Texts(..) => {
                (Physical::BYTE_ARRAY, Some(LogicalType::String), Repetition::REQUIRED)
            }
            Self::Id(_) | Self::Ids(_) => (Physical::INT32, None, Repetition::REQUIRED),
            Self::Times(_) => (Physical::DOUBLE, None, Repetition::REQUIRED),
            Self::Measurements(_) => (Physical::FLOAT, None, Repetition::OPTIONAL),
        };
        let field = Type::primitive_type_builder(name, physical).with_logical_type(logical);
        field.with_repetition(repetition).build()
    }

    fn encoded(&self, rows: usize) -> Encoded {
        let mut column = Encoded::default();
        match self {
            Self::Text(text) => {
                column.describe_texts(&[text]);
                column.add_constant(rows);
            }
            Self::Texts(texts, positions) => {
                column.describe_texts(texts);
                column.add_positions(positions, texts.len());
            }
            Self::Id(id) => {
                column.describe_ids(&[*id]);
                column.dictionary = Some((1, id.to_le_bytes().to_vec()));
                column.add_constant(rows);
            }
            Self::Ids(ids) => {
                column.describe_ids(ids);
                column.add_words(ids);
                column.is_worth_compressing = column.dictionary.is_none();
            }
            Self::Times(times) => column.data.extend(times.iter().flat_map(|it| it.to_le_bytes())),
            Self::Measurements(values) => column.add_measurements(values),
        }
        column
    }
}

impl Encoded {
    fn describe_texts(&mut self, texts: &[&str]) {
        let mut entries = Vec::new();
        for text in texts {
            entries.extend((text.len() as u32).to_le_bytes().iter().chain(text.as_bytes()));
        }
        self.dictionary = Some((texts.len(), entries));
        if let [text] = *texts {
            let bound = || Some(text.into());
            self.statistics = Some(Statistics::byte_array(bound(), bound(), None, Some(0), false));
        }
    }

    fn describe_ids(&mut self, ids: &[u32]) {
        let signed = || ids.iter().map(|id| id.cast_signed());
        let (least, most) = (signed().reduce(i32::min), signed().reduce(i32::max));
        self.statistics = Some(Statistics::int32(least, most, None, Some(0), false));
    }

    fn add_constant(&mut self, rows: usize) {
        self.data.push(1);
        append_repeats(0, rows, 1, &mut self.data);
    }

    fn add_positions(&mut self, positions: &[u16], entries: usize) {
        let width = width_for(entries);
        self.data.reserve(positions.len() * usize::from(width + 1) / 8 + 16);
        self.data.push(width);
        append_runs(positions, width, &mut self.data);
    }

    fn add_words(&mut self, words: &[u32]) {
        match Dictionary::of(words).filter(|_| !words.is_empty()) {
            Some(Dictionary { entries, positions }) => {
                let bytes = entries.iter().flat_map(|entry| entry.to_le_bytes());
                self.dictionary = Some((entries.len(), bytes.collect()));
                self.add_positions(&positions, entries.len());
            }
            None => {
                self.data.extend(words.iter().flat_map(|word| word.to_le_bytes()));
                let zeros: u32 = words.iter().map(|&word| u32::from(word == 0)).sum();
                self.is_worth_compressing = zeros as usize > words.len() / 2;
            }
        }
    }

    /// Which rows have a value comes first, and then those values.
    fn add_measurements(&mut self, values: &[f32]) {
        let mut levels = Vec::new();
        let mut present = Vec::new();
        // Without an early exit the test vectorises.
        let has_nulls = values.iter().fold(false, |any, value| any | value.is_nan());
        if has_nulls {
            let flags = Vec::from_iter(values.iter().map(|value| u16::from(!value.is_nan())));
            append_runs(&flags, 1, &mut levels);
            present.extend(values.iter().filter(|value| !value.is_nan()));
        } else {
            append_repeats(1, values.len(), 1, &mut levels);
        }
        self.data.extend((levels.len() as u32).to_le_bytes().iter().chain(&levels));
        self.add_words(bytemuck::cast_slice(if has_nulls { &present } else { values }));
    }

    fn write(
        self,
        rows: usize,
        column: ColumnDescPtr,
        sink: &mut TrackedWrite<&mut Vec<u8>>,
    ) -> Result<ColumnChunkMetaData, ParquetError> {
        let start = sink.bytes_written();
        let mut chunk = ColumnChunkMetaData::builder(column).set_num_values(rows as i64);
        let mut encodings = vec![Encoding::PLAIN, Encoding::RLE];
        let mut encoding = Encoding::PLAIN;
        if let Some((entries, bytes)) = self.dictionary {
            let (size, num_values) = (bytes.len(), entries as u32);
            let page =
                Page::DictionaryPage { buf: bytes.into(), num_values, encoding, is_sorted: false };
            SerializedPageWriter::new(sink).write_page(CompressedPage::new(page, size))?;
            chunk = chunk.set_dictionary_page_offset(Some(start as i64));
            encoding = Encoding::RLE_DICTIONARY;
            encodings.push(encoding);
        }

        let (size, mut data) = (self.data.len(), self.data);
        if self.is_worth_compressing {
            data = snap::raw::Encoder::new().compress_vec(&data)?;
            chunk = chunk.set_compression(Compression::SNAPPY);
        }
        let saved = size as i64 - data.len() as i64;
        let page = Page::DataPage {
            buf: data.into(),
            num_values: rows as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let written =
            SerializedPageWriter::new(sink).write_page(CompressedPage::new(page, size))?;
        if let Some(statistics) = self.statistics {
            chunk = chunk.set_statistics(statistics);
        }
        let stored = (sink.bytes_written() - start) as i64;
        chunk
            .set_encodings(encodings)
            .set_data_page_offset(written.offset as i64)
            .set_total_compressed_size(stored)
            .set_total_uncompressed_size(stored + saved)
            .build()
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::types::Float32Type;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::tables::columns;

    #[test]
    fn the_parquet_crate_reads_back_columns_of_every_length_and_variety() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0);
        for case in 0..300 {
            let rows = 1 + random.random_range(0..1usize << (case % 16));
            let bits = random.random_range(0..15);
            let variety = 1 + random.random_range(0..1u32 << bits);
            let [nulls, zeros] = [(); 2].map(|()| [0.0, 0.1, 0.9, 1.0][random.random_range(0..4)]);
            let ids = Vec::from_iter((0..rows).map(|_| random.random_range(0..variety)));
            let mut values = Vec::new();
            for &id in &ids {
                let value = if random.random_bool(zeros) { 0.0 } else { id as f32 / 3.0 };
                values.push(if random.random_bool(nulls) { f32::NAN } else { value });
            }
            let table = [
                ("run", Values::Text("a")),
                ("id", Values::Ids(&ids)),
                ("value", Values::Measurements(&values)),
            ];
            let store = Store::in_memory();
            store.put("t", file(rows, &table).unwrap()).unwrap();

            let (mut read_ids, mut read_values) = (Vec::new(), Vec::new());
            columns::read(&store, &["t".to_owned()], |batch| {
                assert!(batch.text("run")?.iter().all(|run| run == Some("a")));
                read_ids.extend(batch.ids("id")?);
                read_values.extend(batch.numbers::<Float32Type>("value")?);
                Ok(())
            })
            .unwrap();
            assert_eq!(read_ids, ids);
            assert!(values.iter().map(|it| (!it.is_nan()).then_some(*it)).eq(read_values));
        }
    }
}
