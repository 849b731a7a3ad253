//! `smart train`, `smart evaluate` and `smart predict`.

use smart_dataset::{Dataset, Store};
use smart_model::Hardware;
use smart_train::{Context, Model, Selection, Settings};

use crate::config::Config;
use crate::render::{self, Output};
use crate::{Error, Processes, runs, signals, terminal};

pub(super) fn train(
    dataset: &str,
    selection: &Selection,
    out: &str,
    config: &Config,
    processes: &Processes,
) -> Result<Output, Error> {
    let (dataset, out) = (open(&Store::open(dataset)?, processes)?, Store::open(out)?);
    let settings = config.settings();
    let metrics =
        smart_train::train(&dataset, selection, &settings, &out, context(&settings, processes)?)?;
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
    let (dataset, out) = (open(&Store::open(dataset)?, processes)?, Store::open(out)?);
    let settings = config.settings_for(&model.card.settings);
    let context = context(&settings, processes)?;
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
        context(&settings, processes)?,
    )?;
    if !prediction.covered {
        log::warn!(
            "the samples do not reach the last iteration, so the forecast rests on history alone"
        );
    }
    Ok(Output::new(&prediction, render::prediction(&prediction)))
}

/// Opens the same version on every process, though a writer may commit meanwhile.
pub(super) fn open(store: &Store, processes: &Processes) -> Result<Dataset, Error> {
    // The first process may still be committing.
    processes.all_gather(&true);
    let own = Dataset::open(store)?;
    match processes.all_gather(&own.manifest.version)[0] {
        version if version == own.manifest.version => Ok(own),
        version => Ok(Dataset::at(store, version)?),
    }
}

/// A context, with GPT-2 in the cache: a job should fail for the lack of it at once, not hours in.
pub(super) fn prepare<'a>(
    settings: &Settings,
    processes: &'a Processes,
) -> Result<Context<'a>, Error> {
    let context = context(settings, processes)?;
    if settings.model.uses_gpt2() && processes.is_first() {
        smart_model::fetch(&settings.model.llm)?;
    }
    Ok(context)
}

fn context<'a>(settings: &Settings, processes: &'a Processes) -> Result<Context<'a>, Error> {
    let hardware =
        Hardware::choose(settings.train.device, processes.threads, processes.local_index())?;
    Ok(Context {
        processes: processes.collective(),
        hardware,
        progress: &terminal::progress,
        is_stopped: &signals::has_come,
        overwrite: false,
    })
}
