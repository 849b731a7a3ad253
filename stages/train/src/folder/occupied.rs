//! What a folder of results holds already, and whether that may be replaced.
//!
//! The same settings on newer data, or on more runs, may replace it. Nothing else may, unasked.

use smart_dataset::{Dataset, Store, optional};

use super::card::{CARD, ModelCard};
use super::latest::Latest;
use super::metrics::{METRICS, Metrics};
use super::model::Model;
use super::{FORMAT_VERSION, checkpoint};
use crate::data::provenance::{Provenance, fingerprint};
use crate::data::select::{Chosen, Selection, shared_counters};
use crate::error::Error;
use crate::settings::Settings;

/// The jobs that a training would use.
fn trained<'a>(
    dataset: &'a Dataset,
    selection: &Selection,
    settings: &Settings,
) -> Result<Vec<Chosen<'a>>, Error> {
    let mut chosen = selection.resolve(dataset)?;
    chosen.retain(|chosen| chosen.job.iterations >= settings.fewest_iterations());
    Ok(chosen)
}

fn occupied(out: &Store, what: &str) -> Error {
    Error::Occupied(format!("{out} holds {what}; choose another folder, or pass --overwrite"))
}

/// The metrics in `out`, if `train` wrote them for these settings and this very data.
pub fn finished(
    dataset: &Dataset,
    selection: &Selection,
    settings: &Settings,
    out: &Store,
) -> Result<Option<Metrics>, Error> {
    let metrics = match Model::open(out).and_then(|model| Ok((model.card, Metrics::open(out)?))) {
        Ok((card, metrics)) if card.provenance.data == metrics.provenance.data => metrics,
        Err(error) if !error.is_bad_input() => return Err(error),
        _ => return Ok(None),
    };
    let is_same = settings.difference(&metrics.settings).is_none()
        && metrics.provenance.data
            == fingerprint(trained(dataset, selection, settings)?.into_iter());
    Ok(is_same.then_some(metrics))
}

/// Refuses a folder whose model, scores or checkpoint this training must not replace.
pub fn check_folder(
    dataset: &Dataset,
    selection: &Selection,
    settings: &Settings,
    out: &Store,
) -> Result<(), Error> {
    let chosen = trained(dataset, selection, settings)?;
    let check = |what: &str, old: &Settings, source: &Provenance| {
        let difference = settings.difference(old).or_else(|| source.difference(&chosen));
        difference.map_or(Ok(()), |words| Err(occupied(out, &format!("{what} with {words}"))))
    };
    if Latest::find(out)?.is_some() {
        return Err(occupied(out, "the models of a nightly job"));
    }
    if let Some(old) = optional(out.get_versioned::<ModelCard>(CARD, FORMAT_VERSION))? {
        check("a model", &old.settings, &old.provenance)?;
        let counters = shared_counters(&chosen);
        if !old.counters.is_empty()
            && !counters.is_empty()
            && !counters.iter().map(|counter| &counter.name).eq(&old.counters)
        {
            return Err(occupied(
                out,
                &format!("a model of the counters {}", old.counters.join(", ")),
            ));
        }
    } else if let Some(old) = optional(out.get_versioned::<Metrics>(METRICS, FORMAT_VERSION))? {
        check("scores", &old.settings, &old.provenance)?;
    }
    let Some(stored) = checkpoint::read(out)? else { return Ok(()) };
    check("a checkpoint", &stored.progress.settings, &stored.progress.provenance)
}

/// The same before `evaluate`. Scores alone are cheap, and are replaced with a warning.
pub(crate) fn check_scores(
    out: &Store,
    model: &Model,
    settings: &Settings,
    provenance: &Provenance,
    overwrite: bool,
) -> Result<(), Error> {
    let is_same = |old: &Settings, source: &Provenance| {
        settings.difference(old).is_none() && source.data == provenance.data
    };
    if let Ok(Model { card, .. }) = Model::open(out) {
        let is_own = card.provenance.data == model.card.provenance.data
            && is_same(&card.settings, &card.provenance);
        if !(is_own || overwrite) {
            return Err(occupied(out, "a model, whose own scores these are not"));
        }
    } else if Metrics::open(out).is_ok_and(|old| !is_same(&old.settings, &old.provenance)) {
        log::warn!("{out} holds the scores of other settings or data; replacing them");
    }
    Ok(())
}
