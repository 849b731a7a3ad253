//! What online tuning had learnt when training ended. Models of format 1 have none.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smart_core::Error;
use smart_dataset::{Store, optional};
use smart_forecast::{Forecaster, Past, State};

use super::FORMAT_VERSION;
use super::results::Files;
use crate::data::job::LoadedJob;
use crate::data::jobs::Outline;

pub(super) const TUNED: &str = "tuned.json";
pub(super) const WEIGHTS: &str = "tuned.safetensors";

/// The state after the last job that was scored, and what it takes to reach any other again.
#[derive(Serialize, Deserialize)]
pub(crate) struct Tuned {
    format_version: u32,
    /// By the signature of each job that was scored, the position at which its tuning began.
    starts: BTreeMap<String, usize>,
    /// The signature of the job that the state belongs to.
    signature: String,
    /// How many of that job's iterations the state has learnt from.
    seen: usize,
    values: serde_json::Map<String, serde_json::Value>,
    #[serde(skip)]
    weights: Option<Vec<u8>>,
}

/// A forecaster's state after one job.
#[derive(Serialize, Deserialize)]
pub(crate) struct Learnt {
    seen: usize,
    values: serde_json::Map<String, serde_json::Value>,
    weights: Option<Vec<u8>>,
}

impl Learnt {
    /// `forecaster` has just been tuned, once in `every` iterations.
    pub(crate) fn of(forecaster: &dyn Forecaster, every: usize) -> Option<Self> {
        let State { values, weights } = forecaster.save();
        Some(Self { seen: forecaster.next_update()? - every, values, weights })
    }
}

/// How a forecaster comes to what tuning has learnt of a job's past.
enum Resumption {
    /// The stored state, as it is: the job is another simulation's.
    Stored,
    /// The stored state, and then the iterations that it has not seen.
    Onwards,
    /// From the trained weights, since the stored state knows the job's future, or another job.
    Again { first: usize },
}

impl Tuned {
    /// `learnt` is of the last of `jobs`.
    pub(crate) fn of(Learnt { seen, values, weights }: Learnt, jobs: &[Outline]) -> Option<Self> {
        Some(Self {
            format_version: FORMAT_VERSION,
            starts: jobs
                .iter()
                .map(|job| (job.signature.clone(), job.spans.scored().start))
                .collect(),
            signature: jobs.last()?.signature.clone(),
            seen,
            values,
            weights,
        })
    }

    pub(crate) fn files(tuned: Option<Self>, store: &Store) -> Result<Files, Error> {
        let json = tuned.as_ref().map(serde_json::to_vec).transpose();
        let json = json.map_err(|error| store.damaged(TUNED, error))?;
        Ok(vec![(WEIGHTS, tuned.and_then(|tuned| tuned.weights)), (TUNED, json)])
    }

    pub(crate) fn find(store: &Store) -> Result<Option<Self>, Error> {
        let tuned: Option<Self> = optional(store.get_versioned(TUNED, FORMAT_VERSION))?;
        let weights = optional(store.get(WEIGHTS))?.map(Vec::from);
        Ok(tuned.map(|tuned| Self { weights, ..tuned }))
    }

    /// The first position of a job that [`Self::resume`] learns from.
    pub(crate) fn first_needed(&self, job: &LoadedJob<'_>) -> usize {
        match self.resumption(job) {
            Resumption::Stored => job.past().len(),
            Resumption::Onwards => self.seen,
            Resumption::Again { first } => first.min(job.past().len()),
        }
    }

    /// Takes a forecaster as it was trained to where tuning stands after all of a job's past.
    pub(crate) fn resume(
        &self,
        forecaster: &mut dyn Forecaster,
        job: &LoadedJob<'_>,
        store: &Store,
    ) -> Result<(), Error> {
        let past: Past<'_> = job.past();
        let resumption = self.resumption(job);
        if let Resumption::Again { first } = resumption {
            forecaster.start_tuning(first);
        } else {
            let state = State { values: self.values.clone(), weights: self.weights.clone() };
            let files = if state.weights.is_some() { WEIGHTS } else { TUNED };
            forecaster.load(&state).map_err(|cause| store.damaged(files, cause))?;
        }
        if !matches!(resumption, Resumption::Stored) {
            forecaster.observe(past)?;
        }
        Ok(())
    }

    fn resumption(&self, job: &LoadedJob<'_>) -> Resumption {
        let signature = job.signature();
        match self.starts.get(&signature) {
            None => Resumption::Stored,
            Some(_) if signature == self.signature && job.past().len() >= self.seen => {
                Resumption::Onwards
            }
            Some(&first) => Resumption::Again { first },
        }
    }
}
