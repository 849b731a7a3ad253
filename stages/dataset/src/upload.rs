//! A file that is written piece by piece, and may be larger than memory.

use bytes::Bytes;
use object_store::{ObjectStoreExt, WriteMultipart};
use smart_core::Error;
use xxhash_rust::xxh3::Xxh3;

use crate::backends::PART_BYTES;
use crate::checksum::Checksum;
use crate::store::Store;

/// The parts that are on their way at once.
const PARTS_BEHIND: usize = 4;
/// S3 copies no object of over 5 GB by itself.
const MAX_COPY_BYTES: u64 = 4 << 30;

/// It is not there until it is finished.
pub struct Upload {
    store: Store,
    pub(crate) place: String,
    /// A small file never gets beyond this, and takes one put.
    held: Vec<u8>,
    parts: Option<WriteMultipart>,
    bytes: u64,
    hash: Xxh3,
}

impl Upload {
    pub(crate) fn new(store: &Store, place: String) -> Self {
        Self {
            store: store.clone(),
            place,
            held: Vec::new(),
            parts: None,
            bytes: 0,
            hash: Xxh3::new(),
        }
    }

    /// Adds to its end.
    pub fn write(&mut self, content: &[u8]) -> Result<(), Error> {
        self.hash.update(content);
        self.bytes += content.len() as u64;
        self.held.extend_from_slice(content);
        if self.parts.is_none() && self.held.len() <= PART_BYTES {
            return Ok(());
        }

        let Self { store, place, held, parts, .. } = self;
        let parts = match parts {
            Some(parts) => parts,
            None => {
                let path = store.path(place)?;
                let started = store.request(place, || store.objects.put_multipart(&path))?;
                parts.insert(WriteMultipart::new_with_chunk_size(started, PART_BYTES))
            }
        };
        store.wait(place, async {
            parts.put(Bytes::from(std::mem::take(held)));
            parts.wait_for_capacity(PARTS_BEHIND).await
        })
    }

    pub(crate) fn failed(&self, cause: impl std::fmt::Display) -> Error {
        Error::machine(cause).at(self.store.url_of(&self.place))
    }

    pub(crate) fn checksum(&self) -> Checksum {
        Checksum::new(self.bytes, self.hash.digest())
    }

    pub(crate) fn finish(self) -> Result<(), Error> {
        match self.parts {
            Some(parts) => self.store.wait(&self.place, parts.finish()).map(drop),
            None => self.store.put(&self.place, self.held),
        }
    }
}

impl Store {
    /// Gives an object of so many bytes another name.
    pub(crate) fn rename(&self, from: &str, to: &str, bytes: u64) -> Result<(), Error> {
        if self.is_remote() && bytes > MAX_COPY_BYTES {
            self.copy(from, to, bytes)?;
            return self.delete(from);
        }
        let (source, target) = (self.path(from)?, self.path(to)?);
        self.request(to, || self.objects.rename(&source, &target))
    }

    /// Copies an object of so many bytes by way of this process.
    pub(crate) fn copy(&self, from: &str, to: &str, bytes: u64) -> Result<(), Error> {
        let mut upload = Upload::new(self, to.to_owned());
        for start in (0..bytes).step_by(PART_BYTES) {
            upload.write(&self.get_range(from, start..bytes.min(start + PART_BYTES as u64))?)?;
        }
        upload.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_many_parts_is_committed_and_copied_whole() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path().to_str().unwrap()).unwrap();
        let content: Vec<u8> = (0..2 * PART_BYTES + 5).map(|at| (at % 251) as u8).collect();
        let claim = store.claim().unwrap();
        let mut upload = claim.upload("large");
        content.chunks(3_000_000).for_each(|piece| upload.write(piece).unwrap());
        assert!(store.list("").unwrap().is_empty());
        claim.commit_with(Some(upload), Vec::new()).unwrap();
        assert!(store.read_results(|commit| commit.get("large")).unwrap() == content);

        store.copy("large", "copy", content.len() as u64).unwrap();
        assert!(store.get("copy").unwrap() == content);
    }
}
