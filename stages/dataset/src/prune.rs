//! Removing a dataset's old versions, and what failed writers left behind.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use smart_core::Error;

use crate::draft::{PARTS, is_abandoned, unfinished, version_of};
use crate::ledger::{Ledger, Record};
use crate::manifest::Manifest;
use crate::store::{Entry, Store};
use crate::versions::Dataset;

/// What [`prune`] removed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Pruned {
    /// Old manifests.
    pub versions: usize,
    /// Parquet files, and files that were never finished.
    pub parts: usize,
    /// The size of those files.
    pub bytes: u64,
}

/// Keeps the newest `keep` versions (at least one), and removes the parts that they do not need.
///
/// Parts of a version that is not committed yet stay while their writer may be at work.
pub fn prune(store: &Store, keep: usize, dry_run: bool) -> Result<Pruned, Error> {
    // Writers are looked for before the versions are read. One that has ended by then has either
    // committed, or never will.
    let mut drafts = BTreeMap::<String, Vec<Entry>>::new();
    // The folders that also hold files of the user's.
    let mut shared = HashSet::new();
    for file in store.inventory(PARTS)? {
        let draft = file.name.split('/').nth(1).unwrap_or_default().to_owned();
        if is_part(&file.name) {
            drafts.entry(draft).or_default().push(file);
        } else {
            shared.insert(draft);
        }
    }
    let has_writer = |(name, files): (&String, &Vec<Entry>)| {
        let last_written = files.iter().map(|file| file.modified).max()?;
        (!is_abandoned(name, last_written)).then(|| name.clone())
    };
    let written: HashSet<String> = drafts.iter().filter_map(has_writer).collect();

    let ledger = Ledger::<Manifest>::of(store);
    let newest = Dataset::find(store)?.map(|dataset| dataset.manifest);
    let version = newest.as_ref().map_or(0, |manifest| manifest.version);
    let mut kept = Vec::from_iter(newest);
    let mut old = Vec::new();
    for number in ledger.numbers()?.into_iter().rev().filter(|&number| number < version) {
        match (kept.len() < keep).then(|| ledger.at(number)) {
            Some(Ok(manifest)) => kept.push(manifest),
            Some(Err(error)) if !error.is_bad_input() => return Err(error),
            _ => old.push(number),
        }
    }

    let needed: HashSet<&String> = kept.iter().flat_map(|m| m.tables.values().flatten()).collect();
    drafts.retain(|name, _| {
        version_of(name).is_some_and(|of| of <= version || !written.contains(name))
    });
    let mut unneeded: Vec<&Entry> = drafts.values().flatten().collect();
    unneeded.retain(|file| !needed.contains(&file.name));
    let is_quiet = written.iter().all(|name| drafts.contains_key(name));
    let manifests = if is_quiet { unfinished_manifests(store)? } else { Vec::new() };
    unneeded.extend(&manifests);

    if !dry_run {
        old.iter().try_for_each(|&number| store.delete(&Ledger::<Manifest>::name(number)))?;
        unneeded.iter().try_for_each(|file| store.remove(file))?;
        for (name, files) in &drafts {
            if !shared.contains(name) && !files.iter().any(|file| needed.contains(&file.name)) {
                store.remove_folder(&format!("{PARTS}/{name}"))?;
            }
        }
    }
    let bytes = unneeded.iter().map(|file| file.size).sum();
    Ok(Pruned { versions: old.len(), parts: unneeded.len(), bytes })
}

fn is_part(name: &str) -> bool {
    unfinished(name).unwrap_or(name).ends_with(".parquet")
}

fn unfinished_manifests(store: &Store) -> Result<Vec<Entry>, Error> {
    if store.local_path().is_none() {
        return Ok(Vec::new());
    }
    let is_manifest =
        |name: &str| name == Manifest::COPY || Ledger::<Manifest>::number(name).is_some();
    let mut files = store.inventory("")?;
    files.retain(|file| unfinished(&file.name).is_some_and(is_manifest));
    Ok(files)
}
