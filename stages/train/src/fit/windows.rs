//! The training windows of all jobs, in one row, and this process's part of them.
//!
//! They are cut into one shard for each place in a batch, and a step takes one window of each. So
//! the batches do not depend on the processes, and each reads only the jobs in its shards.

use std::collections::BTreeMap;
use std::ops::Range;

use smart_core::{Collective, Error, share};
use smart_forecast::Past;

use crate::data::job::LoadedJob;
use crate::data::jobs::Jobs;
use crate::data::select::Chosen;
use crate::settings::Settings;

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
    /// Calls `read` for the jobs that this process lacks.
    pub(super) fn of(
        jobs: &Jobs<'a, '_>,
        settings: &Settings,
        processes: &dyn Collective,
        read: impl Fn(Chosen<'a>) -> Result<LoadedJob<'a>, Error>,
    ) -> Result<Self, Error> {
        let history = settings.model.t_in_llm;
        let mut count = 0;
        let mut firsts = Vec::new();
        for job in &jobs.outlines {
            firsts.push(count);
            count += job.spans.training_origins(history).len();
        }
        let batch = settings.train.batch.min(count);
        let places = share(processes, batch);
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
