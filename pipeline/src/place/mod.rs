//! The jobs' paces in placements that were never simulated, and the search for good ones.

mod cases;

use std::collections::BTreeMap;

use serde::Serialize;
use smart_core::{Error, JobId, JobSetup, Nanos};
use smart_dataset::{Outputs, Store};
use smart_placement::{Dragonfly, Flows, Placement, Predicted, Predictor, Routing, search};

use self::cases::{Placed, is_timed};
use crate::choice;
use crate::pipeline::Pipeline;

/// So many of the best allocations are written.
const WRITTEN: usize = 3;

/// What `smart place` is asked.
#[derive(Clone, Debug, Default)]
pub struct PlaceRequest {
    /// Folders of a simulator's inputs.
    pub cases: Vec<String>,
    /// Earlier runs: folders of them, or datasets.
    pub past: Vec<String>,
    /// By a job's number or workload, the record of its traffic. One without a job is CODES's log of all.
    pub traffic: Vec<(Option<String>, String)>,
    /// A search for better allocations of the one case.
    pub search: Option<Search>,
}

/// What to search for.
#[derive(Clone, Debug)]
pub struct Search {
    /// About how many allocations to score.
    pub candidates: usize,
    /// The number or workload of the one job whose pace counts. By default all count alike.
    pub job: Option<String>,
    /// The folder for the allocation files.
    pub out: String,
}

/// The answer.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Placements {
    /// In the order in which they were given.
    pub cases: Vec<PlacedCase>,
    /// What a search has found, the best first. Each is named after its allocation file.
    pub best: Vec<PlacedCase>,
    /// How well the paces were learnt, in sentences.
    pub notes: Vec<String>,
}

/// One placement.
#[derive(Clone, Debug, Serialize)]
pub struct PlacedCase {
    /// Its folder.
    pub case: String,
    /// Its jobs that mark iterations.
    pub jobs: Vec<PlacedJob>,
    /// Why they have no paces, if they have none.
    pub declined: Option<String>,
}

/// One job.
#[derive(Clone, Debug, Serialize)]
pub struct PlacedJob {
    /// Its number.
    pub job: JobId,
    /// Its name.
    pub workload: String,
    /// Its mean iteration time while all jobs run.
    pub pace_ns: Option<Nanos>,
    /// The lower bound of the 90 % interval.
    pub low_ns: Option<Nanos>,
    /// The upper bound.
    pub high_ns: Option<Nanos>,
}

impl Pipeline<'_> {
    /// Predicts each case's paces from the earlier runs that differ from it in their placements alone.
    pub fn place(&self, request: &PlaceRequest) -> Result<Placements, Error> {
        self.check_alone("placements take a moment to score; start it")?;
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.processes.threads()).build();
        let (config, foreign) = (self.config, self.foreign());
        let (placements, outputs) = pool.map_err(Error::machine)?.install(|| {
            let cases = cases::read_cases(config, &request.cases)?;
            place(request, &cases, &cases::read_past(config, &request.past)?)
        })?;
        if let Some(search) = &request.search {
            outputs.write(&Store::open(&search.out)?, foreign)?;
        }
        Ok(placements)
    }
}

fn place(
    request: &PlaceRequest,
    cases: &[Placed],
    past: &[Placed],
) -> Result<(Placements, Outputs), Error> {
    if request.search.is_some() && cases.len() != 1 {
        return Err(
            Error::bad_input(format!("it takes one case, not {}", cases.len())).at("--search")
        );
    }
    for key in request.traffic.iter().filter_map(|(job, _)| job.as_ref()) {
        check_named(key, cases, "--traffic")?;
    }
    // The positions of the cases that one predictor serves.
    let mut kinds = Vec::<Vec<usize>>::new();
    for (at, case) in cases.iter().enumerate() {
        match kinds.iter_mut().find(|kind| cases[kind[0]].is_like(case)) {
            Some(kind) => kind.push(at),
            None => kinds.push(vec![at]),
        }
    }

    let (mut answer, mut outputs) = (Placements::default(), Outputs::new("place"));
    let mut placed = BTreeMap::new();
    for kind in kinds {
        let first = &cases[kind[0]];
        let examples = Vec::from_iter(
            past.iter().filter(|run| run.is_like(first)).filter_map(Placed::example),
        );
        let machine = Dragonfly::of(&first.ports, &first.setup).map_err(|it| it.at(&first.name))?;
        let flows = traffic(request, first)?;
        let Some(predictor) = Predictor::fit(machine, Routing::of(&first.setup), flows, &examples)
        else {
            let cause = too_few(first, past, examples.len());
            if request.search.is_some() {
                return Err(Error::bad_input(cause).at(&first.name));
            }
            placed.extend(kind.iter().map(|&at| (at, PlacedCase::of(&cases[at], Err(&cause)))));
            continue;
        };
        answer.notes.push(accuracy(first, &predictor, examples.len()));
        let placements = Vec::from_iter(kind.iter().map(|&at| cases[at].placement()));
        for (&at, paces) in kind.iter().zip(predictor.predict(&placements)) {
            let cause = "its jobs are spread or mixed unlike those of any earlier run";
            placed.insert(at, PlacedCase::of(&cases[at], paces.as_deref().ok_or(cause)));
        }
        if let Some(asked) = &request.search {
            let starts = placements.into_iter().chain(examples.into_iter().map(|it| it.placement));
            answer.best = best(asked, first, &predictor, &Vec::from_iter(starts), &mut outputs)?;
        }
    }
    answer.cases = placed.into_values().collect();
    Ok((answer, outputs))
}

/// Searches, and adds the allocation files of the best placements to the `outputs`.
fn best(
    asked: &Search,
    case: &Placed,
    predictor: &Predictor,
    starts: &[Placement],
    outputs: &mut Outputs,
) -> Result<Vec<PlacedCase>, Error> {
    let jobs = case.jobs();
    if let Some(key) = &asked.job {
        check_named(key, std::slice::from_ref(case), "--job")?;
    }
    let counts = |at: usize| asked.job.as_ref().is_none_or(|key| is_called(jobs[at], key));
    let terminals = case.setup.jobs.iter().flat_map(|job| &job.terminals);
    let slots = BTreeMap::from_iter(terminals.zip(case.slots.iter().flatten()));
    let out = Store::open(&asked.out)?;
    let own = Store::open(&case.name).ok().and_then(|folder| folder.local_path());
    if own.is_some() && own == out.local_path() {
        let cause = "with several allocation files, the case would not say which is its own";
        return Err(Error::bad_input(cause).with_advice("choose another folder").at(&asked.out));
    }
    let mut best = Vec::new();
    for (placement, paces) in
        search(predictor, starts, asked.candidates, counts).iter().take(WRITTEN)
    {
        let mut lines = BTreeMap::new();
        for (job, terminals) in jobs.iter().zip(placement) {
            let words =
                Vec::from_iter(terminals.iter().map(|terminal| slots[terminal].to_string()));
            lines.insert(job.job, words.join(" ") + "\n");
        }
        let name = format!("alloc-{}.conf", best.len() + 1);
        best.push(PlacedCase { case: out.url_of(&name), ..PlacedCase::of(case, Ok(paces)) });
        outputs.add(name, lines.into_values().collect::<String>());
    }
    if best.is_empty() {
        let cause = "no allocation of its nodes was found that is like the earlier runs";
        return Err(Error::bad_input(cause).at(&case.name));
    }
    Ok(best)
}

fn is_called(job: &JobSetup, key: &str) -> bool {
    key == job.job.to_string() || key.to_lowercase() == job.workload.to_lowercase()
}

fn check_named(key: &str, cases: &[Placed], flag: &str) -> Result<(), Error> {
    let applications =
        cases.iter().flat_map(|case| &case.setup.jobs).filter(|it| !it.is_synthetic());
    if applications.clone().any(|job| is_called(job, key)) {
        return Ok(());
    }
    let first =
        applications.take(cases[0].setup.jobs.iter().filter(|it| !it.is_synthetic()).count());
    let names = Vec::from_iter(first.map(|job| job.job.name(Some(&job.workload)))).join(", ");
    Err(Error::bad_input(format!("there is no application {key}; the first case has {names}"))
        .at(flag))
}

/// The traffic of a case's applications, in the order of [`Placed::jobs`]. One that marks no iterations
/// may go without, and is then background traffic.
fn traffic(request: &PlaceRequest, case: &Placed) -> Result<Vec<Flows>, Error> {
    let mut flows = Vec::new();
    for job in case.jobs().into_iter().filter(|job| !job.is_synthetic()) {
        let name = job.job.name(Some(&job.workload));
        let is_own =
            |it: &&(Option<String>, String)| it.0.as_ref().is_some_and(|key| is_called(job, key));
        let mut owns = request.traffic.iter().filter(is_own);
        let own = owns.next();
        if owns.next().is_some() {
            return Err(Error::bad_input(format!("{name} is given twice")).at("--traffic"));
        }
        let Some((_, file)) = own.or_else(|| request.traffic.iter().rfind(|it| it.0.is_none()))
        else {
            if is_timed(job) {
                let cause =
                    format!("{name} has no traffic; give it with --traffic {}=FILE", job.job);
                return Err(Error::bad_input(cause).at(&case.name));
            }
            flows.push(Flows::none(job.ranks));
            continue;
        };
        let traffic = smart_ingest::read_traffic_of(file, job.job, own.is_none())?;
        // The log of all jobs cannot be another job's, so there the last ranks may have sent nothing.
        let fewest = if own.is_some() { job.ranks } else { 1 };
        if !(fewest..=job.ranks).contains(&(traffic.ranks as usize)) {
            let cause = format!("it has {} ranks, and {name} has {}", traffic.ranks, job.ranks);
            let advice = "if the last rank is idle, give it a row of 0 bytes";
            return Err(Error::bad_input(cause).with_advice(advice).at(file));
        }
        flows.push(Flows::of(&traffic, job.ranks));
    }
    Ok(flows)
}

fn too_few(case: &Placed, past: &[Placed], usable: usize) -> String {
    let mut cause = format!(
        "it takes earlier runs of {} other placements, which differ from it in nothing else. Of the {} \
         runs, {usable} do so",
        Predictor::FEWEST,
        past.len()
    );
    let unlike =
        past.iter().filter(|run| !run.is_like(case)).map(|run| (run.differences(case), run));
    if let Some((_, nearest)) = unlike.min_by_key(|(differences, _)| differences.len()) {
        let differences = choice::listed(&case.differences(nearest));
        cause += &format!(
            ". From {}, the nearest of the others, it differs in {differences}",
            nearest.name
        );
    }
    cause
}

fn accuracy(case: &Placed, predictor: &Predictor, runs: usize) -> String {
    let errors = case.jobs().into_iter().zip(&predictor.errors);
    let errors = errors.map(|(job, error)| format!("{:.1} % for {}", 100.0 * error, job.workload));
    let routing = case.setup.settings.get(Routing::KEY).map_or("minimal", String::as_str);
    format!(
        "Learnt from {runs} runs with {routing} routing. Cross-validated on those, the mean error is {}.",
        Vec::from_iter(errors).join(" and ")
    )
}

impl PlacedCase {
    /// `paces` are in the order of [`Placed::jobs`].
    fn of(case: &Placed, paces: Result<&[Predicted], &str>) -> Self {
        let mut jobs = Vec::new();
        for (at, job) in case.jobs().into_iter().filter(|job| is_timed(job)).enumerate() {
            let pace = paces.ok().map(|paces| paces[at]);
            jobs.push(PlacedJob {
                job: job.job,
                workload: job.workload.clone(),
                pace_ns: pace.map(|it| it.pace_ns),
                low_ns: pace.map(|it| it.low_ns),
                high_ns: pace.map(|it| it.high_ns),
            });
        }
        jobs.sort_by_key(|job| job.job);
        Self { case: case.name.clone(), jobs, declined: paces.err().map(str::to_owned) }
    }
}
