//! `smart dataset`.

use std::sync::Arc;

use serde_json::json;
use smart_dataset::{Dataset, Store};
use smart_ingest::RunOptions;
use smart_windows::{Network, Request};

use crate::cli::DatasetArgs;
use crate::config::Config;
use crate::error::BAD_INPUT;
use crate::render::{self, Output};
use crate::{Error, Processes, runs, steps, terminal};

pub(super) fn dataset(
    args: &DatasetArgs,
    config: &Config,
    processes: &Processes,
) -> Result<Output, Error> {
    let out = args
        .out
        .clone()
        .or_else(|| config.within_out(crate::layout::DATASET))
        .ok_or_else(|| Error::Usage("say where the dataset goes with --out".into()))?;
    let (store, runs) = (Store::open(&out)?, runs::resolve(config, &args.runs)?);
    if runs.is_empty() {
        if !args.prune {
            return Err(Error::Usage(
                "name the folders of runs, or a config with [[runs]]".to_owned(),
            ));
        }
        Dataset::open(&store)?;
    }
    let report = steps::update(&store, runs, args.dry_run, config, processes)?;
    // A dry run has not committed the version that would take one of the kept places.
    let pending = args.dry_run && report.runs.iter().any(|run| run.outcome.changes());
    let prune = || {
        smart_dataset::prune(
            &store,
            config.dataset.keep.saturating_sub(pending.into()),
            args.dry_run,
        )
    };
    let pruned = (args.prune && processes.is_first()).then(prune).transpose()?;
    let text = render::dataset(&report, &store, pruned.as_ref(), args.dry_run);
    let result = json!({
        "out": store.to_string(),
        "version": report.version,
        "dry_run": args.dry_run,
        "runs": report.runs,
        "pruned": pruned,
    });
    let status = if report.runs.iter().any(|run| run.error.is_some()) { BAD_INPUT } else { 0 };
    Ok(Output { status, ..Output::new(&result, text) })
}

/// A dataset in this process's memory, with only the last `windows` windows of each job.
pub(super) fn newest(run: RunOptions, windows: usize, threads: usize) -> Result<Dataset, Error> {
    let (store, progress) = (Store::in_memory(), Arc::new(terminal::progress));
    let request = Request {
        store: store.clone(),
        runs: vec![run],
        dry_run: false,
        newest_windows: Some(windows),
        communication: Default::default(),
        progress,
    };
    let report = smart_windows::update(Network::alone(threads), request)?.runs.remove(0);
    report.warnings.iter().for_each(|warning| log::warn!("{warning}"));
    report.error.map_or(Ok(()), |error| Err(Error::Usage(error)))?;
    Ok(Dataset::open(&store)?)
}
