//! Scoring a stored model.

use smart_dataset::{Dataset, Store};

use super::cases::Cases;
use crate::context::Context;
use crate::data::job::Job;
use crate::data::provenance::Provenance;
use crate::data::select::Selection;
use crate::error::Error;
use crate::folder::metrics::Metrics;
use crate::folder::model::Model;
use crate::folder::occupied::check_scores;
use crate::folder::results;
use crate::settings::Settings;

/// Scores a stored model on a dataset, and stores the result in `out`.
///
/// `settings` are the model's, but for where GPT-2 is, rank groups, the device and online tuning.
pub fn evaluate(
    model: &Model,
    dataset: &Dataset,
    selection: &Selection,
    settings: &Settings,
    out: &Store,
    context: Context<'_>,
) -> Result<Metrics, Error> {
    let horizon = settings.model.horizon;
    let first_origin = |job: &Job<'_>| (job.spans.scored().start + 1).saturating_sub(horizon);
    let jobs = model.jobs(dataset, selection, settings, first_origin)?;
    let provenance = Provenance::of(dataset, &jobs);
    check_scores(out, model, settings, &provenance, context.overwrite)?;
    if let Some(short) = jobs.iter().find(|job| first_origin(job) == 0).map(Job::past) {
        let (name, count) = (short.name(), short.len());
        return Err(Error::TooShort(format!("{name} has {count} iterations, too few to score")));
    }

    let mut forecaster = model.forecaster(settings, context)?;
    let cases = Cases::replay(model, &mut *forecaster, &jobs, settings, context)?;
    let metrics = cases.metrics(&model.card, settings, provenance, Vec::new());
    if context.is_first() {
        out.replace(results::files(&cases.table(), &metrics, out)?)?;
    }
    Ok(metrics)
}
