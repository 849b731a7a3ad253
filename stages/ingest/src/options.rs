//! What the user can say about a run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smart_core::Error;

/// A `[[runs]]` entry of the config. File names are globs relative to the run's folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunOptions {
    /// The run's folder or S3 URL.
    pub path: String,
    /// Its name, in place of the folder's.
    pub name: Option<String>,
    /// Notes that are stored with it.
    pub labels: BTreeMap<String, String>,
    /// The files with iteration marks.
    pub marks: Option<Vec<String>>,
    /// By the name that `smart` gives a column, what the run's tables call it.
    pub columns: BTreeMap<String, String>,
    /// A regular expression for the lines of a text log, whose named groups are the columns.
    pub pattern: Option<String>,
    /// The counters that are running totals, in place of those that look so.
    pub totals: Option<Vec<String>>,
    /// The files with port samples; an empty list makes a run of marks alone.
    pub samples: Option<Vec<String>>,
    /// The network config.
    pub network: Option<String>,
    /// A link file or table, in place of the config's connection files.
    pub links: Option<String>,
    /// The workload file, which names the jobs.
    pub workload_file: Option<String>,
    /// Workload names by job number.
    pub workloads: BTreeMap<String, String>,
    /// By a job's number or workload, the record of its communication: a file or a folder.
    pub communication: BTreeMap<String, String>,
    /// The counters to keep.
    pub counters: Option<Vec<String>>,
    /// The sampling interval, in place of the one that the samples show.
    pub interval_ns: Option<f64>,
    /// Ranges of iterations, ends included, that a surrogate predicted.
    pub predicted_iterations: Option<Vec<(u32, u32)>>,
    /// Spans of simulated time in which a surrogate ran.
    pub predicted_ns: Option<Vec<(f64, f64)>>,
}

impl RunOptions {
    /// These options, with those that `other` gives in their place. The path stays.
    pub fn overridden_by(self, other: Self) -> Self {
        Self {
            path: self.path,
            name: other.name.or(self.name),
            labels: self.labels.into_iter().chain(other.labels).collect(),
            marks: other.marks.or(self.marks),
            columns: self.columns.into_iter().chain(other.columns).collect(),
            pattern: other.pattern.or(self.pattern),
            totals: other.totals.or(self.totals),
            samples: other.samples.or(self.samples),
            network: other.network.or(self.network),
            links: other.links.or(self.links),
            workload_file: other.workload_file.or(self.workload_file),
            workloads: self.workloads.into_iter().chain(other.workloads).collect(),
            communication: self.communication.into_iter().chain(other.communication).collect(),
            counters: other.counters.or(self.counters),
            interval_ns: other.interval_ns.or(self.interval_ns),
            predicted_iterations: other.predicted_iterations.or(self.predicted_iterations),
            predicted_ns: other.predicted_ns.or(self.predicted_ns),
        }
    }

    /// Refuses values that make no sense.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let refuse = |cause: &str| Err(Error::bad_input(cause).at(&self.path));
        if self.name.as_ref().is_some_and(|name| name.trim().is_empty()) {
            return refuse("the run's `name` is empty");
        }
        if self.interval_ns.is_some_and(|interval| !(1e-3..f64::MAX).contains(&interval)) {
            return refuse("the run's `interval_ns` must be a time above 0");
        }
        if !self.predicted_iterations.iter().flatten().all(|(first, last)| first <= last)
            || !self.predicted_ns.iter().flatten().all(|(from, to)| from <= to)
        {
            return refuse("a predicted span of the run ends before it starts");
        }
        Ok(())
    }

    /// The run's name: the given one, or else its folder's.
    pub fn run_name(&self) -> String {
        self.name.clone().unwrap_or_else(|| {
            let path = std::path::Path::new(&self.path);
            // `.` and `..` have no name of their own.
            let named = path.file_name().map_or_else(|| path.canonicalize(), |_| Ok(path.into()));
            let name = named.ok().and_then(|path| Some(path.file_name()?.to_str()?.to_owned()));
            name.unwrap_or_else(|| "run".to_owned())
        })
    }
}
