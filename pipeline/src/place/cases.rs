//! Cases and earlier runs, in the form in which their placements can be compared.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rayon::prelude::*;
use smart_core::{Error, JobId, JobSetup, Link, Nanos, Setup, pace_beside_all};
use smart_dataset::tables::{iterations, links};
use smart_dataset::{Dataset, Location, Store};
use smart_ingest::{Background, Case, Rates, Reading, Run, RunOptions};
use smart_placement::{Example, Placement};

use crate::config::Config;
use crate::layout::{folder_of, setup_in_folder};
use crate::runs;

/// Some jobs on a machine.
pub(super) struct Placed {
    pub(super) name: String,
    pub(super) setup: Setup,
    pub(super) ports: Vec<Link>,
    /// By job and rank, the number that an allocation file has for its terminal. Empty in an earlier run.
    pub(super) slots: Vec<Vec<u32>>,
    /// The background's rates, by the period and timer files in its folder.
    schedule: Option<Vec<Rates>>,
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

/// The keys of the two configs that differ, with the first's value and the second's.
fn differing(own: &BTreeMap<String, String>, other: &BTreeMap<String, String>) -> Vec<String> {
    let keys = BTreeSet::from_iter(own.keys().chain(other.keys()));
    let mut all = Vec::new();
    for key in keys.into_iter().filter(|&key| own.get(key) != other.get(key)) {
        let [own, other] = [own, other].map(|it| it.get(key).map_or("none", String::as_str));
        all.push(format!("{key} ({own} against {other})"));
    }
    all
}

/// Without a `folder`, the rates are those of the workload file.
fn schedule(setup: &Setup, folder: Option<&str>) -> Option<Vec<Rates>> {
    let location = folder.and_then(|folder| Location::parse(folder).ok());
    let path = location.as_ref().and_then(Location::path).unwrap_or(Path::new(""));
    Some(Background::in_folder(setup, path).ok()?.schedule)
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

    fn has_jobs_of(&self, other: &Self) -> bool {
        self.jobs().into_iter().map(work).eq(other.jobs().into_iter().map(work))
    }

    /// Whether the two differ in their placements alone. The routing is among a machine's settings.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.setup.machine == other.setup.machine
            && self.has_jobs_of(other)
            && self.ports == other.ports
            && self.schedule == other.schedule
    }

    /// What keeps the two from being alike.
    pub(super) fn differences(&self, other: &Self) -> Vec<String> {
        let mut all = Vec::new();
        if self.setup.machine != other.setup.machine {
            all.extend(differing(&self.setup.settings, &other.setup.settings));
        }
        let (own, others) = (self.jobs(), other.jobs());
        if own
            .iter()
            .map(|it| (&it.workload, it.ranks))
            .ne(others.iter().map(|it| (&it.workload, it.ranks)))
        {
            all.push("the jobs or their sizes".to_owned());
        } else {
            for (job, _) in own.iter().zip(others).filter(|(a, b)| work(a) != work(b)) {
                all.push(format!("the parameters of {}", job.workload));
            }
        }
        if all.is_empty() && self.ports != other.ports {
            all.push("the wiring".to_owned());
        }
        if all.is_empty() && self.schedule != other.schedule {
            all.push("the background's period or timer file".to_owned());
        }
        all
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
    fn past(
        name: String,
        folder: Option<&str>,
        setup: Setup,
        ports: Vec<Link>,
        ends_ns: &[(JobId, Vec<Nanos>)],
    ) -> Self {
        let first_end_ns =
            ends_ns.iter().filter_map(|it| it.1.last().copied()).fold(f64::MAX, f64::min);
        let pace = |(job, ends_ns): &(JobId, Vec<Nanos>)| {
            Some((*job, pace_beside_all(ends_ns, first_end_ns)?))
        };
        Self {
            name,
            schedule: schedule(&setup, folder),
            setup,
            ports,
            slots: Vec::new(),
            paces_ns: ends_ns.iter().filter_map(pace).collect(),
        }
    }
}

/// A folder of inputs, or one allocation file in such a folder.
fn read_case(config: &Config, given: &str) -> Result<Placed, Error> {
    let location = Location::parse(given)?;
    let file = location.path().filter(|path| path.is_file());
    let above = file.and_then(Path::parent).map(|folder| Path::new(".").join(folder));
    let folder = above.map_or_else(|| given.to_owned(), |folder| folder.display().to_string());
    let allocation = file.and_then(Path::file_name).and_then(|name| name.to_str());
    let (case, topology) = Case::read_placed(&runs::options(config, &[&folder]), allocation)?;
    Ok(Placed {
        name: given.to_owned(),
        schedule: schedule(&case.setup, Some(&folder)),
        setup: case.setup,
        ports: topology.links().to_vec(),
        slots: case.nodes,
        paces_ns: BTreeMap::new(),
    })
}

/// The cases in some folders. One that holds no case stands for the folders in it.
pub(super) fn read_cases(config: &Config, folders: &[String]) -> Result<Vec<Placed>, Error> {
    let is_no_case = |folder: &str| {
        Case::read(&runs::options(config, &[folder]))
            .is_ok_and(|case| case.setup == Setup::default())
    };
    let read_within = |folder: &Store| match read_case(config, &folder.to_string()) {
        Err(_) if is_no_case(&folder.to_string()) => None,
        read => Some(read),
    };
    let read_all = |folder: &String| match read_case(config, folder) {
        Ok(case) => Ok(vec![case]),
        Err(error) => {
            let within = Store::open(folder).and_then(|store| store.folders()).unwrap_or_default();
            let cases: Vec<Result<Placed, Error>> =
                within.par_iter().filter_map(read_within).collect();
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
    // A run may be named twice, as by its folder and by a dataset.
    let mut seen = BTreeSet::new();
    all.retain(|run: &Placed| {
        seen.insert((run.placement(), Vec::from_iter(run.paces_ns.values().map(|ns| ns.to_bits()))))
    });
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
        Ok(Some(Placed::past(name, Some(&options.path), case.setup, ports, &ends_ns)))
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
        Ok(Some(Placed::past(
            run.name.clone(),
            folder_of(store, run).as_deref(),
            setup,
            links::read(store, file)?,
            &ends_ns,
        )))
    };
    Ok(manifest.runs.par_iter().map(read).collect())
}
