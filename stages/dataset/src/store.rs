//! A blocking view of one folder of an object store.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use smart_core::{Error, ErrorKind};
use tokio::task::JoinHandle;

use crate::backends::{
    self, explained, is_denied, is_missing_object, local, runtime, s3, with_retries,
};
use crate::checksum::Checksum;
use crate::contents::Contents;
use crate::error::{bad_location, not_found, optional};
use crate::location::Location;

/// A folder on a file system, on S3 or in memory. Names are relative to it and use `/`.
///
/// Every put is atomic: an object is there whole or not at all.
#[derive(Clone, Debug)]
pub struct Store {
    pub(crate) objects: Arc<dyn ObjectStore>,
    root: Path,
    /// None in memory.
    location: Option<Location>,
    /// As the user wrote it.
    url: String,
    /// The puts that are under way, in a store that does not wait for them.
    behind: Option<Arc<Mutex<VecDeque<Put>>>>,
    /// The commit that reads are checked against.
    contents: Option<Arc<Contents>>,
    /// How to repair a damaged file.
    remedy: Option<&'static str>,
}

/// A put that is under way.
#[derive(Debug)]
struct Put {
    name: String,
    bytes: usize,
    task: JoinHandle<object_store::Result<()>>,
}

/// So many puts may be under way, to hide a server's latency, as long as they hold only so many bytes.
const PUTS_BEHIND: usize = 32;
const BYTES_BEHIND: usize = 16 << 20;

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

/// An object, or the remains of a put that broke off.
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) size: u64,
    pub(crate) modified: SystemTime,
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
        crate::s3::check_key(&url)?;
        let opened = match location {
            Location::Path(path) => local(path),
            Location::S3 { bucket, key } => s3(bucket, key),
        };
        let (objects, root) =
            opened.map_err(|error| error.with_kind(ErrorKind::BadLocation).at(&url))?;
        Ok(Self { objects, root, location: Some(location.clone()), url, ..Self::in_memory() })
    }

    /// An empty store that lives as long as its clones.
    pub fn in_memory() -> Self {
        Self {
            objects: Arc::new(InMemory::new()),
            root: Path::default(),
            location: None,
            url: "memory:".to_owned(),
            behind: None,
            contents: None,
            remedy: None,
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
        let (objects, path, content): (_, _, Bytes) =
            (Arc::clone(&self.objects), self.path(name)?, content.into());
        let (is_remote, bytes) = (self.is_remote(), content.len());
        let put = async move {
            with_retries(is_remote, || backends::put(&*objects, is_remote, &path, content.clone()))
                .await
        };
        let Some(behind) = &self.behind else { return self.wait(name, put) };
        let started = Put { name: name.to_owned(), bytes, task: runtime().spawn(put) };
        behind.lock().unwrap_or_else(PoisonError::into_inner).push_back(started);
        self.wait_for_puts(PUTS_BEHIND)
    }

    /// Writes a Parquet file of a dataset, and returns its name: `path` with the checksum in it.
    pub fn put_part(&self, path: &str, content: Vec<u8>) -> Result<String, Error> {
        let name = Checksum::of(&content).in_name(path);
        self.put(&name, content).map(|()| name)
    }

    /// A handle whose errors about damaged files end with how to repair them.
    pub fn with_remedy(&self, remedy: &'static str) -> Self {
        Self { remedy: Some(remedy), ..self.clone() }
    }

    /// A handle that reads the files as one commit has them.
    pub(crate) fn of_commit(&self, contents: Contents) -> Self {
        Self { contents: Some(Arc::new(contents)), ..self.clone() }
    }

    pub(crate) fn is_of_one_commit(&self) -> bool {
        self.contents.is_some()
    }

    /// A handle on the folder as it is now, and not as one commit has it.
    pub(crate) fn unchecked(&self) -> Self {
        Self { contents: None, ..self.clone() }
    }

    /// A folder within this one.
    pub fn within(&self, folder: &str) -> Result<Self, Error> {
        let location = self.location.as_ref().map(|location| location.join(folder));
        let (root, url) = (self.path(folder)?, self.url_of(folder));
        Ok(Self { root, location, url, remedy: None, ..self.unchecked() })
    }

    /// A handle on which a put returns while the disk or the network is still at work. Its
    /// error comes from a later put, or from [`Self::flush`].
    pub fn writing_behind(&self) -> Self {
        Self { behind: Some(Arc::default()), ..self.clone() }
    }

    /// Waits for every put.
    pub fn flush(&self) -> Result<(), Error> {
        self.wait_for_puts(0)
    }

    fn wait_for_puts(&self, most: usize) -> Result<(), Error> {
        let Some(behind) = &self.behind else { return Ok(()) };
        let mut puts = behind.lock().unwrap_or_else(PoisonError::into_inner);
        let mut result = Ok(());
        loop {
            // The newest does not count, so that even a large put returns at once.
            let held: usize = puts.iter().rev().skip(1).map(|put| put.bytes).sum();
            let is_full = puts.len() > most || held > BYTES_BEHIND;
            let Some(put) = puts.pop_front_if(|put| is_full || put.task.is_finished()) else {
                return result;
            };
            result = result.and(self.wait(&put.name, async { put.task.await? }));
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
            return Err(Error::machine(cause).at(&self.url));
        }
        deleted
    }

    /// Fails if nothing can be written here, and leaves nothing behind.
    pub fn check_writable(&self) -> Result<(), Error> {
        let root = self.local_path().unwrap_or_default();
        let is_new = |folder: &&std::path::Path| folder.is_absolute() && !folder.exists();
        let new_folders: Vec<_> = root.ancestors().take_while(is_new).collect();

        let name = format!(".check-{:08x}", getrandom::u32().unwrap_or_default());
        let written = self.put(&name, "check").map_err(|error| {
            Error::machine(format!("nothing can be written here: {}", error.cause)).at(&self.url)
        });
        let removed = written.and_then(|()| self.delete(&name));
        // One that another writer has filled meanwhile stays.
        let _ = new_folders.into_iter().try_for_each(std::fs::remove_dir);
        removed
    }

    /// Reads a whole object.
    pub fn get(&self, name: &str) -> Result<Bytes, Error> {
        let committed = self.contents.as_ref().and_then(|all| Some((all, all.file(name)?)));
        let Some((contents, file)) = committed else { return self.download(name) };
        let Some(checksum) = &file.content else {
            return Err(not_found(self.url_of(name)));
        };
        // It may be in its draft still, or be moved from there at this moment.
        let mut error = self.missing(name);
        for place in [name, &contents.drafted(name), name] {
            let Some(content) = optional(self.download(place))? else { continue };
            match checksum.check(&content) {
                Ok(()) => return Ok(content),
                Err(cause) => error = self.damaged(name, cause),
            }
        }
        Err(error)
    }

    /// Whether an object is there, intact or not.
    pub fn has(&self, name: &str) -> Result<bool, Error> {
        let drafted = self.contents.as_ref().filter(|all| all.file(name).is_some());
        for place in drafted.map(|all| all.drafted(name)).iter().map(String::as_str).chain([name]) {
            let path = self.path(place)?;
            if optional(self.request(place, || self.objects.head(&path)))?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Reads a Parquet file, and checks it if its name has a checksum.
    pub(crate) fn get_part(&self, name: &str) -> Result<Bytes, Error> {
        let content = self.get_needed(name)?;
        let checked = Checksum::from_name(name).map_or(Ok(()), |stored| stored.check(&content));
        checked.map(|()| content).map_err(|cause| self.damaged(name, cause))
    }

    /// Reads an object that other stored files say is there.
    pub fn get_needed(&self, name: &str) -> Result<Bytes, Error> {
        match self.get(name) {
            Err(error) if error.kind == ErrorKind::NotFound && self.remedy.is_some() => {
                Err(self.missing(name))
            }
            other => other,
        }
    }

    fn download(&self, name: &str) -> Result<Bytes, Error> {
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
        let mut objects = self.list_inputs(folder)?;
        objects.retain(|object| !crate::s3::is_odd(&object.name));
        Ok(objects)
    }

    /// Lists a folder, also the keys that cannot be requested, since a reader of the user's files
    /// must not overlook them. [`check_key`](crate::check_key) knows them.
    pub fn list_inputs(&self, folder: &str) -> Result<Vec<Object>, Error> {
        let object = |(name, meta): (String, ObjectMeta)| {
            let stamp = meta.e_tag.unwrap_or_else(|| meta.last_modified.to_rfc3339());
            Object { name, size: meta.size, stamp }
        };
        Ok(self.listing(folder)?.into_iter().map(object).collect())
    }

    /// As [`Self::list`], with what broken puts left on a file system, which that hides.
    pub(crate) fn inventory(&self, folder: &str) -> Result<Vec<Entry>, Error> {
        let Some(root) = self.local_path() else {
            let entry = |(name, meta): (String, ObjectMeta)| Entry {
                name,
                size: meta.size,
                modified: meta.last_modified.into(),
            };
            let listing = self.listing(folder)?.into_iter();
            return Ok(listing.filter(|(name, _)| !crate::s3::is_odd(name)).map(entry).collect());
        };
        // What cannot be seen is not removed either.
        let entries = walkdir::WalkDir::new(root.join(folder)).into_iter().filter_map(|found| {
            let found = found.ok()?;
            let meta = found.metadata().ok().filter(|meta| meta.is_file())?;
            let name = found.path().strip_prefix(&root).ok()?.to_str()?.to_owned();
            Some(Entry { name, size: meta.len(), modified: meta.modified().ok()? })
        });
        Ok(entries.collect())
    }

    fn listing(&self, folder: &str) -> Result<Vec<(String, ObjectMeta)>, Error> {
        let path = self.path(folder)?;
        let listing = || self.objects.list(Some(&path)).try_collect::<Vec<_>>();
        let named = |meta: ObjectMeta| {
            let parts: Vec<_> = meta.location.prefix_match(&self.root)?.collect();
            let name = parts.iter().map(AsRef::as_ref).collect::<Vec<&str>>().join("/");
            Some((name, meta))
        };
        let mut objects =
            Vec::from_iter(self.request(folder, listing)?.into_iter().filter_map(named));
        objects.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(objects)
    }

    /// The folders directly within this one, sorted by name.
    pub fn folders(&self) -> Result<Vec<Self>, Error> {
        self.folder_names("")?.iter().map(|name| self.within(name)).collect()
    }

    /// The names of the objects directly within this folder. There are none if the server denies
    /// the listing, as it may for the folder above a user's own.
    pub fn names_at_top(&self) -> Result<Vec<String>, Error> {
        let listing = self.request("", || async {
            match self.objects.list_with_delimiter(Some(&self.root)).await {
                Err(error) if is_denied(&error) => Ok(Vec::new()),
                listed => Ok(listed?.objects),
            }
        })?;
        Ok(listing.iter().filter_map(|meta| Some(meta.location.filename()?.to_owned())).collect())
    }

    pub(crate) fn folder_names(&self, folder: &str) -> Result<Vec<String>, Error> {
        let path = self.path(folder)?;
        let listing = self.request(folder, || self.objects.list_with_delimiter(Some(&path)))?;
        let names = listing.common_prefixes.iter().filter_map(Path::filename);
        let mut names = Vec::from_iter(names.map(str::to_owned));
        names.sort_unstable();
        Ok(names)
    }

    /// Removes an object if it is there.
    pub fn delete(&self, name: &str) -> Result<(), Error> {
        let path = self.path(name)?;
        optional(self.request(name, || self.objects.delete(&path))).map(drop)
    }

    /// Removes an entry of [`Self::inventory`].
    pub(crate) fn remove(&self, entry: &Entry) -> Result<(), Error> {
        let Some(root) = self.local_path() else { return self.delete(&entry.name) };
        self.removed(&entry.name, std::fs::remove_file(root.join(&entry.name)))
    }

    /// Removes all that is below `folder`.
    pub(crate) fn remove_folder(&self, folder: &str) -> Result<(), Error> {
        match self.local_path() {
            Some(root) => self.removed(folder, std::fs::remove_dir_all(root.join(folder))),
            None => self.list(folder)?.iter().try_for_each(|object| self.delete(&object.name)),
        }
    }

    /// Another process may have removed it, or be writing in it.
    fn removed(&self, name: &str, result: std::io::Result<()>) -> Result<(), Error> {
        use std::io::ErrorKind::{DirectoryNotEmpty, NotFound};
        match result {
            Err(error) if !matches!(error.kind(), NotFound | DirectoryNotEmpty) => {
                Err(Error::machine(error).at(self.url_of(name)))
            }
            _ => Ok(()),
        }
    }

    /// The error for an object whose content is wrong.
    pub fn damaged(&self, name: &str, cause: impl fmt::Display) -> Error {
        let remedy = self.remedy.map(|remedy| format!("; {remedy}")).unwrap_or_default();
        Error::damaged(format!("{cause}{remedy}")).at(self.url_of(name))
    }

    /// The error for an object that must be there, and is not.
    pub fn missing(&self, name: &str) -> Error {
        self.damaged(name, "not found")
    }

    pub(crate) fn path(&self, name: &str) -> Result<Path, Error> {
        Path::parse(format!("{}/{name}", self.root))
            .map_err(|error| bad_location(self.url_of(name), error))
    }

    pub(crate) fn is_remote(&self) -> bool {
        matches!(self.location, Some(Location::S3 { .. }))
    }

    pub(crate) fn request<T, F: Future<Output = object_store::Result<T>>>(
        &self,
        name: &str,
        request: impl Fn() -> F,
    ) -> Result<T, Error> {
        self.wait(name, with_retries(self.is_remote(), request))
    }

    pub(crate) fn wait<T>(
        &self,
        name: &str,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T, Error> {
        runtime().block_on(request).map_err(|error| self.failed(name, error))
    }

    pub(crate) fn failed(&self, name: &str, error: object_store::Error) -> Error {
        let url = self.url_of(name);
        if is_missing_object(&error) {
            return not_found(url);
        }
        let failure = Error::machine(explained(&error)).at(url);
        // A server's answer can quote the credentials, so it is not kept.
        if self.is_remote() { failure } else { failure.with_source(error) }
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url)
    }
}
