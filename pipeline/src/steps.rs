//! The stages as the commands call them: on all processes, and with their messages logged.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use smart_dataset::traffic::{Summary, Traffic};
use smart_dataset::{Dataset, Store};
use smart_ingest::RunOptions;
use smart_model::Hardware;
use smart_train::{Context, Metrics, Selection, Settings};
use smart_windows::{Report, Request, RunReport};

use crate::config::Config;
use crate::{Error, Processes, layout, runs, signals, terminal};

/// The config's `out`, and its runs.
pub(crate) fn project(config: &Config) -> Result<(Store, Vec<RunOptions>), Error> {
    let runs = runs::resolve(config, &[])?;
    let Some(out) = config.out.as_deref().filter(|_| !runs.is_empty()) else {
        let advice = "`smart example DIR` writes one to start from";
        return Err(Error::Usage(format!("the config needs `out` and a [[runs]] entry; {advice}")));
    };
    Ok((Store::open(out)?, runs))
}

/// Updates a dataset on all processes, and logs each run's warnings and error.
pub(crate) fn update(
    store: &Store,
    runs: Vec<RunOptions>,
    dry_run: bool,
    config: &Config,
    processes: &Processes,
) -> Result<Report, Error> {
    // A glob may have found other folders on another node, so the first process decides.
    let (runs, communication, failures) = processes.decide(|| {
        let (mut good, mut communication, mut failures) = (Vec::new(), BTreeMap::new(), Vec::new());
        for run in runs {
            match summaries(&run) {
                Ok(summaries) => {
                    communication.insert(run.run_name(), summaries);
                    good.push(run);
                }
                Err(error) => failures.push((run.run_name(), error.to_string())),
            }
        }
        (good, communication, failures)
    });
    let progress = Arc::new(terminal::progress);
    let request = Request {
        store: store.clone(),
        runs,
        communication,
        dry_run,
        newest_windows: None,
        progress,
    };
    let mut report = smart_windows::update(processes.network(config)?, request)?;
    let failed = |(name, error)| RunReport { name, error: Some(error), ..RunReport::default() };
    report.runs.extend(failures.into_iter().map(failed));
    for run in &report.runs {
        run.warnings.iter().for_each(|warning| log::warn!("{warning}"));
        run.error.iter().for_each(|error| log::error!("{error}"));
    }
    Ok(report)
}

/// By job, how it communicates. The files are named relative to the run's folder.
fn summaries(run: &RunOptions) -> Result<BTreeMap<String, Summary>, Error> {
    let summary = |(job, path): (&String, &String)| {
        let location =
            if path.contains("://") { path.into() } else { Path::new(&run.path).join(path) };
        let traffic = traffic(&location.display().to_string())?;
        Ok((job.clone(), smart_patterns::describe(&traffic, None).summary()))
    };
    run.communication.iter().map(summary).collect()
}

/// Reads a record of communication, and logs what it leaves out.
pub(crate) fn traffic(location: &str) -> Result<Traffic, Error> {
    let (traffic, notes) = smart_ingest::read_traffic(location)?;
    notes.iter().for_each(|note| log::warn!("{note}"));
    Ok(traffic)
}

/// Opens the same version on every process, though a writer may commit meanwhile.
pub(crate) fn find(store: &Store, processes: &Processes) -> Result<Option<Dataset>, Error> {
    processes.wait();
    let own = Dataset::find(store)?;
    let version = own.as_ref().map(|own| own.manifest.version);
    match processes.all_gather(&version)[0] {
        first if first == version => Ok(own),
        first => Ok(first.map(|version| Dataset::at(store, version)).transpose()?),
    }
}

/// As [`find`], for a dataset that must be there.
pub(crate) fn open(store: &Store, processes: &Processes) -> Result<Dataset, Error> {
    Ok(find(store, processes)?
        .ok_or_else(|| smart_dataset::Error::NoDataset { url: store.to_string() })?)
}

/// Each application in these runs, with the name of its folder. Also returns the runs that were
/// passed over, in words.
pub(crate) fn jobs(
    dataset: &Dataset,
    mut runs: Vec<String>,
    settings: &Settings,
) -> (Vec<(String, Selection)>, Vec<String>) {
    // A run that could not be read this time counts as the dataset has it.
    runs.retain(|name| dataset.manifest.run(name).is_some());
    let has_samples =
        |name: &String| dataset.manifest.run(name).is_some_and(|run| run.sampling.is_some());
    let mut notes = Vec::new();
    if settings.model.kind.needs_ports() && runs.iter().any(has_samples) {
        let bare = runs.extract_if(.., |name| !has_samples(name));
        notes.extend(bare.map(|name| format!("run {name} has no port samples")));
    }
    let named =
        |own: Selection| (own.job.as_ref().map(layout::job_folder).unwrap_or_default(), own);
    (smart_train::jobs(dataset, &runs).into_iter().map(named).collect(), notes)
}

/// What this process trains with.
pub(crate) fn context<'a>(config: &Config, processes: &'a Processes) -> Result<Context<'a>, Error> {
    let device = config.settings().train.device;
    Ok(Context {
        processes: processes.collective(),
        hardware: Hardware::choose(device, processes.threads, processes.local_index())?,
        progress: &terminal::progress,
        is_stopped: &signals::has_come,
        overwrite: config.overwrite,
    })
}

/// Puts GPT-2 into the cache: a job should fail for the lack of it at once, not hours in.
pub(crate) fn fetch_gpt2(settings: &Settings, processes: &Processes) -> Result<(), Error> {
    if settings.model.uses_gpt2() && processes.is_first() {
        smart_model::fetch(&settings.model.llm)?;
    }
    Ok(())
}

/// Trains a model, unless `out` has its results already. A signal stops it with a checkpoint.
pub(crate) fn train_once(
    (dataset, selection): (&Dataset, &Selection),
    settings: &Settings,
    out: &Store,
    context: Context<'_>,
) -> Result<Metrics, smart_train::Error> {
    let finished = smart_train::finished(dataset, selection, settings, out)?;
    // Once all have looked, the first may write.
    let [is_due, is_stopped] = context.anywhere([finished.is_none(), signals::has_come()]);
    if let Some(metrics) = finished.filter(|_| !is_due) {
        log::info!("{out} is up to date");
        return Ok(metrics);
    }
    if is_stopped {
        return Err(smart_train::Error::Stopped(format!("before {out}")));
    }
    log::info!("training {out}");
    signals::deferred(|| smart_train::train(dataset, selection, settings, out, context))
}
