//! A Parquet table read as CSV, so that both forms of a table share one parser.

use std::io::{self, BufRead, Read, Write};

use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::record::reader::RowIter;

/// Line 1 is the header, and line n + 1 is row n.
pub(super) struct ParquetText {
    rows: RowIter<'static>,
    line: io::Cursor<Vec<u8>>,
}

impl ParquetText {
    pub(super) fn of_file(file: impl ChunkReader + 'static) -> io::Result<Self> {
        let reader = SerializedFileReader::new(file).map_err(io::Error::other)?;
        let columns = reader.metadata().file_metadata().schema().get_fields();
        let names: Vec<String> = columns.iter().map(|column| quoted(column.name())).collect();
        let line = io::Cursor::new(format!("{}\n", names.join(",")).into_bytes());
        Ok(Self { rows: RowIter::from_file_into(Box::new(reader)), line })
    }

    /// Parquet is read from its end, so a stream is held in memory.
    pub(super) fn of_stream(mut stream: impl Read) -> io::Result<Self> {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes)?;
        Self::of_file(bytes::Bytes::from(bytes))
    }
}

impl Read for ParquetText {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.line.fill_buf()?.is_empty()
            && let Some(row) = self.rows.next()
        {
            self.line.set_position(0);
            let line = self.line.get_mut();
            line.clear();
            for (_, field) in row.map_err(io::Error::other)?.get_column_iter() {
                match field {
                    Field::Null => write!(line, ","),
                    Field::Float(value) => write!(line, "{value},"),
                    Field::Double(value) => write!(line, "{value},"),
                    Field::Int(value) => write!(line, "{value},"),
                    Field::Long(value) => write!(line, "{value},"),
                    other => write!(line, "{},", quoted(&other.to_string())),
                }?;
            }
            line.pop();
            line.push(b'\n');
        }
        self.line.read(buffer)
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace(['"', '\n'], ""))
}
