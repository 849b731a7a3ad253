//! Opening, committing and pruning the numbered versions of a dataset.

use std::collections::HashSet;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Error, FORMAT_VERSION, Manifest, RunEntry, Store, optional};

const NEWEST: &str = "manifest.json";
const VERSIONS: &str = "versions";
const PARTS: &str = "parts";

/// One version of a dataset, open for reading.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// Where it is.
    pub store: Store,
    /// What it holds.
    pub manifest: Manifest,
}

impl Dataset {
    /// Opens the newest version.
    pub fn open(store: &Store) -> Result<Self, Error> {
        Self::find(store)?.ok_or_else(|| Error::NoDataset { url: store.to_string() })
    }

    /// Opens the newest version, if one was committed.
    pub fn find(store: &Store) -> Result<Option<Self>, Error> {
        let name = numbers(store)?.last().map_or(NEWEST.to_owned(), |&n| version_name(n));
        let manifest = optional(store.get_versioned(&name, FORMAT_VERSION))?;
        Ok(manifest.map(|manifest| Self { store: store.clone(), manifest }))
    }

    /// Opens a given version, so that several processes read the same one.
    pub fn at(store: &Store, version: u64) -> Result<Self, Error> {
        let manifest = match store.get_versioned(&version_name(version), FORMAT_VERSION) {
            // A copy of a dataset may have left the numbered manifests behind.
            Err(Error::NotFound { .. }) => store.get_versioned(NEWEST, FORMAT_VERSION),
            other => other,
        }?;
        Ok(Self { store: store.clone(), manifest })
    }

    /// The numbers of the versions that are kept, in order.
    pub fn versions(&self) -> Result<Vec<u64>, Error> {
        numbers(&self.store)
    }
}

/// A version that is being written. Its parts lie in a folder of their own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Draft {
    version: u64,
    token: u32,
}

impl Draft {
    /// The version after `base`, or the first.
    pub fn after(base: Option<&Manifest>) -> Self {
        Self {
            version: base.map_or(1, |manifest| manifest.version + 1),
            token: getrandom::u32().unwrap_or_else(|_| std::process::id()),
        }
    }

    /// The path of a part. `label` must be unique within the table and the draft.
    pub fn path(&self, table: &str, label: &str) -> String {
        let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        format!("{}/{table}/{}.parquet", self.folder(), label.chars().map(safe).collect::<String>())
    }

    /// Removes the draft's parts that `kept` does not name.
    fn discard(&self, store: &Store, kept: Option<&Manifest>) -> Result<(), Error> {
        let kept: HashSet<&String> =
            kept.iter().flat_map(|m| m.tables.values().flatten()).collect();
        let parts = store.list(&self.folder())?;
        parts
            .iter()
            .filter(|part| !kept.contains(&part.name))
            .try_for_each(|p| store.delete(&p.name))
    }

    fn folder(&self) -> String {
        format!("{PARTS}/{}-{:08x}", self.version, self.token)
    }
}

/// Makes `runs` the newest version, unless `base` holds exactly these or there are none.
///
/// Returns the newest manifest. Of two writers of one version, the second gets
/// [`Error::Conflict`] and leaves nothing behind.
pub fn commit(
    store: &Store,
    draft: &Draft,
    base: Option<Manifest>,
    runs: Vec<RunEntry>,
) -> Result<Option<Manifest>, Error> {
    let manifest = Manifest::new(draft.version, runs);
    if manifest.runs.is_empty() || base.as_ref().is_some_and(|base| base.runs == manifest.runs) {
        draft.discard(store, None)?;
        copy_newest(store)?;
        return Ok(base);
    }
    let name = version_name(draft.version);
    let json = serde_json::to_vec(&manifest).map_err(|error| store.damaged(&name, error))?;
    // The number alone is no proof of being first, since pruning frees old numbers.
    let overtaken = numbers(store)?.last().is_some_and(|&newest| newest >= draft.version);
    if overtaken || !store.create(&name, Bytes::from(json))? {
        draft.discard(store, None)?;
        return Err(Error::Conflict { url: store.to_string(), version: draft.version });
    }
    copy_newest(store)?;
    draft.discard(store, Some(&manifest))?;
    Ok(Some(manifest))
}

/// The runs of which a file is gone, as after a purge of scratch space.
pub fn lost_runs(store: &Store, manifest: &Manifest) -> Result<Vec<String>, Error> {
    let present: HashSet<String> = store.list(PARTS)?.into_iter().map(|part| part.name).collect();
    let is_lost = |run: &&RunEntry| {
        let parts = run.jobs.iter().flat_map(|job| &job.parts);
        let files = parts.flat_map(|part| part.windows.iter().chain(&part.aggregates));
        let mut files = files.chain(run.jobs.iter().flat_map(|job| &job.files)).chain(&run.links);
        files.any(|file| !present.contains(file))
    };
    Ok(manifest.runs.iter().filter(is_lost).map(|run| run.name.clone()).collect())
}

/// What [`prune`] removed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Pruned {
    /// Old manifests.
    pub versions: usize,
    /// Parquet files.
    pub parts: usize,
    /// The size of those files.
    pub bytes: u64,
}

/// Keeps the newest `keep` versions (at least one), and removes the parts that they do not need.
///
/// Parts of a version that is not committed yet stay: their writer may still be at work.
pub fn prune(store: &Store, keep: usize, dry_run: bool) -> Result<Pruned, Error> {
    let numbers = numbers(store)?;
    let Some(&newest) = numbers.last() else { return Ok(Pruned::default()) };
    let (old, kept) = numbers.split_at(numbers.len().saturating_sub(keep.max(1)));
    let mut needed = HashSet::new();
    for &version in kept {
        needed.extend(Dataset::at(store, version)?.manifest.tables.into_values().flatten());
    }
    let mut parts = store.list(PARTS)?;
    parts.retain(|part| {
        let version = part.name.split(['/', '-']).nth(1).and_then(|n| n.parse::<u64>().ok());
        version.is_some_and(|version| version <= newest) && !needed.contains(&part.name)
    });
    if !dry_run {
        old.iter().try_for_each(|&version| store.delete(&version_name(version)))?;
        parts.iter().try_for_each(|part| store.delete(&part.name))?;
    }
    Ok(Pruned {
        versions: old.len(),
        parts: parts.len(),
        bytes: parts.iter().map(|p| p.size).sum(),
    })
}

/// Brings `manifest.json` up to date, also after a writer died between its two puts.
fn copy_newest(store: &Store) -> Result<(), Error> {
    let mut copied = None;
    // Looking again catches a later writer whose copy this one has just overwritten.
    while let Some(&newest) = numbers(store)?.last().filter(|&&newest| Some(newest) != copied) {
        let content = store.get(&version_name(newest))?;
        if !store.get(NEWEST).is_ok_and(|current| current == content) {
            store.put(NEWEST, content)?;
        }
        copied = Some(newest);
    }
    Ok(())
}

fn numbers(store: &Store) -> Result<Vec<u64>, Error> {
    let number = |name: &str| name.rsplit('/').next()?.strip_suffix(".json")?.parse().ok();
    Ok(store.list(VERSIONS)?.iter().filter_map(|object| number(&object.name)).collect())
}

fn version_name(version: u64) -> String {
    format!("{VERSIONS}/{version:08}.json")
}
