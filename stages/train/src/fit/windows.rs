//! The training windows of all jobs, in one row, and this process's part of them.
//!
//! They are cut into one shard for each place in a batch, and a step takes one window of each. So
//! the batches do not depend on the processes, and each reads only the jobs in its shards.

use std::collections::BTreeMap;
use std::ops::Range;

use smart_core::{Error, share};
use smart_forecast::Past;

use crate::context::Context;
use crate::data::job::LoadedJob;
use crate::data::jobs::Jobs;
use crate::data::select::Chosen;
use crate::settings::{Config, Settings};

/// A batch grows with the GPUs only as long as an epoch keeps so many steps.
const FEWEST_STEPS: usize = 32;

/// The windows of a step. With few for each GPU, the exchange would take longer than the computing.
fn batch_for(config: &Config, windows: usize, gpus: usize) -> usize {
    if gpus < 2 {
        return config.batch;
    }
    config.batch.max(gpus * config.batch_per_gpu.min(windows / FEWEST_STEPS / gpus))
}

pub(super) struct Windows<'a> {
    pub(super) count: usize,
    pub(super) batch: usize,
    history: usize,
    /// By job, the number of its first window.
    firsts: Vec<usize>,
    /// This process's places in a batch.
    places: Range<usize>,
    /// Other processes' jobs that reach into this one's shards.
    borrowed: BTreeMap<usize, LoadedJob<'a>>,
}

impl<'a> Windows<'a> {
    /// Calls `read` for the jobs that this process lacks. A resumed training keeps its `earlier_batch`.
    pub(super) fn of(
        jobs: &Jobs<'a, '_>,
        settings: &Settings,
        context: Context<'_>,
        earlier_batch: Option<usize>,
        read: impl Fn(Chosen<'a>) -> Result<LoadedJob<'a>, Error>,
    ) -> Result<Self, Error> {
        let history = settings.model.t_in_llm;
        let mut count = 0;
        let mut firsts = Vec::new();
        for job in &jobs.outlines {
            firsts.push(count);
            count += job.spans.training_origins(history).len();
        }
        let [has_cpu] = context.anywhere([context.hardware.gpu.is_none()]);
        let gpus = if has_cpu { 0 } else { context.processes.count() };
        let batch = earlier_batch
            .unwrap_or_else(|| batch_for(&settings.train, count, gpus))
            .clamp(1, count);
        let places = share(context.processes, batch);
        let mut windows = Self { count, batch, history, firsts, places, borrowed: BTreeMap::new() };

        for window in Vec::from_iter(windows.shards().flat_map(|(_, shard)| shard)) {
            let place = windows.place_of(window);
            if !(jobs.own.contains_key(&place) || windows.borrowed.contains_key(&place)) {
                windows.borrowed.insert(place, read(jobs.chosen[place])?);
            }
        }
        Ok(windows)
    }

    /// This process's, each with its place in a batch.
    pub(super) fn shards(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let edge = |place: usize| place * self.count / self.batch;
        self.places.clone().map(move |place| (place, edge(place)..edge(place + 1)))
    }

    /// A window's job up to the end of training, and the position that its forecast starts from.
    pub(super) fn origin<'j>(&'j self, window: usize, jobs: &'j Jobs<'_, '_>) -> (Past<'j>, usize) {
        let place = self.place_of(window);
        let job = jobs.own.get(&place).unwrap_or_else(|| &self.borrowed[&place]);
        (
            job.training(),
            job.spans.training_origins(self.history).start + window - self.firsts[place],
        )
    }

    fn place_of(&self, window: usize) -> usize {
        self.firsts.partition_point(|&first| first <= window) - 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_batch_grows_with_the_gpus_as_far_as_there_are_windows() {
        let batch = |windows, gpus| batch_for(&Config::default(), windows, gpus);
        assert_eq!([batch(100_000, 0), batch(100_000, 1), batch(100_000, 4)], [16, 16, 64]);
        assert_eq!([batch(300, 4), batch(1300, 4)], [16, 40]);
    }
}
