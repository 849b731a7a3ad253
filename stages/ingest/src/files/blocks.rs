//! An object on S3 as the Parquet decoder reads it: at any byte, and by ranged requests.
//!
//! A table is opened several times, to be recognised and then to be read, and its columns are read
//! side by side. The newest blocks are kept, so that all this fetches each of them once.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use smart_core::Error;
use smart_dataset::Store;

use crate::error::of_input;

const BLOCK: u64 = 1 << 20;
const KEPT_BYTES: usize = 128 << 20;
/// Bounds the search among the blocks of small objects.
const KEPT_BLOCKS: usize = 4096;

/// The most recently used comes last.
static KEPT: Mutex<VecDeque<Block>> = Mutex::new(VecDeque::new());

struct Block {
    version: Arc<str>,
    index: u64,
    content: Bytes,
}

#[derive(Clone)]
pub(super) struct Blocks {
    store: Store,
    name: String,
    size: u64,
    /// The object's URL and stamp.
    version: Arc<str>,
    /// The decoder hands on only the text of an error, so the store's own is left here.
    pub(super) failure: Arc<OnceLock<Error>>,
}

impl Blocks {
    pub(super) fn new(store: Store, name: String, size: u64, stamp: &str) -> Self {
        let version = format!("{} {stamp}", store.url_of(&name)).into();
        Self { store, name, size, version, failure: Arc::default() }
    }

    /// The bytes from `start` to the end of their block. None are left at the end of the object.
    fn rest_of_block(&self, start: u64) -> io::Result<Bytes> {
        if start >= self.size {
            return Ok(Bytes::new());
        }
        let index = start / BLOCK;
        let kept = || KEPT.lock().unwrap_or_else(PoisonError::into_inner);
        let known = {
            let mut kept = kept();
            let at = kept.iter().rposition(|b| b.index == index && b.version == self.version);
            at.and_then(|at| kept.remove(at))
        };
        let is_new = known.is_none();
        let block = known.map_or_else(|| self.fetch(index), Ok)?;
        let rest = block.content.slice(block.content.len().min((start % BLOCK) as usize)..);

        let mut kept = kept();
        kept.push_back(block);
        while is_new
            && (kept.len() > KEPT_BLOCKS
                || kept.iter().map(|block| block.content.len()).sum::<usize>() > KEPT_BYTES)
        {
            kept.pop_front();
        }
        Ok(rest)
    }

    fn fetch(&self, index: u64) -> io::Result<Block> {
        let range = index * BLOCK..self.size.min((index + 1) * BLOCK);
        let content = self.store.get_range(&self.name, range).map_err(|error| {
            io::Error::other(self.failure.get_or_init(|| of_input(error)).clone())
        })?;
        Ok(Block { version: Arc::clone(&self.version), index, content })
    }
}

impl Length for Blocks {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for Blocks {
    type T = Cursor;

    fn get_read(&self, start: u64) -> Result<Cursor, ParquetError> {
        Ok(Cursor { blocks: self.clone(), next: start, held: Bytes::new() })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if start.saturating_add(length as u64) > self.size {
            return Err(ParquetError::EOF(format!("{length} bytes at {start} are past the end")));
        }
        let mut bytes = vec![0; length];
        self.get_read(start)?.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

/// Reads on from some byte.
pub(super) struct Cursor {
    blocks: Blocks,
    next: u64,
    held: Bytes,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.held.is_empty() {
            self.held = self.blocks.rest_of_block(self.next)?;
            self.next += self.held.len() as u64;
        }
        let taken = self.held.split_to(buffer.len().min(self.held.len()));
        buffer[..taken.len()].copy_from_slice(&taken);
        Ok(taken.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_fetched_once_and_again_when_the_object_changes() {
        let store = Store::in_memory();
        let content = Vec::from_iter((0..3 * BLOCK).map(|at| (at % 251) as u8));
        store.put("table", content.clone()).unwrap();
        let open = |stamp| Blocks::new(store.clone(), "table".to_owned(), 3 * BLOCK, stamp);
        let across = &content[BLOCK as usize - 5..][..10];
        assert_eq!(open("first").get_bytes(BLOCK - 5, 10).unwrap(), across);

        store.delete("table").unwrap();
        assert_eq!(open("first").get_bytes(BLOCK - 5, 10).unwrap(), across);
        assert!(open("first").get_bytes(2 * BLOCK, 1).is_err());
        let changed = open("second");
        assert!(changed.get_bytes(0, 1).is_err());
        assert_eq!(changed.failure.get().unwrap().cause, "not found");
    }
}
