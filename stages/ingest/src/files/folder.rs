//! The files in and around a run's folder.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use smart_dataset::{Location, Store};

use super::file::InputFile;
use crate::Error;

/// Files are looked for this many levels deep, as in `output/iteration-logs/pe=0.txt`.
const MAX_DEPTH: usize = 3;
const MAX_FILES: usize = 50_000;

/// What a path or a URL names.
pub(crate) enum Input {
    File(InputFile),
    Folder(Folder),
}

impl Input {
    pub(crate) fn at(text: &str) -> Result<Self, Error> {
        let location = Location::parse(text)?;
        if let Some(file) = file_at(&location) {
            return Ok(Self::File(file));
        }
        if location.path().is_some_and(|path| !path.is_dir()) {
            return Err(Error::new(location, "no such file or folder"));
        }
        Folder::list(location).map(Self::Folder)
    }
}

impl InputFile {
    /// The file of that name in the same folder, or its compressed form.
    pub(crate) fn beside(&self, name: &str) -> Option<Self> {
        let (folder, _) = self.location.split()?;
        ["", ".gz", ".zst"].iter().find_map(|end| file_at(&folder.join(&format!("{name}{end}"))))
    }
}

/// The files in a run's folder, by name, with their sizes and stamps.
pub fn list(path: &str) -> Result<Vec<InputFile>, Error> {
    Ok(Folder::list(Location::parse(path)?)?.files)
}

/// A listing of a run's folder.
pub(crate) struct Folder {
    pub(crate) location: Location,
    /// Sorted by name. Hidden files are left out.
    pub(crate) files: Vec<InputFile>,
    /// The names of the folders in it.
    pub(crate) folders: Vec<String>,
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
        let mut folder =
            Self { location: location.clone(), files: Vec::new(), folders: Vec::new(), depth };
        match location.path() {
            Some(root) => folder.walk(root, "", &mut HashSet::new())?,
            None => folder.files = objects(&location)?,
        }
        folder.files.retain(|file| file.name.split('/').count() <= depth);
        if folder.files.len() > MAX_FILES {
            let cause = format!("holds over {MAX_FILES} files, which is too many for one run");
            return Err(Error::new(&folder.location, cause));
        }
        folder.files.sort_by(|a, b| a.name.cmp(&b.name));
        // `zstd -d` leaves the original beside its output.
        let names: HashSet<String> = folder.files.iter().map(|file| file.name.clone()).collect();
        folder
            .files
            .retain(|file| file.plain_name() == file.name || !names.contains(file.plain_name()));
        Ok(folder)
    }

    /// The files that a glob names, relative to the folder. No match is an error.
    pub(crate) fn named(&self, pattern: &str) -> Result<Vec<InputFile>, Error> {
        if let Some(file) = self.get(pattern) {
            return Ok(vec![file]);
        }
        let glob = glob::Pattern::new(pattern).map_err(|error| Error::new(pattern, error))?;
        let matches: Vec<_> =
            self.files.iter().filter(|file| glob.matches(&file.name)).cloned().collect();
        if matches.is_empty() {
            return Err(Error::new(
                self.location.resolve(pattern)?,
                "the config names this file, but it is not there",
            ));
        }
        Ok(matches)
    }

    /// The file of that name or path, or its compressed form. It may lie outside the folder.
    pub(crate) fn get(&self, name: &str) -> Option<InputFile> {
        ["", ".zst", ".gz"].iter().find_map(|suffix| {
            let name = format!("{name}{suffix}");
            let listed = self.files.iter().find(|file| file.name == name).cloned();
            listed.or_else(|| self.outside(&name))
        })
    }

    /// The file that `referrer` calls `path`: at that path, beside `referrer`, or in the run.
    pub(crate) fn referred(&self, referrer: &InputFile, path: &str) -> Option<InputFile> {
        let base = path.rsplit(['/', '\\']).next()?;
        let beside = referrer.name.rfind('/').map_or("", |slash| &referrer.name[..=slash]);
        let as_given =
            if path.starts_with('/') { path.to_owned() } else { format!("{beside}{path}") };
        (self.get(&as_given).or_else(|| self.get(&format!("{beside}{base}"))))
            .or_else(|| self.files.iter().find(|file| file.base_name() == base).cloned())
    }

    fn outside(&self, name: &str) -> Option<InputFile> {
        let mut file = file_at(&self.location.resolve(name).ok()?)?;
        name.clone_into(&mut file.name);
        Some(file)
    }

    fn walk(
        &mut self,
        root: &Path,
        prefix: &str,
        seen: &mut HashSet<(u64, u64)>,
    ) -> Result<(), Error> {
        let folder: PathBuf = root.join(prefix).components().collect();
        let unreadable = |error: std::io::Error| {
            Error::new(folder.display(), format!("cannot read this folder: {error}"))
        };
        let entries = folder.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let mut paths: Vec<PathBuf> =
            entries.map_err(unreadable)?.iter().map(|e| e.path()).collect();
        paths.sort();
        for path in paths {
            let base = path.file_name().unwrap_or_default().to_string_lossy();
            if base.starts_with('.') || self.files.len() > MAX_FILES {
                continue;
            }
            let name = format!("{prefix}{base}");
            let metadata = (path.metadata())
                .map_err(|error| Error::new(path.display(), format!("cannot be read: {error}")))?;
            // A link to something that is listed already must not count twice.
            if !seen.insert((metadata.dev(), metadata.ino())) {
                continue;
            }
            if metadata.is_file() {
                self.files.push(local_file(&name, &path, &metadata));
            } else if metadata.is_dir() && name.split('/').count() < self.depth {
                self.walk(root, &format!("{name}/"), seen)?;
                self.folders.push(name);
            }
        }
        Ok(())
    }
}

fn file_at(location: &Location) -> Option<InputFile> {
    let (folder, name) = location.split()?;
    let Some(path) = location.path() else {
        return objects(&folder).ok()?.into_iter().find(|file| file.name == name);
    };
    let metadata = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
    Some(local_file(&name, path, &metadata))
}

fn local_file(name: &str, path: &Path, metadata: &std::fs::Metadata) -> InputFile {
    // The change time also moves when an edit keeps the size and restores the modification time.
    let (modified, changed) = (metadata.mtime(), metadata.ctime());
    let stamp = format!("{modified}.{}-{changed}.{}", metadata.mtime_nsec(), metadata.ctime_nsec());
    InputFile::new(name.to_owned(), Location::Path(path.into()), metadata.len(), stamp)
}

fn objects(folder: &Location) -> Result<Vec<InputFile>, Error> {
    let listing = Store::at(folder).and_then(|store| store.list(""));
    let objects =
        listing.map_err(|error| Error::new(folder, format!("cannot be listed: {error}")))?;
    let visible = |name: &str| {
        name.split('/').count() <= MAX_DEPTH && !name.split('/').any(|part| part.starts_with('.'))
    };
    Ok((objects.into_iter().filter(|object| visible(&object.name)))
        .map(|o| InputFile::new(o.name.clone(), folder.join(&o.name), o.size, o.stamp))
        .collect())
}
