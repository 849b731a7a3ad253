//! The options of `compare`, `explain`, `aggregate` and `patterns`.

use clap::{Args, ValueEnum, value_parser};
use smart::aggregate::AggregateRequest;
use smart::diagnosis::{CompareRequest, ExplainRequest};
use smart::patterns::PatternsRequest;
use smart_aggregate::{Likeness, Listing};
use smart_ingest::traces::Choice;

#[derive(Args)]
pub(crate) struct CompareArgs {
    /// Runs, folders of runs or datasets, with the base first; or two traces
    #[arg(value_name = "RUN", required = true)]
    sources: Vec<String>,
    /// A dataset's runs, by name or glob, with the base first [default: all]
    #[arg(long, value_name = "NAME,...")]
    run: Vec<String>,
    /// Groups the runs by these labels, such as routing and placement, and ranks the groups
    #[arg(long, value_name = "LABEL,...", value_delimiter = ',')]
    by: Vec<String>,
    /// A table of further labels, whose first column names the runs
    #[arg(long, value_name = "TABLE")]
    labels: Option<String>,
    /// The traces' states, or `all` [default: the application's tasks, or else all]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    states: Option<Vec<String>>,
    /// The state type of Pajé traces [default: Worker State, or else the commonest]
    #[arg(long = "type", value_name = "NAME")]
    kind: Option<String>,
    /// Counts only the states at this depth of nesting [default: the innermost at each instant]
    #[arg(long, value_name = "N")]
    depth: Option<u32>,
    /// The folder for compare.html and the table of runs: a path, file:// or s3://
    #[arg(long, value_name = "URL")]
    out: Option<String>,
}

impl CompareArgs {
    pub(crate) fn request(&self) -> CompareRequest {
        CompareRequest {
            sources: self.sources.clone(),
            runs: self.run.clone(),
            by: self.by.clone(),
            labels: self.labels.clone(),
            choice: Choice {
                kind: self.kind.clone(),
                states: self.states.clone(),
                depth: self.depth,
                ..Choice::default()
            },
            out: self.out.clone(),
        }
    }
}

#[derive(Args)]
pub(crate) struct ExplainArgs {
    /// A run's folder, or a dataset
    #[arg(value_name = "RUN")]
    source: String,
    /// A job's number or its workload's name [default: the only one]
    #[arg(long, value_name = "N")]
    job: Option<String>,
    /// A dataset's run [default: the only one]
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
    /// The folder for explain.html: a path, file:// or s3://
    #[arg(long, value_name = "URL")]
    out: Option<String>,
}

impl ExplainArgs {
    pub(crate) fn request(&self) -> ExplainRequest {
        ExplainRequest {
            source: self.source.clone(),
            run: self.run.clone(),
            job: self.job.clone(),
            out: self.out.clone(),
        }
    }
}

#[derive(Args)]
pub(crate) struct AggregateArgs {
    /// StarVZ's table or its folder, a Pajé trace, pj_dump's output, a micro model, or a dataset
    trace: String,
    /// Slices of time [default: 100; 50 for a dataset; a micro model's own]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1 << 20))]
    slices: Option<u32>,
    /// Solves for these weights of gain against loss, each from 0 to 1, in place of a search
    #[arg(long, value_name = "P,...", value_delimiter = ',', value_parser = share, allow_negative_numbers = true)]
    p: Vec<f64>,
    /// Searches for trade-offs down to intervals of p this wide
    #[arg(long, value_name = "WIDTH", default_value_t = 0.01, value_parser = width, conflicts_with = "p")]
    threshold: f64,
    /// Finds every trade-off
    #[arg(long, conflicts_with_all = ["p", "threshold"])]
    complete: bool,
    /// The states or counters, or `all` [default: the application's tasks, or else all]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    states: Option<Vec<String>>,
    /// The state type of a Pajé trace [default: Worker State, or else the commonest]
    #[arg(long = "type", value_name = "NAME")]
    kind: Option<String>,
    /// Counts only the states at this depth of nesting [default: the innermost at each instant]
    #[arg(long, value_name = "N")]
    depth: Option<u32>,
    /// Where time starts, in the trace's unit, or ms for a dataset [default: the first state]
    #[arg(long, value_name = "TIME", value_parser = time, allow_negative_numbers = true)]
    from: Option<f64>,
    /// Where time ends [default: the last state]
    #[arg(long, value_name = "TIME", value_parser = time, allow_negative_numbers = true)]
    to: Option<f64>,
    /// Keeps the workers that have none of the states
    #[arg(long)]
    keep_idle: bool,
    /// What groups the nodes
    #[arg(long, value_name = "BY", default_value = "given")]
    hierarchy: Hierarchy,
    /// Spans of time that each get their own tree
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..=16))]
    phases: u8,
    /// A dataset's run [default: the only one]
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
    /// The number or workload of the job whose windows are read [default: the one with the most]
    #[arg(long, value_name = "N")]
    job: Option<String>,
    /// The memory to plan with [default: four fifths of what is free or allotted]
    #[arg(long, value_name = "MB")]
    memory_mb: Option<usize>,
    /// Where the pictures, the page and the partitions go: a path, file:// or s3://
    #[arg(long, value_name = "URL")]
    out: Option<String>,
}

impl AggregateArgs {
    pub(crate) fn request(&self) -> AggregateRequest {
        AggregateRequest {
            source: self.trace.clone(),
            choice: Choice {
                kind: self.kind.clone(),
                states: self.states.clone(),
                depth: self.depth,
                keep_idle: self.keep_idle,
            },
            run: self.run.clone(),
            job: self.job.clone(),
            span: [self.from, self.to],
            slices: self.slices.map(|count| count as usize),
            likeness: match self.hierarchy {
                Hierarchy::Given => None,
                Hierarchy::Progression => Some(Likeness::Progression),
                Hierarchy::Profile => Some(Likeness::Profile),
            },
            phases: self.phases.into(),
            listing: match &self.p[..] {
                [] if self.complete => Listing::Complete,
                [] => Listing::Threshold(self.threshold),
                weights => Listing::At(weights.to_vec()),
            },
            memory_mb: self.memory_mb,
            out: self.out.clone(),
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Hierarchy {
    /// The trace's own tree
    Given,
    /// Their time in each state so far, slice by slice
    Progression,
    /// Their time in each state in all
    Profile,
}

#[derive(Args)]
pub(crate) struct PatternsArgs {
    /// A folder of Open MPI monitoring files, a list of edges, or a matrix
    input: String,
    /// Whether a network prunes the search. It is trained on first use for a rank count
    #[arg(long, default_value = "off")]
    guide: Switch,
    /// Also shows the search tree
    #[arg(long)]
    pub(crate) tree: bool,
    /// Where the picture, the JSON and a workload for CODES go: a path, file:// or s3://
    #[arg(long, value_name = "URL")]
    out: Option<String>,
}

impl PatternsArgs {
    pub(crate) fn request(&self, overwrite: bool) -> PatternsRequest {
        PatternsRequest {
            overwrite,
            input: self.input.clone(),
            guided: self.guide == Switch::On,
            tree: self.tree,
            out: self.out.clone(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Switch {
    On,
    Off,
}

fn within(text: &str, least: f64, most: f64) -> Result<f64, String> {
    let value = text.trim().parse().ok().filter(|value| (least..=most).contains(value));
    value.ok_or_else(|| format!("expected a number from {least:?} to {most:?}"))
}

fn share(text: &str) -> Result<f64, String> {
    within(text, 0.0, 1.0)
}

fn width(text: &str) -> Result<f64, String> {
    within(text, 1e-9, 1.0)
}

fn time(text: &str) -> Result<f64, String> {
    within(text, -1e100, 1e100)
}
