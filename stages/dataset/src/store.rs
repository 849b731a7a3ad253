//! A blocking view of one folder of an object store.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutMode};

use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use crate::backends::{self, explained, is_missing_object, local, patiently, s3};
use crate::error::{Error, optional};
use crate::location::Location;

/// A folder on a file system, on S3 or in memory. Names are relative to it and use `/`.
///
/// Every put is atomic: an object is there whole or not at all.
#[derive(Clone, Debug)]
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    root: Path,
    /// None in memory.
    location: Option<Location>,
    /// As the user wrote it.
    url: String,
    /// The puts that are under way, in a store that does not wait for them.
    behind: Option<Arc<Mutex<VecDeque<Put>>>>,
}

type Put = (String, JoinHandle<object_store::Result<()>>);

const PUTS_BEHIND: usize = 4;

/// An entry of a listing.
#[derive(Clone, Debug)]
pub struct Object {
    /// The name relative to the store.
    pub name: String,
    /// The size in bytes.
    pub size: u64,
    /// A text that changes when the object does: its ETag, or else its modification time.
    pub stamp: String,
}

impl Store {
    /// Opens a path, a `file://` URL or an `s3://bucket/prefix` URL. The folder need not exist.
    pub fn open(url: &str) -> Result<Self, Error> {
        let store = Self::at(&Location::parse(url)?)?;
        Ok(Self { url: url.trim_end_matches('/').to_owned(), ..store })
    }

    /// Opens a folder, which need not exist.
    pub fn at(location: &Location) -> Result<Self, Error> {
        let url = location.to_string();
        let opened = match location {
            Location::Path(path) => local(path),
            Location::S3 { bucket, key } => s3(bucket, key),
        };
        let (objects, root) =
            opened.map_err(|cause| Error::Location { url: url.clone(), cause })?;
        Ok(Self { objects, root, location: Some(location.clone()), url, behind: None })
    }

    /// An empty store that lives as long as its clones.
    pub fn in_memory() -> Self {
        Self {
            objects: Arc::new(InMemory::new()),
            root: Path::default(),
            location: None,
            url: "memory:".to_owned(),
            behind: None,
        }
    }

    /// The folder, if it is on a file system.
    pub fn local_path(&self) -> Option<std::path::PathBuf> {
        self.location.as_ref()?.path().map(|_| format!("/{}", self.root).into())
    }

    /// Where it is; none in memory.
    pub fn location(&self) -> Option<&Location> {
        self.location.as_ref()
    }

    /// Where `name` is, for messages.
    pub fn url_of(&self, name: &str) -> String {
        format!("{}/{name}", self.url)
    }

    /// Writes an object, replacing any of that name.
    pub fn put(&self, name: &str, content: impl Into<Bytes>) -> Result<(), Error> {
        let (objects, path, content) =
            (Arc::clone(&self.objects), self.path(name)?, content.into());
        let is_remote = self.is_remote();
        let put = async move {
            patiently(is_remote, || backends::put(&*objects, is_remote, &path, content.clone()))
                .await
        };
        let Some(behind) = &self.behind else { return self.wait(name, put) };
        let started = (name.to_owned(), runtime().spawn(put));
        behind.lock().unwrap_or_else(PoisonError::into_inner).push_back(started);
        self.settle(PUTS_BEHIND)
    }

    /// Replaces several objects, and removes those without content. A failure to write leaves the
    /// old ones. The last vouches for the others: it goes first, and comes last.
    pub fn replace(&self, objects: Vec<(&str, Option<Vec<u8>>)>) -> Result<(), Error> {
        let staged = |name: &str| format!(".{name}.new");
        let names: Vec<_> =
            objects.iter().map(|(name, content)| (*name, content.is_some())).collect();
        let mut new = objects.into_iter().filter_map(|(name, content)| Some((name, content?)));
        if let Err(error) = new.try_for_each(|(name, content)| self.put(&staged(name), content)) {
            // The first error is the one to tell.
            let _ = names.iter().try_for_each(|(name, _)| self.delete(&staged(name)));
            return Err(error);
        }
        names.last().map_or(Ok(()), |(name, _)| self.delete(name))?;
        names.into_iter().try_for_each(|(name, is_new)| {
            let (from, to) = (self.path(&staged(name))?, self.path(name)?);
            if is_new {
                self.request(name, || self.objects.rename(&from, &to))
            } else {
                self.delete(name)
            }
        })
    }

    /// A folder within this one.
    pub fn within(&self, folder: &str) -> Result<Self, Error> {
        let location = self.location.as_ref().map(|location| location.join(folder));
        Ok(Self { root: self.path(folder)?, location, url: self.url_of(folder), ..self.clone() })
    }

    /// The same folder, but a put returns while the disk or the network is still at work. Its
    /// error comes from a later put, or from [`Self::flush`].
    pub fn writing_behind(&self) -> Self {
        Self { behind: Some(Arc::default()), ..self.clone() }
    }

    /// Waits for every put.
    pub fn flush(&self) -> Result<(), Error> {
        self.settle(0)
    }

    fn settle(&self, most: usize) -> Result<(), Error> {
        let Some(behind) = &self.behind else { return Ok(()) };
        let mut puts = behind.lock().unwrap_or_else(PoisonError::into_inner);
        let due = puts.len().saturating_sub(most);
        let results: Vec<_> =
            puts.drain(..due).map(|(name, put)| self.wait(&name, async { put.await? })).collect();
        results.into_iter().collect()
    }

    /// Writes an object unless the name is taken, and says whether it did.
    pub(crate) fn create(&self, name: &str, content: Bytes) -> Result<bool, Error> {
        let path = self.path(name)?;
        let put = || self.objects.put_opts(&path, content.clone().into(), PutMode::Create.into());
        match runtime().block_on(patiently(self.is_remote(), put)) {
            Ok(_) => Ok(true),
            // A retried put can collide with its own first attempt.
            Err(object_store::Error::AlreadyExists { .. }) => Ok(self.get(name)? == content),
            Err(error) => Err(self.failed(name, error)),
        }
    }

    /// Tries what a dataset needs of a store, with an object that it removes again.
    pub fn check(&self) -> Result<(), Error> {
        let name = format!(".check-{:08x}", getrandom::u32().unwrap_or_default());
        let written = ["first", "second"].into_iter().map(|text| self.create(&name, text.into()));
        let written: Result<Vec<bool>, Error> = written.collect();
        let deleted = self.delete(&name);
        if written? != [true, false] {
            let cause =
                "the server ignores If-None-Match, so two writers could overwrite each other";
            return Err(Error::Backend { url: self.url.clone(), cause: cause.to_owned() });
        }
        deleted
    }

    /// Reads a whole object.
    pub fn get(&self, name: &str) -> Result<Bytes, Error> {
        let path = self.path(name)?;
        self.request(name, || async { self.objects.get(&path).await?.bytes().await })
    }

    /// Reads some bytes of an object.
    pub fn get_range(&self, name: &str, range: Range<u64>) -> Result<Bytes, Error> {
        let path = self.path(name)?;
        self.request(name, || self.objects.get_range(&path, range.clone()))
    }

    /// Every object below `folder` (`""` for all), sorted by name.
    pub fn list(&self, folder: &str) -> Result<Vec<Object>, Error> {
        let path = self.path(folder)?;
        let listing = || self.objects.list(Some(&path)).try_collect::<Vec<_>>();
        let mut objects: Vec<Object> = (self.request(folder, listing)?.into_iter())
            .filter_map(|meta| {
                let parts: Vec<_> = meta.location.prefix_match(&self.root)?.collect();
                let parts: Vec<&str> = parts.iter().map(AsRef::as_ref).collect();
                let stamp = meta.e_tag.clone().unwrap_or_else(|| meta.last_modified.to_rfc3339());
                Some(Object { name: parts.join("/"), size: meta.size, stamp })
            })
            .collect();
        objects.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(objects)
    }

    /// The folders directly within this one, sorted by name.
    pub fn folders(&self) -> Result<Vec<Self>, Error> {
        let listing = self.request("", || self.objects.list_with_delimiter(Some(&self.root)))?;
        let mut names = Vec::from_iter(listing.common_prefixes.iter().filter_map(Path::filename));
        names.sort_unstable();
        names.into_iter().map(|name| self.within(name)).collect()
    }

    /// Removes an object if it is there.
    pub fn delete(&self, name: &str) -> Result<(), Error> {
        let path = self.path(name)?;
        optional(self.request(name, || self.objects.delete(&path))).map(drop)
    }

    /// The error for an object whose content is wrong.
    pub fn damaged(&self, name: &str, cause: impl fmt::Display) -> Error {
        Error::Damaged { url: self.url_of(name), cause: cause.to_string() }
    }

    fn path(&self, name: &str) -> Result<Path, Error> {
        Path::parse(format!("{}/{name}", self.root))
            .map_err(|error| Error::Location { url: self.url_of(name), cause: error.to_string() })
    }

    fn is_remote(&self) -> bool {
        matches!(self.location, Some(Location::S3 { .. }))
    }

    fn request<T, F: Future<Output = object_store::Result<T>>>(
        &self,
        name: &str,
        request: impl Fn() -> F,
    ) -> Result<T, Error> {
        self.wait(name, patiently(self.is_remote(), request))
    }

    fn wait<T>(
        &self,
        name: &str,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T, Error> {
        runtime().block_on(request).map_err(|error| self.failed(name, error))
    }

    fn failed(&self, name: &str, error: object_store::Error) -> Error {
        let url = self.url_of(name);
        if is_missing_object(&error) {
            return Error::NotFound { url };
        }
        Error::Backend { url, cause: explained(&error) }
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url)
    }
}

fn runtime() -> &'static Runtime {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    RUNTIME.get_or_init(|| {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(1).enable_all().build().expect("a thread for I/O can be started")
    })
}
