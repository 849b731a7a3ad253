//! Answering CODES's director.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use smart_core::Error;
use smart_ends::{Identity, References};
use smart_forecast::ends::MAX_JOBS;
use smart_ingest::{CommandLine, HybridCase, RunOptions};
use smart_serve::{Admission, DescribedJob, Description, Server, Simulator, Socket, Summary};

use crate::ends::ReferenceSources;
use crate::pipeline::Pipeline;
use crate::{runs, signals};

/// What the simulator dials unless it is told otherwise.
const USUAL_ADDRESS: &str = "tcp://127.0.0.1:5555";

/// What `smart serve` is asked.
#[derive(Clone, Debug)]
pub struct ServeRequest {
    /// The simulator's command, to be started once the server listens. It may be empty.
    pub command: Vec<String>,
    /// Whether the simulator may write to standard output.
    pub simulator_prints: bool,
    /// The address to listen on. With a command the default is a private socket.
    pub bind: Option<String>,
    /// The machines to admit besides the nodes of the Slurm job.
    pub allow: Vec<String>,
    /// The folder of the journal, and of the files that requests name.
    pub dir: PathBuf,
    /// The simulation's folder. None for the working folder with a command, and else for `dir`.
    pub run: Option<String>,
    /// Earlier runs and models.
    pub references: ReferenceSources,
}

/// How it went.
pub struct Served {
    /// What was skipped.
    pub summary: Summary,
    /// The exit status of the command, if there was one.
    pub status: Option<u8>,
}

impl Pipeline<'_> {
    /// Answers the director until a signal comes, or until the command ends. Without a command it
    /// ends when the director says `exit`.
    pub fn serve(&self, request: &ServeRequest) -> Result<Served, Error> {
        self.check_alone("serve starts the simulator's launcher itself; start it")?;
        let has_command = !request.command.is_empty();
        let usual = if has_command { ".".into() } else { request.dir.to_string_lossy() };
        let mut inputs = Inputs {
            options: runs::options(self.config, &[request.run.as_deref().unwrap_or(&usual)]),
            command: CommandLine::of(&request.command),
            references: request.references.open()?,
            has_references: !(request.references.past.is_empty()
                && request.references.models.is_empty()),
        };
        let Inputs { options, command, .. } = &mut inputs;
        options.network = command.network.clone().or(options.network.take());
        options.workload_file = command.workload_file.clone().or(options.workload_file.take());
        if request.run.is_some() || command.allocation.is_some() {
            inputs.describe()?;
        }

        // A port that is taken must not cost another server's journal.
        let socket = listen(request)?;
        let describe = Box::new(move || inputs.describe_or_do_without());
        let mut server = Server::open(&request.dir, self.config.overwrite, describe)?;
        signals::defer_for_good();
        log::info!("listening on {}", socket.endpoint());
        if !has_command {
            socket.serve(&mut server, |server| server.is_done() || signals::has_come());
            return Ok(Served { summary: server.summary(), status: None });
        }

        server.expect_simulation()?;
        let mut simulator =
            Simulator::start(&request.command, socket.endpoint(), request.simulator_prints)?;
        socket.serve(&mut server, |_| simulator.has_ended() || signals::has_come());
        let status = Some(simulator.stop());
        Ok(Served { summary: server.summary(), status })
    }
}

fn listen(request: &ServeRequest) -> Result<Socket, Error> {
    if request.bind.is_none() && request.command.is_empty() {
        return Socket::bind(USUAL_ADDRESS, Admission::default());
    }
    let admission = Admission::of_job_and(&request.allow)?;
    Ok(match &request.bind {
        Some(address) => Socket::bind(address, admission)?,
        None => match admission.own_address()? {
            Some(own) => Socket::bind(&format!("tcp://{}", SocketAddr::new(own, 0)), admission)?,
            None => Socket::private()?,
        },
    })
}

/// Where a simulation's description comes from.
struct Inputs {
    options: RunOptions,
    command: CommandLine,
    references: References,
    /// Whether the user has named earlier runs or models.
    has_references: bool,
}

impl Inputs {
    /// Once a simulation runs, a failure would abort it, so the server does with less.
    fn describe_or_do_without(&self) -> Description {
        match self.describe() {
            Ok(description) => {
                announce(&description, &self.options.path);
                return description;
            }
            Err(error) if has_allocation(Path::new(&self.options.path)) => log::warn!("{error}"),
            Err(_) => {}
        }
        log::info!("no run describes the jobs, so nodes that keep step are taken for one");
        if self.has_references {
            log::warn!(
                "--past and --model need the jobs' workloads; name the run's folder with --run"
            );
        }
        let case = HybridCase::read(&self.options, self.command.allocation.as_deref());
        Description {
            inputs: case.ok().and_then(|case| self.digest(&case)),
            ..Description::default()
        }
    }

    fn digest(&self, case: &HybridCase) -> Option<u64> {
        case.digest.map(|digest| digest ^ self.command.traffic)
    }

    fn describe(&self) -> Result<Description, Error> {
        let Self { options, command, references, .. } = self;
        let case = HybridCase::read(options, command.allocation.as_deref())?;
        let inputs = self.digest(&case);
        let HybridCase { setup, nodes, skipped, sends_records, .. } = case;
        if nodes.iter().all(Vec::is_empty) {
            let cause = "a workload file and an allocation file, with `alloc` in its name, say which \
                         nodes form a job, and one of them is not here";
            return Err(Error::bad_input(cause).at(&options.path));
        }
        if setup.jobs.len() > MAX_JOBS {
            let cause = format!("it has {} jobs; up to {MAX_JOBS} are served", setup.jobs.len());
            return Err(Error::bad_input(cause).at(&options.path));
        }

        let mut jobs = Vec::new();
        for (line, nodes) in setup.jobs.iter().zip(nodes) {
            // CODES's background traffic has no iterations.
            if line.is_synthetic() || !line.marking.has_iterations() {
                continue;
            }
            let identity = Identity::new(line.job, Some(&line.workload), line.ranks, 0, &setup);
            jobs.push(DescribedJob {
                job: line.job,
                workload: line.workload.clone(),
                nodes,
                planned: line.iterations,
                long_iterations: smart_ingest::long_iterations(line),
                prior: references.prior(&identity, None).0,
                forecaster: references.model(&identity).map(|model| model.forecaster()),
            });
        }
        Ok(Description { jobs, windows: skipped, is_silent: !sends_records, inputs })
    }
}

fn has_allocation(dir: &Path) -> bool {
    let entries = dir.read_dir().into_iter().flatten().flatten();
    entries
        .into_iter()
        .any(|entry| entry.file_name().to_string_lossy().to_lowercase().contains("alloc"))
}

fn announce(description: &Description, folder: &str) {
    for job in &description.jobs {
        let prior = if job.prior.is_empty() { "" } else { ", with paces from earlier runs" };
        log::info!(
            "{folder}: job {} ({}) has {} nodes{prior}",
            job.job,
            job.workload,
            job.nodes.len()
        );
    }
}
