//! The rows of a table for the ridge, MEAN and LAST, which every model is scored beside.
//!
//! Each model brings its own ridge, fitted with its settings to its training runs. Two of those
//! share a row only if they forecast alike, so no model is set against another's ridge unawares.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use smart_core::JobId;
use smart_dataset::tables::errors::ScoredIteration;
use smart_tables::Scored;

/// The keys that a baseline depends on, with their values.
pub(super) type Keys = BTreeMap<&'static str, String>;

/// The value of `counters` for a ridge that reads none.
pub(super) const NO_COUNTERS: &str = "none";

/// One baseline's forecasts of one job, from one folder.
pub(super) struct Baseline {
    /// The name of the model that it was scored beside.
    pub(super) owner: String,
    pub(super) keys: Keys,
    /// At least one.
    pub(super) forecasts: Vec<ScoredIteration>,
}

type Job = (Arc<str>, JobId);

fn job(forecasts: &[ScoredIteration]) -> Job {
    (forecasts[0].run.clone(), forecasts[0].job)
}

/// Whether two lists are the same forecasts.
pub(super) fn are_alike(a: &[ScoredIteration], b: &[ScoredIteration]) -> bool {
    // Sums over several processes differ in their last digits.
    let is_same = |(a, b): (&ScoredIteration, &ScoredIteration)| {
        (a.iteration, a.horizon) == (b.iteration, b.horizon)
            && (a.predicted_ns - b.predicted_ns).abs() <= 1e-5 * a.predicted_ns
    };
    a.len() == b.len() && a.iter().zip(b).all(is_same)
}

/// The rows of the baseline `kind`. Where all agree on each job, or a model of that very kind
/// stands for them, they need no other name.
pub(super) fn rows(kind: &str, all: Vec<Baseline>, models: &[&Scored]) -> Vec<Scored> {
    // By name and job, the forecasts that have a row.
    let mut shown: BTreeMap<(String, Job), Vec<ScoredIteration>> = BTreeMap::new();
    for Scored { name, forecasts } in models {
        for of_job in forecasts.chunk_by(|a, b| (&a.run, a.job) == (&b.run, b.job)) {
            if *of_job[0].predictor == *kind {
                shown.insert((name.clone(), job(of_job)), of_job.to_vec());
            }
        }
    }
    let is_a_model = |baseline: &Baseline| {
        let mut of_job = shown.iter().filter(|((_, at), _)| *at == job(&baseline.forecasts));
        of_job.any(|(_, forecasts)| are_alike(forecasts, &baseline.forecasts))
    };
    let mut telling = telling_keys(&all);
    // MEAN and LAST learn nothing.
    telling.retain(|&key| kind == "ridge" || key == "model.horizon");
    let all = Vec::from_iter(all.into_iter().filter(|baseline| !is_a_model(baseline)));

    let mut rows = Vec::new();
    for Baseline { owner, keys, forecasts } in all {
        let mut name = kind.to_owned();
        for (key, value) in keys.iter().filter(|(key, _)| telling.contains(*key)) {
            // Reading counters is the usual thing.
            if *key != "counters" || value == NO_COUNTERS {
                name += &format!(" {key}={value}");
            }
        }
        let with_owner = format!("{name} of {owner}");
        for name in [name, with_owner] {
            let place = (name.clone(), job(&forecasts));
            match shown.get(&place) {
                Some(known) if are_alike(known, &forecasts) => break,
                Some(_) => continue,
                None => {
                    shown.insert(place, forecasts.clone());
                    rows.push(Scored { name, forecasts });
                    break;
                }
            }
        }
    }
    rows
}

/// The keys in which two baselines differ that forecast one job differently.
fn telling_keys(all: &[Baseline]) -> BTreeSet<&'static str> {
    let mut telling = BTreeSet::new();
    let mut distinct: BTreeMap<Job, Vec<&Baseline>> = BTreeMap::new();
    for baseline in all {
        let known = distinct.entry(job(&baseline.forecasts)).or_default();
        if known.iter().any(|other| are_alike(&other.forecasts, &baseline.forecasts)) {
            continue;
        }
        for other in &*known {
            let differing =
                baseline.keys.iter().filter(|&(key, value)| other.keys.get(key) != Some(value));
            telling.extend(differing.map(|(key, _)| *key));
        }
        known.push(baseline);
    }
    telling
}
