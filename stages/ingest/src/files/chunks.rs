//! Cutting a file into chunks of whole lines or records.
//!
//! Chunk k holds what starts in the k-th mebibyte of the content. That depends on nothing but the
//! content, so a chunk keeps its bytes when the file grows or is compressed.

use std::io::Read;

use serde::{Deserialize, Serialize};

use super::InputFile;
use super::file::Reader;
use crate::fields::{Line, lines};
use crate::{Error, Place};

const CHUNK: u64 = 1 << 20;
/// The longest line that is sure to be read.
pub(crate) const MAX_LINE: usize = 64 << 10;
const USUAL_LINE: usize = 1 << 10;
pub(crate) const RECORD_HEADER: usize = 48;
const MAX_PAYLOAD: usize = 256 << 10;

/// What a file is a sequence of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Framing {
    /// Lines of text.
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
}

impl Chunk {
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.buffer[self.skip..]
    }

    /// XXH3 of the content.
    pub fn hash(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(self.bytes())
    }
}

impl InputFile {
    /// How many chunks there are, if each can be read on its own with [`Self::chunk`].
    pub fn chunk_count(&self, framing: Framing) -> Option<u32> {
        (framing == Framing::Lines && self.is_plain()).then(|| self.size.div_ceil(CHUNK) as u32)
    }

    /// One chunk of a file that has a [`Self::chunk_count`].
    pub fn chunk(&self, index: u32) -> Result<Chunk, Error> {
        // The byte before the mebibyte shows whether a line starts right at it.
        let from = (u64::from(index) * CHUNK).saturating_sub(1);
        let own = ((u64::from(index) + 1) * CHUNK - from) as usize;
        let mut bytes = self.read(from, own + USUAL_LINE)?;
        if bytes.get(own - 1..).is_some_and(|rest| !rest.contains(&b'\n')) {
            bytes = self.read(from, own + MAX_LINE)?;
        }
        let start = match memchr::memchr(b'\n', &bytes) {
            _ if index == 0 => 0,
            Some(newline) if newline + 1 < own => newline + 1,
            _ => return Ok(Chunk { index, offset: from + 1, buffer: Vec::new(), skip: 0 }),
        };
        bytes.truncate(self.end_of_lines(&bytes, own, from)?);
        Ok(Chunk { index, offset: from + start as u64, buffer: bytes, skip: start })
    }

    /// The chunks in order, from the one that starts at `offset`.
    pub fn chunks(&self, framing: Framing, offset: u64) -> Result<Chunks, Error> {
        let reader = self.open(offset).map_err(|error| self.unreadable(error))?;
        Ok(Chunks { file: self.clone(), framing, reader: Some(reader), offset, held: Vec::new() })
    }

    /// Calls `visit` with each line in turn, and gives its error the line's number.
    pub(crate) fn each_line(
        &self,
        mut visit: impl FnMut(&Line<'_>) -> Result<(), String>,
    ) -> Result<(), Error> {
        for chunk in self.chunks(Framing::Lines, 0)? {
            let chunk = chunk?;
            for line in lines(chunk.bytes(), chunk.offset) {
                visit(&line).map_err(|cause| self.error_in_line(line.offset, cause))?;
            }
        }
        Ok(())
    }

    /// The end of the last line that starts within `own` bytes. Unless the file ends, `bytes` go
    /// on for [`MAX_LINE`] after those.
    fn end_of_lines(&self, bytes: &[u8], own: usize, offset: u64) -> Result<usize, Error> {
        match bytes.get(own - 1..).and_then(|rest| memchr::memchr(b'\n', rest)) {
            Some(newline) => Ok(own + newline),
            None if bytes.len() < own + MAX_LINE => Ok(bytes.len()),
            None => Err(self.error_in_line(offset + own as u64, "the line is over 64 KiB long")),
        }
    }
}

/// A reader of consecutive chunks. It ends after an error.
pub struct Chunks {
    file: InputFile,
    framing: Framing,
    reader: Option<Reader>,
    offset: u64,
    held: Vec<u8>,
}

impl Chunks {
    fn cut(&mut self, reader: &mut Reader) -> Result<Chunk, Error> {
        let index = self.offset / CHUNK;
        let own = ((index + 1) * CHUNK - self.offset) as usize;
        let slack = match self.framing {
            Framing::Lines => MAX_LINE,
            Framing::Records => RECORD_HEADER + MAX_PAYLOAD,
        };
        let missing = (own + slack).saturating_sub(self.held.len());
        self.held.reserve_exact(missing);
        (reader.take(missing as u64).read_to_end(&mut self.held))
            .map_err(|error| self.file.unreadable(error))?;
        let end = match self.framing {
            Framing::Lines => self.file.end_of_lines(&self.held, own, self.offset)?,
            Framing::Records => self.end_of_records(own)?,
        };
        let rest = self.held.split_off(end);
        let bytes = std::mem::replace(&mut self.held, rest);
        let chunk = Chunk { index: index as u32, offset: self.offset, buffer: bytes, skip: 0 };
        self.offset += end as u64;
        Ok(chunk)
    }

    fn end_of_records(&self, own: usize) -> Result<usize, Error> {
        let mut end = 0;
        while end < own.min(self.held.len()) {
            let damaged = |cause| self.file.error(cause).at(Place::Byte(self.offset + end as u64));
            end += record_length(&self.held[end..]).map_err(damaged)?;
        }
        Ok(end.min(self.held.len()))
    }
}

impl Iterator for Chunks {
    type Item = Result<Chunk, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut reader = self.reader.take()?;
        let chunk = self.cut(&mut reader);
        self.reader = chunk.is_ok().then_some(reader);
        Some(chunk).filter(|chunk| !chunk.as_ref().is_ok_and(|chunk| chunk.buffer.is_empty()))
    }
}

/// The length of the record that `bytes` start with. That of a cut record exceeds theirs.
pub(crate) fn record_length(bytes: &[u8]) -> Result<usize, String> {
    let Some(&[a, b, c, d, e, f, g, h]) = bytes.get(40..RECORD_HEADER) else {
        return Ok(RECORD_HEADER);
    };
    let (size, flag) = (i32::from_le_bytes([a, b, c, d]), i32::from_le_bytes([e, f, g, h]));
    match usize::try_from(size) {
        Ok(size @ 0..=MAX_PAYLOAD) if flag == 3 => Ok(RECORD_HEADER + size),
        _ => Err(format!(
            "no record starts here (payload size {size}, flag {flag} in place of 3); the file is \
             damaged"
        )),
    }
}
