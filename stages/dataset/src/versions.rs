//! Opening and committing the numbered versions of a dataset.

use std::collections::HashSet;

use crate::draft::Draft;
use crate::error::Error;
use crate::ledger::{Ledger, Record};
use crate::manifest::{Manifest, RunEntry};
use crate::store::Store;

pub(crate) const REMEDY: &str =
    "to mend the dataset, repeat `smart dataset` or `smart run` on its runs with --overwrite";

impl Record for Manifest {
    const FOLDER: &str = "versions";
    const COPY: &str = "manifest.json";

    fn version(&self) -> u64 {
        self.version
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
        Self::find(store)?.ok_or_else(|| Error::NoDataset { url: store.to_string() })
    }

    /// Opens the newest version, if one was committed.
    pub fn find(store: &Store) -> Result<Option<Self>, Error> {
        let store = store.with_remedy(REMEDY);
        let manifest = Ledger::of(&store).newest()?;
        Ok(manifest.map(|manifest| Self { store, manifest }))
    }

    /// Opens a given version, so that several processes read the same one. In place of one that
    /// is no longer kept, it opens the newest.
    pub fn at(store: &Store, version: u64) -> Result<Self, Error> {
        let store = store.with_remedy(REMEDY);
        match Ledger::of(&store).at(version) {
            Err(error @ Error::NotFound { .. }) => Self::find(&store)?.ok_or(error),
            found => Ok(Self { manifest: found?, store }),
        }
    }

    /// For a writer that is to get past damaged manifests: the newest that is whole, and the
    /// draft of the next version.
    pub fn salvage(store: &Store) -> Result<(Option<Manifest>, Draft), Error> {
        let (whole, next) = Ledger::of(store).salvage()?;
        Ok((whole, Draft::of(next)))
    }

    /// The numbers of the versions that are kept, in order.
    pub fn versions(&self) -> Result<Vec<u64>, Error> {
        Ledger::<Manifest>::of(&self.store).numbers()
    }
}

impl Draft {
    /// Removes its parts, for an update that has failed.
    pub fn discard(&self, store: &Store) -> Result<(), Error> {
        store.remove_folder(&self.parts())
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
    let ledger = Ledger::of(store);
    let manifest = Manifest::new(draft.version, runs);
    let is_same = |base: &Manifest| base.version + 1 == draft.version && base.runs == manifest.runs;
    if manifest.runs.is_empty() || base.as_ref().is_some_and(is_same) {
        draft.discard(store)?;
        ledger.mend()?;
        return Ok(base);
    }

    let folder = format!("{}/", draft.parts());
    let named = manifest.tables.values().flatten().filter(|name| name.starts_with(&folder));
    let named: HashSet<&String> = named.collect();
    let written: HashSet<String> =
        store.list(&draft.parts())?.into_iter().map(|p| p.name).collect();
    let committed = match named.iter().find(|name| !written.contains(**name)) {
        None => ledger.append(&manifest),
        Some(gone) => ledger.check_free(draft.version).and(Err(Error::Backend {
            url: store.url_of(gone),
            cause: "it was removed before the commit, perhaps by --prune; run this again".into(),
        })),
    };
    if matches!(committed, Err(Error::Conflict { .. })) {
        draft.discard(store)?;
    }
    committed?;

    ledger.mend()?;
    written.iter().filter(|name| !named.contains(name)).try_for_each(|name| store.delete(name))?;
    Ok(Some(manifest))
}
