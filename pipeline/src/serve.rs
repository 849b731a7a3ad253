//! Answering CODES's director.

use std::path::{Path, PathBuf};

use smart_forecast::ends::MAX_JOBS;
use smart_ingest::{Plan, RunOptions};
use smart_serve::{DescribedJob, Description, Server, Socket, Summary};
use smart_train::Model;

use crate::ends::Lending;
use crate::ends::lenders::{Identity, Lenders};
use crate::error::Error;
use crate::pipeline::Pipeline;
use crate::{runs, signals};

/// What `smart serve` is asked.
#[derive(Clone, Debug)]
pub struct ServeRequest {
    /// The address to listen on.
    pub bind: String,
    /// The folder of the journal, and of the files that requests name.
    pub dir: PathBuf,
    /// The simulation's folder. None for `dir`, if that has an allocation file.
    pub run: Option<String>,
    /// Earlier runs and models.
    pub lending: Lending,
}

impl Pipeline<'_> {
    /// Answers the director until it says `exit`, or a signal comes.
    pub fn serve(&self, request: &ServeRequest) -> Result<Summary, Error> {
        self.check_alone("serve listens on one port; start it")?;
        let lenders = Lenders::open(&request.lending)?;
        let dir = request.dir.clone();
        let is_named = request.run.is_some();
        let options =
            runs::options(self.config, &[request.run.as_deref().unwrap_or(&dir.to_string_lossy())]);
        if is_named {
            describe(&options, &lenders)?;
        }

        let lends = !(request.lending.past.is_empty() && request.lending.models.is_empty());
        // From here on a failure would abort a simulation, so the server does with less.
        let describe = move || match (is_named || has_allocation(&dir))
            .then(|| describe(&options, &lenders))
        {
            Some(Ok(description)) => {
                announce(&description, &options.path);
                description
            }
            unread => {
                if let Some(Err(error)) = unread {
                    log::warn!("{error}");
                }
                log::info!("no run describes the jobs, so nodes that keep step are taken for one");
                if lends {
                    log::warn!(
                        "--past and --model need the jobs' workloads; name the run's folder with --run"
                    );
                }
                Description::default()
            }
        };

        // A port that is taken must not cost another server's journal.
        let socket = Socket::bind(&request.bind)?;
        let mut server = Server::open(&request.dir, self.config.overwrite, Box::new(describe))?;
        signals::defer_for_good();
        log::info!("listening on {}", socket.endpoint());
        socket.serve(&mut server, signals::has_come)?;
        Ok(server.summary())
    }
}

fn has_allocation(dir: &Path) -> bool {
    let entries = dir.read_dir().into_iter().flatten().flatten();
    entries
        .into_iter()
        .any(|entry| entry.file_name().to_string_lossy().to_lowercase().contains("alloc"))
}

fn describe(options: &RunOptions, lenders: &Lenders) -> Result<Description, Error> {
    let Plan { jobs, windows } = Plan::read_allocated(options)?;
    if jobs.values().all(|job| job.nodes.is_empty()) {
        let cause = "a workload file and an allocation file, with `alloc` in its name, say which \
                     nodes form a job, and one of them is not here";
        return Err(Error::bad_input(cause).at(&options.path));
    }
    if jobs.len() > MAX_JOBS {
        let cause = format!("it has {} jobs; up to {MAX_JOBS} are served", jobs.len());
        return Err(Error::bad_input(cause).at(&options.path));
    }

    // CODES's background traffic has no iterations.
    let marking = jobs.into_iter().filter(|(_, job)| !job.workload.starts_with("synthetic"));
    let described = marking.map(|(job, planned)| {
        let identity = Identity {
            job,
            workload: Some(planned.workload.clone()),
            ranks: planned.ranks,
            ports: 0,
            planned: Some(planned.clone()),
        };
        DescribedJob {
            job,
            workload: planned.workload,
            nodes: planned.nodes,
            planned: planned.iterations,
            lent: lenders.lend(&identity, None).0,
            forecaster: lenders.model(&identity).map(Model::linear),
        }
    });
    Ok(Description { jobs: described.collect(), windows })
}

fn announce(description: &Description, folder: &str) {
    for job in &description.jobs {
        let lent = if job.lent.is_empty() { "" } else { ", with paces from earlier runs" };
        log::info!(
            "{folder}: job {} ({}) has {} nodes{lent}",
            job.job,
            job.workload,
            job.nodes.len()
        );
    }
}

impl From<smart_serve::Error> for Error {
    fn from(error: smart_serve::Error) -> Self {
        Self::new(error.kind, error.cause).at(error.place)
    }
}
