//! The ends of a run's jobs, from its files as they are now.

use std::collections::BTreeMap;

use smart_core::iterations::Finished;
use smart_core::{Error, JobId};
use smart_forecast::ends::Course;
use smart_ingest::{Plan, Run, RunOptions};
use smart_train::Model;
use smart_watch::Live;

use super::lenders::{Lenders, Lending};
use super::status::{Setting, Status};
use crate::pipeline::Pipeline;
use crate::runs;

/// Samples lag behind the marks, so the network is shown from one of so many newest iterations.
const SHOWN_WINDOWS: usize = 8;

/// What `smart finish` and `smart watch` are asked.
#[derive(Clone, Debug, Default)]
pub struct EndsRequest {
    /// The run's folder.
    pub run: String,
    /// By a job's number or workload, its iterations, in place of those in its parameters.
    pub iterations: Vec<(String, u32)>,
    /// Earlier runs and models.
    pub lending: Lending,
    /// Whether to show the network during each job's newest iteration.
    pub network: bool,
}

/// A request, with its lenders opened.
pub(super) struct OpenedRequest<'a> {
    request: &'a EndsRequest,
    pub(super) lenders: Lenders,
    /// It names no samples unless they are needed.
    pub(super) options: RunOptions,
    /// How many of each job's newest iterations need roll-ups.
    pub(super) windows: usize,
}

/// A run's marks, read once.
pub(super) struct RunMarks {
    pub(super) run: Run,
    pub(super) plan: Plan,
    pub(super) jobs: BTreeMap<JobId, Vec<Finished>>,
}

impl Pipeline<'_> {
    /// When each job of a run will end.
    pub fn finish(&self, request: &EndsRequest) -> Result<Status, Error> {
        self.ask(request)?.finish()
    }

    pub(super) fn ask<'a>(&self, request: &'a EndsRequest) -> Result<OpenedRequest<'a>, Error> {
        self.check_alone("the ends of a run take a moment to forecast; start it")?;
        let mut options = runs::single(self.config, &request.run)?;
        let lenders = Lenders::open(&request.lending)?;
        let reading = lenders.models.iter().filter(|model| !model.card.counters.is_empty());
        let windows =
            reading.map(Model::memory).chain(request.network.then_some(SHOWN_WINDOWS)).max();
        if windows.is_none() {
            options.samples = Some(Vec::new());
        }
        Ok(OpenedRequest { request, lenders, options, windows: windows.unwrap_or(0) })
    }
}

impl OpenedRequest<'_> {
    pub(super) fn read(&self) -> Result<RunMarks, Error> {
        let run = Run::open(&self.options)?;
        Ok(RunMarks {
            plan: Plan::read(&self.options)?,
            jobs: smart_windows::finished(run.clone())?,
            run,
        })
    }

    pub(super) fn setting<'a>(
        &'a self,
        run: &'a Run,
        plan: &'a Plan,
        live: Option<&'a Live>,
    ) -> Setting<'a> {
        Setting {
            run,
            plan,
            lenders: &self.lenders,
            iterations: &self.request.iterations,
            roll_ups: live
                .into_iter()
                .flat_map(Live::jobs)
                .map(|(id, job)| (id, &job.roll_ups))
                .collect(),
            shows_network: self.request.network,
        }
    }

    pub(super) fn finish(&self) -> Result<Status, Error> {
        let RunMarks { run, plan, jobs } = self.read()?;
        let mut courses = BTreeMap::new();
        for (&id, finished) in &jobs {
            let course = courses.entry(id).or_insert_with(|| Course::new(format!("job {id}")));
            finished.iter().try_for_each(|finished| course.push(finished))?;
        }
        let mut live = run.samples.as_ref().map(|_| Live::new(self.options.clone(), self.windows));
        live.as_mut().map(Live::poll).transpose()?;

        let setting = self.setting(&run, &plan, live.as_ref());
        setting.check_names(jobs.keys().copied())?;
        let status = setting.status(&mut courses)?;
        if status.jobs.is_empty() {
            return Err(run.marks[0]
                .file
                .error("there is no iteration that every rank of a job has finished"));
        }
        Ok(status)
    }
}
