//! A case's end times from samples of its simulation.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use smart_core::Error;
use smart_dataset::tables::iterations;
use smart_dataset::{Dataset, Outputs, Store};
use smart_ingest::{Background, Invocation, RunnableCase};
pub use smart_simulate::{JobEnd, Outcome, TimelinePhase};
use smart_simulate::{PastRun, Sampling};

use crate::layout::setup_in_folder;
use crate::outputs::add_picture;
use crate::pipeline::Pipeline;
use crate::signals;

const PAGE: &str = "simulate.html";
const RESULT: &str = "simulate.json";
/// Outside a Slurm job, each `srun` is a job of its own, and so many are queued at once.
const QUEUED_JOBS: usize = 4;

/// What `smart simulate` is asked.
#[derive(Clone, Debug)]
pub struct SimulateRequest {
    /// The simulator's command, as it would be started in the working folder.
    pub command: Vec<String>,
    /// The folder for the samples and the results.
    pub out: String,
    /// The most that an end's 90 % interval may reach to either side, in percent of the end.
    pub within: f64,
    /// Datasets of earlier runs.
    pub past: Vec<String>,
    /// How many samples may run at once. By default, as many as there are cores or Slurm tasks for.
    pub parallel: Option<usize>,
    /// A simulator that writes nothing for so long is taken to hang.
    pub idle: Duration,
}

impl Pipeline<'_> {
    /// Samples the case of a command, and returns its ends with the address of their page.
    pub fn simulate(&self, request: &SimulateRequest) -> Result<(Outcome, String), Error> {
        self.check_alone("simulate starts the simulator's launcher itself; start it")?;
        let case = RunnableCase::read(&request.command)?;
        let out = Store::open(&request.out)?;
        let Some(folder) = out.local_path() else {
            let cause = "the simulator must write there, so it has to be a folder on disk";
            return Err(Error::bad_input(cause).at(&request.out));
        };
        let mut outputs = Outputs::new("simulate");
        self.check_outputs(&out, &outputs, &[PAGE, RESULT, "timeline.svg", "timeline.png"])?;
        let past = past_runs(&request.past)?;

        signals::defer_for_good();
        let sampling = Sampling {
            folder: &folder.join("samples"),
            within: request.within / 100.0,
            parallel: request.parallel.unwrap_or_else(|| self.room_for(&case.command)),
            idle: request.idle,
            past: &past,
            progress: self.progress,
            is_stopped: &signals::has_come,
        };
        let mut outcome = smart_simulate::simulate(&case, &sampling)?;
        if !request.past.is_empty() && outcome.lent_by.is_empty() && !outcome.in_full {
            let note = "No run of --past has added anything. That takes the same machine, jobs and \
                        placement, a steady background, and paces that agree with the samples.";
            outcome.notes.push(note.to_owned());
        }

        outputs.add(PAGE, smart_report::sampled_page(&outcome));
        outputs.add(RESULT, serde_json::to_vec_pretty(&outcome).expect("its keys are text"));
        add_picture(&mut outputs, "timeline", smart_report::sampled_timeline(&outcome));
        outputs.write(&out, self.foreign())?;
        Ok((outcome, out.url_of(PAGE)))
    }

    /// How many copies of a command can run at once.
    fn room_for(&self, command: &Invocation) -> usize {
        let variable = |name: &str| std::env::var(name).ok()?.parse::<usize>().ok();
        let places = match command.launcher() {
            Some("srun") if variable("SLURM_JOB_ID").is_none() => return QUEUED_JOBS,
            Some("srun") => {
                variable("SLURM_NTASKS").or(variable("SLURM_JOB_NUM_NODES")).unwrap_or(1)
            }
            _ => self.processes.threads(),
        };
        // A launcher that is not told how many processes to start takes all that there are.
        command.processes().map_or(1, |each| (places / each).max(1))
    }
}

/// The runs of some datasets in which nothing was skipped, and whose folders show no schedule.
fn past_runs(urls: &[String]) -> Result<Vec<PastRun>, Error> {
    let mut runs = Vec::new();
    for url in urls {
        let dataset = Dataset::open(&Store::open(url)?)?;
        let mut setups = dataset.setups()?;
        for run in &dataset.manifest.runs {
            let setup = setups.remove(&run.name).or_else(|| setup_in_folder(&dataset.store, run));
            let Some(setup) = setup else { continue };
            let background = Background::in_folder(&setup, Path::new(&run.source));
            let mut is_plain = background.is_ok_and(|it| it.schedule.len() == 1);
            let mut jobs = BTreeMap::new();
            for entry in &run.jobs {
                let finished = iterations::read(&dataset.store, entry)?.finished();
                is_plain &=
                    (0..).zip(&finished).all(|(at, it)| it.iteration == at && !it.predicted);
                jobs.insert(entry.job, finished);
            }
            if is_plain {
                runs.push(PastRun { name: run.name.clone(), setup, jobs });
            }
        }
    }
    Ok(runs)
}
