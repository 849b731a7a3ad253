//! Opening and committing the numbered versions of a dataset.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use smart_core::{Error, ErrorKind, Setups};

use crate::draft::{Draft, PARTS, version_of};
use crate::error::{no_dataset, optional};
use crate::ledger::{Ledger, Record};
use crate::manifest::{Manifest, RunEntry};
use crate::store::Store;

pub(crate) const REMEDY: &str =
    "to repair the dataset, repeat `smart dataset` or `smart run` on its runs with --overwrite";

impl Record for Manifest {
    const FOLDER: &str = "versions";
    const COPY: &str = "manifest.json";

    fn version(&self) -> u64 {
        self.version
    }
}

/// A version's record: its manifest, and the setups that only some commands read.
#[derive(Serialize, Deserialize)]
struct Version {
    #[serde(flatten)]
    manifest: Manifest,
    #[serde(default)]
    setups: Setups,
}

impl Record for Version {
    const FOLDER: &str = Manifest::FOLDER;
    const COPY: &str = Manifest::COPY;

    fn version(&self) -> u64 {
        self.manifest.version
    }
}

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
        Self::find(store)?.ok_or_else(|| no_dataset(store))
    }

    /// Opens the newest version, if one was committed.
    pub fn find(store: &Store) -> Result<Option<Self>, Error> {
        let store = store.with_remedy(REMEDY);
        let manifest: Option<Manifest> = Ledger::of(&store).newest()?;
        check_not_rolled_back(&store, manifest.as_ref().map_or(1, |found| found.version))?;
        Ok(manifest.map(|manifest| Self { store, manifest }))
    }

    /// Opens a given version, so that several processes read the same one. In place of one that
    /// is no longer kept, it opens the newest.
    pub fn at(store: &Store, version: u64) -> Result<Self, Error> {
        let store = store.with_remedy(REMEDY);
        match Ledger::of(&store).at(version) {
            Err(error) if error.kind == ErrorKind::NotFound => Self::find(&store)?.ok_or(error),
            found => Ok(Self { manifest: found?, store }),
        }
    }

    /// Refuses a folder for a new dataset if another program's file has the manifest's name.
    pub fn check_folder(store: &Store) -> Result<(), Error> {
        if Ledger::<Manifest>::of(store).numbers()?.is_empty() {
            store.refuse_foreign([Manifest::COPY])?;
        }
        Ok(())
    }

    /// For a writer that is to get past damaged manifests: the newest that is intact, and the
    /// draft of the next version.
    pub fn salvage(store: &Store) -> Result<(Option<Manifest>, Draft), Error> {
        let (intact, next) = Ledger::of(store).salvage()?;
        Ok((intact, Draft::of(next)))
    }

    /// What its runs were set up to do. A run that was stored without a setup has no entry.
    pub fn setups(&self) -> Result<Setups, Error> {
        setups_at(&self.store, self.manifest.version)
    }

    /// The numbers of the versions that are kept, in order.
    pub fn versions(&self) -> Result<Vec<u64>, Error> {
        Ledger::<Manifest>::of(&self.store).numbers()
    }
}

/// In place of a version that a later writer has pruned, the newest serves.
fn setups_at(store: &Store, version: u64) -> Result<Setups, Error> {
    let ledger = Ledger::<Version>::of(store);
    let found = optional(ledger.at(version))?.map_or_else(|| ledger.newest(), |at| Ok(Some(at)))?;
    Ok(found.map(|version| version.setups).unwrap_or_default())
}

/// Once a record is gone together with its copy, only its parts show that there was one.
fn check_not_rolled_back(store: &Store, newest: u64) -> Result<(), Error> {
    if store.has(Manifest::COPY)? {
        return Ok(());
    }
    let drafts = store.folder_names(PARTS)?;
    match drafts.iter().filter_map(|name| version_of(name)).max() {
        Some(version) if version > newest => Err(store.missing(&Ledger::<Manifest>::name(version))),
        _ => Ok(()),
    }
}

impl Draft {
    /// Removes its parts, for an update that has failed.
    pub fn discard(&self, store: &Store) -> Result<(), Error> {
        store.remove_folder(&self.parts())
    }
}

/// What the runs that were read anew have besides their entries. The others keep theirs.
#[derive(Default)]
pub struct Additions {
    /// Their setups.
    pub setups: Setups,
    /// Their new files of the tables `groups` and `routers`.
    pub areas: Vec<String>,
}

/// Removes the record of a version whose parts all belong to a later one too.
pub fn forget_version(store: &Store, version: u64) -> Result<(), Error> {
    store.delete(&Ledger::<Manifest>::name(version))
}

/// Makes `runs` the newest version, unless `base` holds exactly these or there are none.
///
/// Returns the newest manifest. Of two writers of one version, the second gets
/// [`ErrorKind::Conflict`] and leaves nothing behind.
pub fn commit(
    store: &Store,
    draft: &Draft,
    base: Option<Manifest>,
    runs: Vec<RunEntry>,
    additions: Additions,
) -> Result<Option<Manifest>, Error> {
    let ledger = Ledger::<Manifest>::of(store);
    let areas = base.iter().flat_map(Manifest::areas).chain(&additions.areas);
    let manifest = Manifest::new(draft.version, runs, areas);
    let is_same = |base: &Manifest| base.version + 1 == draft.version && base.runs == manifest.runs;
    if manifest.runs.is_empty() || base.as_ref().is_some_and(is_same) {
        draft.discard(store)?;
        ledger.repair()?;
        return Ok(base);
    }

    let mut setups = base.map_or(Ok(Setups::new()), |base| setups_at(store, base.version))?;
    setups.extend(additions.setups);
    setups.retain(|name, _| manifest.runs.binary_search_by(|run| run.name.cmp(name)).is_ok());
    let version = Version { manifest, setups };
    let manifest = &version.manifest;

    let folder = format!("{}/", draft.parts());
    let named = manifest.tables.values().flatten().filter(|name| name.starts_with(&folder));
    let named: HashSet<&String> = named.collect();
    store.refresh(&draft.parts());
    let written: HashSet<String> =
        store.list(&draft.parts())?.into_iter().map(|p| p.name).collect();
    let committed = match named.iter().find(|name| !written.contains(**name)) {
        None => Ledger::of(store).append(&version),
        Some(gone) => ledger.check_free(draft.version).and(Err(Error::machine(
            "it was removed before the commit, perhaps by --prune; run this again",
        )
        .at(store.url_of(gone)))),
    };
    if matches!(committed, Err(Error { kind: ErrorKind::Conflict, .. })) {
        // A later writer may have built on this very commit, and pruned its record.
        let newest = ledger.newest()?;
        let mut in_use = newest.iter().flat_map(|newest| newest.tables.values().flatten());
        if !in_use.any(|name| name.starts_with(&folder)) {
            draft.discard(store)?;
        }
    }
    committed?;

    ledger.repair()?;
    written.iter().filter(|name| !named.contains(name)).try_for_each(|name| store.delete(name))?;
    Ok(Some(version.manifest))
}
