//! Finding the files of a dataset that are missing, cut or altered.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;
use smart_core::Error;

use crate::checksum::Checksum;
use crate::draft::PARTS;
use crate::ledger::Ledger;
use crate::manifest::Manifest;
use crate::store::Store;
use crate::tables::decode;
use crate::verified::Verified;
use crate::versions::REMEDY;

/// The runs of which a file is gone or has another size, as after a purge of scratch space or a
/// copy that broke off. It takes one listing.
pub fn lost_runs(store: &Store, manifest: &Manifest) -> Result<Vec<String>, Error> {
    let parts = store.list(PARTS)?.into_iter();
    let sizes: HashMap<String, u64> = parts.map(|part| (part.name, part.size)).collect();
    let is_there = |file: &String| {
        let fits = |&size| Checksum::from_name(file).is_none_or(|stored| stored.bytes == size);
        sizes.get(file).is_some_and(fits)
    };
    let lost = manifest.files_by_run().filter(|(_, files)| !files.iter().copied().all(is_there));
    Ok(lost.map(|(run, _)| run.name.clone()).collect())
}

/// Whether each of some parts has a checksum, and matches it. It reads them all.
pub fn is_sound(store: &Store, files: Vec<&String>) -> Result<bool, Error> {
    if !files.iter().all(|file| Checksum::from_name(file).is_some()) {
        return Ok(false);
    }
    Ok(verify_parts(store, files)?.damaged.is_empty())
}

/// Reads every file of every version that is kept.
pub fn verify_dataset(store: &Store) -> Result<Verified, Error> {
    let store = &store.with_remedy(REMEDY);
    let ledger = Ledger::<Manifest>::of(store);
    let mut verified = Verified::default();
    ledger.damage()?.map_or(Ok(()), |error| verified.add(Err(error)))?;

    let mut manifests = Vec::from_iter(ledger.newest().ok().flatten());
    for number in ledger.numbers()? {
        match ledger.at(number) {
            Ok(manifest) => manifests.push(manifest),
            Err(error) => verified.add(Err(error))?,
        }
    }
    let mut seen = HashSet::new();
    for (run, mut files) in manifests.iter().flat_map(Manifest::files_by_run) {
        files.retain(|file| seen.insert(*file));
        let mut found = verify_parts(store, files)?;
        found.damaged.iter_mut().for_each(|damage| damage.run = Some(run.name.clone()));
        verified.merge(found);
    }
    Ok(verified)
}

/// Removes the older versions that are damaged, since nothing can repair them. With `thoroughly` it
/// reads the parts that only they have.
pub fn drop_damaged_versions(
    store: &Store,
    newest: &Manifest,
    thoroughly: bool,
) -> Result<(), Error> {
    let ledger = Ledger::<Manifest>::of(store);
    let current: HashSet<&String> = newest.tables.values().flatten().collect();
    for number in ledger.numbers()?.into_iter().filter(|&number| number < newest.version) {
        let is_valid = match ledger.at(number) {
            Ok(old) if thoroughly => {
                let files = old.tables.values().flatten().filter(|file| !current.contains(file));
                verify_parts(store, files.collect())?.damaged.is_empty()
            }
            Ok(old) => lost_runs(store, &old)?.is_empty(),
            Err(error) if error.is_bad_input() => false,
            Err(error) => return Err(error),
        };
        if !is_valid {
            store.remove_sealed(&Ledger::<Manifest>::name(number))?;
        }
    }
    Ok(())
}

fn verify_parts(store: &Store, files: Vec<&String>) -> Result<Verified, Error> {
    let read = |file: &String| match Checksum::from_name(file) {
        Some(_) => store.get_part(file).map(|_| true),
        None => decode(store, file).map(|()| false),
    };
    let mut verified = Verified::default();
    for reading in files.into_par_iter().map(read).collect::<Vec<_>>() {
        verified.add(reading)?;
    }
    Ok(verified)
}
