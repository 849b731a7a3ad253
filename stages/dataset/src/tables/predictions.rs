//! `predictions.parquet`: a model's forecasts beside what happened.

use std::sync::Arc;

use arrow_array::BooleanArray;
use arrow_array::types::Float64Type;
use parquet::arrow::ArrowWriter;
use smart_core::{Error, JobId, Nanos, Rank};

use super::columns::{self, Columns};
use crate::{Store, Upload};

/// One forecast for one rank.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScoredForecast<'a> {
    /// The run's name.
    pub run: &'a str,
    /// The job.
    pub job: JobId,
    /// The rank.
    pub rank: Rank,
    /// The iteration whose duration is forecast.
    pub iteration: u32,
    /// How many iterations ahead it was forecast, from 1.
    pub horizon: u32,
    /// `validation` or `test`.
    pub split: &'a str,
    /// The duration in the simulation.
    pub actual_ns: Nanos,
    /// The forecast.
    pub predicted_ns: Nanos,
    /// The 90 % interval.
    pub interval_ns: (Nanos, Nanos),
    /// Whether sampling covered the newest window that the forecast could see.
    pub covered: bool,
}

/// The content of the table's one file, which is to be stored at `path`.
pub fn encode(store: &Store, path: &str, rows: &[ScoredForecast<'_>]) -> Result<Vec<u8>, Error> {
    columns_of(rows).bytes([], store, path)
}

/// Writes the table row group by row group, so that it need not fit in memory.
pub struct Writer {
    parquet: ArrowWriter<Vec<u8>>,
    upload: Upload,
}

impl Writer {
    /// One without rows.
    pub fn new(upload: Upload) -> Result<Self, Error> {
        let parquet = columns_of(&[]).start().map_err(|error| upload.failed(error))?;
        Ok(Self { parquet, upload })
    }

    /// Adds rows.
    pub fn add(&mut self, rows: &[ScoredForecast<'_>]) -> Result<(), Error> {
        let added = columns_of(rows).append_to(&mut self.parquet);
        added.map_err(|error| self.upload.failed(error))?;
        self.upload.write(&std::mem::take(self.parquet.inner_mut()))
    }

    /// The whole file, to be committed.
    pub fn finish(mut self) -> Result<Upload, Error> {
        let rest = self.parquet.into_inner().map_err(|error| self.upload.failed(error))?;
        self.upload.write(&rest)?;
        Ok(self.upload)
    }
}

fn columns_of(rows: &[ScoredForecast<'_>]) -> Columns {
    let covered: BooleanArray = rows.iter().map(|row| Some(row.covered)).collect();
    Columns::default()
        .text("run", rows.iter().map(|row| row.run))
        .ids("job", rows.iter().map(|row| row.job.0))
        .ids("rank", rows.iter().map(|row| row.rank.0))
        .ids("iteration", rows.iter().map(|row| row.iteration))
        .ids("horizon", rows.iter().map(|row| row.horizon))
        .text("split", rows.iter().map(|row| row.split))
        .times("actual_ns", rows.iter().map(|row| row.actual_ns))
        .times("predicted_ns", rows.iter().map(|row| row.predicted_ns))
        .times("lower_ns", rows.iter().map(|row| row.interval_ns.0))
        .times("upper_ns", rows.iter().map(|row| row.interval_ns.1))
        .with("covered", Arc::new(covered), false)
}

/// Calls `visit` with each row.
pub fn read(
    store: &Store,
    path: &str,
    mut visit: impl FnMut(ScoredForecast<'_>),
) -> Result<(), Error> {
    columns::read(store, &[path.to_owned()], |rows| {
        let (run, split, covered) =
            (rows.text("run")?, rows.text("split")?, rows.flags("covered")?);
        let (job, rank) = (rows.ids("job")?, rows.ids("rank")?);
        let (iteration, horizon) = (rows.ids("iteration")?, rows.ids("horizon")?);
        let times = |name| rows.numbers::<Float64Type>(name);
        let (actual, predicted) = (times("actual_ns")?, times("predicted_ns")?);
        let (lower, upper) = (times("lower_ns")?, times("upper_ns")?);
        for i in 0..rows.len() {
            visit(ScoredForecast {
                run: run.value(i),
                job: JobId(job[i]),
                rank: Rank(rank[i]),
                iteration: iteration[i],
                horizon: horizon[i],
                split: split.value(i),
                actual_ns: actual.value(i),
                predicted_ns: predicted.value(i),
                interval_ns: (lower.value(i), upper.value(i)),
                covered: covered.value(i),
            });
        }
        Ok(())
    })
}
