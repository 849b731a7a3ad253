//! The ends of a run's jobs, from its files as they are now.

use std::collections::BTreeMap;

use smart_core::iterations::Finished;
use smart_core::{Error, JobId};
use smart_forecast::ends::Timeline;
use smart_ingest::{Case, Reading, Run, RunOptions};
use smart_watch::Live;

use crate::references::References;
use crate::setting::Setting;
use crate::status::Status;

/// Samples lag behind the marks, so the network is shown from one of so many newest iterations.
const SHOWN_WINDOWS: usize = 8;

/// A question about the ends of one run.
pub struct Inquiry {
    pub(crate) references: References,
    /// It names no samples unless they are needed.
    pub(crate) options: RunOptions,
    /// How many of each job's newest iterations need roll-ups.
    pub(crate) windows: usize,
    iterations: Vec<(String, u32)>,
    shows_network: bool,
}

/// A run's marks, read once.
pub(crate) struct RunMarks {
    pub(crate) run: Run,
    pub(crate) case: Case,
    pub(crate) jobs: BTreeMap<JobId, Vec<Finished>>,
}

impl Inquiry {
    /// `iterations` says, by a job's number or workload, how many it will do, in place of its
    /// parameters. With `shows_network`, a status has the network during each job's newest iteration.
    pub fn new(
        mut options: RunOptions,
        references: References,
        iterations: Vec<(String, u32)>,
        shows_network: bool,
    ) -> Self {
        let windows = references.sampled_iterations().max(shows_network.then_some(SHOWN_WINDOWS));
        if windows.is_none() {
            options.samples = Some(Vec::new());
        }
        Self { references, options, windows: windows.unwrap_or(0), iterations, shows_network }
    }

    pub(crate) fn read(&self) -> Result<RunMarks, Error> {
        Reading::until_right(|reading| {
            let (run, case) = Run::open_with_case(&self.options, reading)?;
            let jobs = smart_windows::finished(run.clone())?;
            run.notes_on_marks.iter().for_each(|note| log::warn!("{note}"));
            Ok(RunMarks { jobs, run, case })
        })
    }

    pub(crate) fn setting<'a>(
        &'a self,
        run: &'a Run,
        case: &'a Case,
        live: Option<&'a Live>,
    ) -> Setting<'a> {
        Setting {
            run,
            case,
            references: &self.references,
            iterations: &self.iterations,
            roll_ups: live
                .into_iter()
                .flat_map(Live::jobs)
                .map(|(id, job)| (id, &job.roll_ups))
                .collect(),
            shows_network: self.shows_network,
        }
    }

    /// When each job of the run will end.
    pub fn finish(&self) -> Result<Status, Error> {
        let RunMarks { run, case, jobs } = self.read()?;
        let mut timelines = BTreeMap::new();
        for (&id, finished) in &jobs {
            let timeline =
                timelines.entry(id).or_insert_with(|| Timeline::new(format!("job {id}")));
            finished.iter().try_for_each(|finished| timeline.push(finished))?;
        }
        let mut live = run.samples.as_ref().map(|_| Live::new(self.options.clone(), self.windows));
        live.as_mut().map(Live::poll).transpose()?;

        let setting = self.setting(&run, &case, live.as_ref());
        if jobs.is_empty() && run.workloads.is_empty() {
            return Err(run.no_iterations());
        }
        setting.check_names(jobs.keys().copied())?;
        let status = setting.status(&mut timelines)?;
        if status.jobs.is_empty() {
            return Err(run.no_iterations());
        }
        Ok(status)
    }
}
