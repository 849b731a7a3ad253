//! From paths, globs and `[[runs]]` entries to one list of runs.

use std::collections::BTreeSet;
use std::path::Path;

use smart_core::Error;
use smart_dataset::{Location, Store};
use smart_ingest::RunOptions;

use crate::config::Config;

/// The runs at or below `paths`, or else the config's. Each gets the options of the entries that
/// match it or its campaign; later entries override earlier ones.
pub(crate) fn resolve(config: &Config, paths: &[String]) -> Result<Vec<RunOptions>, Error> {
    let mut runs = Vec::new();
    let mut seen = BTreeSet::new();
    for folder in folders(config, paths)? {
        let found = campaign(config, &folder).into_iter();
        runs.extend(found.filter(|run| seen.insert(identity(&run.path))));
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

/// The options of the run that is or will be at the end of `paths`, which start at its campaign.
pub(crate) fn options(config: &Config, paths: &[&str]) -> RunOptions {
    let run = RunOptions {
        path: paths[paths.len() - 1].to_owned(),
        counters: config.dataset.counters.clone(),
        network: config.dataset.network.clone(),
        marks: config.dataset.marks.clone(),
        columns: config.dataset.columns.clone(),
        pattern: config.dataset.pattern.clone(),
        totals: config.dataset.totals.clone(),
        ..RunOptions::default()
    };
    let applies = |entry: &&RunOptions| paths.iter().any(|path| matches(&entry.path, path));
    config.runs.iter().filter(applies).cloned().fold(run, RunOptions::overridden_by)
}

fn folders(config: &Config, paths: &[String]) -> Result<Vec<String>, Error> {
    if config.runs.iter().any(|entry| entry.path.is_empty()) {
        return Err(Error::bad_input("a [[runs]] entry of the config has no `path`"));
    }
    let of_config = config.runs.iter().map(|entry| &entry.path).filter(|_| paths.is_empty());
    let mut all = Vec::new();
    for pattern in paths.iter().chain(of_config) {
        all.extend(expand(pattern)?);
    }

    // A shell's glob also brings what lies beside the runs, such as Slurm's logs.
    let (files, folders): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|path| Path::new(path).is_file());
    match &files[..] {
        [] => {}
        [first, ..] if folders.is_empty() => {
            return Err(Error::bad_input("is a file; name the folder of its run").at(first));
        }
        [first] => log::info!("{first} is a file, and no run; passed over"),
        [first, more @ ..] => {
            log::info!("{first} and {} more are files, and no runs; passed over", more.len());
        }
    }
    Ok(folders)
}

/// The runs within a folder, which may be one itself. They are named by their paths below it, so
/// that a later run never changes an earlier one's name.
fn campaign(config: &Config, folder: &str) -> Vec<RunOptions> {
    let whole = options(config, &[folder]);
    // What keeps a folder from being listed is told when it is read as a run.
    let within = whole.marks.is_none().then(|| smart_ingest::runs_within(&whole).ok()).flatten();
    let root = identity(folder);
    let run = |path: String| {
        let Some(below) = below(folder, &path).filter(|_| identity(&path) != root) else {
            return whole.clone();
        };
        let usual = whole.name.as_ref().map_or(below.clone(), |name| format!("{name}/{below}"));
        let name = options(config, &[&path]).name.or(Some(usual));
        RunOptions { name, ..options(config, &[folder, &path]) }
    };
    within.unwrap_or_else(|| vec![folder.to_owned()]).into_iter().map(run).collect()
}

fn below(folder: &str, path: &str) -> Option<String> {
    let [folder, path] = [folder, path].map(|text| Location::parse(text).map(String::from).ok());
    Some(path?.strip_prefix(&folder?)?.trim_start_matches('/').to_owned())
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
