//! Cases and earlier runs, in the form in which their placements can be compared.

use std::collections::BTreeMap;

use rayon::prelude::*;
use smart_core::{Error, JobId, JobSetup, Link, Nanos, Setup, pace_beside_all};
use smart_dataset::tables::{iterations, links};
use smart_dataset::{Dataset, Store};
use smart_ingest::{Case, Reading, Run, RunOptions};
use smart_placement::{Example, Placement};

use crate::config::Config;
use crate::layout::setup_in_folder;
use crate::runs;

/// Some jobs on a machine.
pub(super) struct Placed {
    pub(super) name: String,
    pub(super) setup: Setup,
    pub(super) ports: Vec<Link>,
    /// By job and rank, the number that an allocation file has for its terminal. Empty in an earlier run.
    pub(super) slots: Vec<Vec<u32>>,
    /// In an earlier run, each job's pace while all ran.
    paces_ns: BTreeMap<JobId, Nanos>,
}

/// Whether a job has a pace.
pub(super) fn is_timed(job: &JobSetup) -> bool {
    !job.is_synthetic() && job.marking.has_iterations()
}

/// What a job does, apart from where it runs and for how long.
fn work(job: &JobSetup) -> impl Ord {
    let arguments = job.parameters.get(JobSetup::ARGUMENTS);
    (!is_timed(job), job.is_synthetic(), &job.workload, job.ranks, job.digest, arguments)
}

impl Placed {
    /// Its jobs in an order that does not depend on the workload file's: first those that have a pace,
    /// and last the background.
    pub(super) fn jobs(&self) -> Vec<&JobSetup> {
        let mut jobs = Vec::from_iter(&self.setup.jobs);
        jobs.sort_by_key(|&job| work(job));
        jobs
    }

    pub(super) fn placement(&self) -> Placement {
        self.jobs().into_iter().map(|job| job.terminals.clone()).collect()
    }

    pub(super) fn has_jobs_of(&self, other: &Self) -> bool {
        self.jobs().into_iter().map(work).eq(other.jobs().into_iter().map(work))
    }

    /// Whether the two differ in their placements alone. The routing is among a machine's settings.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.setup.machine == other.setup.machine
            && self.has_jobs_of(other)
            && self.ports == other.ports
    }

    /// None unless every job has its terminals, and its pace if it marks iterations.
    pub(super) fn example(&self) -> Option<Example> {
        let is_placed = self.setup.jobs.iter().all(|job| job.terminals.len() == job.ranks);
        let timed = self.jobs().into_iter().filter(|job| is_timed(job));
        let paces_ns =
            timed.map(|job| self.paces_ns.get(&job.job).copied()).collect::<Option<_>>()?;
        is_placed.then(|| Example { placement: self.placement(), paces_ns })
    }

    /// An earlier run. `ends_ns` has, by job, when its last rank finished each iteration.
    fn past(name: String, setup: Setup, ports: Vec<Link>, ends_ns: &[(JobId, Vec<Nanos>)]) -> Self {
        let first_end_ns =
            ends_ns.iter().filter_map(|it| it.1.last().copied()).fold(f64::MAX, f64::min);
        let pace = |(job, ends_ns): &(JobId, Vec<Nanos>)| {
            Some((*job, pace_beside_all(ends_ns, first_end_ns)?))
        };
        Self {
            name,
            setup,
            ports,
            slots: Vec::new(),
            paces_ns: ends_ns.iter().filter_map(pace).collect(),
        }
    }
}

/// The cases in some folders. One that holds no case stands for the folders in it.
pub(super) fn read_cases(config: &Config, folders: &[String]) -> Result<Vec<Placed>, Error> {
    let read = |folder: &str| {
        let (case, topology) = Case::read_placed(&runs::options(config, &[folder]))?;
        let (name, ports) = (folder.to_owned(), topology.links().to_vec());
        Ok(Placed { name, setup: case.setup, ports, slots: case.nodes, paces_ns: BTreeMap::new() })
    };
    let read_all = |folder: &String| match read(folder) {
        Ok(case) => Ok(vec![case]),
        Err(error) => {
            let within = Store::open(folder).and_then(|store| store.folders()).unwrap_or_default();
            let cases: Vec<Result<Placed, Error>> =
                within.par_iter().map(|it| read(&it.to_string())).collect();
            if cases.iter().any(Result::is_ok) { cases.into_iter().collect() } else { Err(error) }
        }
    };
    let cases: Vec<Result<Vec<Placed>, Error>> = folders.par_iter().map(read_all).collect();
    Ok(cases.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

/// The runs of some datasets and folders in which nothing was skipped. One that cannot be read is left
/// out with a warning.
pub(super) fn read_past(config: &Config, sources: &[String]) -> Result<Vec<Placed>, Error> {
    let mut all = Vec::new();
    for source in sources {
        let runs = match Dataset::find(&Store::open(source)?)? {
            Some(dataset) => stored(&dataset)?,
            None => runs::resolve(config, std::slice::from_ref(source))?
                .par_iter()
                .map(in_folder)
                .collect(),
        };
        let has_any = runs.iter().any(Result::is_ok);
        for run in runs {
            match run {
                Err(error) if has_any && error.is_bad_input() => {
                    log::warn!("{error}; it is not used")
                }
                run => all.extend(run?),
            }
        }
    }
    Ok(all)
}

fn in_folder(options: &RunOptions) -> Result<Option<Placed>, Error> {
    let options = RunOptions { samples: Some(Vec::new()), ..options.clone() };
    Reading::until_right(|reading| {
        let (run, case) = Run::open_with_case(&options, reading)?;
        let ports = run.topology.as_ref().map(|it| it.links().to_vec()).unwrap_or_default();
        let (name, mut ends_ns) = (run.name.clone(), Vec::new());
        for (job, finished) in smart_windows::finished(run)? {
            if finished.iter().any(|iteration| iteration.predicted) {
                return Ok(None);
            }
            ends_ns.push((job, finished.iter().map(|iteration| iteration.end_ns()).collect()));
        }
        Ok(Some(Placed::past(name, case.setup, ports, &ends_ns)))
    })
}

fn stored(
    dataset @ Dataset { store, manifest }: &Dataset,
) -> Result<Vec<Result<Option<Placed>, Error>>, Error> {
    let setups = dataset.setups()?;
    let read = |run: &smart_dataset::RunEntry| {
        let setup = setups.get(&run.name).cloned().or_else(|| setup_in_folder(store, run));
        let Some((setup, file)) = setup.zip(run.links.as_ref()) else { return Ok(None) };
        let mut ends_ns = Vec::new();
        for job in &run.jobs {
            let ends = Vec::from_iter(iterations::read(store, job)?.iter().map(|it| it.end_ns()));
            // A dataset leaves out the iterations that were skipped.
            if ends.len() != job.last_iteration as usize + 1 {
                return Ok(None);
            }
            ends_ns.push((job.job, ends));
        }
        Ok(Some(Placed::past(run.name.clone(), setup, links::read(store, file)?, &ends_ns)))
    };
    Ok(manifest.runs.par_iter().map(read).collect())
}
