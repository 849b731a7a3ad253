//! The options of `place`.

use std::path::Path;

use clap::{Args, value_parser};
use smart::place::{PlaceRequest, Search};

#[derive(Args)]
pub(crate) struct PlaceArgs {
    /// Folders with a simulator's inputs, a folder of such folders, or allocation files that lie beside the other inputs
    #[arg(value_name = "CASE", required = true)]
    cases: Vec<String>,
    /// Earlier runs of the same jobs in other placements: a folder of runs, or a dataset; may be repeated
    #[arg(long, value_name = "RUNS", required = true)]
    past: Vec<String>,
    /// Each job's traffic, in any form that `patterns` reads; or one FILE, the mpi-op-logs of all jobs
    #[arg(long, value_name = "JOB=FILE,...", value_delimiter = ',', required = true)]
    traffic: Vec<String>,
    /// Scores so many allocations of the case's nodes, and writes the best three to --out
    #[arg(long, value_name = "N", requires = "out", num_args = 0..=1, default_missing_value = "5000", value_parser = value_parser!(u32).range(1..=1_000_000))]
    search: Option<u32>,
    /// The one job that the search is to make fast [default: all alike]
    #[arg(long, value_name = "N", requires = "search")]
    job: Option<String>,
    /// The folder for the search's allocation files: a path, file:// or s3://
    #[arg(long, value_name = "URL", requires = "search")]
    out: Option<String>,
}

impl PlaceArgs {
    pub(crate) fn request(&self) -> PlaceRequest {
        let mut traffic = Vec::new();
        for given in &self.traffic {
            traffic.push(
                match given
                    .split_once('=')
                    .filter(|(job, _)| !job.contains('/') && !Path::new(given).exists())
                {
                    Some((job, file)) => (Some(job.trim().to_owned()), file.to_owned()),
                    None => (None, given.clone()),
                },
            );
        }
        let search = self.search.zip(self.out.clone()).map(|(candidates, out)| Search {
            candidates: candidates as usize,
            job: self.job.clone(),
            out,
        });
        PlaceRequest { cases: self.cases.clone(), past: self.past.clone(), traffic, search }
    }
}
