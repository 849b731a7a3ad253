//! A folder and those below it, one level at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use smart_core::Error;
use smart_dataset::Location;

use super::file::InputFile;
use super::folder::{is_hidden, local_file, objects};

/// What is directly in one folder. Names are relative to the tree's root, and sorted.
#[derive(Clone, Default)]
pub(crate) struct Level {
    pub(crate) files: Vec<InputFile>,
    pub(crate) folders: BTreeSet<String>,
}

pub(crate) enum Tree {
    /// With the root's real path.
    Disk(PathBuf),
    /// One listing gives every level, by its name.
    Objects(BTreeMap<String, Level>),
}

impl Tree {
    pub(crate) fn at(location: &Location) -> Result<Self, Error> {
        if let Some(path) = location.path() {
            return path
                .canonicalize()
                .map(Self::Disk)
                .map_err(|e| Error::bad_input(e).at(location));
        }
        let mut levels = BTreeMap::<String, Level>::new();
        for file in objects(location)? {
            let mut folder = "";
            for (end, _) in file.name.match_indices('/') {
                let level = levels.entry(folder.to_owned()).or_default();
                folder = &file.name[..end];
                level.folders.insert(folder.to_owned());
            }
            levels.entry(folder.to_owned()).or_default().files.push(file);
        }
        Ok(Self::Objects(levels))
    }

    /// The level of that name; the root's is empty.
    pub(crate) fn level(&self, name: &str) -> std::io::Result<Level> {
        match self {
            Self::Objects(levels) => Ok(levels.get(name).cloned().unwrap_or_default()),
            Self::Disk(root) => on_disk(root, name),
        }
    }
}

fn on_disk(root: &Path, folder: &str) -> std::io::Result<Level> {
    let mut level = Level::default();
    for entry in root.join(folder).read_dir()? {
        let entry = entry?;
        let (base, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        let Some(metadata) = path.metadata().ok().filter(|_| !is_hidden(&base)) else { continue };
        let name = if folder.is_empty() { base } else { format!("{folder}/{base}") };
        if metadata.is_file() {
            level.files.push(local_file(&name, &path, &metadata));
        } else if metadata.is_dir() && !(entry.file_type()?.is_symlink() && repeats(root, &path)) {
            level.folders.insert(name);
        }
    }
    level.files.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(level)
}

/// Whether a link leads to what is listed anyway, as `latest` does, or back to a folder above it.
fn repeats(root: &Path, link: &Path) -> bool {
    let Ok(target) = link.canonicalize() else { return true };
    let is_listed = target
        .strip_prefix(root)
        .is_ok_and(|name| !name.iter().any(|part| is_hidden(&part.to_string_lossy())));
    let mut above = link.ancestors().skip(1).filter_map(|folder| folder.canonicalize().ok());
    is_listed || above.any(|folder| folder.starts_with(&target))
}
