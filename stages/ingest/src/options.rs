//! What the user can say about a run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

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
