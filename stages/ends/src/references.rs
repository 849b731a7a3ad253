//! What earlier runs and trained models know of a job's workload.

use smart_core::iterations::Finished;
use smart_core::{Error, JobId, Nanos, Setup};
use smart_dataset::tables::aggregates::Sampled;
use smart_dataset::tables::iterations;
use smart_dataset::{RunEntry, Store};
use smart_forecast::ends::{MAX_JOBS, Measured, Prior, RunningJob, Timeline, phases};
use smart_forecast::{Forecaster, Past};

use crate::placements::{Outline, keep_similar};

/// What end times need of a trained model.
pub trait TrainedModel {
    /// The number and the workload of the job that it was trained on.
    fn job(&self) -> (JobId, Option<&str>);

    /// For how many of the newest iterations it reads the port counters; none if it reads none.
    fn sampled_iterations(&self) -> Option<usize>;

    /// A forecaster that is quick enough for every update.
    fn forecaster(&self) -> Box<dyn Forecaster>;

    /// The durations of the iterations after `past`, as means over the ranks.
    fn next_ns(&self, past: Past<'_>, sampled: Option<&Sampled<'_>>) -> Result<Vec<Nanos>, Error>;
}

/// What makes two jobs of different runs the same work. What is not known sets none apart.
pub struct Identity {
    pub(crate) job: JobId,
    pub(crate) workload: Option<String>,
    ranks: usize,
    /// The size of the machine; 0 if it is not known.
    ports: usize,
    /// The digests of the job's parameters and of the machine's settings.
    digests: [Option<u64>; 2],
    /// The steps in one of its iterations.
    stride: u32,
    outline: Option<Outline>,
}

impl Identity {
    /// Describes a job of a run with that `setup`, on a machine of so many `ports`, or 0.
    pub fn new(
        job: JobId,
        workload: Option<&str>,
        ranks: usize,
        ports: usize,
        setup: &Setup,
    ) -> Self {
        let digests = setup.job(job).map_or([None; 2], |line| [line.digest, setup.machine]);
        let (workload, outline) = (workload.map(str::to_owned), Outline::of(job, setup));
        Self { job, workload, ranks, ports, digests, stride: 1, outline }
    }

    pub(crate) fn with_stride(self, stride: u32) -> Self {
        Self { stride, ..self }
    }

    fn is_like(&self, other: &Self) -> bool {
        let mut digests = self.digests.into_iter().zip(other.digests);
        self.is_called(other.job, other.workload.as_deref())
            && (self.ranks, self.stride) == (other.ranks, other.stride)
            && (self.ports == other.ports || self.ports.min(other.ports) == 0)
            && digests.all(|(a, b)| a.zip(b).is_none_or(|(a, b)| a == b))
    }

    /// Jobs go by their workloads, or by their numbers where one has no name.
    fn is_called(&self, job: JobId, workload: Option<&str>) -> bool {
        let names = self.workload.as_deref().zip(workload);
        names.map_or(self.job == job, |(a, b)| a.to_lowercase() == b.to_lowercase())
    }
}

struct PastJob {
    run: String,
    identity: Identity,
    measured: Measured,
    /// By rank, when its first iteration ended, which tells one simulation from all others.
    first_ends_ns: Vec<Nanos>,
}

/// Earlier runs and trained models.
#[derive(Default)]
pub struct References {
    past: Vec<PastJob>,
    models: Vec<Box<dyn TrainedModel>>,
}

impl References {
    /// Adds a run of the dataset in `store`. One with over [`MAX_JOBS`] jobs is passed over.
    pub fn add_run(&mut self, store: &Store, run: &RunEntry, setup: &Setup) -> Result<(), Error> {
        if run.jobs.len() > MAX_JOBS {
            return Ok(());
        }
        let mut jobs = Vec::new();
        let mut firsts = Vec::new();
        for entry in &run.jobs {
            let finished = iterations::read(store, entry)?.finished();
            let mut job = RunningJob::new(Timeline::new(&run.name), entry.ranks);
            for iteration in &finished {
                job.timeline.push(iteration)?;
            }
            if let Some(restarts) = &entry.restarts {
                job.timeline.set_measured(restarts);
            }
            let planned = setup.job(entry.job).and_then(|line| line.iterations);
            job.planned = planned.or(Some(job.timeline.done()));
            jobs.push(job);
            firsts.push(finished[0].ends_ns.clone());
        }

        let phases = phases(&jobs);
        for (index, (entry, first_ends_ns)) in run.jobs.iter().zip(firsts).enumerate() {
            if self.past.iter().any(|old| old.run == run.name && old.first_ends_ns == first_ends_ns)
            {
                continue;
            }
            let workload = entry.workload.as_deref();
            self.past.push(PastJob {
                run: run.name.clone(),
                identity: Identity::new(entry.job, workload, entry.ranks, run.ports, setup)
                    .with_stride(entry.numbering.stride),
                measured: Measured::of(&jobs, index, &phases),
                first_ends_ns,
            });
        }
        Ok(())
    }

    /// Adds a model. Of several for one workload, the first is used.
    pub fn add_model(&mut self, model: Box<dyn TrainedModel>) {
        self.models.push(model);
    }

    /// The paces of the jobs that are like one, and their runs' names. Each of the two paces comes from
    /// the most similar placements that show it. A backtest leaves out the simulation that began with
    /// `own_first`, which knows the answer.
    pub fn prior(&self, job: &Identity, own_first: Option<&Finished>) -> (Prior, Vec<String>) {
        let is_own = |past: &PastJob| own_first.is_some_and(|it| it.ends_ns == past.first_ends_ns);
        let alike = self.past.iter().filter(|past| past.identity.is_like(job) && !is_own(past));
        let mut prior = Prior::default();
        let mut runs = Vec::new();
        for is_alone in [false, true] {
            let mut showing =
                Vec::from_iter(alike.clone().filter(|it| it.measured.shows(is_alone)));
            keep_similar(&mut showing, job.outline, |past| past.identity.outline);
            for past in showing {
                past.measured.add_to(&mut prior, is_alone);
                if !runs.contains(&past.run) {
                    runs.push(past.run.clone());
                }
            }
        }
        (prior, runs)
    }

    /// The model that was trained on a job's workload.
    pub fn model(&self, job: &Identity) -> Option<&dyn TrainedModel> {
        for model in &self.models {
            let (number, workload) = model.job();
            if job.is_called(number, workload) {
                return Some(&**model);
            }
        }
        None
    }

    /// The most iterations whose port counters any model reads.
    pub(crate) fn sampled_iterations(&self) -> Option<usize> {
        self.models.iter().filter_map(|model| model.sampled_iterations()).max()
    }
}
