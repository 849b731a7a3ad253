//! One training, from the choice of jobs to the stored model.

use smart_core::{Error, ErrorKind};
use smart_dataset::{Claim, Dataset, Store};

use super::epochs::{EPOCHS_SHARE, fit_network};
use super::start::{self, Machines};
use super::windows::Windows;
use crate::context::{Context, TRAINING};
use crate::data::job::LoadedJob;
use crate::data::jobs::{Jobs, Outline};
use crate::data::provenance::{Provenance, fingerprint};
use crate::data::select::{Chosen, Selection, check_test_runs};
use crate::data::split::Spans;
use crate::folder::checkpoint::{CHECKPOINT, Checkpoints};
use crate::folder::latest::Latest;
use crate::folder::metrics::{Epoch, Metrics};
use crate::folder::model::Model;
use crate::folder::occupied::check_folder;
use crate::folder::{has_earlier_networks, results};
use crate::score::scores::Scores;
use crate::settings::Settings;

/// Trains a model, evaluates it, and stores both results in `out`.
pub fn train(
    dataset: &Dataset,
    selection: &Selection,
    settings: &Settings,
    out: &Store,
    context: Context<'_>,
) -> Result<Metrics, Error> {
    settings.check()?;
    let chosen = selection.resolve(dataset)?;
    check_test_runs(&chosen, &settings.split.test_runs)?;
    let chosen = long_enough(chosen, settings)?;
    let offered = fingerprint(chosen.iter().copied());
    let counters = start::counters(&chosen, settings.model.kind)?;
    let read = |chosen| {
        let mut job = LoadedJob::read_any(&dataset.store, chosen, settings.split())?;
        job.read_co_runners(&dataset.store)?;
        if settings.holds_out(&job.run.name) {
            job.hold_out(settings.model.horizon);
        }
        Ok(job)
    };
    let mut jobs = Jobs::read(chosen, context.processes, read)?;
    drop_timeless(&mut jobs, settings)?;
    if jobs.trained() == 0 {
        return Err(Error::unfit("split.test_runs leaves no run to train on".to_owned()));
    }
    let mut provenance = Provenance::of(dataset, &jobs);
    provenance.offered = Some(offered).filter(|offered| *offered != provenance.data);

    let claim = out.claim()?;
    if !context.overwrite {
        check_folder(dataset, selection, settings, out)?;
    }
    if context.is_first() {
        out.check_writable()?;
    }
    let checkpoints = Checkpoints::open(out, &claim, settings, &provenance, context.is_first())?;
    let settings = &checkpoints.settings(settings);

    let machines = Machines::fit(&dataset.store, &mut jobs, counters, settings)?;
    let borrow = |chosen| read(chosen).and_then(|mut job| machines.add_to(&mut job).map(|()| job));
    let all = || jobs.chosen.iter().copied().map(borrow).collect::<Result<Vec<_>, _>>();
    let lags = (checkpoints.format() == 1).then(all).transpose()?;
    let mut model = start::fit(&jobs, &machines, provenance, settings, out, lags.as_deref())?;
    if has_earlier_networks(checkpoints.format()) {
        // It ends as the last release with such networks would have stored it.
        model.card.format_version = 2;
    } else {
        model.card.unit = Some(start::unit(&jobs)?);
    }
    let mut epochs = Vec::new();
    let mut fitted = Ok(());
    let mut network = model.untrained_network(settings, context)?;
    if let Some(network) = &mut network {
        let windows = Windows::of(&jobs, settings, context, checkpoints.batch(), borrow)?;
        let card = &mut model.card;
        fitted = fit_network(network, &jobs, &windows, card, &mut epochs, checkpoints, context);
        network.processes = jobs.communicators.within;
    }
    let mut forecaster = match network.filter(|_| model.card.has_network()) {
        Some(network) => model.with_network(network, settings),
        None => model.without_network(settings.model.kind, &model.start, settings),
    };
    let weights = forecaster.save().weights;

    let begun = if epochs.is_empty() { 0.0 } else { EPOCHS_SHARE };
    let progress =
        |_: &str, done: f64| (context.progress)(TRAINING, 1.0 - (1.0 - begun) * (1.0 - done));
    let scoring = Context { progress: &progress, ..context };
    let scored = fitted
        .and_then(|()| Scores::of(&model, &mut *forecaster, &jobs, settings, &claim, scoring));
    let mut scores = match scored {
        Err(error) if error.kind == ErrorKind::Diverged => {
            let kept = keep_best(&model, weights, &epochs, &claim, context)?;
            let advice = "Try a lower learning rate, with --overwrite";
            return Err(error.with_advice(format!("{out} keeps {kept}. {advice}")));
        }
        other => other?,
    };
    let metrics = scores.metrics(&model.card, settings, model.card.provenance.clone(), epochs)?;

    if context.is_first() {
        model.card.margins = scores.margins(&model.card);
        let mut files = results::files(&scores.errors(out), &metrics, out)?;
        files.extend(model.files(weights, scores.tuned.take())?);
        claim.commit_with(scores.into_predictions()?, files)?;
        out.delete(CHECKPOINT)?;
        // A pointer would hide the model.
        out.remove_sealed(Latest::FILE)?;
    }
    Ok(metrics)
}

/// The chosen runs whose job is long enough to be held out as a test.
pub fn testable_runs(
    dataset: &Dataset,
    selection: &Selection,
    settings: &Settings,
) -> Result<Vec<String>, Error> {
    let mut chosen = selection.resolve(dataset)?;
    chosen
        .retain(|one| !Spans::held_out(one.job.iterations, settings.model.horizon).test.is_empty());
    let mut names: Vec<String> = chosen.iter().map(|job| job.run.name.clone()).collect();
    names.dedup();
    Ok(names)
}

/// Leaves out the jobs that are too short, unless they are all there is.
fn long_enough<'a>(chosen: Vec<Chosen<'a>>, settings: &Settings) -> Result<Vec<Chosen<'a>>, Error> {
    let needed = settings.fewest_iterations();
    let is_long =
        |one: &Chosen<'_>| one.job.iterations >= settings.fewest_iterations_in(&one.run.name);
    let (long, short): (Vec<_>, Vec<_>) = chosen.into_iter().partition(is_long);
    let horizon = settings.model.horizon;
    let ahead = if horizon > 1 { format!(" and a horizon of {horizon}") } else { String::new() };
    for Chosen { run, job } in short {
        if settings.holds_out(&run.name) {
            let name = &run.name;
            let count = job.iterations;
            return Err(Error::too_short(format!(
                "test run {name} has {count} iterations, too few to score"
            )));
        }
        let text = format!(
            "run {} job {} has {} iterations, and training with a history of {}{ahead} needs {needed}",
            run.name,
            job.job,
            job.iterations,
            settings.history()
        );
        if long.is_empty() {
            let lower = settings.longest_key().map(|key| format!("lower {key}, or "));
            let advice = format!("{}simulate longer", lower.unwrap_or_default());
            return Err(Error::too_short(format!("{text}; {advice}")));
        }
        log::warn!("{text}; skipped");
    }
    Ok(long)
}

/// Leaves out the jobs that are too short without their iterations that took no time.
fn drop_timeless(jobs: &mut Jobs<'_, '_>, settings: &Settings) -> Result<(), Error> {
    let is_short = |job: &Outline| match job.spans.is_held_out() {
        true => job.spans.test.is_empty(),
        false => job.length() < settings.fewest_iterations(),
    };
    while let Some(place) = jobs.outlines.iter().position(is_short) {
        let Outline { name, coarse_clock, .. } = jobs.remove(place);
        let cause = coarse_clock.as_deref().unwrap_or("too few of its iterations took any time");
        let text = format!("{name}: {cause}");
        if jobs.outlines.iter().all(is_short) {
            return Err(Error::too_short(text));
        }
        log::warn!("{text}; skipped");
    }
    Ok(())
}

/// Stores what a training that diverged had reached, and says what the folder now holds.
fn keep_best(
    model: &Model,
    weights: Option<Vec<u8>>,
    epochs: &[Epoch],
    claim: &Claim,
    context: Context<'_>,
) -> Result<&'static str, Error> {
    if epochs.is_empty() && model.would_replace() {
        return Ok("its earlier model");
    }
    if context.is_first() {
        claim.commit([results::none(), model.files(weights, None)?].concat())?;
    }
    Ok(if epochs.is_empty() { "the linear predictor" } else { "the best epoch before that" })
}
