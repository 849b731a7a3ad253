//! `errors.parquet`: how far a model and its baselines were off in each iteration.

use std::sync::Arc;

use arrow_array::types::Float64Type;
use arrow_array::{Array, BooleanArray, Float64Array};
use smart_core::{Error, JobId, Nanos};

use super::columns::{self, Columns};
use crate::Store;

/// One predictor's forecast of one iteration. Each value is a mean over the ranks.
#[derive(Clone, Debug, PartialEq)]
pub struct ScoredIteration {
    /// The folder of the model that was scored.
    pub model: Arc<str>,
    /// As in `metrics.json`.
    pub predictor: Arc<str>,
    /// The run's name.
    pub run: Arc<str>,
    /// The job.
    pub job: JobId,
    /// Whether the model was trained on that simulation.
    pub seen: bool,
    /// The iteration whose duration is forecast.
    pub iteration: u32,
    /// How many iterations ahead it was forecast, from 1.
    pub horizon: u32,
    /// Whether it is of the test, and not of validation.
    pub is_test: bool,
    /// The duration in the simulation.
    pub actual_ns: Nanos,
    /// The forecast.
    pub predicted_ns: Nanos,
    /// The absolute error over the duration.
    pub relative: f64,
    /// The absolute error.
    pub absolute_ns: Nanos,
    /// The root of the mean squared error.
    pub rms_ns: Nanos,
    /// The share of ranks inside their 90 % interval, if the predictor has one.
    pub inside: Option<f64>,
    /// The time of the forecast, with its share of online learning, if that was measured.
    pub seconds: Option<f64>,
}

/// The content of the table's one file, which is to be stored at `path`.
pub fn encode(store: &Store, path: &str, rows: &[ScoredIteration]) -> Result<Vec<u8>, Error> {
    let seen: BooleanArray = rows.iter().map(|row| Some(row.seen)).collect();
    let optional = |value: fn(&ScoredIteration) -> Option<f64>| {
        Arc::new(Float64Array::from_iter(rows.iter().map(value)))
    };
    Columns::default()
        .text("model", rows.iter().map(|row| &*row.model))
        .text("predictor", rows.iter().map(|row| &*row.predictor))
        .text("run", rows.iter().map(|row| &*row.run))
        .ids("job", rows.iter().map(|row| row.job.0))
        .with("seen", Arc::new(seen), false)
        .ids("iteration", rows.iter().map(|row| row.iteration))
        .ids("horizon", rows.iter().map(|row| row.horizon))
        .text("split", rows.iter().map(|row| if row.is_test { "test" } else { "validation" }))
        .times("actual_ns", rows.iter().map(|row| row.actual_ns))
        .times("predicted_ns", rows.iter().map(|row| row.predicted_ns))
        .times("relative", rows.iter().map(|row| row.relative))
        .times("absolute_ns", rows.iter().map(|row| row.absolute_ns))
        .times("rms_ns", rows.iter().map(|row| row.rms_ns))
        .with("inside", optional(|row| row.inside), true)
        .with("seconds", optional(|row| row.seconds), true)
        .bytes([], store, path)
}

/// All rows.
pub fn read(store: &Store, path: &str) -> Result<Vec<ScoredIteration>, Error> {
    let mut all = Vec::new();
    columns::read(store, &[path.to_owned()], |rows| {
        let (model, predictor) = (rows.text("model")?, rows.text("predictor")?);
        let (run, split, seen) = (rows.text("run")?, rows.text("split")?, rows.flags("seen")?);
        let (job, iteration) = (rows.ids("job")?, rows.ids("iteration")?);
        let horizon = rows.ids("horizon")?;
        let real = |name| rows.numbers::<Float64Type>(name);
        let (actual, predicted) = (real("actual_ns")?, real("predicted_ns")?);
        let (relative, absolute, rms) = (real("relative")?, real("absolute_ns")?, real("rms_ns")?);
        let (inside, seconds) = (real("inside")?, real("seconds")?);
        all.extend((0..rows.len()).map(|i| ScoredIteration {
            model: model.value(i).into(),
            predictor: predictor.value(i).into(),
            run: run.value(i).into(),
            job: JobId(job[i]),
            seen: seen.value(i),
            iteration: iteration[i],
            horizon: horizon[i],
            is_test: split.value(i) == "test",
            actual_ns: actual.value(i),
            predicted_ns: predicted.value(i),
            relative: relative.value(i),
            absolute_ns: absolute.value(i),
            rms_ns: rms.value(i),
            inside: inside.is_valid(i).then(|| inside.value(i)),
            seconds: seconds.is_valid(i).then(|| seconds.value(i)),
        }));
        Ok(())
    })?;
    Ok(all)
}
