//! What earlier runs and trained models know of a job's workload.

use smart_core::iterations::Finished;
use smart_core::{Error, JobId, Nanos};
use smart_dataset::{Dataset, RunEntry, Store};
use smart_forecast::ends::{Course, Job, Lent, MAX_JOBS, Measured};
use smart_ingest::{Plan, PlannedJob, RunOptions};
use smart_train::Model;

use super::stored;
use crate::layout::{datasets_of, folder_of};

/// Where to learn from, besides the run itself.
#[derive(Clone, Debug, Default)]
pub struct Lending {
    /// Datasets of earlier runs.
    pub past: Vec<String>,
    /// Trained models. Each also lends the runs that it was trained on.
    pub models: Vec<String>,
}

/// What makes two jobs of different runs the same work.
pub(crate) struct Identity {
    pub(crate) job: JobId,
    pub(crate) workload: Option<String>,
    pub(crate) ranks: usize,
    /// The size of the machine; 0 if it is not known.
    pub(crate) ports: usize,
    pub(crate) planned: Option<PlannedJob>,
}

impl Identity {
    /// Whether nothing that is known of both sets them apart.
    fn is_like(&self, other: &Self) -> bool {
        let agree = |of: fn(&PlannedJob) -> Option<u64>| {
            let [a, b] = [self, other].map(|job| job.planned.as_ref().and_then(of));
            a.zip(b).is_none_or(|(a, b)| a == b)
        };
        self.is_called(other.job, other.workload.as_deref())
            && self.ranks == other.ranks
            && (self.ports == other.ports || self.ports.min(other.ports) == 0)
            && agree(|job| job.parameters)
            && agree(|job| job.machine)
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

/// The earlier runs and the models, opened.
#[derive(Default)]
pub(crate) struct Lenders {
    past: Vec<PastJob>,
    pub(crate) models: Vec<Model>,
}

impl Lenders {
    pub(crate) fn open(lending: &Lending) -> Result<Self, Error> {
        let mut lenders = Self::default();
        for url in &lending.past {
            lenders.add(&Dataset::open(&Store::open(url)?)?, |_| true)?;
        }
        for url in &lending.models {
            let store = Store::open(url)?;
            let model = Model::open(&store)?;
            lenders.add_runs_of(&model, &store)?;
            lenders.models.push(model);
        }
        Ok(lenders)
    }

    /// Adds the runs that a model in `folder` was trained on.
    fn add_runs_of(&mut self, model: &Model, folder: &Store) -> Result<(), Error> {
        let recorded = &model.card.provenance.dataset;
        for place in datasets_of(folder, recorded) {
            let Ok(dataset) = Dataset::open(&place) else { continue };
            let runs = model.runs_in(&dataset)?;
            if !runs.is_empty() {
                return self.add(&dataset, |run| runs.contains(&run.name));
            }
        }
        log::warn!(
            "the model in {folder} lends no runs, since its dataset is not at {recorded}; name \
             that with --past"
        );
        Ok(())
    }

    fn add(
        &mut self,
        dataset: &Dataset,
        is_wanted: impl Fn(&RunEntry) -> bool,
    ) -> Result<(), Error> {
        let setups = dataset.setups()?;
        for run in
            dataset.manifest.runs.iter().filter(|run| is_wanted(run) && run.jobs.len() <= MAX_JOBS)
        {
            let plan =
                setups.get(&run.name).map_or_else(|| plan_of(&dataset.store, run), Plan::from);
            let mut jobs = Vec::new();
            let mut firsts = Vec::new();
            for entry in &run.jobs {
                let finished = stored::finished(&dataset.store, entry)?;
                let mut job = Job::new(Course::new(&run.name), entry.ranks);
                finished.iter().try_for_each(|finished| job.course.push(finished))?;
                let planned = plan.jobs.get(&entry.job).and_then(|job| job.iterations);
                job.planned = planned.or(Some(job.course.done()));
                jobs.push(job);
                firsts.push(finished[0].ends_ns.clone());
            }

            for (index, (entry, first_ends_ns)) in run.jobs.iter().zip(firsts).enumerate() {
                let identity = Identity {
                    job: entry.job,
                    workload: entry.workload.clone(),
                    ranks: entry.ranks,
                    ports: run.ports,
                    planned: plan.jobs.get(&entry.job).cloned(),
                };
                let is_known =
                    |old: &PastJob| old.run == run.name && old.first_ends_ns == first_ends_ns;
                if !self.past.iter().any(is_known) {
                    let measured = Measured::of(&jobs, index);
                    self.past.push(PastJob {
                        run: run.name.clone(),
                        identity,
                        measured,
                        first_ends_ns,
                    });
                }
            }
        }
        Ok(())
    }

    /// The paces of the jobs that are like one, and their runs' names. A backtest leaves out the
    /// simulation that began with `own_first`, which knows the answer.
    pub(crate) fn lend(&self, job: &Identity, own_first: Option<&Finished>) -> (Lent, Vec<String>) {
        let is_own =
            |past: &PastJob| own_first.is_some_and(|first| first.ends_ns == past.first_ends_ns);
        let mut lent = Lent::default();
        let mut runs = Vec::new();
        for past in self.past.iter().filter(|past| past.identity.is_like(job) && !is_own(past)) {
            runs.extend(past.measured.lend(&mut lent).then(|| past.run.clone()));
        }
        runs.dedup();
        (lent, runs)
    }

    /// The model that was trained on a job's workload.
    pub(crate) fn model(&self, job: &Identity) -> Option<&Model> {
        self.models.iter().find(|model| {
            job.is_called(model.card.provenance.job, model.card.provenance.workload.as_deref())
        })
    }
}

/// Datasets of format 1 have no setups, so those are read from the run's folder while that is there.
fn plan_of(dataset: &Store, run: &RunEntry) -> Plan {
    let Some(path) = folder_of(dataset, run) else { return Plan::default() };
    Plan::read(&RunOptions { path, ..RunOptions::default() }).unwrap_or_default()
}
