//! `smart info`: what a dataset or a model holds.

use serde_json::{Value, json};
use smart_dataset::{Dataset, JobEntry, RunEntry, Store};
use smart_train::Model;

use crate::Error;
use crate::render::{self, Output};

pub(super) fn info(url: &str) -> Result<Output, Error> {
    let store = Store::open(url)?;
    if let Some(dataset) = Dataset::find(&store)? {
        let (manifest, versions) = (&dataset.manifest, dataset.versions()?);
        let result = json!({
            "type": "dataset",
            "format_version": manifest.format_version,
            "program_version": manifest.program_version,
            "version": manifest.version,
            "versions": versions,
            "runs": manifest.runs.iter().map(summary).collect::<Vec<_>>(),
        });
        return Ok(Output::new(&result, render::manifest(manifest, &store, &versions)));
    }
    match Model::open(&store) {
        Ok(Model { card, .. }) => {
            let mut result = json!(card);
            result["type"] = "model".into();
            Ok(Output::new(&result, render::card(&card, &store)))
        }
        Err(smart_train::Error::Request(_)) => Err(Error::Usage(format!(
            "{store}: neither a dataset (manifest.json) nor a model (model.json) is here"
        ))),
        Err(error) => Err(error.into()),
    }
}

/// A run's entry without what serves only updates.
fn summary(run: &RunEntry) -> Value {
    let job = |job: &JobEntry| {
        json!({
            "job": job.job,
            "workload": job.workload,
            "ranks": job.ranks,
            "iterations": job.iterations,
            "uncovered": job.uncovered(),
        })
    };
    json!({
        "name": run.name,
        "source": run.source,
        "labels": run.labels,
        "ports": run.ports,
        "counters": run.counter_names(),
        "interval_ns": run.sampling.as_ref().map(|sampling| sampling.interval_ns),
        "jobs": run.jobs.iter().map(job).collect::<Vec<_>>(),
        "communication": run.communication,
    "warnings": run.warnings,
    })
}
