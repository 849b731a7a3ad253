//! Scoring a stored model.

use smart_core::Error;
use smart_dataset::{Dataset, Store};

use super::scores::Scores;
use crate::context::Context;
use crate::data::jobs::Outline;
use crate::data::provenance::Provenance;
use crate::data::select::{Chosen, Selection, check_test_runs};
use crate::data::split::Spans;
use crate::folder::metrics::Metrics;
use crate::folder::model::Model;
use crate::folder::occupied::check_scores;
use crate::folder::results;
use crate::settings::Settings;

/// The part of a selection that a model can be scored on.
pub struct Scorable {
    /// It has at least one run.
    pub selection: Selection,
    /// Why each of the other runs is left out.
    pub skipped: Vec<String>,
}

/// Leaves out the runs that [`evaluate`] would refuse. If that is all, the first's cause is the error.
pub fn scorable(
    model: &Model,
    dataset: &Dataset,
    selection: &Selection,
) -> Result<Scorable, Error> {
    let settings = &model.card.settings;
    let check = |chosen @ Chosen { run, job }: Chosen<'_>| {
        if settings.split().of(job.iterations).scored().start < settings.model.horizon {
            return Err(too_short(&format!("run {} job {}", run.name, job.job), job.iterations));
        }
        model.check_counters(chosen)
    };
    let mut runs = Vec::new();
    let mut errors = Vec::new();
    for of_run in model.choose(dataset, selection)?.chunk_by(|a, b| a.run.name == b.run.name) {
        match of_run.iter().copied().try_for_each(check) {
            Ok(()) => runs.push(of_run[0].run.name.clone()),
            Err(error) => errors.push(error),
        }
    }
    if runs.is_empty() {
        return Err(errors.swap_remove(0));
    }
    let skipped = errors.iter().map(Error::to_string).collect();
    Ok(Scorable { selection: Selection { runs, ..selection.clone() }, skipped })
}

fn too_short(job: &str, iterations: usize) -> Error {
    Error::too_short(format!("{job} has {iterations} iterations, too few to score"))
}

/// Scores a stored model on a dataset, and stores the result in `out`.
///
/// `settings` are the model's, but for where GPT-2 is, rank groups, the device, online tuning and
/// the test runs.
pub fn evaluate(
    model: &Model,
    dataset: &Dataset,
    selection: &Selection,
    settings: &Settings,
    out: &Store,
    context: Context<'_>,
) -> Result<Metrics, Error> {
    let horizon = settings.model.horizon;
    let first_origin = |spans: &Spans| (spans.scored().start + 1).saturating_sub(horizon);
    let jobs = model
        .jobs(dataset, selection, settings, context.processes, |job| first_origin(&job.spans))?;
    if settings.split != model.card.settings.split {
        check_test_runs(&jobs.chosen, &settings.split.test_runs)?;
    }
    let is_short = |job: &&Outline| first_origin(&job.spans) == 0 || job.spans.scored().is_empty();
    if let Some(short) = jobs.outlines.iter().find(is_short) {
        return Err(too_short(&short.name, short.length()));
    }
    for (Chosen { run, .. }, Outline { name, signature, spans, .. }) in
        jobs.chosen.iter().zip(&jobs.outlines)
    {
        if spans.test.is_empty() {
            log::warn!("{} was fitted to all of {name}, so it has no test there", model.store);
        } else if spans.is_held_out() && model.has_seen(&run.name, signature) {
            log::warn!("{} was trained on {name}, so all of that is no fair test", model.store);
        }
    }
    let provenance = Provenance::of(dataset, &jobs);
    let claim = out.claim()?;
    check_scores(out, model, settings, &provenance, context.overwrite)?;
    if context.is_first() {
        out.check_writable()?;
    }

    let mut forecaster =
        model.forecaster(settings, Context { processes: jobs.communicators.within, ..context })?;
    let scores = Scores::of(model, &mut *forecaster, &jobs, settings, &claim, context)?;
    let metrics = scores.metrics(&model.card, settings, provenance, Vec::new())?;
    if context.is_first() {
        let files = results::files(&scores.errors(&model.store), &metrics, out)?;
        claim.commit_with(scores.into_predictions()?, files)?;
    }
    Ok(metrics)
}
