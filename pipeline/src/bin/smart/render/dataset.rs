//! What an update of a dataset did.

use serde_json::json;
use smart::datasets::{DatasetUpdate, failure};
use smart_dataset::Pruned;
use smart_windows::Outcome;

use super::{Output, table};

pub(crate) fn update(update: &DatasetUpdate, dry_run: bool) -> Output {
    let result = json!({
        "out": update.store.to_string(),
        "version": update.report.version,
        "dry_run": dry_run,
        "runs": update.report.runs,
        "pruned": update.pruned,
    });
    Output::new(&result, text(update, dry_run)).failing(failure(&update.report))
}

fn text(DatasetUpdate { store, report, pruned }: &DatasetUpdate, dry_run: bool) -> String {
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
    lines.extend(pruned.as_ref().map(|Pruned { versions, parts, bytes }| {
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
