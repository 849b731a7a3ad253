//! Ranking a sweep's trials, and storing the ranking as JSON, CSV and Parquet.

use std::collections::BTreeSet;

use smart_dataset::Store;
use smart_dataset::tables::plain::{self, Column};
use smart_report::{Entry, Leaderboard};

use super::grid::Grid;
use crate::error::Error;
use crate::layout::LEADERBOARD;

/// Ranks each job's trials by their validation error.
pub(crate) fn ranked(grid: &Grid, mut trials: Vec<Entry>) -> Leaderboard {
    let error = |entry: &Entry| entry.validation_mape.unwrap_or(f64::INFINITY);
    trials.sort_by(|a, b| a.job.cmp(&b.job).then(error(a).total_cmp(&error(b))));
    for entries in trials.chunk_by_mut(|a, b| a.job == b.job) {
        // Errors on different runs cannot be compared. A long history can rule a short run out.
        let sets = entries.iter().map(|entry| &entry.runs).filter(|runs| !runs.is_empty());
        let support =
            |runs: &&Vec<String>| (sets.clone().filter(|set| set == runs).count(), runs.len());
        let usual = BTreeSet::from_iter(sets.clone())
            .into_iter()
            .max_by_key(support)
            .cloned()
            .unwrap_or_default();
        entries.sort_by_key(|entry| entry.runs != usual);
        for (rank, entry) in (1..).zip(entries).filter(|(_, entry)| entry.validation_mape.is_some())
        {
            match entry.runs == usual {
                true => entry.rank = Some(rank),
                false => {
                    entry.error = Some(format!(
                        "not ranked, since it was scored on other runs: {}",
                        entry.runs.join(", ")
                    ))
                }
            }
        }
    }
    Leaderboard {
        format_version: Leaderboard::FORMAT_VERSION,
        program_version: env!("CARGO_PKG_VERSION").to_owned(),
        keys: grid.keys.clone(),
        trials,
        skipped: grid.skipped.clone(),
    }
}

/// The table's columns. A swept key's is of numbers if all its values are.
fn columns(board: &Leaderboard) -> Vec<(&str, Column<'_>)> {
    let rows = || board.trials.iter();
    let real = |value: fn(&Entry) -> Option<f64>| Column::Real(rows().map(value).collect());
    let swept = board.keys.iter().enumerate().map(|(at, key)| {
        let texts = || rows().map(|entry| entry.values[at].as_str());
        let whole = texts().map(|text| text.parse::<u32>().ok().filter(|&n| n < 1 << 31).map(Some));
        let real = || {
            texts().map(|text| text.parse().ok().map(Some)).collect::<Option<_>>().map(Column::Real)
        };
        let numbers = whole.collect::<Option<_>>().map(Column::Whole).or_else(real);
        (key.as_str(), numbers.unwrap_or_else(|| Column::Text(texts().collect())))
    });
    let mut columns = vec![
        ("job", Column::Text(rows().map(|entry| entry.job.as_str()).collect())),
        ("rank", Column::Whole(rows().map(|entry| entry.rank).collect())),
    ];
    columns.extend(swept);
    columns.extend([
        ("validation_mape", real(|entry| entry.validation_mape)),
        ("test_mape", real(|entry| entry.test_mape)),
        ("baseline_mape", real(|entry| entry.baseline_mape)),
        ("status", Column::Text(rows().map(|entry| entry.status.name()).collect())),
        (
            "dataset_version",
            Column::Whole(rows().map(|entry| entry.dataset_version.map(|n| n as u32)).collect()),
        ),
        ("trial", Column::Text(rows().map(|entry| entry.trial.as_str()).collect())),
        (
            "error",
            Column::Text(rows().map(|entry| entry.error.as_deref().unwrap_or_default()).collect()),
        ),
    ]);
    columns
}

pub(crate) fn store(home: &Store, board: &Leaderboard) -> Result<(), Error> {
    let columns = columns(board);
    home.put("leaderboard.csv", smart_tables::csv(&columns, board.trials.len()))?;
    plain::write(home, "leaderboard.parquet", [columns])?;
    Ok(home.put_sealed(LEADERBOARD, board)?)
}
