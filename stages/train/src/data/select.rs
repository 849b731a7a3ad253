//! Which jobs of which runs a model is for.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use smart_core::{Error, JobId};
use smart_dataset::{Counter, Dataset, JobEntry, RunEntry};
use smart_learner::Kind;

/// The value of `--job`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum JobChoice {
    /// The job with that number in each run.
    Number(JobId),
    /// The jobs of that workload, whatever their numbers.
    Workload(String),
    /// In each run, the job that is most like one of this number and workload.
    Like(JobId, Option<String>),
}

impl From<String> for JobChoice {
    fn from(text: String) -> Self {
        text.parse().map_or(Self::Workload(text), |number| Self::Number(JobId(number)))
    }
}

impl fmt::Display for JobChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) | Self::Like(number, None) => number.fmt(f),
            Self::Workload(name) | Self::Like(_, Some(name)) => name.fmt(f),
        }
    }
}

/// The user's choice of data.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// None for the only job, or for the model's.
    pub job: Option<JobChoice>,
    /// Empty for every run.
    pub runs: Vec<String>,
}

/// One job of one run.
#[derive(Clone, Copy)]
pub(crate) struct Chosen<'a> {
    pub(crate) run: &'a RunEntry,
    pub(crate) job: &'a JobEntry,
}

impl Chosen<'_> {
    pub(crate) fn counters(&self) -> &[Counter] {
        self.run.sampling.as_ref().map_or(&[], |sampling| &sampling.counters)
    }

    /// The names among some counters' that its run lacks, with commas; none if it has all.
    pub(crate) fn lacking<'n>(&self, names: impl Iterator<Item = &'n String>) -> Option<String> {
        let present = self.run.counter_names();
        let lacking: Vec<&str> =
            names.map(String::as_str).filter(|n| !present.contains(n)).collect();
        (!lacking.is_empty()).then(|| lacking.join(", "))
    }
}

/// The counters that a kind of model reads in these jobs. A network of ports needs each in every
/// run. The linear predictor takes one that a run lacks for being as usual there.
pub(crate) fn counters_read(chosen: &[Chosen<'_>], kind: Kind) -> Vec<Counter> {
    let mut counters = shared_counters(chosen);
    if kind.reads_roll_ups_alone() {
        for counter in chosen.iter().flat_map(Chosen::counters) {
            if counters.iter().all(|known| known.name != counter.name) {
                counters.push(counter.clone());
            }
        }
    } else if !kind.needs_ports() {
        counters.clear();
    }
    counters
}

/// Refuses a test run that is not among the chosen, since a slip in its name would train on it.
pub(crate) fn check_test_runs(chosen: &[Chosen<'_>], test_runs: &[String]) -> Result<(), Error> {
    let mut names: Vec<&str> = chosen.iter().map(|job| job.run.name.as_str()).collect();
    names.dedup();
    match test_runs.iter().find(|name| !names.contains(&name.as_str())) {
        None => Ok(()),
        Some(unknown) => Err(Error::unfit(format!(
            "split.test_runs has {unknown}, but the runs with this job are {}",
            names.join(", ")
        ))),
    }
}

/// Names the runs in which the linear predictor does without some of its counters.
pub(crate) fn warn_of_lacking(chosen: &[Chosen<'_>], counters: &[String]) {
    for job in chosen {
        if let Some(lacking) = job.lacking(counters.iter()) {
            log::warn!("run {} lacks {lacking}, so it is forecast without", job.run.name);
        }
    }
}

/// The counters that all the runs have.
pub(crate) fn shared_counters(chosen: &[Chosen<'_>]) -> Vec<Counter> {
    let is_shared = |counter: &&Counter| chosen.iter().all(|job| job.counters().contains(counter));
    chosen.iter().take(1).flat_map(Chosen::counters).filter(is_shared).cloned().collect()
}

impl Selection {
    /// The chosen jobs; none if the choice is not clear.
    pub fn entries<'a>(&self, dataset: &'a Dataset) -> Vec<&'a JobEntry> {
        self.resolve(dataset).unwrap_or_default().into_iter().map(|chosen| chosen.job).collect()
    }

    /// The chosen jobs: at least one, and all of one workload.
    pub(crate) fn resolve<'a>(&self, dataset: &'a Dataset) -> Result<Vec<Chosen<'a>>, Error> {
        let refuse = |text: String| Err(Error::unfit(format!("{}: {text}", dataset.store)));
        let runs = &dataset.manifest.runs;
        if let Some(name) = self.runs.iter().find(|name| dataset.manifest.run(name).is_none()) {
            let names: Vec<&str> = runs.iter().map(|run| run.name.as_str()).collect();
            return refuse(format!("there is no run {name}; it has {}", names.join(", ")));
        }
        let wanted = BTreeSet::from_iter(&self.runs);
        let mut named = Vec::from_iter(wanted.iter().filter_map(|name| dataset.manifest.run(name)));
        if wanted.is_empty() {
            named.extend(runs);
        }
        let all: Vec<Chosen<'a>> = named
            .into_iter()
            .flat_map(|run| run.jobs.iter().map(move |job| Chosen { run, job }))
            .collect();
        let is_chosen = |&Chosen { run, job }: &Chosen<'_>| match &self.job {
            None => true,
            Some(JobChoice::Number(number)) => job.job == *number,
            Some(JobChoice::Workload(name)) => workload(job) == Some(name.to_lowercase()),
            Some(JobChoice::Like(number, name)) => {
                let likeness = |job| likeness(job, *number, name.as_deref());
                likeness(job) > 0 && run.jobs.iter().all(|other| likeness(other) <= likeness(job))
            }
        };
        let chosen: Vec<Chosen<'a>> = all.iter().copied().filter(is_chosen).collect();
        let workloads: BTreeSet<String> =
            chosen.iter().filter_map(|chosen| workload(chosen.job)).collect();
        match &self.job {
            Some(job) if chosen.is_empty() => {
                refuse(format!("there is no job {job}; {}", listed(&all)))
            }
            None if all.is_empty() || all.iter().any(|other| other.job.job != all[0].job.job) => {
                refuse(format!("choose a job with --job; {}", listed(&all)))
            }
            _ if workloads.len() > 1 => refuse(format!(
                "job {} is not the same workload in every run: {}. Give --job a workload's name, \
                 or pick runs with --run",
                chosen[0].job.job,
                listed(&chosen)
            )),
            _ => {
                let having = BTreeSet::from_iter(chosen.iter().map(|found| &found.run.name));
                match self.runs.iter().find(|name| !having.contains(name)) {
                    Some(name) => refuse(format!("run {name} lacks that job; {}", listed(&all))),
                    None => Ok(chosen),
                }
            }
        }
    }
}

/// One choice for each application of a dataset: by number where that is unambiguous.
pub fn jobs(dataset: &Dataset, runs: &[String]) -> Vec<Selection> {
    let wanted = BTreeSet::from_iter(runs);
    let runs = Vec::from_iter(wanted.into_iter().filter_map(|name| dataset.manifest.run(name)));
    let mut workloads = BTreeMap::new();
    let mut is_clear = true;
    for job in runs.iter().flat_map(|run| &run.jobs) {
        if let Some(name) = workload(job) {
            is_clear &= *workloads.entry(job.job).or_insert_with(|| name.clone()) == name;
        }
    }
    let choice = |job: &JobEntry| match workload(job) {
        Some(name) if !is_clear => JobChoice::Workload(name),
        _ => JobChoice::Number(job.job),
    };
    let mut having = BTreeMap::<JobChoice, Vec<String>>::new();
    for run in runs {
        for job in BTreeSet::from_iter(run.jobs.iter().map(choice)) {
            having.entry(job).or_default().push(run.name.clone());
        }
    }
    having.into_iter().map(|(job, runs)| Selection { job: Some(job), runs }).collect()
}

/// A workload's name counts for more than a number, and another name rules a job out.
fn likeness(job: &JobEntry, number: JobId, name: Option<&str>) -> u8 {
    match workload(job).zip(name).map(|(found, name)| found == name.to_lowercase()) {
        Some(false) => 0,
        same => 2 * u8::from(same.is_some()) + u8::from(job.job == number),
    }
}

fn workload(job: &JobEntry) -> Option<String> {
    job.workload.as_deref().map(str::to_lowercase)
}

fn listed(jobs: &[Chosen<'_>]) -> String {
    let describe = |&Chosen { run, job }: &Chosen<'_>| {
        let name = job.workload.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        format!("{} has job {}{name}", run.name, job.job)
    };
    let more = (jobs.len() > 12).then(|| "…".to_owned());
    jobs.iter().take(12).map(describe).chain(more).collect::<Vec<_>>().join(", ")
}
