//! Following a run until it ends.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use smart_core::{Error, JobId, NANOS_PER_MILLI};
use smart_forecast::ends::Timeline;
use smart_watch::Live;

use crate::finish::Inquiry;
use crate::status::{JobStatus, Status};

/// A fault in the files is an error once it has lasted so long. Until then it may be a writer's
/// work in progress.
const GRACE: Duration = Duration::from_secs(5);
/// A step in a job's pace this few iterations from the last is the same one, placed better.
const SAME_CHANGE: u32 = 16;
/// A run must not be stopped before a job has shown the longer iterations that come at a period.
const FEWEST_FOR_KNOWN: u32 = 12;

/// How to follow a run.
#[derive(Clone, Copy, Debug)]
pub struct Watching {
    /// The time between two looks at its files.
    pub every: Duration,
    /// It is given up after so long without a write.
    pub idle: Duration,
    /// It ends once every job's interval is within so many percent of its end.
    pub within: Option<f64>,
}

/// How it came to an end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watched {
    /// Every job did what was planned, or the caller had seen enough.
    Ended,
    /// The ends are known as well as was asked.
    Known,
    /// Nothing more was written, and no job is known to have iterations left.
    Quiet,
    /// Nothing more was written, though a job has iterations left.
    Stalled,
}

/// The live dataflow, and the jobs' timelines, which grow with it.
struct Follower<'a> {
    asked: &'a Inquiry,
    live: Live,
    timelines: BTreeMap<JobId, Timeline>,
    /// By job, the rewrites and the iterations that its timeline knows of.
    fed: BTreeMap<JobId, (usize, usize)>,
    /// Whether a write has not led to a status yet.
    is_due: bool,
    /// When the newest write was seen.
    written: Instant,
}

impl Inquiry {
    /// Passes `update` the run's status, and the time that it took, whenever the run has been written.
    pub fn watch(
        &self,
        watching: Watching,
        mut update: impl FnMut(&Status, Duration) -> ControlFlow<()>,
    ) -> Result<Watched, Error> {
        smart_ingest::list(&self.options.path)?;
        let mut follower = Follower::new(self);
        let mut last: Option<Status> = None;
        let mut told = GivenWarnings::default();
        let mut failing: Option<Instant> = None;

        loop {
            let clock = Instant::now();
            match follower.poll() {
                Ok(status) => {
                    failing = None;
                    if let Some(status) = status {
                        told.tell(&status);
                        let is_known = watching.within.is_some_and(|it| is_known(&status, it));
                        if update(last.insert(status), clock.elapsed()).is_break() {
                            return Ok(Watched::Ended);
                        }
                        if is_known {
                            return Ok(Watched::Known);
                        }
                    }
                }
                // The batch reader names the line, where it can.
                Err(error) if failing.get_or_insert(clock).elapsed() > GRACE.min(watching.idle) => {
                    return Err(self.finish().err().unwrap_or(error));
                }
                Err(_) => {}
            }
            told.tell_obstacle(&follower.live, last.is_some());

            // No mark is to come, but the simulator's last lines may be.
            let idle = if last.as_ref().is_some_and(has_no_marks_left) {
                GRACE.min(watching.idle)
            } else {
                watching.idle
            };
            let is_idle = failing.is_none() && follower.written.elapsed() > idle;
            if is_idle || failing.is_none() && last.as_ref().is_some_and(|status| status.ended) {
                // Only the tails were checked for changes, so all is read once more.
                let clock = Instant::now();
                let reread = self.finish()?;
                if last.as_ref().is_none_or(|last| last.jobs != reread.jobs) {
                    log::warn!(
                        "{}: more than the ends of its files had changed",
                        self.options.path
                    );
                    if update(last.insert(reread.clone()), clock.elapsed()).is_break() {
                        return Ok(Watched::Ended);
                    }
                    follower = Follower::new(self);
                }
                if is_idle || reread.ended {
                    return Ok(outcome(&reread));
                }
            }
            std::thread::sleep(watching.every);
        }
    }
}

/// Whether a run that is still going has every job's interval within so many percent of its end.
fn is_known(status: &Status, percent: f64) -> bool {
    let is_narrow = |job: &JobStatus| match (job.end_ns, job.low_ns, job.high_ns) {
        (Some(end_ns), Some(low_ns), Some(high_ns)) => {
            let is_tried = job.done >= FEWEST_FOR_KNOWN || job.planned == Some(job.done);
            is_tried && 100.0 * (high_ns - end_ns).max(end_ns - low_ns) <= percent * end_ns
        }
        _ => false,
    };
    !status.ended && status.jobs.iter().all(is_narrow)
}

fn has_no_marks_left(status: &Status) -> bool {
    status.jobs.iter().all(|job| job.rest_skipped || job.planned == Some(job.done))
}

fn outcome(status: &Status) -> Watched {
    let has_left = status
        .jobs
        .iter()
        .any(|job| !job.rest_skipped && job.planned.is_some_and(|planned| job.done < planned));
    match (status.ended, has_left) {
        (true, _) => Watched::Ended,
        (false, false) => Watched::Quiet,
        (false, true) => Watched::Stalled,
    }
}

impl<'a> Follower<'a> {
    fn new(asked: &'a Inquiry) -> Self {
        let live = Live::new(asked.options.clone(), asked.windows);
        Self {
            asked,
            live,
            timelines: BTreeMap::new(),
            fed: BTreeMap::new(),
            is_due: false,
            written: Instant::now(),
        }
    }

    /// The status, if the run has been written.
    fn poll(&mut self) -> Result<Option<Status>, Error> {
        let poll = self.live.poll()?;
        self.is_due |= poll.was_written;
        if poll.was_written {
            self.written = Instant::now();
        }
        let Some(run) = self.live.run().filter(|_| self.is_due) else { return Ok(None) };
        if self.live.missing_marks().is_some() {
            return Ok(None);
        }

        let mut timelines = BTreeMap::new();
        for (id, job) in self.live.jobs() {
            // A changed config may no longer skip a job to its end.
            let known = self
                .fed
                .remove(&id)
                .filter(|&(rewrites, _)| rewrites == job.rewrites && !poll.was_reopened);
            let (mut timeline, fed) = match self.timelines.remove(&id).zip(known) {
                Some((timeline, (_, fed))) => (timeline, fed),
                None => (Timeline::new(format!("job {id}")), 0),
            };
            job.finished[fed..].iter().try_for_each(|finished| timeline.push(finished))?;
            self.fed.insert(id, (job.rewrites, job.finished.len()));
            timelines.insert(id, timeline);
        }
        self.timelines = timelines;

        let setting = self.asked.setting(run, self.live.case(), Some(&self.live));
        // Without a workload file, a job is not known before its first mark.
        if !run.workloads.is_empty() {
            setting.check_names(self.timelines.keys().copied())?;
        }
        let mut status = setting.status(&mut self.timelines)?;
        status.ended &= setting.check_names(self.timelines.keys().copied()).is_ok();
        self.is_due = false;
        Ok(Some(status).filter(|status| !status.jobs.is_empty()))
    }
}

/// The warnings that have been given.
#[derive(Default)]
struct GivenWarnings {
    /// By job, the iteration at which its pace last changed.
    changes: BTreeMap<JobId, u32>,
    obstacle: Option<String>,
}

impl GivenWarnings {
    fn tell(&mut self, status: &Status) {
        for job in &status.jobs {
            // A job that has begun anew comes to its changes again.
            if self.changes.get(&job.job).is_some_and(|&known| known >= job.done) {
                self.changes.remove(&job.job);
            }
            let Some(change) = job.pace_change else { continue };
            let known = self.changes.get(&job.job);
            if known.is_none_or(|&known| change.iteration > known.saturating_add(SAME_CHANGE)) {
                self.changes.insert(job.job, change.iteration);
                log::warn!(
                    "the pace of {} changed at iteration {}, from {:.4} to {:.4} ms an iteration",
                    job.name(),
                    change.iteration,
                    change.before_ns / NANOS_PER_MILLI,
                    change.after_ns / NANOS_PER_MILLI
                );
            }
        }
    }

    fn tell_obstacle(&mut self, live: &Live, has_begun: bool) {
        let obstacle = match (live.missing_marks(), live.obstacle()) {
            (Some(cause), _) => Some(format!("marks: {cause}")),
            (_, Some(cause)) if has_begun && live.run().is_some() => {
                Some(format!("the samples: {cause}"))
            }
            (_, cause) => cause.map(|cause| format!("the run: {cause}")),
        };
        if let Some(new) = obstacle.as_ref().filter(|_| obstacle != self.obstacle) {
            log::info!("waiting for {new}");
        }
        self.obstacle = obstacle;
    }
}
