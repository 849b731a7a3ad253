//! Following a file that is being written.

use smart_core::Error;

use super::chunks::{Chunk, Framing};
use super::file::InputFile;

/// How far a file has been read. Each piece of it is remembered by its hash.
#[derive(Debug, Default)]
pub struct Tail {
    pieces: Vec<Piece>,
    /// The size and the stamp of the file when all of it had been read.
    seen: Option<(u64, String)>,
}

#[derive(Debug)]
struct Piece {
    offset: u64,
    length: usize,
    hash: u64,
}

impl Tail {
    /// Forgets the pieces at the end that the file no longer has, and returns how many remain.
    ///
    /// It stops at the first that is intact, so that its cost is that of the change.
    pub fn rewind(&mut self, file: &InputFile) -> Result<usize, Error> {
        while let Some(piece) = self.pieces.last().filter(|_| !self.has_read(file)) {
            // A packed file cannot be entered in the middle, so any change is one of all of it.
            if file.is_plain() {
                let content = file.read(piece.offset, piece.length)?;
                if xxhash_rust::xxh3::xxh3_64(&content) == piece.hash {
                    break;
                }
            }
            self.pieces.pop();
        }
        Ok(self.pieces.len())
    }

    /// Passes each new piece to `take`. A half-written line or record waits for the rest of it.
    pub fn advance(
        &mut self,
        file: &InputFile,
        framing: Framing,
        mut take: impl FnMut(&Chunk) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if self.has_read(file) {
            return Ok(());
        }
        self.seen = None;
        let offset = self.pieces.last().map_or(0, |piece| piece.offset + piece.length as u64);
        for chunk in file.chunks(framing, offset)? {
            let chunk = chunk?.without_cut_end(framing);
            if !chunk.is_empty() {
                take(&chunk)?;
                self.pieces.push(Piece {
                    offset: chunk.offset,
                    length: chunk.bytes().len(),
                    hash: chunk.hash(),
                });
            }
        }
        self.seen = Some((file.size, file.stamp.clone()));
        Ok(())
    }

    fn has_read(&self, file: &InputFile) -> bool {
        self.seen.as_ref().is_some_and(|(size, stamp)| *size == file.size && *stamp == file.stamp)
    }
}
