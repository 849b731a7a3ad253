//! The description of one version of a dataset.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use smart_core::traffic::Summary;
use smart_core::{JobId, Names, Nanos, Numbering};

/// The version of the stored format that this program writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;
/// The table of roll-ups by group.
pub const GROUPS: &str = "groups";
/// The table of roll-ups by router.
pub const ROUTERS: &str = "routers";

/// One committed version of a dataset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// See [`FORMAT_VERSION`].
    pub format_version: u32,
    /// Counts the commits, from 1.
    pub version: u64,
    /// The release that wrote it.
    pub program_version: String,
    /// Each table's Parquet files, relative to the manifest.
    pub tables: BTreeMap<String, Vec<String>>,
    /// The runs, sorted by name.
    pub runs: Vec<RunEntry>,
}

impl Manifest {
    /// Of `areas`, it takes the files that belong to a part of the runs.
    pub(crate) fn new<'a>(
        version: u64,
        mut runs: Vec<RunEntry>,
        areas: impl Iterator<Item = &'a String>,
    ) -> Self {
        let areas = Areas::of(areas);
        runs.sort_by(|a, b| a.name.cmp(&b.name));
        let jobs = || runs.iter().flat_map(|run| &run.jobs);
        let parts = || jobs().flat_map(|job| &job.parts);
        let beside =
            |table| parts().filter_map(|part| areas.of_part(part, table)).cloned().collect();
        let tables = [
            (GROUPS, beside(GROUPS)),
            (ROUTERS, beside(ROUTERS)),
            ("iterations", jobs().flat_map(|job| &job.files).cloned().collect()),
            ("windows", parts().flat_map(|part| &part.windows).cloned().collect()),
            ("aggregates", parts().flat_map(|part| &part.aggregates).cloned().collect()),
            ("links", runs.iter().flat_map(|run| &run.links).cloned().collect()),
        ];
        Self {
            format_version: FORMAT_VERSION,
            version,
            program_version: env!("CARGO_PKG_VERSION").to_owned(),
            tables: tables.into_iter().map(|(name, files)| (name.to_owned(), files)).collect(),
            runs,
        }
    }

    /// The run of that name.
    pub fn run(&self, name: &str) -> Option<&RunEntry> {
        let at = self.runs.binary_search_by(|run| run.name.as_str().cmp(name)).ok()?;
        Some(&self.runs[at])
    }

    /// Each run with its files of every table.
    pub fn files_by_run(&self) -> impl Iterator<Item = (&RunEntry, Vec<&String>)> {
        let areas = Areas::of(self.areas());
        self.runs.iter().map(move |run| {
            let parts = || run.jobs.iter().flat_map(|job| &job.parts);
            let mut files =
                Vec::from_iter(run.jobs.iter().flat_map(|job| &job.files).chain(&run.links));
            for part in parts() {
                files.extend(part.windows.iter().chain(&part.aggregates));
                files.extend(
                    [GROUPS, ROUTERS].iter().filter_map(|table| areas.of_part(part, table)),
                );
            }
            (run, files)
        })
    }

    /// The runs whose windows have no roll-ups by group and router, as in older datasets.
    pub fn runs_without_areas(&self) -> impl Iterator<Item = &RunEntry> {
        let areas = Areas::of(self.areas());
        self.runs.iter().filter(move |run| {
            let mut parts = run.jobs.iter().flat_map(|job| &job.parts).peekable();
            parts.peek().is_some() && parts.all(|part| areas.of_part(part, GROUPS).is_none())
        })
    }

    pub(crate) fn areas(&self) -> impl Iterator<Item = &String> {
        [GROUPS, ROUTERS].into_iter().filter_map(|table| self.tables.get(table)).flatten()
    }
}

/// What a part's name is made of: `parts/<draft>/<table>/<label>.<checksum>.parquet`.
#[derive(PartialEq, Eq, Hash)]
struct Place<'a> {
    draft: &'a str,
    table: &'a str,
    label: &'a str,
}

impl<'a> Place<'a> {
    fn of(file: &'a str) -> Option<Self> {
        let mut names = file.split('/').skip(1);
        let (draft, table, name) = (names.next()?, names.next()?, names.next()?);
        Some(Self { draft, table, label: name.split('.').next()? })
    }
}

/// Files of `groups` and `routers`. A stored [`Part`] does not list them, so each is known by
/// the draft and the label that it shares with its part's file of `aggregates`. In a small run, one
/// part's files have the rows of all jobs.
struct Areas<'a>(HashMap<Place<'a>, &'a String>);

impl<'a> Areas<'a> {
    fn of(files: impl Iterator<Item = &'a String>) -> Self {
        Self(files.filter_map(|file| Some((Place::of(file)?, file))).collect())
    }

    fn of_part(&self, part: &Part, table: &str) -> Option<&'a String> {
        let by_place: &HashMap<Place<'_>, &'a String> = &self.0;
        by_place.get(&Place { table, ..Place::of(part.aggregates.first()?)? }).copied()
    }
}

/// One simulation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunEntry {
    /// The value of the tables' `run` column.
    pub name: String,
    /// The folder that it was read from.
    pub source: String,
    /// The user's own notes, such as `placement = "random"`.
    pub labels: BTreeMap<String, String>,
    /// Changes when a file or a setting of the run does.
    pub fingerprint: String,
    /// Router ports in the machine; 0 without a topology.
    pub ports: usize,
    /// Its file of the `links` table.
    pub links: Option<String>,
    /// How the ports were sampled; none in a run of marks alone.
    pub sampling: Option<Sampling>,
    /// The applications that wrote marks.
    pub jobs: Vec<JobEntry>,
    /// What was dropped, guessed or not covered.
    pub warnings: Vec<String>,
    /// By a job's number or workload, how it communicates.
    #[serde(default)]
    pub communication: BTreeMap<String, Summary>,
    /// The names behind the tables' numbers of routers, ports and terminals.
    #[serde(default)]
    pub names: Names,
}

impl RunEntry {
    /// How one of its jobs communicates, if that was recorded.
    pub fn communication_of(&self, job: &JobEntry) -> Option<&Summary> {
        self.communication.iter().find(|(key, _)| job.is_called(key)).map(|(_, summary)| summary)
    }

    /// The names of its port counters.
    pub fn counter_names(&self) -> Vec<&str> {
        let counters = self.sampling.iter().flat_map(|sampling| &sampling.counters);
        counters.map(|counter| counter.name.as_str()).collect()
    }
}

/// What is known of a run's port samples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sampling {
    /// The counters, in the order of the feature columns.
    pub counters: Vec<Counter>,
    /// The time between two samples of a port.
    pub interval_ns: Nanos,
    /// The time of the newest sample.
    pub end_ns: Nanos,
    /// Bytes per nanosecond of local, global and terminal links, where the config gives them.
    pub bandwidths: Option<[f64; 3]>,
    /// Changes when a setting does that every window depends on.
    pub settings: String,
    /// The sample files as they were read.
    pub inputs: Vec<InputRecord>,
    /// By router, its first sample. Kept only for logs that leave out idle ports.
    pub clocks: Vec<Option<Clock>>,
}

/// A router's first sample, from which its clock ticks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    /// When it was taken.
    pub time_ns: Nanos,
    /// Its file's position among the inputs.
    pub file: usize,
    /// Where it is in that file.
    pub offset: u64,
}

/// A port counter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counter {
    /// The start of its columns' names.
    pub name: String,
    /// What it measures.
    pub quantity: Quantity,
}

/// How a counter depends on the sampling interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quantity {
    /// Bytes sent since the last sample.
    Traffic,
    /// Anything else that adds up between samples.
    Accumulated,
    /// A state at the time of the sample.
    Level,
}

/// A sample file as it was read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InputRecord {
    /// Its path within the run.
    pub name: String,
    /// Its size in bytes.
    pub size: u64,
    /// Its modification time or ETag.
    pub stamp: String,
    /// Changes when the meaning of its columns does.
    pub layout: String,
    /// Its content, in order.
    pub blocks: Vec<Block>,
    /// Where its cut last line or record is.
    pub cut: Option<String>,
}

impl InputRecord {
    /// The time of its newest sample.
    pub fn end_ns(&self) -> Nanos {
        self.blocks.iter().filter_map(|block| Some(block.span?.1)).fold(0.0, f64::max)
    }
}

/// The lines or records that start within one mebibyte of a file's content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    /// Where the first of them starts.
    pub offset: u64,
    /// XXH3 of their bytes.
    pub hash: u64,
    /// Their earliest and latest sample time.
    pub span: Option<(Nanos, Nanos)>,
}

/// One application of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobEntry {
    /// Its number in the run.
    pub job: JobId,
    /// The application's name, where the run gives one.
    pub workload: Option<String>,
    /// How many ranks it has.
    pub ranks: usize,
    /// How many iterations every rank finished, predicted ones aside.
    pub iterations: usize,
    /// The last iteration that every rank finished, predicted or not.
    pub last_iteration: u32,
    /// Which of the application's steps each iteration holds.
    #[serde(default)]
    pub numbering: Numbering,
    /// On a real machine, the iterations that hold a restart. None for a simulated job.
    #[serde(default)]
    pub restarts: Option<Vec<u32>>,
    /// Changes when its marks do.
    pub fingerprint: String,
    /// Its files of the `iterations` table.
    pub files: Vec<String>,
    /// Its windows, by range of iterations.
    pub parts: Vec<Part>,
}

impl JobEntry {
    /// Whether `name` is its number or its workload.
    pub fn is_called(&self, name: &str) -> bool {
        name == self.job.to_string()
            || self
                .workload
                .as_ref()
                .is_some_and(|known| known.to_lowercase() == name.to_lowercase())
    }

    /// How many of its windows have a port that sampling does not cover.
    pub fn uncovered(&self) -> usize {
        self.parts.iter().map(|part| part.uncovered).sum()
    }
}

/// The windows of a range of a job's iterations: the unit that an update recomputes or reuses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// The first iteration.
    pub first: u32,
    /// The last iteration.
    pub last: u32,
    /// Changes when the bounds or the blocks do that these windows were made from.
    pub fingerprint: String,
    /// How many of the windows have a port that sampling does not cover.
    pub uncovered: usize,
    /// Its files of the `windows` table.
    pub windows: Vec<String>,
    /// Its files of the `aggregates` table.
    pub aggregates: Vec<String>,
}
