//! Where a result comes from.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use smart_core::JobId;
use smart_dataset::Dataset;

use super::job::digest;
use super::jobs::Jobs;
use super::select::{Chosen, JobChoice, Selection};

/// The data and the release behind a model or a score.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provenance {
    /// The release that made it.
    pub program_version: String,
    /// The dataset's location. Before format 3 it may be relative to where training was started.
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
    /// The digest that also covers the jobs that training left out once it had read them, if there
    /// were any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offered: Option<String>,
    /// By run, the first test iteration: nothing was fitted to it or to a later one.
    #[serde(default)]
    pub first_test: BTreeMap<String, u32>,
}

impl Provenance {
    pub(crate) fn of(dataset: &Dataset, Jobs { chosen, outlines, .. }: &Jobs<'_, '_>) -> Self {
        let mut first_test = BTreeMap::new();
        for (job, outline) in chosen.iter().zip(outlines) {
            let known = first_test.entry(job.run.name.clone()).or_default();
            *known = outline.first_test.max(*known);
        }
        let communication = chosen.iter().find_map(|one| one.run.communication_of(one.job));
        Self {
            program_version: env!("CARGO_PKG_VERSION").to_owned(),
            dataset: dataset
                .store
                .local_path()
                .map_or_else(|| dataset.store.to_string(), |path| path.display().to_string()),
            dataset_version: dataset.manifest.version,
            runs: first_test.keys().cloned().collect(),
            job: chosen[0].job.job,
            workload: chosen.iter().find_map(|one| one.job.workload.clone()),
            communication: communication.map(|summary| summary.description.clone()),
            data: fingerprint(chosen.iter().copied()),
            offered: None,
            first_test,
        }
    }

    /// What this is about and the `chosen` jobs are not, in words. More runs are no difference.
    pub(crate) fn difference(&self, chosen: &[Chosen<'_>]) -> Option<String> {
        let in_first_run = chosen.iter().find(|new| self.runs.first() == Some(&new.run.name));
        let job = in_first_run.or(chosen.first())?.job;

        if let Some((old, new)) = self.workload.as_ref().zip(job.workload.as_ref())
            && !old.eq_ignore_ascii_case(new)
        {
            return Some(format!("job {old}, not {new}"));
        }
        if in_first_run.is_some() && self.job != job.job {
            return Some(format!("job {}, not {}", self.job, job.job));
        }
        let names = BTreeSet::from_iter(chosen.iter().map(|new| &new.run.name));
        let dropped = self.runs.iter().find(|name| !names.contains(name));
        dropped.map(|run| format!("run {run}, which is not chosen now"))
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
    let content = jobs.map(|Chosen { run, job }| {
        let parts = Vec::from_iter(job.parts.iter().map(|part| &part.fingerprint));
        let bandwidths = run.sampling.as_ref().map(|sampling| sampling.bandwidths);
        (&run.name, &job.workload, &job.fingerprint, parts, bandwidths, run.communication_of(job))
    });
    digest(&content.collect::<Vec<_>>())
}
