//! From paths, globs and `[[runs]]` entries to one list of runs.

use std::collections::BTreeSet;
use std::path::Path;

use smart_dataset::{Location, Store};
use smart_ingest::RunOptions;

use crate::config::Config;
use crate::error::Error;

/// The runs at `paths`, or else the config's. Each gets the options of the entries that match it;
/// later entries override earlier ones.
pub(crate) fn resolve(config: &Config, paths: &[String]) -> Result<Vec<RunOptions>, Error> {
    if config.runs.iter().any(|entry| entry.path.is_empty()) {
        return Err(Error::bad_input("a [[runs]] entry of the config has no `path`"));
    }
    let patterns = paths
        .iter()
        .chain(config.runs.iter().map(|entry| &entry.path).filter(|_| paths.is_empty()));
    let (mut runs, mut seen) = (Vec::new(), BTreeSet::new());
    for pattern in patterns {
        for path in expand(pattern)?.into_iter().filter(|path| seen.insert(identity(path))) {
            let (counters, network) =
                (config.dataset.counters.clone(), config.dataset.network.clone());
            let run = RunOptions { path: path.clone(), counters, network, ..RunOptions::default() };
            let entries = config.runs.iter().filter(|entry| matches(&entry.path, &path));
            runs.push(entries.cloned().fold(run, RunOptions::overridden_by));
        }
    }
    Ok(runs)
}

/// The one run at `path`, with its options.
pub(crate) fn single(config: &Config, path: &str) -> Result<RunOptions, Error> {
    let Ok([run]) = <[_; 1]>::try_from(resolve(config, &[path.to_owned()])?) else {
        return Err(Error::bad_input(format!("{path} names several runs; this command takes one")));
    };
    Ok(run)
}

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// The folders that a glob names. Anything else stands for itself.
fn expand(pattern: &str) -> Result<Vec<String>, Error> {
    if !pattern.contains(WILDCARDS) || Path::new(pattern).exists() {
        return Ok(vec![pattern.to_owned()]);
    }
    let location = Location::parse(pattern)?;
    let found = match location.path() {
        Some(path) => on_disk(&path.to_string_lossy()),
        None => on_s3(&location),
    }?;
    if found.is_empty() {
        return Err(Error::bad_input("no folder matches").at(location));
    }
    Ok(found.into_iter().collect())
}

fn on_disk(pattern: &str) -> Result<BTreeSet<String>, Error> {
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let mut folders = BTreeSet::new();
    for path in glob::glob_with(pattern, options).map_err(|e| Error::bad_input(e).at(pattern))? {
        let path = path.map_err(|error| Error::bad_input(error).at(pattern))?;
        folders.extend(path.is_dir().then(|| path.display().to_string()));
    }
    Ok(folders)
}

/// S3 has no folders, so they are read off the keys below the part that has no wildcard.
fn on_s3(pattern: &Location) -> Result<BTreeSet<String>, Error> {
    let mut root = pattern.clone();
    let mut depth = 0;
    while let Some((parent, _)) = root.split().filter(|_| root.to_string().contains(WILDCARDS)) {
        root = parent;
        depth += 1;
    }
    let mut folders = BTreeSet::new();
    for object in Store::at(&root)?.list("")? {
        let end = object.name.match_indices('/').nth(depth.max(1) - 1);
        folders.extend(end.map(|(end, _)| root.join(&object.name[..end]).to_string()));
    }
    folders.retain(|folder| matches(&pattern.to_string(), folder));
    Ok(folders)
}

fn matches(pattern: &str, path: &str) -> bool {
    let (pattern, path) = (identity(pattern), identity(path));
    let options =
        glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
    pattern == path
        || glob::Pattern::new(&pattern).is_ok_and(|glob| glob.matches_with(&path, options))
}

/// One spelling for each place: the part of a path that exists is resolved.
fn identity(text: &str) -> String {
    let Ok(location) = Location::parse(text) else { return text.to_owned() };
    let resolved = || {
        let full = std::path::absolute(location.path()?).ok()?;
        // The last part stays, since a link to a run may be a run of its own.
        let existing = full.ancestors().skip(1).find(|folder| folder.exists())?;
        Some(existing.canonicalize().ok()?.join(full.strip_prefix(existing).ok()?))
    };
    resolved().map_or_else(|| location.to_string(), |path| path.display().to_string())
}
