//! What a folder of results holds already, and whether that may be replaced.
//!
//! The same settings on newer data, or on more runs, may replace it. Nothing else may, unasked.

use smart_core::{Error, ErrorKind};
use smart_dataset::{Counter, Dataset, Store, optional};

use super::card::{CARD, ModelCard};
use super::latest::Latest;
use super::metrics::{METRICS, Metrics};
use super::model::Model;
use super::results::PREDICTIONS;
use super::{FORMAT_VERSION, checkpoint, model, results};
use crate::data::provenance::{Provenance, fingerprint};
use crate::data::select::{Chosen, Selection, counters_read, shared_counters};
use crate::settings::Settings;

/// The jobs that a training would use.
fn trained<'a>(
    dataset: &'a Dataset,
    selection: &Selection,
    settings: &Settings,
) -> Result<Vec<Chosen<'a>>, Error> {
    let mut chosen = selection.resolve(dataset)?;
    chosen
        .retain(|chosen| chosen.job.iterations >= settings.fewest_iterations_in(&chosen.run.name));
    Ok(chosen)
}

fn occupied(out: &Store, what: &str) -> Error {
    Error::new(
        ErrorKind::Occupied,
        format!("{out} holds {what}; choose another folder, or pass --overwrite"),
    )
}

/// The metrics in `out`, if `train` wrote them for these settings and this very data.
pub fn finished(
    dataset: &Dataset,
    selection: &Selection,
    settings: &Settings,
    out: &Store,
) -> Result<Option<Metrics>, Error> {
    let read = |commit: &Store| {
        commit.get(PREDICTIONS)?;
        Ok::<_, Error>((Model::open(commit)?.card, Metrics::open(commit)?))
    };
    let metrics = match out.read_results(read) {
        Ok((card, metrics)) if card.provenance.data == metrics.provenance.data => metrics,
        Err(error) if !error.is_bad_input() => return Err(error),
        _ => return Ok(None),
    };
    let settings = &settings.as_read_by(metrics.format_version, &metrics.settings);
    let is_same = settings.difference(&metrics.settings).is_none()
        && *metrics.provenance.offered.as_ref().unwrap_or(&metrics.provenance.data)
            == fingerprint(trained(dataset, selection, settings)?.into_iter());
    Ok(is_same.then_some(metrics))
}

enum Occupant {
    Model(Box<ModelCard>),
    Scores(Box<Metrics>),
}

impl Occupant {
    fn of(commit: &Store) -> Result<Option<Self>, Error> {
        // What a user has removed needs no protection.
        if commit.has(CARD)? {
            return Ok(optional(commit.get_versioned(CARD, FORMAT_VERSION))?.map(Self::Model));
        }
        let scores =
            commit.has(METRICS)?.then(|| optional(commit.get_versioned(METRICS, FORMAT_VERSION)));
        Ok(scores.transpose()?.flatten().map(Self::Scores))
    }
}

/// Whether the runs have been given other counters. A new run that has more is only more data.
fn has_other_counters(old: &ModelCard, chosen: &[Chosen<'_>]) -> bool {
    let is_known = |job: &&Chosen<'_>| old.provenance.runs.contains(&job.run.name);
    let known: Vec<Chosen<'_>> = chosen.iter().filter(is_known).copied().collect();
    let kind = old.settings.model.kind;
    let are_read = |counters: Vec<Counter>| {
        counters.is_empty() || counters.iter().map(|counter| &counter.name).eq(&old.counters)
    };
    // Earlier linear predictors read only the counters that all their runs had.
    let is_same = are_read(counters_read(chosen, kind))
        || kind.reads_roll_ups_alone()
            && [counters_read(&known, kind), shared_counters(&known)].into_iter().any(are_read);
    !(old.counters.is_empty() || is_same)
}

/// Refuses a folder whose model, scores or checkpoint this training must not replace.
pub fn check_folder(
    dataset: &Dataset,
    selection: &Selection,
    settings: &Settings,
    out: &Store,
) -> Result<(), Error> {
    let chosen = trained(dataset, selection, settings)?;
    let check = |what: &str, format: u32, old: &Settings, source: &Provenance| {
        let settings = settings.as_read_by(format, old);
        let difference = settings.difference(old).or_else(|| source.difference(&chosen));
        difference.map_or(Ok(()), |words| Err(occupied(out, &format!("{what} with {words}"))))
    };
    out.check_results(&[&results::NAMES[..], &model::NAMES].concat())?;
    if Latest::find(out)?.is_some() {
        return Err(occupied(out, "the models of a nightly job"));
    }
    match out.read_results(Occupant::of)? {
        Some(Occupant::Model(old)) => {
            check("a model", old.format_version, &old.settings, &old.provenance)?;
            if has_other_counters(&old, &chosen) {
                let names = old.counters.join(", ");
                return Err(occupied(out, &format!("a model of the counters {names}")));
            }
        }
        Some(Occupant::Scores(old)) => {
            check("scores", old.format_version, &old.settings, &old.provenance)?
        }
        None => {}
    }
    let Some(stored) = checkpoint::read(out)? else { return Ok(()) };
    let old = stored.progress;
    check("a checkpoint", old.format_version, &old.settings, &old.provenance)
}

/// Refuses a folder that `evaluate` must not write to. Scores alone are cheap, and are replaced
/// with a warning.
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
    if !overwrite {
        out.check_results(&results::NAMES)?;
    }
    if let Ok(Some(card)) = Model::find_card(out) {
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
