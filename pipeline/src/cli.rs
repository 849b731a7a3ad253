//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use smart_train::Selection;

/// Predicts the iteration times of applications on a Dragonfly network, from CODES traces.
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
    /// Replaces results that were made with other settings
    #[arg(long, global = true)]
    pub(crate) overwrite: bool,
    /// Prints the result as one JSON value
    #[arg(long, global = true)]
    pub(crate) json: bool,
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
    Run {
        /// The config, with `out` and [[runs]]
        #[arg(
            id = "file",
            value_name = "CONFIG",
            required_unless_present = "config",
            conflicts_with = "config"
        )]
        file: Option<PathBuf>,
    },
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
    /// Scores a trained model on a dataset
    #[command(after_help = "Example:\n  smart evaluate milc demo/results/dataset --out scores")]
    Evaluate {
        /// What train's --out named
        model: String,
        /// What `smart dataset` wrote
        dataset: String,
        #[command(flatten)]
        choice: Choice,
        /// Where the results go: a path, file:// or s3://
        #[arg(long, value_name = "URL")]
        out: String,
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
    /// Describes a dataset or a model
    #[command(after_help = "Example:\n  smart info demo/results/dataset")]
    Info {
        /// A path, file:// or s3://
        url: String,
    },
    /// Caches GPT-2, for nodes without a network
    #[command(after_help = "Example:\n  HF_HOME=/scratch/hf smart fetch")]
    Fetch,
}

#[derive(Args)]
pub(crate) struct DatasetArgs {
    /// Folders of runs, each named after its folder [default: the config's]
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

#[derive(Args)]
pub(crate) struct Choice {
    /// A job's number or its workload's name [default: the only one, or the model's]
    #[arg(long, value_name = "N")]
    job: Option<String>,
    /// The runs to use [default: all]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    run: Vec<String>,
}

impl Choice {
    pub(crate) fn selection(&self) -> Selection {
        Selection { job: self.job.clone().map(Into::into), runs: self.run.clone() }
    }
}
