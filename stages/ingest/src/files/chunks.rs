//! Cutting a file into chunks of whole lines or records.
//!
//! Chunk k holds what starts in the k-th mebibyte of the content. That depends on nothing but the
//! content, so a chunk keeps its bytes when the file grows or is compressed. A Parquet table is cut
//! into equally many rows instead, and its offsets count rows.

use std::io::Read;

use serde::{Deserialize, Serialize};
use smart_core::Error;

use super::batches::Batches;
use super::columns::Columns;
use super::file::{InputFile, Reader};
use crate::fields::{Line, MAX_LINE, lines};

const CHUNK: u64 = 1 << 20;
const CHUNK_CELLS: usize = CHUNK as usize / size_of::<f64>();
const USUAL_LINE: usize = 1 << 10;
pub(crate) const RECORD_HEADER: usize = 48;
const MAX_PAYLOAD: usize = 256 << 10;

/// What a file is a sequence of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Framing {
    /// Lines of text, or the rows of a Parquet table.
    Lines,
    /// The simulator's binary records.
    Records,
}

/// Whole lines or records. Only a file's last chunk can end in a cut one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Chunk {
    /// Its number in the file.
    pub index: u32,
    /// Where it starts in the content.
    pub offset: u64,
    /// Its content, after `skip` bytes of the chunk before, which would take a copy to remove.
    #[serde(with = "serde_bytes")]
    buffer: Vec<u8>,
    skip: usize,
    /// The content of a Parquet table, which has no bytes.
    columns: Option<Columns>,
}

impl Chunk {
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.buffer[self.skip..]
    }

    pub(crate) fn columns(&self) -> Option<&Columns> {
        self.columns.as_ref()
    }

    /// XXH3 of the content.
    pub fn hash(&self) -> u64 {
        self.columns().map_or_else(|| xxhash_rust::xxh3::xxh3_64(self.bytes()), Columns::hash)
    }

    /// The offset of its last line, if that has no end and so may be cut.
    pub fn open_line(&self) -> Option<u64> {
        let bytes = self.bytes();
        let start = memchr::memrchr(b'\n', bytes).map_or(0, |newline| newline + 1);
        (start < bytes.len()).then(|| self.offset + start as u64)
    }

    fn of_bytes(index: u32, offset: u64, buffer: Vec<u8>) -> Self {
        Self { index, offset, buffer, skip: 0, columns: None }
    }

    fn of_columns(index: u32, offset: u64, columns: Columns) -> Self {
        Self { index, offset, buffer: Vec::new(), skip: 0, columns: Some(columns) }
    }

    /// It without a last line or record that has no end yet.
    pub(super) fn without_cut_end(mut self, framing: Framing) -> Self {
        let bytes = self.bytes();
        let whole = match framing {
            Framing::Lines => memchr::memrchr(b'\n', bytes).map_or(0, |newline| newline + 1),
            Framing::Records => {
                let next = |&end: &usize| Some(end + record_length(bytes.get(end..)?).ok()?);
                let ends = std::iter::successors(Some(0), next);
                ends.take_while(|&end| end <= bytes.len()).last().unwrap_or(0)
            }
        };
        self.buffer.truncate(self.skip + whole);
        self
    }

    pub(super) fn is_empty(&self) -> bool {
        self.columns().map_or(self.buffer.is_empty(), |columns| columns.rows == 0)
    }
}

impl InputFile {
    /// Enough to know what it is: up to `length` bytes, or a Parquet table's names and first row.
    pub(crate) fn head(&self, length: usize) -> Result<Chunk, Error> {
        if let Some(recording) = self.recording() {
            return Ok(Chunk::of_columns(0, 0, recording.table()?.rows(0, 1)));
        }
        if !self.is_parquet() {
            return Ok(Chunk::of_bytes(0, 0, self.read(0, length)?));
        }
        let (_, first) = Batches::new(self, 0, 1)?.read()?;
        Ok(Chunk::of_columns(0, 0, first))
    }

    /// How many chunks there are, if each can be read on its own with [`Self::chunk`].
    pub fn chunk_count(&self, framing: Framing) -> Option<u32> {
        (framing == Framing::Lines && self.is_plain()).then(|| self.size.div_ceil(CHUNK) as u32)
    }

    /// One chunk of a file that has a [`Self::chunk_count`].
    pub fn chunk(&self, index: u32) -> Result<Chunk, Error> {
        // The byte before the mebibyte shows whether a line starts right at it.
        let from = (u64::from(index) * CHUNK).saturating_sub(1);
        let length = ((u64::from(index) + 1) * CHUNK - from) as usize;
        let mut bytes = self.read(from, length + USUAL_LINE)?;
        if bytes.get(length - 1..).is_some_and(|rest| !rest.contains(&b'\n')) {
            bytes = self.read(from, length + MAX_LINE)?;
        }
        let start = match memchr::memchr(b'\n', &bytes) {
            _ if index == 0 => 0,
            Some(newline) if newline + 1 < length => newline + 1,
            _ => return Ok(Chunk::of_bytes(index, from + 1, Vec::new())),
        };
        bytes.truncate(self.end_of_lines(&bytes, length, from)?);
        Ok(Chunk { skip: start, ..Chunk::of_bytes(index, from + start as u64, bytes) })
    }

    /// The chunks in order, from the one that starts at `offset`.
    pub fn chunks(&self, framing: Framing, offset: u64) -> Result<Chunks, Error> {
        let source = if self.is_converted() {
            Source::Recording
        } else if self.is_parquet() {
            Source::Table(Box::new(Batches::new(self, offset, CHUNK_CELLS)?))
        } else {
            Source::Bytes(self.open(offset).map_err(|error| self.unreadable(error))?)
        };
        Ok(Chunks { file: self.clone(), framing, source: Some(source), offset, held: Vec::new() })
    }

    /// Calls `visit` with each line in turn, and gives its error the line's number.
    pub(crate) fn each_line(
        &self,
        mut visit: impl FnMut(&Line<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.check_is_text()?;
        for chunk in self.chunks(Framing::Lines, 0)? {
            let chunk = chunk?;
            for line in lines(chunk.bytes(), chunk.offset) {
                visit(&line).map_err(|cause| self.error_in_line(line.offset, cause))?;
            }
        }
        Ok(())
    }

    /// The end of the last line that starts within `length` bytes. Unless the file ends, `bytes` go
    /// on for [`MAX_LINE`] after those.
    fn end_of_lines(&self, bytes: &[u8], length: usize, offset: u64) -> Result<usize, Error> {
        match bytes.get(length - 1..).and_then(|rest| memchr::memchr(b'\n', rest)) {
            Some(newline) => Ok(length + newline),
            None if bytes.len() < length + MAX_LINE => Ok(bytes.len()),
            None => Err(self.error_in_line(offset + length as u64, "the line is over 64 KiB long")),
        }
    }
}

/// A reader of consecutive chunks. It ends after an error.
pub struct Chunks {
    file: InputFile,
    framing: Framing,
    source: Option<Source>,
    offset: u64,
    held: Vec<u8>,
}

enum Source {
    Bytes(Reader),
    Table(Box<Batches>),
    Recording,
}

impl Chunks {
    fn cut_rows(&mut self, batches: &mut Batches) -> Result<Chunk, Error> {
        let (index, columns) = batches.read()?;
        let offset = self.offset;
        self.offset += columns.rows as u64;
        Ok(Chunk::of_columns(index, offset, columns))
    }

    fn cut_recording(&mut self) -> Result<Chunk, Error> {
        let table = self.file.recording().expect("the source is the file's").table()?;
        let (offset, count) = (self.offset, table.rows_in(CHUNK_CELLS));
        let columns = table.rows(offset as usize, count);
        self.offset += columns.rows as u64;
        Ok(Chunk::of_columns((offset / count as u64) as u32, offset, columns))
    }

    fn cut(&mut self, reader: &mut Reader) -> Result<Chunk, Error> {
        let index = self.offset / CHUNK;
        let length = ((index + 1) * CHUNK - self.offset) as usize;
        let slack = match self.framing {
            Framing::Lines => MAX_LINE,
            Framing::Records => RECORD_HEADER + MAX_PAYLOAD,
        };
        let missing = (length + slack).saturating_sub(self.held.len());
        self.held.reserve_exact(missing);
        (reader.take(missing as u64).read_to_end(&mut self.held))
            .map_err(|error| self.file.unreadable(error))?;
        let end = match self.framing {
            Framing::Lines => self.file.end_of_lines(&self.held, length, self.offset)?,
            Framing::Records => self.end_of_records(length)?,
        };
        let rest = self.held.split_off(end);
        let bytes = std::mem::replace(&mut self.held, rest);
        let chunk = Chunk::of_bytes(index as u32, self.offset, bytes);
        self.offset += end as u64;
        Ok(chunk)
    }

    fn end_of_records(&self, length: usize) -> Result<usize, Error> {
        let mut end = 0;
        while end < length.min(self.held.len()) {
            let damaged = |cause| self.file.error(cause).at_byte(self.offset + end as u64);
            end += record_length(&self.held[end..]).map_err(damaged)?;
        }
        Ok(end.min(self.held.len()))
    }
}

impl Iterator for Chunks {
    type Item = Result<Chunk, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut source = self.source.take()?;
        let chunk = match &mut source {
            Source::Bytes(reader) => self.cut(reader),
            Source::Table(batches) => self.cut_rows(batches),
            Source::Recording => self.cut_recording(),
        };
        self.source = chunk.is_ok().then_some(source);
        Some(chunk).filter(|chunk| !chunk.as_ref().is_ok_and(Chunk::is_empty))
    }
}

/// The length of the record that `bytes` start with. That of a cut record exceeds theirs.
pub(crate) fn record_length(bytes: &[u8]) -> Result<usize, Error> {
    let Some(&[a, b, c, d, e, f, g, h]) = bytes.get(40..RECORD_HEADER) else {
        return Ok(RECORD_HEADER);
    };
    let (size, flag) = (i32::from_le_bytes([a, b, c, d]), i32::from_le_bytes([e, f, g, h]));
    match usize::try_from(size) {
        Ok(size @ 0..=MAX_PAYLOAD) if flag == 3 => Ok(RECORD_HEADER + size),
        _ => Err(Error::bad_input(format!(
            "no record starts here (payload size {size}, flag {flag} in place of 3); the file is \
             damaged"
        ))),
    }
}
