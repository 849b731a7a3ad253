//! Runs side by side, with their jobs matched by workload.

use std::collections::BTreeMap;

use serde::Serialize;
use smart_core::statistics::interpolated_quantile;
use smart_core::{Error, JobId, Nanos, Pace, pace_beside_all};

use crate::co_runners::{Census, CoRunners};
use crate::differences::{Difference, Facts, differences, facts};
use crate::groups::Grouping;
use crate::load::{ClassLoad, loads};
use crate::ratio::Slowdown;
use crate::run::{Series, StoredRun};

/// What a comparison needs of a run. It is small, so a campaign's runs are read one at a time.
#[derive(Clone)]
pub struct RunSummary {
    name: String,
    facts: Facts,
    jobs: Vec<JobSummary>,
}

#[derive(Clone)]
struct JobSummary {
    /// What it is matched by.
    label: String,
    has_name: bool,
    ranks: usize,
    figures: Compared,
}

/// Several runs.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// In the order of their first jobs.
    pub workloads: Vec<Workload>,
    /// In the order given.
    pub runs: Vec<RunLabels>,
    /// What is not the same in their setups.
    pub differences: Vec<Difference>,
    /// Their groups, where labels were asked for.
    #[serde(flatten)]
    pub grouping: Option<Grouping>,
}

/// A run, and what sets it apart.
#[derive(Clone, Debug, Serialize)]
pub struct RunLabels {
    /// Its name.
    pub run: String,
    /// Its value of each key that differs.
    pub labels: BTreeMap<String, String>,
    /// Its value of every key.
    #[serde(skip)]
    pub all_labels: BTreeMap<String, String>,
}

/// One application in every run that has it.
#[derive(Clone, Debug, Serialize)]
pub struct Workload {
    /// Its name, or `job N` where it has none.
    pub workload: String,
    /// The first is the base of the others.
    pub runs: Vec<Compared>,
}

/// One job of one run. An iteration's time is the mean over the ranks.
#[derive(Clone, Debug, Serialize)]
pub struct Compared {
    /// The run's name.
    pub run: String,
    /// The job's number there.
    pub job: JobId,
    /// How many iterations were simulated.
    pub iterations: usize,
    /// How many more are left out, since this job or another was skipped.
    pub left_out: usize,
    /// Their mean.
    pub mean_ns: Nanos,
    /// The mean of those while all jobs ran, without the first.
    pub pace_ns: Nanos,
    /// Their median.
    pub median_ns: Nanos,
    /// Their 95th percentile.
    pub p95_ns: Nanos,
    /// Against the first run.
    #[serde(flatten)]
    pub slowdown: Slowdown,
    /// Its iterations by which other jobs were alive, the fewest first.
    #[serde(rename = "companies")]
    pub co_runner_sets: Vec<CoRunners>,
    /// The network while it ran.
    pub links: Vec<ClassLoad>,
    /// The position of its run among those compared.
    #[serde(skip)]
    pub position: usize,
    /// Whether the others are set against it.
    #[serde(skip)]
    pub is_base: bool,
    /// Whether its co-runners, or its base's, changed while it ran.
    #[serde(skip)]
    #[serde(rename = "company_changes")]
    pub(crate) co_runners_change: bool,
    /// Its own count of iterations or its base's, whichever is lower.
    #[serde(skip)]
    pub(crate) fewest_iterations: usize,
    #[serde(skip)]
    pace: Pace,
}

impl RunSummary {
    /// Reads the run's roll-ups.
    pub fn of(run: &StoredRun) -> Result<Self, Error> {
        let census = Census::of(run);
        let jobs = run.jobs.iter().map(|job| {
            Ok(JobSummary {
                label: job.label(),
                has_name: job.entry.workload.is_some(),
                ranks: job.entry.ranks,
                figures: Compared::of(run, job, &census)?,
            })
        });
        Ok(Self {
            name: run.entry.name.clone(),
            facts: facts(run),
            jobs: jobs.collect::<Result<_, Error>>()?,
        })
    }

    /// A job without a name takes that of the first job elsewhere with its number and its size.
    fn named_after(&self, runs: &[Self]) -> Self {
        let mut named = self.clone();
        for job in self.jobs.iter().filter(|job| !job.has_name) {
            let is_like = |other: &&JobSummary| {
                other.has_name && (other.figures.job, other.ranks) == (job.figures.job, job.ranks)
            };
            if let Some(like) = runs.iter().flat_map(|run| &run.jobs).find(is_like) {
                named.rename(&job.label, &like.label);
            }
        }
        named
    }

    fn rename(&mut self, from: &str, to: &str) {
        let rename = |label: &mut String| {
            if label == from {
                to.clone_into(label);
            }
        };
        self.facts.rename(from, to);
        for job in &mut self.jobs {
            rename(&mut job.label);
            for set in &mut job.figures.co_runner_sets {
                set.alive.iter_mut().for_each(rename);
                set.alive.sort_unstable();
            }
        }
    }
}

impl Compared {
    fn of(run: &StoredRun, job: &Series, census: &Census) -> Result<Self, Error> {
        job.check_clock(run)?;
        let pace = Pace::of(&job.durations_ns);
        let first_end_ns = run.jobs.iter().map(Series::end_ns).fold(f64::INFINITY, f64::min);
        let beside_all = pace_beside_all(&job.ends_ns, first_end_ns).filter(|_| job.left_out == 0);
        let mut sorted = job.durations_ns.clone();
        sorted.sort_unstable_by(f64::total_cmp);
        Ok(Self {
            run: run.entry.name.clone(),
            job: job.entry.job,
            iterations: sorted.len(),
            left_out: job.left_out,
            fewest_iterations: sorted.len(),
            mean_ns: pace.mean_ns,
            pace_ns: beside_all.unwrap_or(pace.mean_ns),
            median_ns: interpolated_quantile(&sorted, 0.5),
            p95_ns: interpolated_quantile(&sorted, 0.95),
            slowdown: Slowdown::NONE,
            co_runner_sets: census.co_runner_sets(job),
            links: loads(run, job)?,
            position: 0,
            is_base: true,
            co_runners_change: false,
            pace,
        })
    }

    fn set_against(&mut self, base: &Self) {
        self.is_base = false;
        self.fewest_iterations = self.iterations.min(base.iterations);
        self.co_runners_change = self.co_runner_sets.len() > 1 || base.co_runner_sets.len() > 1;
        self.slowdown = Slowdown::of(self.pace, base.pace);
        for set in &mut self.co_runner_sets {
            let same = base.co_runner_sets.iter().find(|other| other.alive == set.alive);
            set.against_first = same.map(|same| Slowdown::of(set.pace, same.pace));
        }
        for load in &mut self.links {
            if let Some(same) = base.links.iter().find(|other| other.class == load.class) {
                load.set_against(same);
            }
        }
    }
}

/// Sets each job against the same workload in the first run that has it.
///
/// Where runs have several jobs of one workload, the nth meets the nth.
pub fn compare(runs: &[RunSummary]) -> Comparison {
    let mut runs = Vec::from_iter(runs.iter().map(|run| run.named_after(runs)));
    let mut workloads = Vec::<Workload>::new();
    for (position, run) in runs.iter_mut().enumerate() {
        for JobSummary { label, figures, .. } in run.jobs.drain(..) {
            let mut job = Compared { position, ..figures };
            let Some(known) = workloads.iter_mut().find(|known| known.workload == label) else {
                workloads.push(Workload { workload: label, runs: vec![job] });
                continue;
            };
            let bases = Vec::from_iter(known.runs.iter().filter(|other| other.is_base));
            let earlier = known.runs.iter().filter(|other| other.position == position).count();
            if bases[0].position != position {
                job.set_against(bases.get(earlier).unwrap_or(&bases[0]));
            }
            known.runs.push(job);
        }
    }

    let differences = differences(&Vec::from_iter(runs.iter().map(|run| &run.facts)));
    let labelled = |(at, run): (usize, &RunSummary)| {
        let label = |of: &Difference| Some((of.key.clone(), of.values[at].clone()?));
        let labels = differences.iter().filter_map(label).collect();
        RunLabels { run: run.name.clone(), labels, all_labels: run.facts.all() }
    };
    Comparison {
        workloads,
        runs: runs.iter().enumerate().map(labelled).collect(),
        differences,
        grouping: None,
    }
}
