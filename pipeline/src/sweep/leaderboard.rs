//! Ranking a sweep's trials, and storing the ranking as JSON, CSV and Parquet.

use std::collections::{BTreeSet, HashMap};

use smart_core::Error;
use smart_dataset::tables::plain::{self, Column};
use smart_dataset::{Foreign, Outputs, Store};
use smart_report::{Entry, Leaderboard, Setting};
use smart_tables::{Scored, holm, p_value};
use smart_train::Errors;

use super::grid::Grid;
use crate::layout::LEADERBOARD;

pub(super) const FILES: [&str; 3] = ["leaderboard.csv", "leaderboard.parquet", LEADERBOARD];

/// Ranks each job's settings by their validation error, as a mean over their seeds.
pub(crate) fn ranked(grid: &Grid, trials: Vec<Entry>) -> Leaderboard {
    let mut board = Leaderboard {
        format_version: Leaderboard::FORMAT_VERSION,
        program_version: env!("CARGO_PKG_VERSION").to_owned(),
        keys: grid.keys.clone(),
        trials,
        skipped: grid.skipped.clone(),
        summary: None,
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

/// The validation forecasts that the trials are ranked by, by trial and job.
#[derive(Default)]
pub(super) struct Validation(HashMap<(String, String), Scored>);

impl Validation {
    pub(super) fn add(&mut self, grid: &Grid, trial: &str, job: String, errors: &Errors) {
        let mut forecasts = Vec::new();
        for row in errors.rows.iter().filter(|row| *row.predictor == errors.predictor) {
            if !row.is_test && (row.horizon == 1 || !grid.varies_horizon()) {
                forecasts.push(row.clone());
            }
        }
        // Under one name, a setting's trials count as its seeds.
        self.0.insert((trial.to_owned(), job), Scored { name: String::new(), forecasts });
    }

    /// Gives every ranked trial but the best its p-value.
    pub(super) fn test_against_the_best(mut self, board: &mut Leaderboard) {
        let mut settings = board.settings();
        settings.retain(|setting| setting.entry.rank.is_some());
        for ranked in settings.chunk_by(|a, b| a.entry.job == b.entry.job) {
            let best = self.take(board, &ranked[0]);
            let mut tested = Vec::new();
            let mut p_values = Vec::new();
            for setting in &ranked[1..] {
                if let Some(p) = p_value(&self.take(board, setting), &best) {
                    tested.push(setting);
                    p_values.push(p);
                }
            }
            for (setting, p) in tested.into_iter().zip(holm(&p_values)) {
                for &place in &setting.places {
                    board.trials[place].p_value = Some(p);
                }
            }
        }
    }

    fn take(&mut self, board: &Leaderboard, setting: &Setting) -> Vec<Scored> {
        let mut seeds = Vec::new();
        for &place in &setting.places {
            let Entry { trial, job, .. } = &board.trials[place];
            seeds.extend(self.0.remove(&(trial.clone(), job.clone())));
        }
        seeds
    }
}

/// The runs that most settings were scored on.
fn usual_runs(settings: &[Setting]) -> Vec<String> {
    let sets = settings.iter().map(|one| &one.entry.runs).filter(|runs| !runs.is_empty());
    let support =
        |runs: &&Vec<String>| (sets.clone().filter(|set| set == runs).count(), runs.len());
    BTreeSet::from_iter(sets.clone()).into_iter().max_by_key(support).cloned().unwrap_or_default()
}

/// A swept key's column is of numbers if all its values are. A trial that ignores the key has null.
fn key_column(texts: Vec<&str>) -> Column<'_> {
    let given = || texts.iter().filter(|text| !text.is_empty());
    if given().all(|text| text.parse::<i32>().is_ok_and(|number| number >= 0)) {
        return Column::Integer(texts.iter().map(|text| text.parse().ok()).collect());
    }
    if given().all(|text| text.parse::<f64>().is_ok()) {
        return Column::Real(texts.iter().map(|text| text.parse().ok()).collect());
    }
    Column::Text(texts)
}

fn columns<'a>(keys: &'a [String], settings: &'a [Setting]) -> Vec<(&'a str, Column<'a>)> {
    let rows = || settings.iter().map(|setting| &setting.entry);
    let real = |value: fn(&Entry) -> Option<f64>| Column::Real(rows().map(value).collect());
    let swept = keys.iter().enumerate().map(|(at, key)| {
        (key.as_str(), key_column(rows().map(|entry| entry.values[at].as_str()).collect()))
    });
    let mut columns = vec![
        ("job", Column::Text(rows().map(|entry| entry.job.as_str()).collect())),
        ("rank", Column::Integer(rows().map(|entry| entry.rank).collect())),
    ];
    columns.extend(swept);
    columns.extend([
        ("validation_mape", real(|entry| entry.validation_mape)),
        ("test_mape", real(|entry| entry.test_mape)),
        ("baseline_mape", real(|entry| entry.baseline_mape)),
        ("status", Column::Text(rows().map(|entry| entry.status.name()).collect())),
        (
            "dataset_version",
            Column::Integer(rows().map(|entry| entry.dataset_version.map(|n| n as u32)).collect()),
        ),
        ("trial", Column::Text(rows().map(|entry| entry.trial.as_str()).collect())),
        (
            "error",
            Column::Text(rows().map(|entry| entry.error.as_deref().unwrap_or_default()).collect()),
        ),
        ("seeds", Column::Integer(settings.iter().map(|one| Some(one.seeds as u32)).collect())),
        (
            "validation_mape_sd",
            Column::Real(settings.iter().map(|one| one.validation_mape_sd).collect()),
        ),
        ("test_mape_sd", Column::Real(settings.iter().map(|one| one.test_mape_sd).collect())),
        ("p_value", real(|entry| entry.p_value)),
    ]);
    columns
}

pub(super) fn outputs() -> Outputs {
    Outputs::new("leaderboard")
}

pub(super) fn store(home: &Store, board: &Leaderboard) -> Result<(), Error> {
    let settings = board.settings();
    let columns = columns(&board.keys, &settings);
    let [csv, parquet, json] = FILES;
    let mut outputs = outputs();
    outputs.add(csv, smart_tables::csv(&columns, settings.len()));
    outputs.add(parquet, plain::encode(home, parquet, [columns])?);
    outputs.add(json, home.sealed_json(json, board)?);
    outputs.write(home, Foreign::BackUp)
}
