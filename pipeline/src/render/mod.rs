//! Results as text for people.

pub(crate) mod aggregate;
pub(crate) mod patterns;
pub(crate) mod sweep;

use std::io::{self, Write};

use comfy_table::{CellAlignment, Row, Table};
use serde::Serialize;
use smart_dataset::{Manifest, Pruned, Store};
use smart_train::{Card, Metrics, Prediction, Provenance};
use smart_windows::{Outcome, Report};

/// Ranks that a prediction lists one by one.
const LISTED_RANKS: usize = 64;

/// A command's result in both forms.
pub(crate) struct Output {
    pub(crate) json: Box<WriteJson>,
    pub(crate) text: String,
    pub(crate) status: u8,
}

type WriteJson = dyn Fn(&mut dyn Write) -> io::Result<()>;

impl Output {
    pub(crate) fn new(value: &impl Serialize, text: String) -> Self {
        Self::streamed(serde_json::json!(value), text)
    }

    /// For a value that is too large to copy.
    pub(crate) fn streamed(value: impl Serialize + 'static, text: String) -> Self {
        Self { json: Box::new(move |out| Ok(serde_json::to_writer(out, &value)?)), text, status: 0 }
    }

    /// That of a process that does not print.
    pub(crate) fn none() -> Self {
        Self::new(&(), String::new())
    }
}

/// The first `words` columns are text, and the others numbers.
fn table(header: impl Into<Row>, words: usize, rows: impl Iterator<Item: Into<Row>>) -> String {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header).add_rows(rows);
    table
        .column_iter_mut()
        .skip(words)
        .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt()
}

pub(crate) fn dataset(
    report: &Report,
    store: &Store,
    pruned: Option<&Pruned>,
    dry_run: bool,
) -> String {
    let rows = report.runs.iter().map(|run| {
        let outcome = match (run.outcome, dry_run) {
            (Outcome::Built, false) => "built",
            (Outcome::Built, true) => "to build",
            (Outcome::Updated, false) => "updated",
            (Outcome::Updated, true) => "to update",
            (Outcome::Unchanged, _) => "unchanged",
            (Outcome::Failed, _) => "failed",
        };
        [run.name.clone(), outcome.to_owned(), run.computed.to_string(), run.reused.to_string()]
    });
    let computed = if dry_run { "windows to compute" } else { "windows computed" };
    let mut lines = Vec::new();
    lines.extend(
        (!report.runs.is_empty()).then(|| table(["run", "result", computed, "reused"], 2, rows)),
    );
    lines.extend(pruned.map(|Pruned { versions, parts, bytes }| {
        let verb = if dry_run { "would remove" } else { "removed" };
        format!("{verb} {versions} versions and {parts} parts ({:.1} MB)", *bytes as f64 / 1e6)
    }));
    lines.push(match report.version {
        _ if dry_run => format!("dry run: nothing was written to {store}"),
        Some(version) => format!("{store} is at version {version}"),
        None => format!("nothing was written to {store}"),
    });
    lines.join("\n")
}

pub(crate) fn metrics(metrics: &Metrics, out: &Store) -> String {
    let own = metrics.kind.name();
    let mut names: Vec<&String> = metrics.test.keys().collect();
    names.sort_by_key(|name| !name.starts_with(own));
    let rows = names.into_iter().map(|name| {
        let [validation, test] = [&metrics.validation, &metrics.test].map(|scores| {
            scores
                .get(name)
                .filter(|s| s.forecasts > 0)
                .map_or("-".to_owned(), |s| format!("{:.2}", s.mape))
        });
        [name.replace("_offline", ", not tuned online"), validation, test]
    });
    let mut lines = vec![format!("MAPE in percent, {}", metrics.provenance.subject())];
    lines.push(table(["predictor", "validation", "test"], 1, rows));
    let score = &metrics.test[own];
    if score.by_horizon.len() > 1 {
        let steps: Vec<String> = score.by_horizon.iter().map(|mape| format!("{mape:.2}")).collect();
        lines.push(format!("test, by iterations ahead: {}", steps.join(" ")));
    }
    lines.extend(
        score
            .by_sampling
            .iter()
            .map(|(which, mape)| format!("test, {which} by sampling: {mape:.2}")),
    );
    lines.push(format!(
        "the 90 % intervals hold {:.1} % of the test values",
        100.0 * metrics.interval_coverage
    ));
    lines.push(format!("results are in {out}"));
    lines.join("\n")
}

pub(crate) fn prediction(prediction: &Prediction) -> String {
    let Prediction { run, job, iteration, predicted_ns, .. } = prediction;
    let millis = |nanos: f64| format!("{:.4}", nanos / 1e6);
    let mut lines = Vec::new();
    if predicted_ns.len() <= LISTED_RANKS {
        let rows =
            predicted_ns.iter().enumerate().map(|(rank, &nanos)| [rank.to_string(), millis(nanos)]);
        lines.push(table(["rank", "ms"], 0, rows));
    }
    let steps = std::iter::once(predicted_ns).chain(&prediction.later_ns);
    for (iteration, ranks) in (*iteration..).zip(steps) {
        let [least, most] =
            [f64::min, f64::max].map(|pick| millis(ranks.iter().copied().fold(ranks[0], pick)));
        lines.push(format!(
            "{run} job {job} iteration {iteration}: {least} to {most} ms over {} ranks",
            ranks.len()
        ));
    }
    let factor = prediction.interval_factor;
    let (below, above) = (100.0 * (1.0 - factor.recip()), 100.0 * (factor - 1.0));
    lines.push(format!("90 % interval of iteration {iteration}: -{below:.1} % to +{above:.1} %"));
    lines.extend(prediction.sample_age_ns.map(|age| match age > 0.0 {
        true => format!("the newest sample is {} ms older than the last mark", millis(age)),
        false => "the samples reach the last mark".to_owned(),
    }));
    lines.join("\n")
}

pub(crate) fn manifest(manifest: &Manifest, store: &Store, versions: &[u64]) -> String {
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
            run.communication
                .iter()
                .map(|(job, own)| format!(" job {job} communicates as: {}", own.description)),
        );
        lines.extend(run.warnings.iter().map(|warning| format!(" warning: {warning}")));
    }
    lines.join("\n")
}

pub(crate) fn card(card: &Card, store: &Store) -> String {
    let Provenance { dataset, dataset_version, program_version, .. } = &card.provenance;
    let counters =
        if card.counters.is_empty() { "none".to_owned() } else { card.counters.join(", ") };
    format!(
        "{store}: {} model with {} parameters, format {}, written by smart {program_version}\n\
         trained on {}, in {dataset} version {dataset_version}\ncounters: {counters}\n\n{}",
        card.settings.model.kind.name(),
        card.parameters,
        card.format_version,
        card.provenance.subject(),
        toml::to_string(&card.settings).unwrap_or_default().trim_end()
    )
}
