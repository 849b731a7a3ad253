//! What sets runs apart before they start: labels, configs, parameters and placements.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use smart_aggregate::port_groups;
use smart_core::{JobId, TerminalId};

use crate::run::{Allocation, StoredRun, label};
use crate::words::counted;

/// A run's setup: by key, where it is known from and its value.
#[derive(Clone, Default)]
pub(crate) struct Facts(BTreeMap<String, (Source, String)>);

/// Of two that give one key, the later knows more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// The marks or the user's labels, which are never missing.
    Run,
    Topology,
    NetworkConfig,
    WorkloadFile,
}

impl Facts {
    fn set(&mut self, source: Source, key: impl Into<String>, value: impl ToString) {
        self.0.insert(key.into(), (source, value.to_string()));
    }

    pub(crate) fn all(&self) -> BTreeMap<String, String> {
        self.0.iter().map(|(key, (_, value))| (key.clone(), value.clone())).collect()
    }

    fn has(&self, source: Source) -> bool {
        source == Source::Run || self.0.values().any(|(known_from, _)| *known_from == source)
    }

    /// Gives a job's keys another job's label, with a prime if this run has that one already.
    pub(crate) fn rename(&mut self, from: &str, to: &str) {
        let to = primed(to.to_owned(), |label| self.0.contains_key(&format!("{label}.ranks")));
        let renamed = |(key, fact): (String, _)| match key.split_once('.') {
            Some((job, parameter)) if job == from => (format!("{to}.{parameter}"), fact),
            _ => (key, fact),
        };
        self.0 = std::mem::take(&mut self.0).into_iter().map(renamed).collect();
    }
}

/// A key that is not the same in all runs.
#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    /// A label, a key of the network config, or `<workload>.<parameter>`.
    pub key: String,
    /// By run; none where it is not set.
    pub values: Vec<Option<String>>,
}

pub(crate) fn facts(run: &StoredRun) -> Facts {
    let mut facts = Facts::default();
    for (key, value) in &run.setup.settings {
        facts.set(Source::NetworkConfig, key, value);
    }
    let places = Places::of(run);
    if let Some(kind) = places.kind(&run.allocations()) {
        facts.set(Source::Topology, "placement", kind);
    }
    for (key, value) in &run.entry.labels {
        facts.set(Source::Run, key, value);
    }

    let mut labels = BTreeMap::new();
    let marked = run.jobs.iter().map(|job| (job.entry.job, job.label()));
    let planned = run.setup.jobs.iter().map(|job| (job.job, label(job.job, Some(&job.workload))));
    for (job, label) in BTreeMap::from_iter(planned.chain(marked)) {
        let label = primed(label, |label| labels.values().any(|taken| taken == label));
        labels.insert(job, label);
    }
    let source = if run.setup.jobs.is_empty() { Source::Run } else { Source::WorkloadFile };
    facts.set(source, "jobs", Vec::from_iter(labels.values().cloned()).join(", "));

    for job in &run.setup.jobs {
        let label = &labels[&job.job];
        facts.set(Source::WorkloadFile, format!("{label}.ranks"), job.ranks);
        for (key, value) in &job.parameters {
            facts.set(Source::WorkloadFile, format!("{label}.{key}"), value);
        }
    }
    for allocation in run.allocations() {
        let label = &labels[&allocation.job];
        facts.set(Source::Run, format!("{label}.ranks"), allocation.terminals.len());
        facts.set(Source::Run, format!("{label}.placement"), placement(allocation.terminals));
        if let Some(spread) = places.spread(allocation.terminals) {
            facts.set(Source::Topology, format!("{label}.spread"), spread);
        }
    }
    facts
}

/// A second job of one workload is told from the first by a prime.
fn primed(mut label: String, is_taken: impl Fn(&str) -> bool) -> String {
    while is_taken(&label) {
        label.push('′');
    }
    label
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

    /// The largest unit that the jobs were dealt out in, as CODES's own allocation tool would call it.
    fn kind(&self, jobs: &[Allocation<'_>]) -> Option<&'static str> {
        let (mut routers, mut groups) = (BTreeMap::new(), BTreeMap::new());
        for (job, terminal) in
            jobs.iter().flat_map(|job| job.terminals.iter().map(move |it| (job.job, it)))
        {
            let &(group, router) = self.0.get(terminal)?;
            routers.entry(router as usize).or_insert_with(BTreeSet::new).insert(job);
            groups.entry(group).or_insert_with(BTreeSet::new).insert(job);
        }
        // A job may begin or end within a unit that it shares with the next.
        let is_whole = |units: &BTreeMap<usize, BTreeSet<JobId>>, size: usize| {
            let ranks: usize = jobs.iter().map(|job| job.terminals.len()).sum();
            let shared = units.values().filter(|jobs| jobs.len() > 1).count();
            shared < jobs.len() && units.len() < ranks.div_ceil(size.max(1)) + jobs.len()
        };
        let all_groups = BTreeSet::from_iter(self.0.values().map(|place| place.0)).len();
        let all_routers = BTreeSet::from_iter(self.0.values().map(|place| place.1)).len();
        // The background takes what is left, and a block may wrap around the machine's end.
        let is_background =
            |job: &&Allocation<'_>| job.workload.is_some_and(|it| it.starts_with("synthetic"));
        let is_block = |job: &Allocation<'_>| {
            let own = BTreeSet::from_iter(job.terminals);
            let next = self.0.keys().cycle().skip(1);
            self.0
                .keys()
                .zip(next)
                .filter(|(at, next)| own.contains(at) && !own.contains(next))
                .count()
                <= 1
        };
        Some(if jobs.iter().filter(|job| !is_background(job)).all(is_block) {
            "contiguous"
        } else if is_whole(&groups, self.0.len() / all_groups) {
            "groups"
        } else if is_whole(&routers, self.0.len() / all_routers) {
            "routers"
        } else {
            "nodes"
        })
    }

    fn spread(&self, terminals: &[TerminalId]) -> Option<String> {
        let places = BTreeSet::from_iter(terminals.iter().filter_map(|at| self.0.get(at)));
        let groups = BTreeSet::from_iter(places.iter().map(|(group, _)| group));
        let (routers, groups) = (counted(places.len(), "router"), counted(groups.len(), "group"));
        (!places.is_empty()).then(|| format!("{routers} in {groups}"))
    }
}

fn is_contiguous(terminals: &[TerminalId]) -> bool {
    let distinct = BTreeSet::from_iter(terminals.iter().map(|terminal| terminal.0));
    let [first, last] = [distinct.first(), distinct.last()].map(|end| end.map_or(0, |&at| at));
    (last - first) as usize + 1 == distinct.len()
}

fn placement(terminals: &[TerminalId]) -> String {
    if let Some(first) = terminals.iter().min().filter(|_| is_contiguous(terminals)) {
        return format!("contiguous from terminal {first}");
    }
    // Two random placements may spread alike, and are still not the same.
    let mark = terminals.iter().fold(0u16, |sum, at| sum.wrapping_mul(31) ^ at.0 as u16);
    format!("scattered #{mark:04x}")
}

pub(crate) fn differences(runs: &[&Facts]) -> Vec<Difference> {
    // `jobs` says that a run lacks a job, so its parameters need not say so again.
    let lacks_job = |facts: &Facts, key: &str| {
        key.split_once('.').is_some_and(|(job, _)| {
            let ranks = format!("{job}.ranks");
            !facts.0.contains_key(&ranks) && runs.iter().any(|other| other.0.contains_key(&ranks))
        })
    };
    let value = |facts: &Facts, key: &str| facts.0.get(key).map(|(_, value)| value.clone());
    let differs = |key: &&String| {
        // A run without the file that gives a key may well have the same value.
        let source = runs.iter().filter_map(|facts| facts.0.get(*key)).map(|fact| fact.0).max();
        let knows = |facts: &Facts| source.is_none_or(|source| facts.has(source));
        let telling = runs.iter().filter(|facts| knows(facts) && !lacks_job(facts, key));
        BTreeSet::from_iter(telling.map(|facts| value(facts, key))).len() > 1
    };
    let difference = |key: &String| Difference {
        key: key.clone(),
        values: runs.iter().map(|facts| value(facts, key)).collect(),
    };
    let keys = BTreeSet::from_iter(runs.iter().flat_map(|facts| facts.0.keys()));
    keys.into_iter().filter(differs).map(difference).collect()
}
