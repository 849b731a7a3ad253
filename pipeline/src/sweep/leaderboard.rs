//! Ranking a sweep's trials, and storing the ranking as JSON, CSV and Parquet.

use std::collections::BTreeSet;

use smart_dataset::Store;
use smart_dataset::tables::plain::{self, Column};
use smart_report::{Entry, Leaderboard, Setting};

use super::grid::Grid;
use crate::error::Error;
use crate::layout::LEADERBOARD;

/// Ranks each job's settings by their validation error, as a mean over their seeds.
pub(crate) fn ranked(grid: &Grid, trials: Vec<Entry>) -> Leaderboard {
    let mut board = Leaderboard {
        format_version: Leaderboard::FORMAT_VERSION,
        program_version: env!("CARGO_PKG_VERSION").to_owned(),
        keys: grid.keys.clone(),
        trials,
        skipped: grid.skipped.clone(),
    };
    let mut settings = board.settings();
    let error = |one: &Setting| one.entry.validation_mape.unwrap_or(f64::INFINITY);
    settings.sort_by(|a, b| a.entry.job.cmp(&b.entry.job).then(error(a).total_cmp(&error(b))));

    let unranked = std::mem::take(&mut board.trials);
    for settings in settings.chunk_by_mut(|a, b| a.entry.job == b.entry.job) {
        // Errors on different runs cannot be compared. A long history can rule a short run out.
        let usual = usual_runs(settings);
        settings.sort_by_key(|setting| setting.entry.runs != usual);
        for (rank, setting) in (1..).zip(&*settings) {
            for mut entry in setting.places.iter().map(|&place| unranked[place].clone()) {
                match entry.validation_mape {
                    Some(_) if entry.runs == usual => entry.rank = Some(rank),
                    Some(_) => {
                        let runs = entry.runs.join(", ");
                        entry.error =
                            Some(format!("not ranked, since it was scored on other runs: {runs}"));
                    }
                    None => {}
                }
                board.trials.push(entry);
            }
        }
    }
    board
}

/// Those that most settings were scored on.
fn usual_runs(settings: &[Setting]) -> Vec<String> {
    let sets = settings.iter().map(|one| &one.entry.runs).filter(|runs| !runs.is_empty());
    let support =
        |runs: &&Vec<String>| (sets.clone().filter(|set| set == runs).count(), runs.len());
    BTreeSet::from_iter(sets.clone()).into_iter().max_by_key(support).cloned().unwrap_or_default()
}

/// The table's columns. A swept key's is of numbers if all its values are.
fn columns<'a>(keys: &'a [String], settings: &'a [Setting]) -> Vec<(&'a str, Column<'a>)> {
    let rows = || settings.iter().map(|setting| &setting.entry);
    let real = |value: fn(&Entry) -> Option<f64>| Column::Real(rows().map(value).collect());
    let swept = keys.iter().enumerate().map(|(at, key)| {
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
        ("seeds", Column::Whole(settings.iter().map(|one| Some(one.seeds as u32)).collect())),
        (
            "validation_mape_sd",
            Column::Real(settings.iter().map(|one| one.validation_mape_sd).collect()),
        ),
        ("test_mape_sd", Column::Real(settings.iter().map(|one| one.test_mape_sd).collect())),
    ]);
    columns
}

pub(crate) fn store(home: &Store, board: &Leaderboard) -> Result<(), Error> {
    let settings = board.settings();
    let columns = columns(&board.keys, &settings);
    home.put("leaderboard.csv", smart_tables::csv(&columns, settings.len()))?;
    plain::write(home, "leaderboard.parquet", [columns])?;
    Ok(home.put_sealed(LEADERBOARD, board)?)
}
