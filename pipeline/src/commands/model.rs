//! `smart train`, `smart evaluate` and `smart predict`.

use smart_dataset::Store;
use smart_train::{Model, Selection};

use crate::config::Config;
use crate::render::{self, Output};
use crate::{Error, Processes, runs, signals, steps};

pub(super) fn train(
    dataset: &str,
    selection: &Selection,
    out: &str,
    config: &Config,
    processes: &Processes,
) -> Result<Output, Error> {
    let (dataset, out) = (steps::open(&Store::open(dataset)?, processes)?, Store::open(out)?);
    let (settings, context) = (config.settings(), steps::context(config, processes)?);
    let metrics =
        signals::deferred(|| smart_train::train(&dataset, selection, &settings, &out, context))?;
    Ok(Output::new(&metrics, render::metrics(&metrics, &out)))
}

pub(super) fn evaluate(
    model: &str,
    dataset: &str,
    selection: &Selection,
    out: &str,
    config: &Config,
    processes: &Processes,
) -> Result<Output, Error> {
    let model = Model::open(&Store::open(model)?)?;
    let (dataset, out) = (steps::open(&Store::open(dataset)?, processes)?, Store::open(out)?);
    let settings = config.settings_for(&model.card.settings);
    let context = steps::context(config, processes)?;
    let metrics = smart_train::evaluate(&model, &dataset, selection, &settings, &out, context)?;
    Ok(Output::new(&metrics, render::metrics(&metrics, &out)))
}

pub(super) fn predict(
    model: &str,
    run: &str,
    job: Option<String>,
    config: &Config,
    processes: &Processes,
) -> Result<Output, Error> {
    if processes.collective().count() > 1 {
        return Err(Error::Usage(
            "predict is one forward pass; start it as one process".to_owned(),
        ));
    }
    let model = Model::open(&Store::open(model)?)?;
    let settings = config.settings_for(&model.card.settings);
    let Ok([mut run]) = <[_; 1]>::try_from(runs::resolve(config, &[run.to_owned()])?) else {
        return Err(Error::Usage(format!("{run} names several runs; predict takes one")));
    };
    // Only what the model reads is read.
    match model.card.counters.is_empty() {
        true => run.samples = Some(Vec::new()),
        false => run.counters = Some(model.card.counters.clone()),
    }
    let windows = settings.model.t_in_gnn.max(settings.model.t_in_llm);
    let dataset = super::dataset::newest(run, windows, processes.threads)?;
    let selection = Selection { job: job.map(Into::into), runs: Vec::new() };
    let prediction = smart_train::predict(
        &model,
        &dataset,
        &selection,
        &settings,
        steps::context(config, processes)?,
    )?;
    if !prediction.covered {
        log::warn!(
            "the samples do not reach the last iteration, so the forecast rests on history alone"
        );
    }
    Ok(Output::new(&prediction, render::prediction(&prediction)))
}
