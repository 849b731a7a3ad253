//! A model's jobs, of which each process reads only its share.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use smart_core::{Collective, Error};
use smart_forecast::Iteration;

use super::job::LoadedJob;
use super::select::Chosen;
use super::split::Spans;
use crate::communicators::Communicators;

/// What every process knows of a job.
#[derive(Serialize, Deserialize)]
pub(crate) struct Outline {
    pub(crate) name: String,
    pub(crate) signature: String,
    pub(crate) spans: Spans,
    /// The number of the first iteration that nothing is fitted to.
    pub(crate) first_test: u32,
    pub(crate) coarse_clock: Option<String>,
    warning: Option<String>,
}

impl Outline {
    fn of(job: &LoadedJob<'_>) -> Self {
        let (fitted, test) = job.past().iterations().split_at(job.spans.test.start);
        let after = fitted.last().map_or(0, |last| last.number().saturating_add(1));
        Self {
            name: job.past().name().to_owned(),
            signature: job.signature(),
            spans: job.spans.clone(),
            first_test: test.first().map_or(after, Iteration::number),
            coarse_clock: job.coarse_clock.clone(),
            warning: job.warning.clone(),
        }
    }

    /// Its iterations that took any time.
    pub(crate) fn length(&self) -> usize {
        self.spans.test.end
    }
}

/// Each is known by its place, from 0.
pub(crate) struct Jobs<'a, 'p> {
    pub(crate) communicators: Communicators<'p>,
    pub(crate) chosen: Vec<Chosen<'a>>,
    pub(crate) outlines: Vec<Outline>,
    /// This process's, by place. Those of the next process follow them.
    pub(crate) own: BTreeMap<usize, LoadedJob<'a>>,
}

impl<'a, 'p> Jobs<'a, 'p> {
    /// Calls `read` for this process's share of them, which is about equal in iterations.
    pub(crate) fn read(
        chosen: Vec<Chosen<'a>>,
        processes: &'p dyn Collective,
        read: impl Fn(Chosen<'a>) -> Result<LoadedJob<'a>, Error>,
    ) -> Result<Self, Error> {
        let communicators = Communicators::of(processes, chosen.len());
        let total = chosen.iter().map(|one| one.job.iterations).sum::<usize>() + 1;
        let mut before = 0;
        let is_own = |(_, one): &(usize, &Chosen<'_>)| {
            let middle = before + one.job.iterations / 2;
            before += one.job.iterations;
            middle * communicators.across.count() / total == communicators.across.index()
        };
        let own =
            chosen.iter().enumerate().filter(is_own).map(|(place, &one)| Ok((place, read(one)?)));
        let own: BTreeMap<usize, LoadedJob<'a>> = communicators.agree(own.collect())?;
        let outlines: Vec<Outline> =
            communicators.gather(Ok(own.values().map(Outline::of).collect()))?;
        outlines.iter().flat_map(|job| &job.warning).for_each(|warning| log::warn!("{warning}"));
        Ok(Self { communicators, chosen, outlines, own })
    }

    /// Leaves one out. Those after it move up.
    pub(crate) fn remove(&mut self, place: usize) -> Outline {
        self.chosen.remove(place);
        self.own.remove(&place);
        let later = self.own.split_off(&place);
        self.own.extend(later.into_iter().map(|(place, job)| (place - 1, job)));
        self.outlines.remove(place)
    }

    /// How many are not held out.
    pub(crate) fn trained(&self) -> usize {
        self.outlines.iter().filter(|job| !job.spans.is_held_out()).count()
    }

    /// This process's that are not held out, each with its place.
    pub(crate) fn own_trained(&self) -> impl Iterator<Item = (usize, &LoadedJob<'a>)> {
        let own = self.own.iter().map(|(&place, job)| (place, job));
        own.filter(|(_, job)| !job.spans.is_held_out())
    }

    /// A value for each job that is not held out, each from the process that has the job.
    pub(crate) fn map_trained<T: Serialize + DeserializeOwned>(
        &self,
        mut value: impl FnMut(usize, &LoadedJob<'a>) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        self.communicators
            .gather(self.own_trained().map(|(place, job)| value(place, job)).collect())
    }
}
