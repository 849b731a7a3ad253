//! A store that several writers and several nodes share.

use std::io::ErrorKind::AlreadyExists;
use std::time::{Duration, Instant};

use bytes::Bytes;
use object_store::{ObjectStore, PutMode};
use smart_core::Error;

use crate::backends::{runtime, with_retries};
use crate::error::optional;
use crate::store::Store;

/// A lock lasts for one put. One that outlasts this was left by a writer that died.
const LOCK_PATIENCE: Duration = Duration::from_secs(60);

impl Store {
    /// Makes this node see the files that another has just put into a folder.
    ///
    /// NFS remembers for up to a minute that a name was missing, unless its folder is opened anew.
    pub fn refresh(&self, folder: &str) {
        let Some(folder) = self.local_path().map(|root| root.join(folder)) else { return };
        let folders: Vec<_> = folder.ancestors().collect();
        folders.into_iter().rev().for_each(|folder| drop(std::fs::read_dir(folder)));
    }

    /// Writes an object unless the name is taken, and says whether it did.
    pub(crate) fn create(&self, name: &str, content: Bytes) -> Result<bool, Error> {
        let path = self.path(name)?;
        let put = || self.objects.put_opts(&path, content.clone().into(), PutMode::Create.into());
        match (runtime().block_on(with_retries(self.is_remote(), put)), self.local_path()) {
            (Ok(_), _) => Ok(true),
            // A retried put can collide with its own first attempt.
            (Err(object_store::Error::AlreadyExists { .. }), _) => {
                Ok(optional(self.get(name))? == Some(content))
            }
            // That put makes a hard link, which some parallel file systems cannot.
            (Err(_), Some(root)) => self.create_locked(&root, name, content),
            (Err(error), None) => Err(self.failed(name, error)),
        }
    }

    /// The lock is a folder, since every file system lets only one process make that.
    fn create_locked(
        &self,
        root: &std::path::Path,
        name: &str,
        content: Bytes,
    ) -> Result<bool, Error> {
        let lock = root.join(format!("{name}.lock"));
        let start = Instant::now();
        while let Err(error) = std::fs::create_dir(&lock) {
            if error.kind() != AlreadyExists {
                return Err(Error::machine(error).at(self.url_of(name)));
            } else if start.elapsed() > LOCK_PATIENCE {
                break;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        self.refresh(name);
        let created = self.has(name).and_then(|is_taken| {
            if is_taken { Ok(false) } else { self.put(name, content).map(|()| true) }
        });
        // One that stays only makes another writer wait.
        let _ = std::fs::remove_dir(lock);
        created
    }
}
