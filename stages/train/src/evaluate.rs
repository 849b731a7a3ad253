//! Scoring a stored model, and the files of results.

use smart_dataset::tables::predictions;
use smart_dataset::{Dataset, Store};

use crate::folder::check_scores;
use crate::forecaster::Job;
use crate::scored::Scored;
use crate::series::splits;
use crate::{Context, Error, METRICS, Metrics, Model, Provenance, Selection, Settings};

const CONFIG: &str = "config.toml";
/// The table of forecasts in a folder of results.
pub const PREDICTIONS: &str = "predictions.parquet";
/// The metrics come last, so that they vouch for the rest.
pub(crate) const FILES: [&str; 3] = [CONFIG, PREDICTIONS, METRICS];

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
    let first_origin =
        |length: usize| (splits(length).0 + 1).saturating_sub(settings.model.horizon);
    let jobs = model.jobs(dataset, selection, settings, first_origin)?;
    let provenance =
        Provenance::of(dataset, &jobs.iter().map(|job| &job.series).collect::<Vec<_>>());
    check_scores(out, model, (settings, &provenance), context.overwrite)?;
    if let Some(Job { series, .. }) =
        jobs.iter().find(|job| splits(job.series.len()).0 < settings.model.horizon)
    {
        let (run, job, count) = (&series.run.name, series.job.job, series.len());
        return Err(Error::TooShort(format!(
            "run {run} job {job} has {count} iterations, too few to score"
        )));
    }
    let scored = Scored::new(&mut model.restore(dataset, settings, context)?, &jobs, &model.card)?;
    let metrics = scored.metrics(&model.card, settings, provenance, Vec::new());
    if context.is_first() {
        out.replace(FILES.into_iter().zip(files(&scored, &metrics, out)?.map(Some)).collect())?;
    }
    Ok(metrics)
}

/// The contents of [`FILES`].
pub(crate) fn files(
    scored: &Scored<'_>,
    metrics: &Metrics,
    out: &Store,
) -> Result<[Vec<u8>; 3], Error> {
    let config = toml::to_string(&metrics.settings).map_err(|e| out.damaged(CONFIG, e))?;
    Ok([
        config.into(),
        predictions::encode(out, PREDICTIONS, &scored.rows())?,
        out.json(METRICS, metrics)?,
    ])
}
