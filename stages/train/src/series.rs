//! One job of one run: its durations, and how they are split.

use std::ops::Range;

use smart_dataset::tables::iterations;
use smart_dataset::{JobEntry, Nanos, RunEntry, Store, TerminalId};

use crate::Error;
use crate::select::Chosen;

/// A job's iterations. They go by position: predicted ones of a hybrid run leave no gap.
pub(crate) struct Series<'a> {
    pub(crate) run: &'a RunEntry,
    pub(crate) job: &'a JobEntry,
    /// By rank.
    pub(crate) terminals: Vec<TerminalId>,
    /// By position, the iteration's number.
    pub(crate) iterations: Vec<u32>,
    /// By position, the log of the ranks' mean duration.
    pub(crate) levels: Vec<f64>,
    /// When the last rank finished the last iteration.
    pub(crate) end_ns: Nanos,
    /// `[position][rank]`.
    durations: Vec<Nanos>,
    /// `[position][rank]`: how long after the mean of the ranks each finished.
    lags: Vec<Nanos>,
}

/// The first validation position and the first test position of so many iterations.
pub(crate) fn splits(iterations: usize) -> (usize, usize) {
    (iterations * 6 / 10, iterations * 8 / 10)
}

impl<'a> Series<'a> {
    pub(crate) fn load(store: &Store, (run, job): Chosen<'a>) -> Result<Self, Error> {
        let rows = iterations::read(store, &job.files)?;
        let name = format!("run {} job {}", run.name, job.job);
        if rows.is_empty() || rows.len() != job.ranks * job.iterations {
            let cause =
                format!("{name} has {} rows, not one for each rank and iteration", rows.len());
            return Err(store.damaged("manifest.json", cause).into());
        }
        if let Some(row) =
            rows.iter().find(|row| !(row.duration_ns > 0.0 && row.duration_ns.is_finite()))
        {
            return Err(Error::Request(format!(
                "{name}: iteration {} of rank {} takes {} ns, so its relative error has no meaning",
                row.iteration, row.rank, row.duration_ns
            )));
        }
        let (mut levels, mut lags, ranks) = (Vec::new(), Vec::new(), job.ranks as f64);
        for rows in rows.chunks(job.ranks) {
            levels.push((rows.iter().map(|row| row.duration_ns).sum::<f64>() / ranks).ln());
            let mean_end = rows.iter().map(|row| row.end_ns).sum::<f64>() / ranks;
            lags.extend(rows.iter().map(|row| row.end_ns - mean_end));
        }
        Ok(Self {
            run,
            job,
            terminals: rows[..job.ranks].iter().map(|row| row.terminal).collect(),
            iterations: rows.iter().step_by(job.ranks).map(|row| row.iteration).collect(),
            levels,
            end_ns: rows.iter().map(|row| row.end_ns).fold(0.0, f64::max),
            durations: rows.iter().map(|row| row.duration_ns).collect(),
            lags,
        })
    }

    pub(crate) fn len(&self) -> usize {
        self.iterations.len()
    }

    pub(crate) fn ranks(&self) -> usize {
        self.job.ranks
    }

    /// By rank.
    pub(crate) fn durations(&self, position: usize) -> &[Nanos] {
        &self.durations[position * self.ranks()..][..self.ranks()]
    }

    /// By rank.
    pub(crate) fn lags(&self, position: usize) -> &[Nanos] {
        &self.lags[position * self.ranks()..][..self.ranks()]
    }

    /// The positions that training forecasts from. Iteration 0 holds the start-up, and is in no
    /// training window's history.
    pub(crate) fn training(&self, history: usize) -> Range<usize> {
        (history + 1).min(splits(self.len()).0)..splits(self.len()).0
    }

    pub(crate) fn validation(&self) -> Range<usize> {
        splits(self.len()).0..splits(self.len()).1
    }
}

/// The `length` positions before `origin`. A short past repeats its oldest iteration.
pub(crate) fn before(origin: usize, length: usize) -> impl Iterator<Item = usize> + Clone {
    let oldest = usize::from(origin > 1);
    (1..=length).rev().map(move |back| origin.saturating_sub(back).max(oldest))
}
