//! Reading every file in a folder that `train` or `evaluate` wrote.

use smart_core::Error;
use smart_dataset::tables::predictions;
use smart_dataset::{Store, Verified};

use super::checkpoint;
use super::latest::Latest;
use super::metrics::{METRICS, Metrics};
use super::model::Model;
use super::results::PREDICTIONS;

/// Checks a folder's model, scores, checkpoint and pointer, as far as it has them.
pub fn verify(store: &Store) -> Result<Verified, Error> {
    let mut verified = store.verify_results()?;
    let is_committed = verified.checked > 0;
    let mut add = |reading: Result<Option<bool>, Error>| match reading {
        Ok(found) => found.map_or(Ok(()), |is_checked| verified.add(Ok(is_checked))),
        Err(error) => verified.add(Err(error)),
    };
    add(checkpoint::read(store).map(|found| Some(found?.is_checked)))?;
    add(pointer(store))?;

    // Files of format 1 have no checksums, so they can only be parsed.
    let unchecked = |is_there: bool| (is_there && !is_committed).then_some(false);
    if !store.has(Latest::FILE)? {
        add(Model::find(store).and_then(|model| {
            model.as_ref().map_or(Ok(()), Model::check_weights)?;
            Ok(unchecked(model.is_some()))
        }))?;
    }
    if !is_committed && store.has(METRICS)? {
        add(Metrics::open(store).map(|_| Some(false)))?;
        add(predictions::read(store, PREDICTIONS, |_| {}).map(|()| Some(false)))?;
    }
    Ok(verified)
}

/// Whether the folder's pointer has a checksum; none without a pointer.
fn pointer(store: &Store) -> Result<Option<bool>, Error> {
    let is_checked = |_| store.check_seal(Latest::FILE, &store.get(Latest::FILE)?);
    Latest::check_not_lost(store)?;
    Latest::find(store)?.map(is_checked).transpose()
}
