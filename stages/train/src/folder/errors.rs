//! The errors in a folder of results, for tables.

use smart_core::Error;
use smart_dataset::Store;
use smart_dataset::tables::errors::{self, ScoredIteration};
use smart_dataset::tables::predictions::{self, ScoredForecast};

use super::card::CARD;
use super::latest::Latest;
use super::metrics::{METRICS, Metrics};
use super::results::{ERRORS, PREDICTIONS};
use crate::settings::Settings;

/// A model's errors, and those of its baselines.
pub struct Errors {
    /// Where they are, as the user has named it.
    pub folder: String,
    /// Which of the predictors is the model.
    pub predictor: String,
    /// None for another program's forecasts, whose folder has the table alone.
    pub settings: Option<Settings>,
    /// The name of the application, where it is known.
    pub workload: Option<String>,
    /// By predictor, job, step and iteration.
    pub rows: Vec<ScoredIteration>,
}

impl Errors {
    /// Reads those that `train`, `evaluate` or another program wrote.
    pub fn open(folder: &Store) -> Result<Self, Error> {
        Latest::follow(folder)?.read_results(|store| Self::read(store, folder))
    }

    fn read(store: &Store, folder: &Store) -> Result<Self, Error> {
        let metrics = store.has(METRICS)?.then(|| Metrics::open(store)).transpose()?;
        let rows = match &metrics {
            _ if store.has(ERRORS)? => errors::read(store, ERRORS)?,
            Some(metrics) => of_predictions(store, folder, metrics)?,
            None => {
                let cause = format!(
                    "no results here (no {ERRORS}); `smart train` and `smart evaluate` write them"
                );
                return Err(Error::unfit(format!("{folder}: {cause}")));
            }
        };
        let is_valid = |row: &ScoredIteration| {
            let sizes = [row.predicted_ns, row.relative, row.absolute_ns, row.rms_ns];
            let sizes = sizes.into_iter().chain(row.inside).chain(row.seconds);
            row.horizon > 0
                && row.actual_ns > 0.0
                && sizes.clone().all(|size| size >= 0.0 && size.is_finite())
        };
        if let Some(at) = rows.iter().position(|row| !is_valid(row)) {
            let cause = format!("row {} has a value that is negative, infinite or missing", at + 1);
            return Err(store.damaged(ERRORS, cause));
        }
        let predictor = rows.first().map(|row| row.predictor.to_string()).unwrap_or_default();
        let workload = metrics.as_ref().and_then(|metrics| metrics.provenance.workload.clone());
        let settings = metrics.map(|metrics| metrics.settings);
        Ok(Self { folder: folder.to_string(), predictor, settings, workload, rows })
    }

    /// What to sort several by, so that the order in which they were named is of no account.
    pub fn identity(&self) -> (Option<u64>, String) {
        (self.settings.as_ref().map(|settings| settings.train.seed), self.folder.clone())
    }
}

/// Results of format 1 have the model's forecasts alone, rank by rank.
fn of_predictions(
    store: &Store,
    folder: &Store,
    metrics: &Metrics,
) -> Result<Vec<ScoredIteration>, Error> {
    let has_model = store.has(CARD)?;
    let mut sums: Vec<(ScoredIteration, f64)> = Vec::new();
    predictions::read(store, PREDICTIONS, |forecast| {
        let ScoredForecast { actual_ns, predicted_ns, interval_ns: (lower, upper), .. } = forecast;
        if forecast.rank.0 == 0 {
            let row = ScoredIteration {
                model: folder.to_string().into(),
                predictor: metrics.kind.name().into(),
                run: forecast.run.into(),
                job: forecast.job,
                // Scores of that format do not say what their model was trained on.
                seen: has_model,
                iteration: forecast.iteration,
                horizon: forecast.horizon,
                is_test: forecast.split == "test",
                actual_ns: 0.0,
                predicted_ns: 0.0,
                relative: 0.0,
                absolute_ns: 0.0,
                rms_ns: 0.0,
                inside: None,
                seconds: None,
            };
            sums.push((row, 0.0));
        }
        let Some((row, ranks)) = sums.last_mut() else { return };
        let error = (predicted_ns - actual_ns).abs();
        row.actual_ns += actual_ns;
        row.predicted_ns += predicted_ns;
        row.relative += error / actual_ns;
        row.absolute_ns += error;
        row.rms_ns += error * error;
        *row.inside.get_or_insert(0.0) += f64::from((lower..=upper).contains(&actual_ns));
        *ranks += 1.0;
    })?;
    let mean = |(row, ranks): (ScoredIteration, f64)| ScoredIteration {
        actual_ns: row.actual_ns / ranks,
        predicted_ns: row.predicted_ns / ranks,
        relative: row.relative / ranks,
        absolute_ns: row.absolute_ns / ranks,
        rms_ns: (row.rms_ns / ranks).sqrt(),
        inside: row.inside.map(|inside| inside / ranks),
        ..row
    };
    Ok(sums.into_iter().map(mean).collect())
}
