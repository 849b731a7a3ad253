//! The arguments of the commands that forecast sums of iterations.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use smart::ends::{EndsRequest, ReferenceSources, Watching};
use smart::serve::ServeRequest;
use smart::simulate::SimulateRequest;

#[derive(Args)]
pub(crate) struct ReferenceArgs {
    /// A dataset of earlier runs, whose paces are used for the same workloads; may be repeated
    #[arg(long, value_name = "DATASET")]
    past: Vec<String>,
    /// A trained model for one of the workloads; may be repeated
    #[arg(long, value_name = "MODEL")]
    model: Vec<String>,
}

impl ReferenceArgs {
    fn references(&self) -> ReferenceSources {
        ReferenceSources { past: self.past.clone(), models: self.model.clone() }
    }
}

#[derive(Args)]
pub(crate) struct EndsArgs {
    /// The run's folder
    run: String,
    /// The iterations that jobs will do, by number or workload [default: from the workload files]
    #[arg(long, value_name = "JOB=N,...", value_delimiter = ',', value_parser = planned)]
    iterations: Vec<(String, u32)>,
    #[command(flatten)]
    references: ReferenceArgs,
    /// Also shows the links' counters during each job's newest iteration
    #[arg(long)]
    network: bool,
}

impl EndsArgs {
    pub(crate) fn request(&self) -> EndsRequest {
        EndsRequest {
            run: self.run.clone(),
            iterations: self.iterations.clone(),
            references: self.references.references(),
            network: self.network,
        }
    }
}

#[derive(Args)]
pub(crate) struct WatchArgs {
    #[command(flatten)]
    pub(crate) ends: EndsArgs,
    /// The time between two looks at the files
    #[arg(long, value_name = "SECONDS", default_value = "0.25", value_parser = seconds)]
    every: Duration,
    /// Gives up after so long without a write
    #[arg(long, value_name = "SECONDS", default_value = "3600", value_parser = seconds)]
    idle: Duration,
    /// Ends as soon as every job's end is known to within so many percent
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    within: Option<f64>,
    /// Adds the seconds that each update took to its JSON
    #[arg(long)]
    pub(crate) timed: bool,
}

impl WatchArgs {
    pub(crate) fn watching(&self) -> Watching {
        Watching { every: self.every, idle: self.idle, within: self.within }
    }
}

#[derive(Args)]
pub(crate) struct SimulateArgs {
    /// The simulator's usual command, which may start with mpirun or srun
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<String>,
    /// The folder for the samples and the page; a later call goes on from its samples
    #[arg(long, value_name = "DIR")]
    out: String,
    /// Samples until every job's end is known to within so many percent, nine times in ten
    #[arg(long, value_name = "PERCENT", default_value = "1", value_parser = percent)]
    within: f64,
    /// A dataset of earlier runs, whose phases need no samples; may be repeated
    #[arg(long, value_name = "DATASET")]
    past: Vec<String>,
    /// How many samples run at once [default: as many as the cores or the Slurm job's tasks allow]
    #[arg(long, value_name = "N")]
    parallel: Option<NonZero<usize>>,
    /// Gives up on a simulator that writes nothing for so long
    #[arg(long, value_name = "SECONDS", default_value = "3600", value_parser = seconds)]
    idle: Duration,
}

impl SimulateArgs {
    pub(crate) fn request(&self) -> SimulateRequest {
        SimulateRequest {
            command: self.command.clone(),
            out: self.out.clone(),
            within: self.within,
            past: self.past.clone(),
            parallel: self.parallel.map(NonZero::get),
            idle: self.idle,
        }
    }
}

#[derive(Args)]
pub(crate) struct ServeArgs {
    /// The simulator's command, which then gets a socket of its own
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
    /// The address to listen on without a command; the port * picks a free one [default: tcp://127.0.0.1:5555]
    #[arg(long, value_name = "ADDRESS")]
    bind: Option<String>,
    /// Machines to admit besides the Slurm job's nodes: names, addresses, or networks as in 10.1.0.0/16
    #[arg(long, value_name = "HOST,...", value_delimiter = ',')]
    allow: Vec<String>,
    /// Where the records are kept, and the only folder whose files a request may name
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    /// The simulation's folder, with its workload, allocation and network config [default: the working folder with a command, or else --dir]
    #[arg(long)]
    run: Option<String>,
    #[command(flatten)]
    references: ReferenceArgs,
}

impl ServeArgs {
    pub(crate) fn request(&self, as_json: bool) -> ServeRequest {
        ServeRequest {
            command: self.command.clone(),
            simulator_prints: !as_json,
            allow: self.allow.clone(),
            bind: self.bind.clone(),
            dir: self.dir.clone(),
            run: self.run.clone(),
            references: self.references.references(),
        }
    }
}

fn planned(text: &str) -> Result<(String, u32), String> {
    let (job, count) = text.rsplit_once('=').ok_or("a count looks like 0=760 or milc=760")?;
    let count = count.trim().parse().ok().filter(|count| (1..=i32::MAX as u32).contains(count));
    Ok((
        job.trim().to_owned(),
        count.ok_or("the count must be a whole number from 1 to 2147483647")?,
    ))
}

fn percent(text: &str) -> Result<f64, String> {
    let percent = text.trim_end_matches('%').trim().parse().ok();
    let percent = percent.filter(|percent| (1e-3..=50.0).contains(percent));
    percent.ok_or_else(|| "it must be a percentage from 0.001 to 50".to_owned())
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| (1e-3..=1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or_else(|| "it must be from 0.001 to 1e9".to_owned())
}
