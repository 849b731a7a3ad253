//! Where a result comes from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smart_dataset::{Dataset, JobId};

use crate::select::Chosen;
use crate::series::{Series, splits};
use crate::{JobChoice, Selection};

/// The data and the release behind a model or a score.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provenance {
    /// The release that made it.
    pub program_version: String,
    /// The dataset's location.
    pub dataset: String,
    /// The dataset's version.
    pub dataset_version: u64,
    /// The runs that were used.
    pub runs: Vec<String>,
    /// The job's number in the first of them.
    pub job: JobId,
    /// The application's name.
    pub workload: Option<String>,
    /// How it communicates, where that was recorded.
    #[serde(default)]
    pub communication: Option<String>,
    /// Changes when anything does that is read of these jobs.
    #[serde(default)]
    pub data: String,
    /// By run, the first test iteration: nothing was fitted to it or to a later one.
    #[serde(default)]
    pub first_test: BTreeMap<String, u32>,
}

impl Provenance {
    pub(crate) fn of(dataset: &Dataset, jobs: &[&Series<'_>]) -> Self {
        let mut first_test = BTreeMap::new();
        for series in jobs {
            let known = first_test.entry(series.run.name.clone()).or_default();
            *known = series.iterations[splits(series.len()).1].max(*known);
        }
        let communication = jobs.iter().find_map(|series| series.run.communication_of(series.job));
        Self {
            program_version: env!("CARGO_PKG_VERSION").to_owned(),
            dataset: dataset.store.to_string(),
            dataset_version: dataset.manifest.version,
            runs: first_test.keys().cloned().collect(),
            job: jobs[0].job.job,
            workload: jobs.iter().find_map(|series| series.job.workload.clone()),
            communication: communication.map(|summary| summary.description.clone()),
            data: fingerprint(jobs.iter().map(|series| (series.run, series.job))),
            first_test,
        }
    }

    /// What this is about and the `chosen` jobs are not, in words. More runs are no difference.
    pub(crate) fn difference(&self, chosen: &[Chosen<'_>]) -> Option<String> {
        let own = chosen.iter().find(|(run, _)| self.runs.first() == Some(&run.name));
        let (_, job) = own.or(chosen.first())?;

        match self.workload.as_ref().zip(job.workload.as_ref()) {
            Some((old, new)) if !old.eq_ignore_ascii_case(new) => {
                Some(format!("job {old}, not {new}"))
            }
            _ if own.is_some() && self.job != job.job => {
                Some(format!("job {}, not {}", self.job, job.job))
            }
            _ => {
                let dropped =
                    self.runs.iter().find(|name| chosen.iter().all(|(run, _)| run.name != **name));
                dropped.map(|run| format!("run {run}, which is not chosen now"))
            }
        }
    }

    /// Whether a dataset holds the very data that this came from.
    pub fn is_from(&self, dataset: &Dataset) -> bool {
        let by_name = self.workload.as_ref().map(|name| JobChoice::Workload(name.to_lowercase()));
        let choices =
            [JobChoice::Number(self.job), JobChoice::Like(self.job, self.workload.clone())];
        choices.into_iter().chain(by_name).any(|job| {
            let chosen = Selection { job: Some(job), runs: self.runs.clone() }.resolve(dataset);
            chosen.is_ok_and(|chosen| fingerprint(chosen.into_iter()) == self.data)
        })
    }

    /// The job and its runs, in words.
    pub fn subject(&self) -> String {
        let Self { job, workload, runs, .. } = self;
        let name = workload.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        let runs = if runs.len() > 4 { format!("{} runs", runs.len()) } else { runs.join(", ") };
        format!("job {job}{name} of {runs}")
    }
}

/// A digest of the jobs' content. It stays when a file is only touched or moved.
pub(crate) fn fingerprint<'a>(jobs: impl Iterator<Item = Chosen<'a>>) -> String {
    let content = jobs.map(|(run, job)| {
        let parts = Vec::from_iter(job.parts.iter().map(|part| &part.fingerprint));
        let bandwidths = run.sampling.as_ref().map(|sampling| sampling.bandwidths);
        (&run.name, &job.workload, &job.fingerprint, parts, bandwidths, run.communication_of(job))
    });
    digest(&content.collect::<Vec<_>>())
}

pub(crate) fn digest(value: &impl Serialize) -> String {
    let text = serde_json::to_vec(value).expect("keys are text");
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&text))
}
