//! The command line.

mod analysis;
mod ends;
mod help;
mod place;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use clap::{Args, FromArgMatches, Parser, Subcommand, ValueEnum};
use smart::datasets::DatasetRequest;
use smart::sweep::Action;
use smart_train::Selection;
use toml::Value;

use self::analysis::{AggregateArgs, CompareArgs, ExplainArgs, PatternsArgs};
pub(crate) use self::ends::WatchArgs;
use self::ends::{EndsArgs, ServeArgs, SimulateArgs};
use self::place::PlaceArgs;

/// Trains SMART on CODES simulations of Dragonfly networks, to forecast the iteration times of
/// applications. It also shortens simulations, says when they will end, and explains them.
///
/// Start it under `mpirun` or `srun` to use several processes.
#[derive(Parser)]
#[command(
    name = "smart",
    version,
    after_help = "Example:\n  smart example demo && smart run demo/smart.toml"
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct Options {
    /// A TOML file with settings
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// Changes one setting, as in --set model.kind=gnn
    #[arg(long, global = true, value_name = "KEY=VALUE")]
    pub(crate) set: Vec<String>,
    /// Threads in each process [default: from the allocation]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub(crate) threads: Option<u16>,
    /// Replaces results of other settings, repairs damaged ones, and lets a stored run shrink
    #[arg(long, global = true)]
    pub(crate) overwrite: bool,
    /// Prints the result as one JSON value
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// What a run's tables call their columns, as in iteration=Step,duration_ms=took
    #[arg(long, global = true, value_name = "KEY=COLUMN,...", value_delimiter = ',', value_parser = column)]
    columns: Vec<(String, String)>,
    /// The lines of a text log that give steps, as in 'step (?<iteration>\d+): (?<duration_s>\S+)'
    #[arg(long, global = true, value_name = "REGEX", allow_hyphen_values = true)]
    pattern: Option<String>,
    /// The file in a run's folder that has its marks or steps; may be repeated [default: found by content]
    #[arg(long, global = true, value_name = "FILE")]
    marks: Vec<String>,
}

impl Options {
    /// What `--set` says, and then the flags that stand for a key.
    fn changes(&self) -> Vec<String> {
        let mut changes = self.set.clone();
        for (key, name) in &self.columns {
            changes.push(format!("dataset.columns.{key}={}", Value::from(name.as_str())));
        }
        if let Some(pattern) = &self.pattern {
            changes.push(format!("dataset.pattern={}", Value::from(pattern.as_str())));
        }
        if !self.marks.is_empty() {
            changes.push(format!("dataset.marks={}", Value::from(self.marks.clone())));
        }
        changes
    }
}

fn column(text: &str) -> Result<(String, String), String> {
    let (key, name) = text.split_once('=').ok_or("a column is named as in iteration=Step")?;
    Ok((key.trim().to_owned(), name.trim().to_owned()))
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Writes the bundled run and a config for it
    #[command(after_help = "Example:\n  smart example demo")]
    Example {
        /// The folder to write
        dir: PathBuf,
    },
    /// Builds the dataset, then trains and scores a model for every job
    #[command(after_help = "Example:\n  smart run demo/smart.toml --set model.kind=gnn")]
    Run(Project),
    /// Turns runs into a dataset, or brings one up to date
    #[command(after_help = "Example:\n  smart dataset runs/* --out s3://lab/dataset")]
    Dataset(DatasetArgs),
    /// Trains a model for one job, and scores it
    #[command(after_help = "Example:\n  smart train demo/results/dataset --job milc --out milc")]
    Train {
        /// What `smart dataset` wrote
        dataset: String,
        #[command(flatten)]
        choice: Choice,
        /// Where the model and its results go: a path, file:// or s3://
        #[arg(long, value_name = "URL")]
        out: String,
    },
    /// Scores trained models on a dataset
    #[command(after_help = "Example:\n  smart evaluate milc demo/results/dataset --out scores")]
    Evaluate {
        /// What train's --out named; several are scored side by side
        #[arg(value_name = "MODEL", required = true)]
        models: Vec<String>,
        /// What `smart dataset` wrote
        dataset: String,
        #[command(flatten)]
        choice: Choice,
        /// Where the results go: a path, file:// or s3://
        #[arg(long, value_name = "URL")]
        out: String,
    },
    /// Holds out each run in turn, trains on the others, and scores on that one
    #[command(after_help = "Example:\n  smart cross-validate campaign --job milc --out folds")]
    CrossValidate {
        /// What `smart dataset` wrote
        dataset: String,
        #[command(flatten)]
        choice: Choice,
        /// Where the models and their table go: a path, file:// or s3://
        #[arg(long, value_name = "URL")]
        out: String,
    },
    /// Compares results in one table, as CSV and LaTeX
    #[command(after_help = "Example:\n  smart table demo/results/models/* --out tables")]
    Table {
        /// What train or evaluate wrote; those that differ in train.seed alone are averaged
        #[arg(value_name = "RESULTS", required = true)]
        folders: Vec<String>,
        /// Counts only these test iterations
        #[arg(long, value_name = "FIRST-LAST", value_parser = iteration_range)]
        iterations: Option<RangeInclusive<u32>>,
        /// The model that the others are tested against [default: table.against, or the best]
        #[arg(long, value_name = "MODEL")]
        against: Option<String>,
        /// Where the tables and figures go: a path, file:// or s3://
        #[arg(long, value_name = "URL")]
        out: Option<String>,
    },
    /// Forecasts the next iteration of every rank, also of a run that is still going
    #[command(after_help = "Example:\n  smart predict milc demo/example --json")]
    Predict {
        /// What train's --out named
        model: String,
        /// The run's folder
        run: String,
        /// A job's number or its workload's name [default: the model's]
        #[arg(long, value_name = "N")]
        job: Option<String>,
    },
    /// Says when each job of an unfinished run will end
    #[command(after_help = "Example:\n  smart finish demo/example --iterations lammps=1000")]
    Finish {
        #[command(flatten)]
        ends: EndsArgs,
        /// Takes each job's last mark for its end, and gives the error from each share of the run
        #[arg(long, conflicts_with = "network")]
        backtest: bool,
    },
    /// Follows a running simulation, and updates its progress and end times
    #[command(after_help = "Example:\n  smart watch demo/example --iterations milc=556,lammps=163")]
    Watch(WatchArgs),
    /// Says when a CODES case's jobs will end, from short samples of its simulation
    #[command(
        after_help = "Example:\n  smart simulate --out sampled -- model-net-mpi-replay --synch=1 --workload_conf_file=workload.conf --alloc_file=alloc.conf -- network.conf"
    )]
    Simulate(SimulateArgs),
    /// Runs a CODES simulation and answers its director, so that it can skip iterations
    #[command(
        after_help = "Example:\n  smart serve -- model-net-mpi-replay --synch=1 --workload_conf_file=workload.conf --alloc_file=alloc.conf -- network.conf"
    )]
    Serve(ServeArgs),
    /// Trains a model for every combination of some settings, and ranks them
    #[command(
        after_help = "Example:\n  smart sweep demo/smart.toml --job lammps --set model.kind=ridge --set model.t_in_llm=4,8,16"
    )]
    Sweep(SweepArgs),
    /// Updates the dataset, retrains if it changed, and keeps the better model
    #[command(after_help = "Example:\n  smart nightly demo/smart.toml --set model.kind=ridge")]
    Nightly(Project),
    /// Says which run is slower, and what differs; or how two traces do
    #[command(
        after_help = "Example:\n  smart compare demo/example demo/example --out demo/compared"
    )]
    Compare(CompareArgs),
    /// Finds a job's slow episodes, and the jobs and links that go with them
    #[command(after_help = "Example:\n  smart explain demo/example --job lammps --out demo/why")]
    Explain(ExplainArgs),
    /// Predicts the jobs' paces in placements that were never simulated, and searches for good ones
    #[command(
        after_help = "Example:\n  smart place new-case --past runs --traffic milc=milc.csv,lammps=lammps.csv"
    )]
    Place(PlaceArgs),
    /// Summarises a trace or a run's interconnect as blocks in space and time
    #[command(after_help = "Example:\n  smart aggregate demo/results/dataset --out demo/view")]
    Aggregate(AggregateArgs),
    /// Describes an application's communication as a few patterns
    #[command(after_help = "Example:\n  smart patterns demo/communication --out demo/patterns")]
    Patterns(PatternsArgs),
    /// Writes the HTML report on some results again
    #[command(after_help = "Example:\n  smart report demo/results")]
    Report {
        /// The `out` of a run, a sweep or a nightly job, or a model's folder
        url: String,
    },
    /// Describes a dataset or a model
    #[command(after_help = "Example:\n  smart info demo/results/dataset")]
    Info {
        /// A path, file:// or s3://
        url: String,
        /// Reads every stored file at or below it, and names those that are damaged
        #[arg(long)]
        verify: bool,
    },
    /// Caches GPT-2, for nodes without a network
    #[command(after_help = "Example:\n  HF_HOME=/scratch/hf smart fetch")]
    Fetch,
    /// Writes the Slurm scripts and the configs
    #[command(after_help = "Example:\n  smart scripts .")]
    Scripts {
        /// The folder that gets slurm/ and configs/
        dir: PathBuf,
    },
    /// Says which build this is, checks MPI, the GPU, GPT-2, the store and Slurm, and says how to fix what fails
    #[command(after_help = "Example:\n  smart doctor demo")]
    Doctor {
        /// The store to try [default: the config's `out`, or else this folder]
        url: Option<String>,
    },
    /// Compares every neural network on train.device with the CPU, and times it there
    #[command(after_help = "Example:\n  smart check-device --set train.device=cpu --no-timing")]
    CheckDevice {
        /// Also writes the results to this JSON file, as they come
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        /// PyTorch's timings, as the GPU kit's peer.py writes them
        #[arg(long, value_name = "FILE")]
        peer: Option<PathBuf>,
        /// Only compares
        #[arg(long)]
        no_timing: bool,
    },
    /// Checks a config and its --set, without reading any run
    #[command(after_help = "Example:\n  smart check demo/smart.toml --set model.kind=gnn")]
    Check(Project),
    /// Prints the completions for a shell
    #[command(after_help = "Example:\n  source <(smart completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Prints how many processes found each other, for `doctor`
    #[command(hide = true)]
    CountProcesses,
}

impl Cli {
    /// Parses this process's arguments.
    pub(crate) fn read() -> Result<Self, clap::Error> {
        Self::from_arg_matches(&help::command().try_get_matches()?)
    }

    /// The changes to the config that its flags make.
    pub(crate) fn changes(&self) -> Vec<String> {
        let mut changes = self.options.changes();
        if let Command::Table { against: Some(model), .. }
        | Command::Sweep(SweepArgs { against: Some(model), .. }) = &self.command
        {
            changes.push(format!("table.against={model}"));
        }
        changes
    }
}

impl Command {
    /// The config that it names without `--config`.
    pub(crate) fn config_file(&self) -> Option<&Path> {
        match self {
            Self::Run(project)
            | Self::Check(project)
            | Self::Nightly(project)
            | Self::Sweep(SweepArgs { project, .. }) => project.file.as_deref(),
            _ => None,
        }
    }
}

#[derive(Args)]
pub(crate) struct Project {
    /// The config, with `out` and [[runs]]; or give it with --config
    #[arg(id = "file", value_name = "CONFIG", required = true, conflicts_with = "config")]
    pub(crate) file: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct DatasetArgs {
    /// Runs, each named after its folder, or folders of them [default: the config's]
    #[arg(value_name = "RUN")]
    pub(crate) runs: Vec<String>,
    /// Where the dataset is: a path, file:// or s3:// [default: `dataset` in the config's `out`]
    #[arg(long, value_name = "URL")]
    pub(crate) out: Option<String>,
    /// Shows what would be done, and writes nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Removes all but the newest `dataset.keep` versions, and the parts that only they needed
    #[arg(long)]
    pub(crate) prune: bool,
}

impl DatasetArgs {
    pub(crate) fn request(&self) -> DatasetRequest {
        let &Self { ref runs, ref out, dry_run, prune } = self;
        DatasetRequest { runs: runs.clone(), out: out.clone(), dry_run, prune }
    }
}

#[derive(Args)]
pub(crate) struct Choice {
    /// A job's number or its workload's name [default: the only one, or the model's]
    #[arg(long, value_name = "N")]
    job: Option<String>,
    /// The runs to use, by names or globs [default: all]
    #[arg(long, value_name = "NAME,...")]
    run: Vec<String>,
}

impl Choice {
    pub(crate) fn selection(&self) -> Selection {
        Selection { job: self.job.clone().map(Into::into), runs: self.run.clone() }
    }
}

#[derive(Args)]
pub(crate) struct SweepArgs {
    #[command(flatten)]
    pub(crate) project: Project,
    /// A job's number or its workload's name [default: every job]
    #[arg(long, value_name = "N")]
    pub(crate) job: Option<String>,
    /// A dataset to use as it is, in place of the config's runs
    #[arg(long, value_name = "URL")]
    pub(crate) dataset: Option<String>,
    /// The model that the tables test the others against [default: table.against, or the best]
    #[arg(long, value_name = "MODEL")]
    against: Option<String>,
    /// Submits the trials as a job array, and returns
    #[arg(long)]
    pub(crate) slurm: bool,
    /// Shows the trials, and with --slurm the scripts, and writes nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Does this step alone, as the Slurm jobs do
    #[arg(long, conflicts_with_all = ["slurm", "dry_run", "trial"])]
    pub(crate) step: Option<Step>,
    /// Runs this trial alone, on the dataset as it is
    #[arg(long, value_name = "NAME", conflicts_with_all = ["slurm", "dry_run"])]
    pub(crate) trial: Option<String>,
}

impl SweepArgs {
    pub(crate) fn action(&self, file: Option<&Path>, options: &Options) -> Action {
        match (&self.trial, self.step) {
            (Some(name), _) => Action::Trial(name.clone()),
            (_, Some(Step::Dataset)) => Action::Dataset,
            (_, Some(Step::Collect)) => Action::Collect,
            _ if self.slurm || self.dry_run => Action::Plan {
                slurm: self.slurm.then(|| self.words(file, options)),
                dry_run: self.dry_run,
            },
            _ => Action::Run,
        }
    }

    /// The words that describe this sweep to another call of `smart`.
    fn words(&self, file: Option<&Path>, options: &Options) -> Vec<String> {
        let mut words = vec!["sweep".to_owned()];
        words.extend(file.map(|file| format!("--config={}", file.display())));
        words.extend(options.changes().iter().map(|change| format!("--set={change}")));
        words.extend(self.job.as_ref().map(|job| format!("--job={job}")));
        words.extend(self.dataset.as_ref().map(|url| format!("--dataset={url}")));
        words.extend(self.against.as_ref().map(|model| format!("--against={model}")));
        words.extend(options.threads.map(|threads| format!("--threads={threads}")));
        words.extend(options.overwrite.then(|| "--overwrite".to_owned()));
        words
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Step {
    /// Updates the dataset
    Dataset,
    /// Writes the leaderboard and the report
    Collect,
}

fn iteration_range(text: &str) -> Result<RangeInclusive<u32>, String> {
    let ends = text.split_once('-');
    let range =
        ends.and_then(|(first, last)| Some(first.trim().parse().ok()?..=last.trim().parse().ok()?));
    range
        .filter(|range| !range.is_empty())
        .ok_or("expected a first and a last iteration, as in 5-30".to_owned())
}
