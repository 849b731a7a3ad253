//! One job of one run, read from a dataset.

use std::cmp::Reverse;

use smart_core::{Error, TerminalId};
use smart_dataset::tables::iterations;
use smart_dataset::{JobEntry, RunEntry, Store};
use smart_forecast::{CoRunner, History, Iteration, MAX_CO_RUNNERS, Past};

use super::select::Chosen;
use super::split::{Spans, Split};

/// The iterations by which a simulation is known again, under any name and at any length.
const SIGNED_ITERATIONS: usize = 4;

pub(crate) struct LoadedJob<'a> {
    pub(crate) run: &'a RunEntry,
    pub(crate) entry: &'a JobEntry,
    /// By rank.
    pub(crate) terminals: Vec<TerminalId>,
    pub(crate) history: History,
    pub(crate) spans: Spans,
    /// What was left out of its history.
    pub(crate) warning: Option<String>,
    /// Why its durations mean nothing. Its history is then empty.
    pub(crate) coarse_clock: Option<String>,
}

impl<'a> LoadedJob<'a> {
    /// Reads its marks. The network is added for the models that read it.
    pub(crate) fn read(store: &Store, chosen: Chosen<'a>, split: Split) -> Result<Self, Error> {
        let job = Self::read_any(store, chosen, split)?;
        match &job.coarse_clock {
            Some(cause) => Err(Error::too_short(format!("{}: {cause}", job.past().name()))),
            None => Ok(job),
        }
    }

    /// Reads a job, even one whose clock is too coarse.
    pub(crate) fn read_any(store: &Store, chosen: Chosen<'a>, split: Split) -> Result<Self, Error> {
        let Chosen { run, job: entry } = chosen;
        let name = format!("run {} job {}", run.name, entry.job);
        let stored = iterations::read(store, entry)?;

        let mut history = History::new(&name);
        let mut timeless = Vec::new();
        let coarse_clock = stored.check_clock().err().map(|error| error.cause);
        for one in stored.iter().filter(|_| coarse_clock.is_none()) {
            // Errors are relative, so a duration of zero can be neither learnt nor scored.
            if one.durations_ns().any(|ns| ns == 0.0) {
                timeless.push(one.number());
                continue;
            }
            Iteration::new(
                one.number(),
                one.durations_ns().collect(),
                &Vec::from_iter(one.ends_ns()),
            )
            .and_then(|iteration| history.push(iteration))
            .map_err(|cause| Error::unfit(format!("{name}: {cause}")))?;
        }
        let warning = timeless.split_first().map(|(first, others)| {
            let more = if others.is_empty() {
                String::new()
            } else {
                format!(" and {} more", others.len())
            };
            format!("{name}: a rank took no time in iteration {first}{more}; left out")
        });

        let spans = split.of(history.past().len());
        let terminals = stored.terminals();
        Ok(Self { run, entry, terminals, history, spans, warning, coarse_clock })
    }

    /// Adds the marks of the largest other jobs of its run.
    pub(crate) fn read_co_runners(&mut self, store: &Store) -> Result<(), Error> {
        let is_other = |other: &&JobEntry| other.job != self.entry.job && other.iterations > 0;
        let mut others: Vec<&JobEntry> = self.run.jobs.iter().filter(is_other).collect();
        others.sort_by_key(|other| Reverse(other.ranks));
        let mut co_runners = Vec::new();
        for other in others.into_iter().take(MAX_CO_RUNNERS) {
            let ends_ns = iterations::read(store, other)?.iter().map(|one| one.end_ns()).collect();
            co_runners.push(CoRunner { ends_ns });
        }
        self.history.set_co_runners(co_runners);
        Ok(())
    }

    /// Makes all of it the test.
    pub(crate) fn hold_out(&mut self, horizon: usize) {
        self.spans = Spans::held_out(self.past().len(), horizon);
    }

    /// All that has happened.
    pub(crate) fn past(&self) -> Past<'_> {
        self.history.past()
    }

    /// Up to the end of training.
    pub(crate) fn training(&self) -> Past<'_> {
        self.past().until(self.spans.training.end)
    }

    /// The position of the iteration with that number.
    pub(crate) fn position(&self, number: u32) -> Option<usize> {
        self.past().iterations().binary_search_by_key(&number, Iteration::number).ok()
    }

    /// A digest that every copy of this simulation shares: its placement, and how it starts.
    pub(crate) fn signature(&self) -> String {
        let early = self.past().until(SIGNED_ITERATIONS).iterations();
        let durations: Vec<&[f64]> = early.iter().map(Iteration::durations_ns).collect();
        digest(&(&self.terminals, durations))
    }
}

/// A stored job's iterations, without the network.
pub fn history(store: &Store, run: &RunEntry, job: &JobEntry) -> Result<History, Error> {
    let job = LoadedJob::read(store, Chosen { run, job }, Split::default())?;
    job.warning.iter().for_each(|warning| log::warn!("{warning}"));
    Ok(job.history)
}

pub(crate) fn digest(value: &impl serde::Serialize) -> String {
    let text = serde_json::to_vec(value).expect("keys are text");
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&text))
}
