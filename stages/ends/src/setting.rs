//! From the jobs' timelines and plans to a run's status.

use std::collections::{BTreeMap, BTreeSet};

use smart_core::iterations::Finished;
use smart_core::{Error, JobId, LinkClass, Marking, NANOS_PER_MILLI, Nanos, STATS};
use smart_dataset::tables::aggregates::Sampled;
use smart_forecast::ends::{Change, Estimate, MAX_JOBS, Outlook, RunningJob, Timeline};
use smart_ingest::{Case, LoggedSteps, Run};

use crate::references::{Identity, References};
use crate::skipped;
use crate::status::{JobStatus, NetworkStatus, Status};
use crate::wall::WallClock;

/// With fewer iterations, a job's interval is little more than a guess.
const FEW: usize = 5;
/// The pauses that a note names.
const NAMED_PAUSES: usize = 3;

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
        let identity = Identity::new(job, workload, ranks, ports, &self.case.setup);
        identity.with_stride(self.run.numbering(job).stride)
    }

    /// The steps of a job that does not log each of them.
    fn sparse_steps(&self, job: JobId) -> Option<&LoggedSteps> {
        self.run.steps.get(&job).filter(|steps| steps.numbering.stride > 1)
    }

    pub(crate) fn marking(&self, job: JobId) -> Marking {
        self.case.setup.job(job).map(|line| line.marking).unwrap_or_default()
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
        let is_planned = |job: &&JobId| {
            self.marking(**job).has_iterations()
                && self.given(**job).or(self.written(**job)).is_some()
        };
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
            self.add_end(&outlook, index, job, status, &mut notes);
        }
        if jobs.iter().any(|job| job.timeline.is_shortened()) {
            let note = "This run skipped iterations, so its ends are not those of a full simulation. \
                        Each interval holds both.";
            notes.push(note.to_owned());
        }
        for line in &self.case.setup.jobs {
            if !line.marking.has_iterations() && !ids.contains(&line.job) {
                notes.push(format!(
                    "The marks say nothing of {}, so it counts as background traffic, and may end later.",
                    line.job.name(Some(&line.workload))
                ));
            }
        }
        let newest_ns = |(&id, job): (&JobId, &RunningJob)| {
            self.sparse_steps(id).map_or(job.timeline.last_mark_ns(), |steps| steps.last_ns)
        };
        let mut status = Status {
            now_ns: ids.iter().zip(&*jobs).map(newest_ns).fold(0.0, f64::max),
            ended: !jobs.is_empty() && jobs.iter().all(RunningJob::has_ended),
            is_simulated: !self.run.is_measured(),
            wall: WallClock::default(),
            jobs: statuses,
            notes,
        };
        // Skipped iterations cost the simulator nothing.
        if !self.case.is_hybrid() && !jobs.iter().any(|job| job.timeline.is_shortened()) {
            status.wall = WallClock::of(self.run, &self.case.setup, &status).unwrap_or_default();
        }
        Ok(status)
    }

    /// Gives the status of `job`, which is at `index` in the outlook, its end.
    fn add_end(
        &self,
        outlook: &Outlook<'_>,
        index: usize,
        job: &RunningJob,
        status: &mut JobStatus,
        notes: &mut Vec<String>,
    ) {
        let name = status.name();
        let Some(end) = outlook.end(index) else {
            notes.push(match (status.planned, job.planned) {
                (None, _) => format!("How many iterations {name} will do is unknown; say it with --iterations {}=N.", status.job),
                (Some(_), None) => format!("The iterations of {name} are not alike: each does more work than the one before, so they give no end."),
                _ if !job.timeline.past().is_empty() => format!("The clock of {name} is coarser than an iteration, and has hardly moved yet."),
                _ => format!("Nothing shows the pace of {name} yet, so it is taken to outlast the others."),
            });
            return;
        };
        let full = outlook.end_in_full(index);
        status.full_end_ns = full.filter(|full| !full.alone_is_unknown).map(|full| full.ns);
        if status.rest_skipped {
            notes.push(format!(
                "The rest of {name} was skipped, and skipped iterations leave no marks. Its end is in \
                 the simulator's output and in the journal of `smart serve`; put either into the \
                 run's folder."
            ));
            return;
        }

        let end = self.in_steps(end, job, status);
        status.end_ns = Some(end.ns).filter(|_| !end.alone_is_unknown);
        status.low_ns = Some(full.map_or(end.low_ns, |full| full.low_ns.min(end.low_ns)));
        status.high_ns = Some(full.map_or(end.high_ns, |full| full.high_ns.max(end.high_ns)));
        if outlook.is_silent(index) {
            notes.push(format!(
                "The marks of {name} have stopped while others go on. Its end holds if they only lag; \
                 the upper bound is for a job that goes on now."
            ));
        }
        if end.alone_is_unknown || full.is_some_and(|full| full.alone_is_unknown) {
            notes.push(format!(
                "Only bounds are known for {name}: it outlasts another job, and its pace alone is \
                 unknown. Give --past a dataset of a run in which it ran alone, or ask again once it \
                 has run alone for a few iterations."
            ));
        }
        if !job.has_ended() {
            notes.extend(self.pause_note(status, job));
            if job.timeline.past().len() < FEW {
                notes.push(format!(
                    "The end of {name} rests on fewer than {FEW} of its iterations."
                ));
            }
        }
    }

    /// Where an iteration holds several steps, the newest step and the last may lie within one.
    fn in_steps(&self, end: Estimate, job: &RunningJob, status: &JobStatus) -> Estimate {
        let Some((steps, planned)) = self.sparse_steps(status.job).zip(status.planned) else {
            return end;
        };
        let iterations = job.planned.unwrap_or(0).saturating_sub(job.timeline.done()).max(1);
        let share = f64::from(planned - steps.done)
            / f64::from(steps.numbering.stride)
            / f64::from(iterations);
        end.map(|ns| steps.last_ns + share * (ns - job.timeline.last_mark_ns()))
    }

    fn pause_note(&self, status: &JobStatus, job: &RunningJob) -> Option<String> {
        let pauses = job.timeline.pauses();
        let numbering = self.run.numbering(status.job);
        let numbers = pauses.iter().take(NAMED_PAUSES).map(|it| numbering.step(it.0).to_string());
        let more = if pauses.len() > NAMED_PAUSES { " and others" } else { "" };
        let sum_ns: Nanos = pauses.iter().map(|pause| pause.1).sum();
        (!pauses.is_empty()).then(|| {
            format!(
                "The pace of {} leaves out iteration {}{more}, which took {:.3} ms: the job was \
                 suspended or restarted there. The end allows for no further pause.",
                status.name(),
                Vec::from_iter(numbers).join(", "),
                sum_ns / NANOS_PER_MILLI
            )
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
        if let Some(restarts) = self.run.restarts(id) {
            job.timeline.set_measured(restarts);
        }
        let rest_skipped = self.skip_to_end(id, &mut job.timeline)?;
        let done = self.sparse_steps(id).map_or(job.timeline.done(), |steps| steps.done);
        let declared = self.run.workloads.get(&id).and_then(|workload| workload.ranks);
        if let Some(declared) = declared.filter(|&declared| declared > job.ranks) {
            notes.push(format!("Only {} of the {declared} ranks of {name} have marks.", job.ranks));
        }
        if let Some(file) = self.case.unreadable.get(&id) {
            notes.push(format!("{file} is cut, or is no JSON with `jobs.cfg`."));
        }
        let planned = match (self.given(id), self.written(id)) {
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
        let numbering = self.run.numbering(id);
        job.planned = match planned {
            Some(planned) if planned == done => Some(job.timeline.done()),
            // Such a job is taken to outlast the others, like one without a plan.
            Some(_) if self.marking(id) == Marking::Growing => None,
            planned => planned.map(|steps| numbering.iteration_with(steps) + 1),
        };

        let (prior, lent_by) = self.references.prior(&identity, None);
        job.prior = prior;
        job.long_iterations = self.case.setup.job(id).and_then(smart_ingest::long_iterations);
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
            planned,
            end_ns: None,
            low_ns: None,
            high_ns: None,
            full_end_ns: None,
            rest_skipped,
            pace_change: job.timeline.change().map(|change| Change {
                iteration: numbering.step(change.iteration) + 1 - numbering.stride,
                before_ns: change.before_ns / f64::from(numbering.stride),
                after_ns: change.after_ns / f64::from(numbering.stride),
            }),
            lent_by,
            network: sampled.filter(|_| self.shows_network).and_then(|sampled| newest(&sampled)),
        })
    }

    /// Ends the timeline of a job that the director has skipped to its end. Returns true if no file
    /// says when that was.
    fn skip_to_end(&self, id: JobId, timeline: &mut Timeline) -> Result<bool, Error> {
        let Some(planned) = self.given(id).or(self.written(id)) else { return Ok(false) };
        let done = timeline.done();
        if self.case.skipped_to_end_from(planned).is_none_or(|last| done != last + 1) {
            return Ok(false);
        }
        let Some(end_ns) = skipped::end_ns(self.run, self.case, id, timeline, planned - done)?
        else {
            return Ok(true);
        };
        let ends_ns = vec![end_ns; timeline.ranks()];
        timeline.push(&Finished { iteration: planned - 1, ends_ns, predicted: true })?;
        Ok(false)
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
