//! The files in and around a run's folder.

use std::collections::{BTreeSet, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use smart_core::Error;
use smart_dataset::{Location, Store};

use super::file::InputFile;
use super::hive;
use super::logged::{self, LoggedTable};
use crate::error::of_input;

/// Files are looked for this many levels deep, as in `output/iteration-logs/pe=0.txt`. A table's
/// partitions count for none.
const MAX_DEPTH: usize = 3;
const MAX_FILES: usize = 50_000;

/// What a path or a URL names.
pub(crate) enum Input {
    File(InputFile),
    Folder(Folder),
}

impl Input {
    pub(crate) fn at(text: &str) -> Result<Self, Error> {
        let location = Location::parse(text).map_err(of_input)?;
        let as_file = file_at(&location);
        if let Ok(Some(file)) = as_file {
            return Ok(Self::File(file));
        }
        if location.path().is_some_and(|path| !path.is_dir()) {
            return Err(Error::bad_input("no such file or folder").at(location));
        }
        // A user may be allowed to list a folder, and not the one above it.
        let folder = Folder::list(location)?;
        for file in &folder.files {
            folder.check_not_logged(file)?;
        }
        as_file.err().filter(|_| folder.files.is_empty()).map_or(Ok(Self::Folder(folder)), Err)
    }
}

impl InputFile {
    /// The file of that name in the same folder, or its compressed form.
    pub(crate) fn beside(&self, name: &str) -> Result<Option<Self>, Error> {
        let Some((folder, _)) = self.location.split() else { return Ok(None) };
        let at = |end: &str| file_at(&folder.join(&format!("{name}{end}"))).transpose();
        ["", ".gz", ".zst"].into_iter().find_map(at).transpose()
    }
}

/// The files in a run's folder, by name, with their sizes and stamps.
pub fn list(path: &str) -> Result<Vec<InputFile>, Error> {
    Ok(Folder::list(Location::parse(path).map_err(of_input)?)?.files)
}

/// A listing of a run's folder.
pub(crate) struct Folder {
    pub(crate) location: Location,
    /// Sorted by name. Hidden files are left out.
    pub(crate) files: Vec<InputFile>,
    /// The names of the folders in it.
    pub(crate) folders: Vec<String>,
    logged_tables: BTreeSet<LoggedTable>,
    /// The most parts that a name has.
    depth: usize,
}

impl Folder {
    pub(crate) fn list(location: Location) -> Result<Self, Error> {
        Self::list_to(MAX_DEPTH, location)
    }

    /// Without the folders in it.
    pub(crate) fn list_top(location: Location) -> Result<Self, Error> {
        Self::list_to(1, location)
    }

    fn list_to(depth: usize, location: Location) -> Result<Self, Error> {
        let mut folder = Self {
            location: location.clone(),
            files: Vec::new(),
            folders: Vec::new(),
            logged_tables: BTreeSet::new(),
            depth,
        };
        match location.path() {
            Some(root) => folder.walk(root, "", &mut HashSet::new())?,
            None => folder.list_objects()?,
        }
        folder.files.retain(|file| is_within(depth, &file.name));
        if folder.files.len() > MAX_FILES {
            let cause = format!("holds over {MAX_FILES} files, which is too many for one run");
            return Err(Error::bad_input(cause).at(&folder.location));
        }
        folder.files.sort_by(|a, b| a.name.cmp(&b.name));
        // `zstd -d` leaves the original beside its output.
        let names: HashSet<String> = folder.files.iter().map(|file| file.name.clone()).collect();
        folder
            .files
            .retain(|file| file.plain_name() == file.name || !names.contains(file.plain_name()));
        Ok(folder)
    }

    /// The files in one of its folders, at any depth.
    pub(crate) fn below(&self, folder: &str) -> Vec<InputFile> {
        let prefix = format!("{folder}/");
        self.files.iter().filter(|file| file.name.starts_with(&prefix)).cloned().collect()
    }

    /// The files that a glob or a folder's name stands for. No match is an error.
    pub(crate) fn named(&self, pattern: &str) -> Result<Vec<InputFile>, Error> {
        if let Some(file) = self.get(pattern)? {
            return Ok(vec![file]);
        }
        let glob =
            glob::Pattern::new(pattern).map_err(|error| Error::bad_input(error).at(pattern))?;
        let mut matches: Vec<_> =
            self.files.iter().filter(|file| glob.matches(&file.name)).cloned().collect();
        if matches.is_empty() {
            matches = self.below(pattern.trim_end_matches('/'));
        }
        if matches.is_empty() {
            return Err(Error::bad_input("the config names this file, but it is not there")
                .at(self.location.resolve(pattern).map_err(of_input)?));
        }
        Ok(matches)
    }

    /// The file of that name or path, or its compressed form. It may lie outside the folder.
    pub(crate) fn get(&self, name: &str) -> Result<Option<InputFile>, Error> {
        for suffix in ["", ".zst", ".gz"] {
            let name = format!("{name}{suffix}");
            if let Some(file) = self.files.iter().find(|file| file.name == name) {
                return Ok(Some(file.clone()));
            }
            let Ok(location) = self.location.resolve(&name) else { continue };
            if let Some(mut file) = file_at(&location)? {
                file.name = name;
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    /// The file that `referrer` calls `path`: at that path, beside `referrer`, or in the run.
    pub(crate) fn referred(
        &self,
        referrer: &InputFile,
        path: &str,
    ) -> Result<Option<InputFile>, Error> {
        let base = path.rsplit(['/', '\\']).next().unwrap_or_default();
        let beside = referrer.name.rfind('/').map_or("", |slash| &referrer.name[..=slash]);
        let as_given =
            if path.starts_with('/') { path.to_owned() } else { format!("{beside}{path}") };
        for name in [as_given, format!("{beside}{base}")] {
            if let Some(file) = self.get(&name)? {
                return Ok(Some(file));
            }
        }
        Ok(self.files.iter().find(|file| file.base_name() == base).cloned())
    }

    fn list_objects(&mut self) -> Result<(), Error> {
        for file in all_objects(&self.location)? {
            self.logged_tables.extend(LoggedTable::shown_by(&file.name));
            if !file.name.split('/').any(is_hidden) {
                // It may be any of the run's files, so the run must not be read without it.
                smart_dataset::check_key(&file.location.to_string()).map_err(of_input)?;
                self.files.push(file);
            }
        }
        Ok(())
    }

    /// Refuses a file that is part of a Delta, Iceberg or Hudi table.
    pub(crate) fn check_not_logged(&self, file: &InputFile) -> Result<(), Error> {
        logged::check(&self.location, &self.logged_tables, file)
    }

    fn walk(
        &mut self,
        root: &Path,
        prefix: &str,
        seen: &mut HashSet<(u64, u64)>,
    ) -> Result<(), Error> {
        let folder: PathBuf = root.join(prefix).components().collect();
        let unreadable = |error: std::io::Error| {
            Error::bad_input(format!("cannot read this folder: {error}")).at(folder.display())
        };
        let entries = folder.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let mut paths: Vec<PathBuf> =
            entries.map_err(unreadable)?.iter().map(|e| e.path()).collect();
        paths.sort();
        for path in paths {
            let base = path.file_name().unwrap_or_default().to_string_lossy();
            let name = format!("{prefix}{base}");
            self.logged_tables.extend(LoggedTable::shown_by(&name));
            if is_hidden(&base) || self.files.len() > MAX_FILES {
                continue;
            }
            let metadata = (path.metadata()).map_err(|error| {
                Error::bad_input(format!("cannot be read: {error}")).at(path.display())
            })?;
            // A link to something that is listed already must not count twice.
            if !seen.insert((metadata.dev(), metadata.ino())) {
                continue;
            }
            if metadata.is_file() {
                self.files.push(local_file(&name, &path, &metadata));
            } else if metadata.is_dir() && is_within(self.depth, &format!("{name}/")) {
                self.walk(root, &format!("{name}/"), seen)?;
                self.folders.push(name);
            }
        }
        Ok(())
    }
}

/// Whether a file of that name is at most `depth` levels deep.
fn is_within(depth: usize, name: &str) -> bool {
    let partitions = if depth > 1 { hive::partitions(name).count() } else { 0 };
    name.split('/').count() - partitions <= depth
}

/// Whether a file or a folder is hidden, or is the bookkeeping of a table's writer.
pub(super) fn is_hidden(base: &str) -> bool {
    base.starts_with('.') || hive::is_bookkeeping(base)
}

/// Only a store's failure is an error: a name that is no key is a file that is not there.
fn file_at(location: &Location) -> Result<Option<InputFile>, Error> {
    let Some((folder, name)) = location.split() else { return Ok(None) };
    if let Some(path) = location.path() {
        let metadata = path.metadata().ok().filter(std::fs::Metadata::is_file);
        return Ok(metadata.map(|metadata| local_file(&name, path, &metadata)));
    }
    match objects(&folder) {
        Ok(files) => Ok(files.into_iter().find(|file| file.name == name)),
        Err(error) if !error.is_bad_input() => Err(error.at(location)),
        Err(_) => Ok(None),
    }
}

pub(super) fn local_file(name: &str, path: &Path, metadata: &std::fs::Metadata) -> InputFile {
    // The change time also moves when an edit keeps the size and restores the modification time.
    let (modified, changed) = (metadata.mtime(), metadata.ctime());
    let stamp = format!("{modified}.{}-{changed}.{}", metadata.mtime_nsec(), metadata.ctime_nsec());
    InputFile::new(name.to_owned(), Location::Path(path.into()), metadata.len(), stamp)
}

/// The visible objects at any depth.
pub(super) fn objects(folder: &Location) -> Result<Vec<InputFile>, Error> {
    let mut files = all_objects(folder)?;
    files.retain(|file| !file.name.split('/').any(is_hidden));
    Ok(files)
}

fn all_objects(folder: &Location) -> Result<Vec<InputFile>, Error> {
    let listing = Store::at(folder).and_then(|store| store.list_inputs(""));
    let objects = listing.map_err(|error| match error.is_bad_input() {
        true => Error::bad_input(format!("cannot be listed: {error}")).at(folder),
        false => of_input(error).at(folder),
    })?;
    Ok((objects.into_iter())
        .map(|o| InputFile::new(o.name.clone(), folder.join(&o.name), o.size, o.stamp))
        .collect())
}
