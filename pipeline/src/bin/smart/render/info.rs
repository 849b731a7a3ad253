//! What a dataset or a model holds.

use serde_json::{Value, json};
use smart::stored::Stored;
use smart_core::ErrorKind;
use smart_dataset::{Damage, Dataset, JobEntry, Manifest, RunEntry, Store, Verified};
use smart_train::{ModelCard, Provenance};

use super::{Output, table};

pub(crate) fn output(stored: &Stored) -> Output {
    let (result, text) = described(stored);
    Output::new(&result, text)
}

/// `stored` is none for a folder of several things, and for one too damaged to open.
pub(crate) fn verified(stored: Option<&Stored>, verified: &Verified) -> Output {
    let (mut result, text) = stored.map_or((json!({}), String::new()), described);
    result["verified"] = json!(verified);

    let Verified { checked, unchecked, damaged } = verified;
    let mut lines = Vec::from_iter(stored.map(|_| text + "\n"));
    for Damage { file, cause, run } in damaged {
        let run = run.as_ref().map(|run| format!(" (run {run})")).unwrap_or_default();
        log::error!("{file}{run}: {cause}");
    }
    lines.push(format!("{checked} files are intact, and {} damaged", damaged.len()));
    lines.extend(
        (*unchecked > 0)
            .then(|| format!("{unchecked} more can be read, but were stored without checksums")),
    );
    let failure = (!damaged.is_empty()).then_some(ErrorKind::BadInput);
    Output::new(&result, lines.join("\n")).failing(failure)
}

fn described(stored: &Stored) -> (Value, String) {
    match stored {
        Stored::Dataset { dataset: Dataset { store, manifest }, versions } => {
            let result = json!({
                "type": "dataset",
                "format_version": manifest.format_version,
                "program_version": manifest.program_version,
                "version": manifest.version,
                "versions": versions,
                "runs": manifest.runs.iter().map(summary).collect::<Vec<_>>(),
            });
            (result, dataset_text(manifest, store, versions))
        }
        Stored::Model { store, card } => {
            let mut result = json!(card);
            result["type"] = "model".into();
            (result, model_text(card, store))
        }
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

fn dataset_text(manifest: &Manifest, store: &Store, versions: &[u64]) -> String {
    let Manifest { version, format_version, program_version, .. } = manifest;
    let mut lines = vec![format!(
        "{store}: dataset, version {version} of {} kept, format {format_version}, written by \
         smart {program_version}",
        versions.len().max(1)
    )];
    for run in &manifest.runs {
        lines.push(format!("\nrun {}, from {}", run.name, run.source));
        lines.extend(run.labels.iter().map(|(key, value)| format!(" {key} = {value}")));
        lines.push(run.sampling.as_ref().map_or(" marks alone".to_owned(), |sampling| {
            format!(
                " {} ports, sampled every {} ns: {}",
                run.ports,
                sampling.interval_ns,
                run.counter_names().join(", ")
            )
        }));
        let rows = run.jobs.iter().map(|job| {
            let [ranks, iterations, uncovered] =
                [job.ranks, job.iterations, job.uncovered()].map(|n| n.to_string());
            [
                job.job.to_string(),
                job.workload.clone().unwrap_or_default(),
                ranks,
                iterations,
                uncovered,
            ]
        });
        lines.push(table(["job", "workload", "ranks", "iterations", "not covered"], 2, rows));
        lines.extend(
            run.communication.iter().map(|(job, summary)| {
                format!(" job {job} communicates as: {}", summary.description)
            }),
        );
        lines.extend(run.warnings.iter().map(|warning| format!(" warning: {warning}")));
    }
    lines.join("\n")
}

fn model_text(card: &ModelCard, store: &Store) -> String {
    let Provenance { dataset, dataset_version, program_version, .. } = &card.provenance;
    let held_out = match &card.settings.split.test_runs[..] {
        [] => String::new(),
        runs => format!(" (with {} held out)", runs.join(", ")),
    };
    let counters =
        if card.counters.is_empty() { "none".to_owned() } else { card.counters.join(", ") };
    format!(
        "{store}: {} model with {} parameters, format {}, written by smart {program_version}\n\
         trained on {}{held_out}, in {dataset} version {dataset_version}\ncounters: {counters}\n\n{}",
        card.settings.model.kind.name(),
        card.parameters,
        card.format_version,
        card.provenance.subject(),
        toml::to_string(&card.settings).unwrap_or_default().trim_end()
    )
}
