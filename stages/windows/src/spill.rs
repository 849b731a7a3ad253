//! Rows that wait on disk for the rest of their part.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use smart_core::Error;

const SLOT_WORDS: usize = 16 * 1024;

/// A temporary file of equal slots, which are used again once they are read.
#[derive(Default)]
pub(crate) struct Spill {
    /// It is made when it is first needed, and has no name.
    file: Option<File>,
    slots: u64,
    free: Vec<u64>,
}

/// Where some words are.
pub(crate) struct Spilt {
    slots: Vec<u64>,
    words: usize,
}

impl Spill {
    pub(crate) fn put(&mut self, words: &[u32]) -> Result<Spilt, Error> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile().map_err(failed)?),
        };
        let mut slots = Vec::new();
        for chunk in words.chunks(SLOT_WORDS) {
            let slot = self.free.pop().unwrap_or(self.slots);
            self.slots = self.slots.max(slot + 1);
            file.write_all_at(bytemuck::cast_slice(chunk), offset(slot)).map_err(failed)?;
            slots.push(slot);
        }
        Ok(Spilt { slots, words: words.len() })
    }

    pub(crate) fn take(&mut self, spilt: Spilt) -> Result<Vec<u32>, Error> {
        let file = self.file.as_ref().expect("it has been put");
        let mut words = vec![0; spilt.words];
        for (chunk, &slot) in words.chunks_mut(SLOT_WORDS).zip(&spilt.slots) {
            file.read_exact_at(bytemuck::cast_slice_mut(chunk), offset(slot)).map_err(failed)?;
        }
        self.free.extend(spilt.slots);
        Ok(words)
    }
}

fn offset(slot: u64) -> u64 {
    slot * (4 * SLOT_WORDS) as u64
}

fn failed(error: io::Error) -> Error {
    let folder = std::env::temp_dir();
    Error::machine(format!(
        "{}: unfinished parts cannot be kept here: {error}; set TMPDIR to a folder with room",
        folder.display()
    ))
}
