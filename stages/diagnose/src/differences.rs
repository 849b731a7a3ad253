//! What sets runs apart before they start: labels, configs, parameters and placements.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use smart_aggregate::port_groups;
use smart_dataset::TerminalId;

use crate::run::{StoredRun, label};

/// A run's setup as keys and values.
pub(crate) type Facts = BTreeMap<String, String>;

/// A key that is not the same in all runs.
#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    /// A label, a key of the network config, or `<workload>.<parameter>`.
    pub key: String,
    /// By run; none where it is not set.
    pub values: Vec<Option<String>>,
}

pub(crate) fn facts(run: &StoredRun) -> Facts {
    let mut facts = run.setup.settings.clone();
    facts.extend(run.entry.labels.clone());

    // A second job of one workload is told from the first by a prime.
    let mut labels = BTreeMap::new();
    let marked = run.jobs.iter().map(|job| (job.entry.job, job.label()));
    let planned = run.setup.jobs.iter().map(|job| (job.job, label(job.job, Some(&job.workload))));
    for (job, mut label) in BTreeMap::from_iter(planned.chain(marked)) {
        while labels.values().any(|taken| *taken == label) {
            label.push('′');
        }
        labels.insert(job, label);
    }
    facts.insert("jobs".to_owned(), Vec::from_iter(labels.values().cloned()).join(", "));

    for job in &run.setup.jobs {
        let label = &labels[&job.job];
        facts.insert(format!("{label}.ranks"), job.ranks.to_string());
        for (key, value) in &job.parameters {
            facts.insert(format!("{label}.{key}"), value.clone());
        }
    }
    let places = Places::of(run);
    for allocation in run.allocations() {
        let label = &labels[&allocation.job];
        facts.insert(format!("{label}.ranks"), allocation.terminals.len().to_string());
        facts.insert(format!("{label}.placement"), places.describe(allocation.terminals));
    }
    facts
}

/// By terminal, its group and its router.
struct Places(BTreeMap<TerminalId, (usize, u32)>);

impl Places {
    fn of(run: &StoredRun) -> Self {
        let ports = run.links.iter().zip(port_groups(&run.links));
        Self(
            ports
                .filter_map(|(link, group)| Some((link.terminal?, (group, link.router.0))))
                .collect(),
        )
    }

    fn describe(&self, terminals: &[TerminalId]) -> String {
        let distinct = BTreeSet::from_iter(terminals.iter().map(|terminal| terminal.0));
        let [first, last] = [distinct.first(), distinct.last()].map(|end| end.map_or(0, |&at| at));
        let mut words = if (last - first) as usize + 1 == distinct.len() {
            format!("contiguous from terminal {first}")
        } else {
            // Two random placements may spread alike, and are still not the same.
            let mark = terminals.iter().fold(0u16, |sum, at| sum.wrapping_mul(31) ^ at.0 as u16);
            format!("scattered #{mark:04x}")
        };
        let places = BTreeSet::from_iter(terminals.iter().filter_map(|at| self.0.get(at)));
        if !places.is_empty() {
            let groups = BTreeSet::from_iter(places.iter().map(|(group, _)| group));
            let counted =
                |count, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
            words += &format!(
                ", on {} in {}",
                counted(places.len(), "router"),
                counted(groups.len(), "group")
            );
        }
        words
    }
}

pub(crate) fn differences(runs: &[&Facts]) -> Vec<Difference> {
    let keys = BTreeSet::from_iter(runs.iter().flat_map(|facts| facts.keys()));
    let of_key = |key: &String| Difference {
        key: key.clone(),
        values: runs.iter().map(|facts| facts.get(key).cloned()).collect(),
    };
    // `jobs` says that a run lacks a job, so its parameters need not say so again.
    let lacks_job = |facts: &Facts, key: &str| {
        key.split_once('.').is_some_and(|(job, _)| {
            let ranks = format!("{job}.ranks");
            !facts.contains_key(&ranks) && runs.iter().any(|other| other.contains_key(&ranks))
        })
    };
    let differs = |difference: &Difference| {
        let values = runs.iter().zip(&difference.values);
        let values = values.filter(|(facts, _)| !lacks_job(facts, &difference.key));
        BTreeSet::from_iter(values.map(|(_, value)| value)).len() > 1
    };
    keys.into_iter().map(of_key).filter(differs).collect()
}
