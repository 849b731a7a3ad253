//! The table that a paper leads with: a row for each model, and a column for each workload.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smart_core::JobId;

use crate::measures::{Estimate, Forecasts, mean, mean_of};
use crate::table::{Scored, Seeds, by_job, difference};

/// Test errors by model and workload.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    /// The columns.
    pub workloads: Vec<String>,
    /// The model that the others are tested against. If there is none, it is each workload's best.
    pub against: Option<String>,
    /// Whether the errors are those of the first step ahead alone.
    pub is_first_step: bool,
    /// In the order in which the models were given.
    pub rows: Vec<SummaryRow>,
}

/// One model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SummaryRow {
    /// Its name.
    pub model: String,
    /// By workload. There is none where the model was not scored on every run of the workload.
    pub cells: Vec<Option<Cell>>,
    /// The geometric mean of its errors, if it has all.
    pub overall: Option<f64>,
}

/// One model on one workload.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Cell {
    /// In percent, over the test iterations of all runs.
    pub mape: Estimate,
    /// Whether no model has less.
    pub is_best: bool,
    /// How likely so large a difference from the reference is by chance.
    pub p_value: Option<f64>,
}

impl Cell {
    /// A difference with a smaller p-value is taken to be more than noise.
    pub const SIGNIFICANT: f64 = 0.05;

    /// Whether it differs from the reference by more than noise.
    pub fn is_significant(&self) -> bool {
        self.p_value.is_some_and(|p| p < Self::SIGNIFICANT)
    }
}

/// One job's forecasts, by the model's name.
type Models<'a> = BTreeMap<&'a str, Seeds<'a>>;

impl Summary {
    /// `workload` names the column of a run's job.
    pub fn of(
        all: &[Scored],
        against: Option<&str>,
        workload: impl Fn(&str, JobId) -> String,
    ) -> Self {
        let mut columns: BTreeMap<String, Vec<Models<'_>>> = BTreeMap::new();
        for ((run, job), models) in by_job(all) {
            columns.entry(workload(run, job)).or_default().push(models);
        }
        let mut rows: Vec<SummaryRow> = Vec::new();
        for Scored { name, forecasts } in all {
            if !forecasts.is_empty() && rows.iter().all(|row| row.model != *name) {
                rows.push(SummaryRow { model: name.clone(), cells: Vec::new(), overall: None });
            }
        }

        for jobs in columns.values() {
            add_column(&mut rows, jobs, against);
        }
        for row in &mut rows {
            let logs: Option<Vec<f64>> =
                row.cells.iter().map(|cell| Some(cell.as_ref()?.mape.mean.ln())).collect();
            row.overall = logs.and_then(|logs| mean(logs.into_iter())).map(f64::exp);
        }
        Self {
            workloads: columns.into_keys().collect(),
            against: against.map(str::to_owned),
            is_first_step: false,
            rows,
        }
    }

    /// What a star stands for.
    pub fn legend(&self) -> String {
        let reference = self.against.as_deref().unwrap_or("the best model");
        let steps = if self.is_first_step { ", one iteration ahead" } else { "" };
        format!(
            "Test MAPE in percent{steps}. A star marks a significant difference from {reference} \
             (Diebold-Mariano test, p < {}).",
            Cell::SIGNIFICANT
        )
    }

    /// Its header and its rows as plain text.
    pub fn texts(&self) -> (Vec<String>, Vec<Vec<String>>) {
        let rows = self.rows.iter().map(|row| {
            let cells = self.numbers(row, |cell| {
                let deviation = cell.mape.deviation.map(|sd| format!(" ± {sd:.2}"));
                let star = if cell.is_significant() { "*" } else { "" };
                format!("{:.2}{}{star}", cell.mape.mean, deviation.unwrap_or_default())
            });
            [vec![row.model.clone()], cells].concat()
        });
        (self.header(), rows.collect())
    }

    pub(crate) fn header(&self) -> Vec<String> {
        let mut header = vec!["Model".to_owned()];
        header.extend_from_slice(&self.workloads);
        if self.workloads.len() > 1 {
            header.push("Geometric mean".to_owned());
        }
        header
    }

    /// A row after its name. A number that is missing is a hyphen.
    pub(crate) fn numbers(&self, row: &SummaryRow, text: impl Fn(&Cell) -> String) -> Vec<String> {
        let mut numbers = Vec::new();
        for cell in &row.cells {
            numbers.push(cell.as_ref().map_or("-".to_owned(), &text));
        }
        if self.workloads.len() > 1 {
            numbers.push(row.overall.map_or("-".to_owned(), |mape| format!("{mape:.2}")));
        }
        numbers
    }
}

fn add_column(rows: &mut [SummaryRow], jobs: &[Models<'_>], against: Option<&str>) {
    let mut errors = BTreeMap::new();
    for row in &*rows {
        errors.extend(pooled_error(jobs, &row.model).map(|mape| (row.model.clone(), mape)));
    }
    let best = errors.iter().min_by(|a, b| a.1.mean.total_cmp(&b.1.mean));
    let reference = against.or(best.map(|(name, _)| name.as_str())).unwrap_or_default();

    for row in rows {
        let Some(&mape) = errors.get(&row.model) else {
            row.cells.push(None);
            continue;
        };
        let mut p_value = None;
        if row.model != reference && errors.contains_key(reference) {
            let pairs = jobs.iter().map(|models| (&models[row.model.as_str()], &models[reference]));
            p_value = difference(&Vec::from_iter(pairs));
        }
        let is_best = best.is_some_and(|(_, least)| mape.mean <= least.mean);
        row.cells.push(Some(Cell { mape, is_best, p_value }));
    }
}

/// A model's MAPE over all of these jobs' forecasts, seed by seed. None if it lacks a job.
fn pooled_error(jobs: &[Models<'_>], model: &str) -> Option<Estimate> {
    let jobs: Vec<&Seeds<'_>> =
        jobs.iter().map(|models| models.get(model)).collect::<Option<_>>()?;
    let mut errors = Vec::new();
    for seed in 0..jobs.iter().map(|seeds| seeds.len()).max()? {
        let all: Forecasts<'_> =
            jobs.iter().flat_map(|seeds| &seeds[seed % seeds.len()]).copied().collect();
        errors.push(mean_of(&all, |one| Some(100.0 * one.relative)));
    }
    Estimate::of(errors.into_iter())
}
