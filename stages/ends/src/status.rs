//! Where a run stands, and when its jobs will end.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use smart_core::{Error, JobId, LinkClass, Nanos, STATS};
use smart_dataset::tables::aggregates::Sampled;
use smart_forecast::ends::{Change, MAX_JOBS, Outlook, RunningJob, Timeline};
use smart_ingest::{Case, Run};

use crate::references::{Identity, References};

/// With fewer iterations, a job's interval is little more than a guess.
const FEW: usize = 5;

/// A run at one moment.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Status {
    /// The end of the newest iteration of any job, in simulated time.
    pub now_ns: Nanos,
    /// Whether every job has done what was planned.
    pub ended: bool,
    /// The jobs that write marks.
    pub jobs: Vec<JobStatus>,
    /// What the forecasts cannot know, in sentences.
    pub notes: Vec<String>,
}

/// One job.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct JobStatus {
    /// Its number.
    pub job: JobId,
    /// The application's name.
    pub workload: Option<String>,
    /// The iterations that all its ranks have finished.
    pub done: u32,
    /// The iterations that it is to do.
    pub planned: Option<u32>,
    /// When its last rank ends, in simulated time. None without a plan or a pace, and where only
    /// the bounds can be told.
    pub end_ns: Option<Nanos>,
    /// The lower bound of the 90 % interval.
    pub low_ns: Option<Nanos>,
    /// The upper bound.
    pub high_ns: Option<Nanos>,
    /// Where iterations were skipped, when it would have ended without that. The bounds hold this
    /// too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub full_end_ns: Option<Nanos>,
    /// The latest step in its pace.
    pub pace_change: Option<Change>,
    /// The earlier runs whose paces were used for it.
    pub lent_by: Vec<String>,
    /// The network during its newest sampled iteration, where that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<NetworkStatus>,
}

/// The network during one iteration.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NetworkStatus {
    /// The iteration.
    pub iteration: u32,
    /// By class of links and by counter, the mean of a port's samples.
    pub means: BTreeMap<&'static str, BTreeMap<String, f32>>,
}

impl JobStatus {
    /// What sentences call it.
    pub fn name(&self) -> String {
        self.job.name(self.workload.as_deref())
    }
}

/// What is known of a run, besides its jobs' timelines.
pub(crate) struct Setting<'a> {
    pub(crate) run: &'a Run,
    pub(crate) case: &'a Case,
    pub(crate) references: &'a References,
    /// By a job's number or workload, the iterations that the user says it will do.
    pub(crate) iterations: &'a [(String, u32)],
    /// By job and iteration.
    pub(crate) roll_ups: BTreeMap<JobId, &'a BTreeMap<u32, Vec<f32>>>,
    pub(crate) shows_network: bool,
}

impl Setting<'_> {
    pub(crate) fn identity(&self, job: JobId, ranks: usize) -> Identity {
        let workload = self.run.workloads.get(&job).map(|workload| workload.name.as_str());
        let ports = self.run.topology.as_ref().map_or(0, |topology| topology.links().len());
        Identity::new(job, workload, ranks, ports, &self.case.setup)
    }

    /// Refuses a count for a job that the run does not have. `marked` are those with marks.
    pub(crate) fn check_names(&self, marked: impl Iterator<Item = JobId>) -> Result<(), Error> {
        let all: BTreeSet<JobId> = marked.chain(self.run.workloads.keys().copied()).collect();
        let is_stray = |(key, _): &&(String, u32)| !all.iter().any(|&job| self.is_called(job, key));
        let Some((key, _)) = self.iterations.iter().find(is_stray) else { return Ok(()) };
        let names = all.iter().map(|&job| job.name(self.identity(job, 0).workload.as_deref()));
        let names = Vec::from_iter(names).join(", ");
        Err(Error::bad_input(format!("there is no job {key}; the run has {names}"))
            .at("--iterations"))
    }

    fn is_called(&self, job: JobId, key: &str) -> bool {
        let workload = self.run.workloads.get(&job);
        key == job.to_string()
            || workload.is_some_and(|known| known.name.to_lowercase() == key.to_lowercase())
    }

    /// The iterations that a job's parameters plan.
    fn written(&self, job: JobId) -> Option<u32> {
        self.case.setup.job(job)?.iterations
    }

    /// The iterations that the user says it will do.
    fn given(&self, job: JobId) -> Option<u32> {
        self.iterations
            .iter()
            .rev()
            .find(|(key, _)| self.is_called(job, key))
            .map(|&(_, count)| count)
    }

    /// Forecasts from the `timelines`, which it borrows and puts back.
    pub(crate) fn status(
        &self,
        timelines: &mut BTreeMap<JobId, Timeline>,
    ) -> Result<Status, Error> {
        // A job that is still in its first iteration is a co-runner already.
        let is_planned = |job: &&JobId| self.given(**job).or(self.written(**job)).is_some();
        let ids: BTreeSet<JobId> =
            timelines.keys().chain(self.run.workloads.keys().filter(is_planned)).copied().collect();
        if ids.len() > MAX_JOBS {
            let cause =
                format!("it has {} jobs; ends are forecast for up to {MAX_JOBS}", ids.len());
            return Err(Error::bad_input(cause).at(&self.run.source));
        }

        let take = |id: &JobId| {
            let timeline =
                timelines.remove(id).unwrap_or_else(|| Timeline::new(format!("job {id}")));
            let declared = self.run.workloads.get(id).and_then(|workload| workload.ranks);
            let ranks = Some(timeline.ranks()).filter(|&ranks| ranks > 0).or(declared).unwrap_or(1);
            RunningJob::new(timeline, ranks)
        };
        let mut jobs: Vec<RunningJob> = ids.iter().map(take).collect();
        let status = self.forecast(&ids, &mut jobs);
        timelines.extend(
            ids.into_iter()
                .zip(jobs)
                .map(|(id, job)| (id, job.timeline))
                .filter(|(_, timeline)| timeline.done() > 0),
        );
        status
    }

    fn forecast(&self, ids: &BTreeSet<JobId>, jobs: &mut [RunningJob]) -> Result<Status, Error> {
        let mut notes = Vec::new();
        let mut statuses = Vec::new();
        for (&id, job) in ids.iter().zip(&mut *jobs) {
            statuses.push(self.prepare(id, job, &mut notes)?);
        }

        let outlook = Outlook::of(jobs);
        for (index, (job, status)) in jobs.iter().zip(&mut statuses).enumerate() {
            let name = status.name();
            let Some(end) = outlook.end(index) else {
                notes.push(match job.planned {
                    None => format!("How many iterations {name} will do is unknown; say it with --iterations {}=N.", status.job),
                    Some(_) if !job.timeline.past().is_empty() => format!("The clock of {name} is coarser than an iteration, and has hardly moved yet."),
                    Some(_) => format!("Nothing shows the pace of {name} yet, so it is taken to outlast the others."),
                });
                continue;
            };
            let full = outlook.end_in_full(index);
            status.end_ns = Some(end.ns).filter(|_| !end.alone_is_unknown);
            status.low_ns = Some(full.map_or(end.low_ns, |full| full.low_ns.min(end.low_ns)));
            status.high_ns = Some(full.map_or(end.high_ns, |full| full.high_ns.max(end.high_ns)));
            status.full_end_ns = full.filter(|full| !full.alone_is_unknown).map(|full| full.ns);
            if outlook.is_silent(index) {
                notes.push(format!(
                    "The marks of {name} have stopped while others go on. Its end holds if they \
                     only lag; the upper bound is for a job that goes on now."
                ));
            }
            if end.alone_is_unknown || full.is_some_and(|full| full.alone_is_unknown) {
                notes.push(format!(
                    "Only bounds are known for {name}: it outlasts another job, and its pace alone is \
                     unknown. Give --past a dataset of a run in which it ran alone, or ask again once \
                     it has run alone for a few iterations."
                ));
            }
            if !job.has_ended() && job.timeline.past().len() < FEW {
                notes.push(format!(
                    "The end of {name} rests on fewer than {FEW} of its iterations."
                ));
            }
        }
        if jobs.iter().any(|job| job.timeline.is_shortened()) {
            let note = "This run skipped iterations, so its ends are not those of a full simulation. \
                        Each interval holds both.";
            notes.push(note.to_owned());
        }
        Ok(Status {
            now_ns: jobs.iter().map(|job| job.timeline.last_mark_ns()).fold(0.0, f64::max),
            ended: !jobs.is_empty() && jobs.iter().all(RunningJob::has_ended),
            jobs: statuses,
            notes,
        })
    }

    /// Gives a job its plan and its prior, and returns its status without an end.
    fn prepare(
        &self,
        id: JobId,
        job: &mut RunningJob,
        notes: &mut Vec<String>,
    ) -> Result<JobStatus, Error> {
        let identity = self.identity(id, job.ranks);
        let name = id.name(identity.workload.as_deref());
        let done = job.timeline.done();
        let declared = self.run.workloads.get(&id).and_then(|workload| workload.ranks);
        if let Some(declared) = declared.filter(|&declared| declared > job.ranks) {
            notes.push(format!("Only {} of the {declared} ranks of {name} have marks.", job.ranks));
        }
        if let Some(file) = self.case.unreadable.get(&id) {
            notes.push(format!("{file} is cut, or is no JSON with `jobs.cfg`."));
        }
        job.planned = match (self.given(id), self.written(id)) {
            (Some(given), _) if given < done => {
                let cause = format!("{name} has finished {done} iterations, more than {given}");
                return Err(Error::bad_input(cause).at("--iterations"));
            }
            (None, Some(written)) if written < done => {
                notes.push(format!(
                    "The parameters of {name} plan {written} iterations, but it has done {done}."
                ));
                None
            }
            (given, written) => given.or(written),
        };

        let (prior, lent_by) = self.references.prior(&identity, None);
        job.prior = prior;
        let sampled = self.sampled(id);
        if let Some(model) =
            self.references.model(&identity).filter(|_| !job.timeline.past().is_empty())
        {
            job.next_ns = model.next_ns(job.timeline.past(), sampled.as_ref())?;
        }
        Ok(JobStatus {
            job: id,
            workload: identity.workload,
            done,
            planned: job.planned,
            end_ns: None,
            low_ns: None,
            high_ns: None,
            full_end_ns: None,
            pace_change: job.timeline.change(),
            lent_by,
            network: sampled.filter(|_| self.shows_network).and_then(|sampled| newest(&sampled)),
        })
    }

    fn sampled(&self, job: JobId) -> Option<Sampled<'_>> {
        let samples = self.run.samples.as_ref()?;
        Some(Sampled {
            counters: &samples.counters,
            interval_ns: samples.interval_ns,
            bandwidths: self.run.bandwidths,
            roll_ups: self.roll_ups.get(&job)?,
        })
    }
}

/// The newest window that sampling reaches.
fn newest(sampled: &Sampled<'_>) -> Option<NetworkStatus> {
    let is_covered = |values: &[f32]| values.iter().any(|value| !value.is_nan());
    let (&iteration, values) = sampled.roll_ups.iter().rfind(|(_, values)| is_covered(values))?;
    let classes =
        LinkClass::ALL.into_iter().zip(values.chunks(sampled.counters.len() * STATS.len()));
    let means = classes.filter(|(_, values)| is_covered(values)).map(|(class, values)| {
        let names = sampled.counters.iter().map(|counter| counter.name.clone());
        // The mean is the first statistic.
        (class.name(), names.zip(values.iter().step_by(STATS.len()).copied()).collect())
    });
    Some(NetworkStatus { iteration, means: means.collect() })
}
