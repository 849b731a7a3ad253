//! Training: the linear predictor, then the network on what that leaves.

use smart_dataset::{Dataset, Store};
use smart_model::{Config, Kind};

use crate::blend::Blend;
use crate::checkpoint::{CHECKPOINT, Checkpoints};
use crate::epochs::fit_network;
use crate::evaluate;
use crate::forecaster::{Job, Parts};
use crate::intervals::{MEMORY, margin};
use crate::linear::Linear;
use crate::scored::{self, Scored};

use crate::regions::RegionSource;
use crate::saved::{FORMAT_VERSION, Fitted};
use crate::scaler::{Aggregates, Scaler};
use crate::select::Chosen;
use crate::series::{Series, splits};
use crate::{
    Card, Context, Error, Latest, Metrics, Model, Provenance, Selection, Settings, check_folder,
};

const MIN_WINDOWS: usize = 4;

/// Trains a model, evaluates it, and stores both results in `out`.
pub fn train(
    dataset: &Dataset,
    selection: &Selection,
    settings: &Settings,
    out: &Store,
    context: Context<'_>,
) -> Result<Metrics, Error> {
    settings.check()?;
    let config = &settings.model;
    let chosen = long_enough(selection.resolve(dataset)?, config)?;
    let series = chosen.iter().map(|&chosen| Series::load(&dataset.store, chosen));
    let series = series.collect::<Result<Vec<_>, _>>()?;
    let scaler = fit_scaler(&dataset.store, &chosen, &series, config.kind)?;
    let provenance = Provenance::of(dataset, &series.iter().collect::<Vec<_>>());
    if !context.overwrite {
        check_folder(dataset, selection, settings, out)?;
    }
    let mut checkpoints = Checkpoints::open(out, settings, &provenance)?;
    let jobs = series.into_iter().map(|series| {
        let regions =
            RegionSource { known: &[], p: settings.aggregate.p, until: splits(series.len()).0 };
        let regions = config.kind.branches().contains(&"graph").then_some(regions);
        Job::load(&dataset.store, series, config, scaler.as_ref(), regions)
    });
    let jobs = jobs.collect::<Result<Vec<_>, _>>()?;
    let linear = Linear::fit(&jobs, config);
    let (spread, mix) = weigh_linear(&linear, &jobs, config);
    let first_margins: Vec<f64> =
        (0..config.horizon).map(|ahead| training_margin(&linear, &jobs, config, ahead)).collect();
    let card = Card {
        format_version: FORMAT_VERSION,
        provenance,
        settings: settings.clone(),
        counters: scaler
            .iter()
            .flat_map(|s| &s.counters)
            .map(|counter| counter.name.clone())
            .collect(),
        parameters: 0,
        blend: std::iter::once(mix).chain(config.kind.branches().iter().map(|_| 0.0)).collect(),
        spread,
        margins: first_margins.clone(),
        first_margins,
    };
    let regions = jobs.iter().filter_map(|job| job.regions.clone()).collect();
    let fitted = Fitted { format_version: FORMAT_VERSION, scaler, linear, regions };
    let mut model = Model { card, fitted, store: out.clone() };

    let mut card = model.card.clone();
    let mut forecaster =
        model.forecaster(dataset, settings, context, model.learner(settings, context)?);
    let mut epochs = Vec::new();
    let scored = fit_network(&mut forecaster, &jobs, &mut card, &mut checkpoints, &mut epochs)
        .and_then(|()| Scored::new(&mut forecaster, &jobs, &card));
    let learner = forecaster.learner;
    if let Ok(scored) = &scored {
        card.margins = scored.margins(&card);
    }
    model.card = card;
    let scored = match scored {
        Err(Error::Diverged(place)) => {
            let keeps_earlier = epochs.is_empty() && model.would_replace();
            if context.is_first() && !keeps_earlier {
                model.save(learner.as_deref(), None)?;
            }
            let kept = match (keeps_earlier, epochs.is_empty()) {
                (true, _) => "its earlier model",
                (false, true) => "the linear predictor",
                (false, false) => "the best epoch before that",
            };
            let advice = "Try a lower learning rate, with --overwrite";
            return Err(Error::Diverged(format!("{place}; {out} keeps {kept}. {advice}")));
        }
        other => other?,
    };
    let metrics = scored.metrics(&model.card, settings, model.card.provenance.clone(), epochs);
    if context.is_first() {
        model.save(learner.as_deref(), Some(evaluate::files(&scored, &metrics, out)?))?;
        // A pointer would hide the model.
        [CHECKPOINT, Latest::FILE].into_iter().try_for_each(|name| out.delete(name))?;
    }
    Ok(metrics)
}

/// The length of a window's history, and the fewest iterations that a job needs.
pub(crate) fn needed(config: &Config) -> (usize, usize) {
    let steps = if config.kind.needs_ports() { config.t_in_gnn } else { 0 };
    let history =
        if matches!(config.kind, Kind::Last | Kind::Mean) { 0 } else { config.t_in_llm.max(steps) };
    (history, (0..).find(|&n| splits(n).0 >= history + MIN_WINDOWS + config.horizon).unwrap_or(0))
}

/// Leaves out the jobs that are too short, unless they are all there is.
fn long_enough<'a>(chosen: Vec<Chosen<'a>>, config: &Config) -> Result<Vec<Chosen<'a>>, Error> {
    let (history, needed) = needed(config);
    let (long, short): (Vec<_>, Vec<_>) =
        chosen.into_iter().partition(|(_, job)| job.iterations >= needed);
    for (run, job) in short {
        let text = format!(
            "run {} job {} has {} iterations, and training with a history of {history} needs \
             {needed}",
            run.name, job.job, job.iterations
        );
        if long.is_empty() {
            return Err(Error::TooShort(format!(
                "{text}; lower model.t_in_llm, or simulate longer"
            )));
        }
        log::warn!("{text}; skipped");
    }
    Ok(long)
}

/// The scaler of the port features; none for a model that reads none.
fn fit_scaler(
    store: &Store,
    chosen: &[Chosen<'_>],
    series: &[Series<'_>],
    kind: Kind,
) -> Result<Option<Scaler>, Error> {
    let counters = Scaler::shared_counters(chosen);
    if counters.is_empty() && kind.needs_ports() {
        let cause = match chosen.iter().find(|(run, _)| run.sampling.is_none()) {
            Some((run, _)) => format!("run {} has no port samples", run.name),
            None => "the runs have no counter in common".to_owned(),
        };
        let (name, advice) =
            (kind.name(), "use model.kind=llm, lstm or ridge, or pick runs with --run");
        return Err(Error::Request(format!(
            "{cause}, and model.kind={name} reads ports; {advice}"
        )));
    }
    if !(kind.needs_ports() || kind == Kind::Ridge) {
        return Ok(None);
    }
    if chosen.iter().any(|&run| Scaler::shared_counters(&[run]).len() > counters.len()) {
        let names: Vec<&str> = counters.iter().map(|counter| counter.name.as_str()).collect();
        log::warn!(
            "the runs differ in their counters; using those that all have: [{}]",
            names.join(", ")
        );
    }
    if counters.is_empty() {
        return Ok(None);
    }
    let jobs =
        series.iter().map(|series| Ok((series, Aggregates::load(store, series, &counters)?)));
    let jobs = jobs.collect::<Result<Vec<_>, Error>>()?;
    Ok(Some(Scaler::fit(counters, &jobs)))
}

/// The linear predictor's mean error in training, and the weight of its roll-ups by validation.
fn weigh_linear(linear: &Linear, jobs: &[Job<'_>], config: &Config) -> (f64, f64) {
    let (mut sum, mut count) = (0.0, 0.0);
    for job in jobs {
        let training = job.series.training(config.t_in_llm);
        for origin in training.clone() {
            sum += Parts::linear(linear, job, config, origin).error(&[], &job.series, training.end);
            count += 1.0;
        }
    }
    let spread = (sum / f64::max(count, 1.0)).clamp(1e-4, 1.0);
    let mut blend = Blend::uniform(1, spread);
    for job in jobs {
        for origin in job.series.validation() {
            let parts = Parts::linear(linear, job, config, origin);
            blend.observe(1.0, |mix| parts.error(mix, &job.series, job.series.validation().end));
        }
    }
    (spread, blend.weights()[0])
}

/// The margin of the linear predictor's last training errors, or the largest if they are few.
fn training_margin(linear: &Linear, jobs: &[Job<'_>], config: &Config, ahead: usize) -> f64 {
    let mut errors: Vec<Vec<f64>> = Vec::new();
    for job @ Job { series, .. } in jobs {
        let end = splits(series.len()).0 - ahead;
        for origin in end.saturating_sub(MEMORY).max(2)..end {
            let parts = Parts::linear(linear, job, config, origin);
            let forecasts = scored::durations(config.kind, series, &parts, &[], ahead);
            let pairs = forecasts.iter().zip(series.durations(origin + ahead));
            errors.push(pairs.map(|(own, actual)| (own / actual).ln().abs()).collect());
        }
    }
    margin(&errors).unwrap_or_else(|| errors.concat().into_iter().fold(0.0, f64::max))
}
