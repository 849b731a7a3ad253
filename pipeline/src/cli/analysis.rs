//! The options of `aggregate` and `patterns`.

use clap::{Args, ValueEnum, value_parser};

#[derive(Args)]
pub(crate) struct AggregateArgs {
    /// StarVZ's table or its folder, a Pajé trace, pj_dump's output, a micro model, or a dataset
    pub(crate) trace: String,
    /// Slices of time [default: 100; 50 for a dataset; a micro model's own]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1 << 20))]
    pub(crate) slices: Option<u32>,
    /// Solves for these weights of gain against loss, each from 0 to 1, in place of a search
    #[arg(long, value_name = "P,...", value_delimiter = ',', value_parser = share, allow_negative_numbers = true)]
    pub(crate) p: Vec<f64>,
    /// Searches for trade-offs down to intervals of p this wide
    #[arg(long, value_name = "WIDTH", default_value_t = 0.01, value_parser = width, conflicts_with = "p")]
    pub(crate) threshold: f64,
    /// Finds every trade-off
    #[arg(long, conflicts_with_all = ["p", "threshold"])]
    pub(crate) complete: bool,
    /// The states or counters, or `all` [default: the application's tasks, or else all]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    pub(crate) states: Option<Vec<String>>,
    /// The state type of a Pajé trace [default: Worker State, or else the commonest]
    #[arg(long = "type", value_name = "NAME")]
    pub(crate) kind: Option<String>,
    /// The depth of nested states [default: 0]
    #[arg(long, value_name = "N")]
    pub(crate) depth: Option<u32>,
    /// Where time starts, in the trace's unit, or ms for a dataset [default: the first state]
    #[arg(long, value_name = "TIME", value_parser = time, allow_negative_numbers = true)]
    pub(crate) from: Option<f64>,
    /// Where time ends [default: the last state]
    #[arg(long, value_name = "TIME", value_parser = time, allow_negative_numbers = true)]
    pub(crate) to: Option<f64>,
    /// Keeps the workers that have none of the states
    #[arg(long)]
    pub(crate) keep_idle: bool,
    /// What groups the nodes
    #[arg(long, value_name = "BY", default_value = "given")]
    pub(crate) hierarchy: Hierarchy,
    /// Stretches of time that each get their own tree
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..=16))]
    pub(crate) phases: u8,
    /// A dataset's run [default: the only one]
    #[arg(long, value_name = "NAME")]
    pub(crate) run: Option<String>,
    /// The number or workload of the job whose windows are read [default: the one with the most]
    #[arg(long, value_name = "N")]
    pub(crate) job: Option<String>,
    /// The memory to plan with [default: four fifths of what is free or allotted]
    #[arg(long, value_name = "MB")]
    pub(crate) memory_mb: Option<usize>,
    /// Where the pictures, the page and the partitions go: a path, file:// or s3://
    #[arg(long, value_name = "URL")]
    pub(crate) out: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Hierarchy {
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
    pub(crate) input: String,
    /// Whether a network prunes the search. It is trained on first use for a rank count
    #[arg(long, default_value = "off")]
    pub(crate) guide: Switch,
    /// Also shows the search tree
    #[arg(long)]
    pub(crate) tree: bool,
    /// Where the picture and the JSON go: a path, file:// or s3://
    #[arg(long, value_name = "URL")]
    pub(crate) out: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Switch {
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
