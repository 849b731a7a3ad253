//! From paths, globs and `[[runs]]` entries to one list of runs.

use std::collections::BTreeSet;
use std::path::Path;

use smart_dataset::Store;
use smart_ingest::RunOptions;

use crate::Error;
use crate::config::Config;

/// The runs at `paths`, or else the config's. Each gets the options of the entries that match it;
/// later entries override earlier ones.
pub(crate) fn resolve(config: &Config, paths: &[String]) -> Result<Vec<RunOptions>, Error> {
    if config.runs.iter().any(|entry| entry.path.is_empty()) {
        return Err(Error::Usage("a [[runs]] entry of the config has no `path`".to_owned()));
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

/// The folders that a glob names. Anything else stands for itself.
fn expand(pattern: &str) -> Result<Vec<String>, Error> {
    let wild = pattern.find(['*', '?', '[']).filter(|_| !Path::new(pattern).exists());
    let Some(wild) = wild else { return Ok(vec![pattern.to_owned()]) };
    let pattern = pattern.strip_prefix("file://").unwrap_or(pattern).trim_end_matches('/');
    let found: BTreeSet<String> = if pattern.contains("://") {
        let root = &pattern[..pattern[..wild].rfind('/').unwrap_or(wild)];
        let depth = pattern[root.len()..].matches('/').count();
        let objects = Store::open(root)?.list("")?;
        let folders = objects.iter().filter_map(|object| {
            let end = object.name.match_indices('/').nth(depth.saturating_sub(1))?.0;
            Some(format!("{root}/{}", &object.name[..end]))
        });
        folders.filter(|folder| matches(pattern, folder)).collect()
    } else {
        let failed = |cause: &dyn std::fmt::Display| Error::Usage(format!("{pattern}: {cause}"));
        let options =
            glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let paths = glob::glob_with(pattern, options).map_err(|error| failed(&error))?;
        let paths = paths.collect::<Result<Vec<_>, _>>().map_err(|error| failed(&error))?;
        paths.iter().filter(|path| path.is_dir()).map(|path| path.display().to_string()).collect()
    };
    if found.is_empty() {
        return Err(Error::Usage(format!("{pattern}: no folder matches")));
    }
    Ok(found.into_iter().collect())
}

fn matches(pattern: &str, path: &str) -> bool {
    let (pattern, path) = (identity(pattern), identity(path));
    let options =
        glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
    pattern == path
        || glob::Pattern::new(&pattern).is_ok_and(|glob| glob.matches_with(&path, options))
}

/// One spelling for each place: the part of a path that exists is resolved.
fn identity(path: &str) -> String {
    let path = path.strip_prefix("file://").unwrap_or(path).trim_end_matches('/');
    let resolved = || {
        let full = std::path::absolute(path).ok().filter(|_| !path.contains("://"))?;
        // The last part stays, since a link to a run may be a run of its own.
        let existing = full.ancestors().skip(1).find(|folder| folder.exists())?;
        Some(
            existing
                .canonicalize()
                .ok()?
                .join(full.strip_prefix(existing).ok()?)
                .display()
                .to_string(),
        )
    };
    resolved().unwrap_or_else(|| path.to_owned())
}
