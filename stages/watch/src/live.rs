//! One round: look at the files, feed the dataflow, and take what follows.

use std::collections::BTreeMap;

use smart_core::{Error, JobId};
use smart_ingest::{Case, Run, RunOptions};

use crate::dataflow::Dataflow;
use crate::files::{Files, Look};
use crate::job::LiveJob;
use crate::marks::MarkFeeds;
use crate::samples::SampleFeeds;

/// A run that is being followed.
pub struct Live {
    files: Files,
    /// How many of each job's newest iterations have roll-ups.
    windows: usize,
    dataflow: Dataflow,
    marks: MarkFeeds,
    samples: SampleFeeds,
    jobs: BTreeMap<JobId, LiveJob>,
    /// What rounds that failed have found, and no caller has been told.
    pending: Poll,
}

/// What a round found.
#[derive(Clone, Copy, Debug, Default)]
pub struct Poll {
    /// Whether any file of the run was written.
    pub was_written: bool,
    /// Whether the run's small files were read again.
    pub was_reopened: bool,
    /// Whether any job's iterations or roll-ups are not what they were.
    pub has_changed: bool,
}

impl Live {
    /// Follows a run, which need not have begun. Each job's newest `windows` get roll-ups.
    pub fn new(options: RunOptions, windows: usize) -> Self {
        Self {
            files: Files::new(options),
            windows,
            dataflow: Dataflow::new(),
            marks: MarkFeeds::default(),
            samples: SampleFeeds::default(),
            jobs: BTreeMap::new(),
            pending: Poll::default(),
        }
    }

    /// Takes in what has been written since the last round. After an error, as when a file is
    /// replaced while it is read, the next round goes on from what was right.
    pub fn poll(&mut self) -> Result<Poll, Error> {
        let look = self.files.look()?;
        self.pending.was_written |= look != Look::Same;
        self.pending.was_reopened |= look == Look::Reopened;
        if self.pending.was_written {
            while let Err(error) = self.follow_marks() {
                if !self.files.reopen_after(&error) {
                    return Err(error);
                }
                self.pending.was_reopened = true;
            }
            self.follow_samples()?;
        }
        Ok(std::mem::take(&mut self.pending))
    }

    fn follow_marks(&mut self) -> Result<(), Error> {
        let run = self.files.run.as_ref();
        self.marks.follow(run, &mut self.dataflow)?;
        self.step();

        let Some(run) = &self.files.run else {
            self.pending.has_changed |= self.jobs.values().any(|job| !job.finished.is_empty());
            self.jobs.values_mut().for_each(LiveJob::clear);
            return Ok(());
        };
        let marked = self.jobs.values().filter(|job| job.has_marks()).count();
        run.check_placed(marked)?;
        for (&id, job) in &mut self.jobs {
            // The config may now say that other iterations were predicted.
            if self.pending.was_reopened {
                job.invalidate(0);
            }
            self.pending.has_changed |= job.refresh(id, run)?;
        }
        Ok(())
    }

    fn follow_samples(&mut self) -> Result<(), Error> {
        let run = self.files.run.as_ref();
        let sampled = run.filter(|run| run.samples.is_some());
        let count = self.windows;
        let of_run =
            |run| self.jobs.iter().flat_map(move |(&id, job)| job.newest_windows(id, run, count));
        let windows = sampled.into_iter().flat_map(of_run).collect();
        self.samples.follow(run, windows, &mut self.dataflow)?;
        self.step();
        Ok(())
    }

    fn step(&mut self) {
        let changes = self.dataflow.step();
        for (((job, iteration), marks), count) in changes.gathered {
            self.jobs
                .entry(job)
                .or_default()
                .set(iteration, if count > 0 { marks } else { Vec::new() });
        }
        for ((window, bits), count) in changes.roll_ups {
            let roll_ups = &mut self.jobs.entry(window.job).or_default().roll_ups;
            if count > 0 {
                roll_ups.insert(window.iteration, bits.into_iter().map(f32::from_bits).collect());
            } else {
                roll_ups.remove(&window.iteration);
            }
            self.pending.has_changed = true;
        }
    }

    /// The run as its files were last recognised; none while it has no marks.
    pub fn run(&self) -> Option<&Run> {
        self.files.run.as_ref()
    }

    /// The case of [`Self::run`].
    pub fn case(&self) -> &Case {
        &self.files.case
    }

    /// Why there is no run yet, or why its samples are not read.
    pub fn obstacle(&self) -> Option<&Error> {
        self.files.obstacle.as_ref()
    }

    /// Why the marks that have come are not enough to say anything of the run.
    pub fn missing_marks(&self) -> Option<Error> {
        let run = self.run()?;
        self.jobs.iter().find_map(|(&id, job)| job.obstacle(id, run))
    }

    /// The jobs that have finished an iteration.
    pub fn jobs(&self) -> impl Iterator<Item = (JobId, &LiveJob)> {
        self.jobs.iter().filter(|(_, job)| !job.finished.is_empty()).map(|(&id, job)| (id, job))
    }
}
