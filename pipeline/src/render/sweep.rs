//! A sweep's plan and its leaderboard, as text.

use smart_dataset::Store;
use smart_report::{Leaderboard, Status};

use super::table;
use crate::sweep::grid::Grid;
use crate::sweep::slurm::Scripts;

/// `jobs` are those that were submitted.
pub(crate) fn plan(
    grid: &Grid,
    pending: &[&str],
    scripts: Option<&Scripts>,
    jobs: Option<&[u64]>,
    home: &Store,
) -> String {
    let (all, due, skipped) = (grid.trials.len(), pending.len(), grid.skipped.len());
    let mut lines = vec![format!("{all} trials, {due} to run; {skipped} impossible combinations")];
    if let Some(jobs) = jobs {
        let numbers = Vec::from_iter(jobs.iter().map(u64::to_string)).join(", ");
        lines.push(format!(
            "submitted jobs {numbers}; the last writes {}",
            home.url_of(crate::layout::REPORT)
        ));
        return lines.join("\n");
    }
    let rows = grid.trials.iter().map(|trial| {
        [
            trial.name.as_str(),
            if pending.contains(&trial.name.as_str()) { "to run" } else { "nothing to do" },
        ]
        .map(str::to_owned)
    });
    lines.push(table(["trial", ""], 2, rows));
    let texts = scripts
        .iter()
        .flat_map(|own| [Some(&own.dataset), own.trials.as_ref(), Some(&own.collect)]);
    lines.extend(texts.flatten().map(|script| format!("\n{script}")));
    lines.push(format!("dry run: nothing was written to {home}"));
    lines.join("\n")
}

pub(crate) fn leaderboard(board: &Leaderboard, page: &str) -> String {
    let mut lines = Vec::new();
    for entries in board.trials.chunk_by(|a, b| a.job == b.job) {
        let keys = board.keys.iter().map(String::as_str);
        let header = Vec::from_iter(["rank"].into_iter().chain(keys).chain(["validation", "test"]));
        let rows = entries.iter().map(|entry| {
            let rank = entry.rank.map_or(entry.status.name().to_owned(), |rank| rank.to_string());
            let mapes = [entry.validation_mape, entry.test_mape]
                .map(|own| own.map_or("-".to_owned(), |mape| format!("{mape:.3}")));
            [&[rank][..], &entry.values, &mapes].concat()
        });
        lines.push(format!("MAPE in percent, {}\n{}\n", entries[0].job, table(header, 0, rows)));
    }
    let lacking = board
        .trials
        .iter()
        .filter(|entry| matches!(entry.status, Status::Failed | Status::Missing));
    let lacking = Vec::from_iter(lacking.map(|own| {
        format!(
            "{} on {}: {}",
            own.trial,
            own.job,
            own.error.as_deref().unwrap_or("it did not finish")
        )
    }));
    lines.extend(
        (!lacking.is_empty())
            .then(|| format!("{}\nthe same command repeats only these", lacking.join("\n"))),
    );
    let unranked = board.trials.iter().filter(|entry| entry.status == Status::Done);
    lines.extend(
        unranked.filter_map(|own| {
            Some(format!("{} on {}: {}", own.trial, own.job, own.error.as_ref()?))
        }),
    );
    lines.push(format!("open {page}; leaderboard.csv and leaderboard.parquet are beside it"));
    lines.join("\n")
}
