//! One job's slow episodes, and the jobs and links that went with them.

use std::collections::BTreeSet;

use serde::Serialize;
use smart_core::statistics::{mean, median};
use smart_core::{Error, JobId, Link, Nanos, Pace, RouterId, TerminalId};
use smart_dataset::Counter;

use crate::association::{FEWEST, Target};
use crate::baseline::Baseline;
use crate::co_runners::{self, is_alive};
use crate::episodes::{Episode, episodes};
use crate::load::{BUSY, STALLS, TRAFFIC};
use crate::period::{Period, period};
use crate::ports::{Bins, PortSeries, link_name, stalled_links};
use crate::ratio::Slowdown;
use crate::run::{Series, StoredRun};

const MAX_LINKS: usize = 10;
/// A job that starts or stops once leaves a shuffle little to tell. This share convinces anyway.
const CONVINCING_SHARE: f64 = 0.8;
/// Twice the margin of a 90 % interval, since each other job is a chance to be wrong.
const CO_RUNNER_MARGINS: f64 = 2.0;
/// A suspect goes with the episodes if its signal is so many deviations above its mean in them.
const EPISODE_DEVIATIONS: f64 = 0.5;

/// Why a job was slow, as far as correlation tells.
#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    /// The run's name.
    pub run: String,
    /// The job.
    pub job: JobId,
    /// Its application.
    pub workload: Option<String>,
    /// How many iterations were simulated.
    pub iterations: usize,
    /// Their median. An iteration's time is the mean over the ranks.
    pub median_ns: Nanos,
    /// What slowness is measured against: the median, or a clearly faster pace that the job kept.
    pub baseline_ns: Nanos,
    /// If the job is slow for most of its run, the number of iterations that had the baseline's pace.
    pub fast_iterations: Option<usize>,
    /// The duration beyond which one is slow.
    pub threshold_ns: Nanos,
    /// How many are.
    pub slow_iterations: usize,
    /// The time of all its iterations together.
    pub total_ns: Nanos,
    /// What its episodes took beyond the baseline. Where that is a faster pace than the median,
    /// every iteration after the first counts.
    pub lost_ns: Nanos,
    /// The slow episodes, by the time that they lost.
    pub episodes: Vec<Episode>,
    /// The fixed period at which slow iterations come, if they do.
    pub period: Option<Period>,
    /// The other jobs that stand out, the strongest first.
    pub jobs: Vec<SuspectJob>,
    /// The links that stand out, the strongest first.
    pub links: Vec<SuspectLink>,
    /// In a run without samples, the links that were stalled longest by the link statistics.
    pub stalled_links: Vec<StalledLink>,
    /// The counter that the links were judged by.
    pub counter: Option<String>,
    /// The share of the iteration time's variance that all those account for.
    pub explained: f64,
    /// What could not be looked at, in sentences.
    pub notes: Vec<String>,
}

/// Another job.
#[derive(Clone, Debug, Serialize)]
pub struct SuspectJob {
    /// None for the terminals that no known job has.
    pub job: Option<JobId>,
    /// Its application.
    pub workload: Option<String>,
    /// The share of the variance that it accounts for alone.
    pub share: f64,
    /// The mean iteration time while it is active, over that while it is not.
    pub slowdown: f64,
    /// `traffic` to its terminals, or that it is `alive`.
    pub evidence: &'static str,
    /// Whether it is more active in the slow episodes; none without any.
    pub in_episodes: Option<bool>,
    #[serde(skip)]
    signal: Vec<f32>,
}

/// A router's port.
#[derive(Clone, Debug, Serialize)]
pub struct SuspectLink {
    /// The router.
    pub router: RouterId,
    /// The port.
    pub port: u32,
    /// What it leads to.
    pub kind: &'static str,
    /// The correlation of its stalls with the iteration time.
    pub score: f64,
    /// The router at its other end.
    pub peer_router: Option<RouterId>,
    /// As in `router 34 → 32, local`.
    pub name: String,
    /// What the run's tables call the port.
    pub port_name: String,
    #[serde(skip)]
    signal: Vec<f32>,
}

/// A link whose buffers were often full.
#[derive(Clone, Debug, Serialize)]
pub struct StalledLink {
    /// As in `router 34 → 32, local`.
    pub name: String,
    /// The share of the run for which they were.
    pub stalled_share: f64,
    /// Whether the job has a rank on the router at either end.
    pub is_near: bool,
}

impl SuspectJob {
    /// What sentences call it.
    pub fn name(&self) -> String {
        let unknown = || "the terminals of no known job".to_owned();
        self.job.map_or_else(unknown, |job| job.name(self.workload.as_deref()))
    }
}

/// Looks into one of a run's jobs. It reads marks, samples and the allocation, and no schedule.
pub fn explain(run: &StoredRun, job: &Series) -> Result<Explanation, Error> {
    job.check_clock(run)?;
    let baseline = Baseline::of(&job.durations_ns, &co_runners::quietest_ns(run, job));
    let episodes = episodes(job, &baseline);
    let after_start_up = &job.durations_ns[usize::from(job.numbers[0] == 0)..];
    let lost_ns = match baseline.fast_iterations {
        Some(_) => after_start_up.iter().filter(|&&ns| ns > 0.0).map(|ns| ns - baseline.ns).sum(),
        None => episodes.iter().fold(0.0, |sum, episode| sum + episode.lost_ns),
    };
    let length = |episode: &Episode| (episode.last - episode.first) as usize + 1;
    let mut explanation = Explanation {
        run: run.entry.name.clone(),
        job: job.entry.job,
        workload: job.entry.workload.clone(),
        iterations: job.numbers.len(),
        median_ns: median(&job.durations_ns),
        baseline_ns: baseline.ns,
        fast_iterations: baseline.fast_iterations,
        threshold_ns: baseline.threshold_ns,
        lost_ns,
        slow_iterations: episodes.iter().map(length).sum(),
        total_ns: job.durations_ns.iter().sum(),
        episodes,
        period: period(job),
        jobs: Vec::new(),
        links: Vec::new(),
        stalled_links: most_stalled(run, job),
        counter: None,
        explained: 0.0,
        notes: Vec::new(),
    };

    let mut bins = Bins::of(job, run.links.len());
    let counters = counters(run);
    let mut ports = if counters.is_empty() { Vec::new() } else { bins.read(run, job, &counters)? };
    if ports.is_empty() || bins.len() < FEWEST {
        (bins, ports) = (Bins::of(job, 0), Vec::new());
        let cause = match run.entry.sampling {
            None => "The run has no port samples",
            Some(_) => "Too few of its iterations have port samples",
        };
        explanation
            .notes
            .push(format!("{cause}, so links and jobs without marks cannot be judged."));
    }
    if bins.len() < FEWEST {
        explanation.notes = vec![format!("Suspects need more than {FEWEST} iterations.")];
        return Ok(explanation);
    }

    let durations_ns = bins.pool(|at| job.durations_ns[at]);
    let slow = bins.pool(|at| (job.durations_ns[at] > explanation.threshold_ns).into());
    let inquiry = Inquiry { run, job, bins, target: Target::of(&durations_ns), durations_ns, slow };
    explanation.notes.extend(inquiry.unseen());
    explanation.jobs = inquiry.by_co_runners();
    if let Some(traffic) = ports.first() {
        explanation.jobs.extend(inquiry.by_traffic(traffic));
    }
    explanation.jobs.sort_by(|a, b| b.share.total_cmp(&a.share));
    let mut named = BTreeSet::new();
    explanation.jobs.retain(|suspect| named.insert(suspect.job));

    for (counter, stalls) in counters.iter().zip(&ports).skip(usize::from(counters.len() > 1)) {
        explanation.links = inquiry.by_stalls(stalls);
        if !explanation.links.is_empty() {
            explanation.counter = Some(counter.name.clone());
            break;
        }
    }
    let of_jobs = explanation.jobs.iter().map(|suspect| &suspect.signal[..]);
    let of_links = explanation.links.iter().map(|suspect| &suspect.signal[..]);
    explanation.explained = inquiry.target.explained(of_jobs.chain(of_links));
    Ok(explanation)
}

fn most_stalled(run: &StoredRun, job: &Series) -> Vec<StalledLink> {
    let own = BTreeSet::from_iter(&job.terminals);
    let has_rank = |link: &&Link| link.terminal.is_some_and(|terminal| own.contains(&terminal));
    let routers = BTreeSet::from_iter(run.links.iter().filter(has_rank).map(|link| link.router));
    let mut links = stalled_links(run);
    links.retain(|&(_, share)| share > 0.0);
    links.sort_by(|a, b| b.1.total_cmp(&a.1));
    let describe = |(link, stalled_share): (Link, f64)| StalledLink {
        name: link_name(&link, &run.entry.names),
        stalled_share,
        is_near: routers.contains(&link.router)
            || link.peer.is_some_and(|it| routers.contains(&it.0)),
    };
    links.into_iter().take(MAX_LINKS).map(describe).collect()
}

/// First what stands for traffic, and then what may stand for stalls, the best first.
fn counters(run: &StoredRun) -> Vec<Counter> {
    let all = run.entry.sampling.as_ref().map_or(&[][..], |sampling| &sampling.counters);
    let named = |name: &str| all.iter().find(|counter| counter.name == name);
    let mut stalls = Vec::from_iter([STALLS, BUSY].into_iter().filter_map(named));
    if stalls.is_empty() {
        stalls.extend(all.iter().filter(|counter| counter.name != TRAFFIC).take(2));
    }
    named(TRAFFIC).or(all.first()).into_iter().chain(stalls).cloned().collect()
}

struct Inquiry<'a> {
    run: &'a StoredRun,
    job: &'a Series,
    bins: Bins,
    /// By bin.
    durations_ns: Vec<Nanos>,
    /// By bin, the share of its iterations that are slow.
    slow: Vec<f64>,
    target: Target,
}

impl Inquiry<'_> {
    /// What this run cannot show, in sentences.
    fn unseen(&self) -> Vec<String> {
        let mut notes = Vec::new();
        let mut constant = Vec::new();
        for other in self.run.jobs.iter().filter(|other| other.entry.job != self.job.entry.job) {
            let without = is_alive(self.run, self.job, other).into_iter().filter(|is| !is).count();
            if without < co_runners::FEWEST {
                constant.push(other.entry.job.name(other.entry.workload.as_deref()));
            }
        }
        let others = match &constant[..] {
            [] => None,
            [one] => Some(one.clone()),
            many => Some(format!("{} other jobs", many.len())),
        };
        notes.extend(others.map(|others| {
            format!(
                "It never ran without {others}, so what that costs it all the time is not in these \
                 figures; `smart compare` with a run of it alone shows that."
            )
        }));
        if self.job.left_out > 0 {
            notes.push(format!(
                "The run is shortened: {} iterations are left out, since this job or another was \
                 skipped.",
                self.job.left_out
            ));
        }
        notes
    }

    /// The jobs with marks without which the job is faster.
    fn by_co_runners(&self) -> Vec<SuspectJob> {
        let mut suspects = Vec::new();
        for other in self.run.jobs.iter().filter(|other| other.entry.job != self.job.entry.job) {
            let is_alive = is_alive(self.run, self.job, other);
            let signal = narrowed(self.bins.pool(|at| is_alive[at].into()));
            let [with, without] = self.split(&signal);
            if with.len().min(without.len()) >= co_runners::FEWEST
                && self.target.matters(self.target.correlation(&signal))
                && Slowdown::of(Pace::of(&with), Pace::of(&without))
                    .exceeds_margins(CO_RUNNER_MARGINS)
            {
                let workload = other.entry.workload.as_deref();
                suspects.push(self.suspect(Some(other.entry.job), workload, "alive", signal));
            }
        }
        suspects
    }

    /// The jobs whose terminals get more traffic while the job is slow.
    fn by_traffic(&self, traffic: &PortSeries) -> Vec<SuspectJob> {
        let allocations = self.run.allocations();
        let victim = BTreeSet::from_iter(&self.job.terminals);
        let known = BTreeSet::from_iter(allocations.iter().flat_map(|job| job.terminals));
        let signal_of = |is_its: &dyn Fn(&TerminalId) -> bool| {
            let is_its =
                |link: &Link| link.terminal.is_some_and(|at| is_its(&at) && !victim.contains(&at));
            let mut sums = vec![0.0; self.bins.len()];
            for (_, series) in self.run.links.iter().zip(traffic).filter(|(link, _)| is_its(link)) {
                sums.iter_mut().zip(series).for_each(|(sum, value)| *sum += value);
            }
            sums
        };

        let mut owners = vec![(None, None)];
        let mut signals = vec![signal_of(&|terminal| !known.contains(terminal))];
        for other in allocations.iter().filter(|other| other.job != self.job.entry.job) {
            let terminals = BTreeSet::from_iter(other.terminals);
            owners.push((Some(other.job), other.workload));
            signals.push(signal_of(&|terminal| terminals.contains(terminal)));
        }
        let standing_out = self.target.standing_out(&signals);

        let mut suspects = Vec::new();
        for (((job, workload), signal), stands_out) in
            owners.into_iter().zip(signals).zip(standing_out)
        {
            let correlation = self.target.correlation(&signal);
            if stands_out
                || correlation >= CONVINCING_SHARE.sqrt() && self.target.matters(correlation)
            {
                suspects.push(self.suspect(job, workload, "traffic", signal));
            }
        }
        suspects
    }

    fn by_stalls(&self, stalls: &PortSeries) -> Vec<SuspectLink> {
        let ports = self.run.links.iter().zip(stalls).zip(self.target.standing_out(stalls));
        let suspect = |((link, signal), _): ((&Link, &Vec<f32>), bool)| SuspectLink {
            router: link.router,
            port: link.port,
            kind: link.kind.name(),
            score: self.target.correlation(signal),
            peer_router: link.peer.map(|(router, _)| router),
            name: link_name(link, &self.run.entry.names),
            port_name: self.run.entry.names.port(link.router, link.port),
            signal: signal.clone(),
        };
        let mut suspects = Vec::from_iter(ports.filter(|(_, stands_out)| *stands_out).map(suspect));
        suspects.sort_by(|a, b| b.score.total_cmp(&a.score));
        suspects.truncate(MAX_LINKS);
        suspects
    }

    fn suspect(
        &self,
        job: Option<JobId>,
        workload: Option<&str>,
        evidence: &'static str,
        signal: Vec<f32>,
    ) -> SuspectJob {
        let [active, quiet] = self.split(&signal).map(|durations| mean(durations.into_iter()));
        SuspectJob {
            job,
            workload: workload.map(str::to_owned),
            share: self.target.correlation(&signal).powi(2),
            slowdown: active / quiet,
            evidence,
            in_episodes: self.rises_in_episodes(&signal),
            signal,
        }
    }

    fn rises_in_episodes(&self, signal: &[f32]) -> Option<bool> {
        let values = signal.iter().map(|&value| f64::from(value));
        let usual = mean(values.clone());
        let deviation = mean(values.clone().map(|value| (value - usual).powi(2))).sqrt();
        let rise: f64 = values.zip(&self.slow).map(|(value, slow)| (value - usual) * slow).sum();
        let slow: f64 = self.slow.iter().sum();
        (slow > 0.0).then(|| rise / slow >= EPISODE_DEVIATIONS * deviation)
    }

    /// The durations while a signal is above its mean, and the others.
    fn split(&self, signal: &[f32]) -> [Vec<Nanos>; 2] {
        let usual = mean(signal.iter().map(|&value| value.into()));
        [true, false].map(|is_high| {
            let bins = self.durations_ns.iter().zip(signal);
            bins.filter(|&(_, &value)| (f64::from(value) > usual) == is_high)
                .map(|(&ns, _)| ns)
                .collect()
        })
    }
}

fn narrowed(values: Vec<f64>) -> Vec<f32> {
    values.into_iter().map(|value| value as f32).collect()
}
