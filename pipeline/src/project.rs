//! A config's dataset, and a pass over its jobs in which one that fails leaves the others.

use std::collections::BTreeSet;

use serde_json::json;
use smart_dataset::{Dataset, Store};
use smart_train::{Context, JobChoice, Model, Selection};
use smart_windows::Report;

use crate::config::Config;
use crate::error::BAD_INPUT;
use crate::render::Output;
use crate::{Error, Processes, layout, steps};

pub(crate) struct Project<'a> {
    pub(crate) out: Store,
    config: &'a Config,
    context: Context<'a>,
    /// None if no run has ever been read.
    dataset: Option<Dataset>,
    report: Report,
    skipped: Vec<String>,
    /// That of the last run or job that failed.
    status: u8,
}

impl<'a> Project<'a> {
    /// Brings the dataset up to date.
    pub(crate) fn update(config: &'a Config, processes: &'a Processes) -> Result<Self, Error> {
        let (out, runs) = steps::project(config)?;
        let (context, store) = (steps::context(config, processes)?, out.within(layout::DATASET)?);
        steps::fetch_gpt2(&config.settings(), processes)?;
        let report = steps::update(&store, runs, false, config, processes)?;
        let status = BAD_INPUT * u8::from(report.runs.iter().any(|run| run.error.is_some()));
        let dataset = steps::find(&store, processes)?;
        Ok(Self { out, config, context, dataset, report, skipped: Vec::new(), status })
    }

    /// Calls `work` with each job, and with its folder within `parent`.
    pub(crate) fn for_each_job(
        &mut self,
        parent: &str,
        mut work: impl FnMut((&Dataset, &Selection), Store, Context<'a>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        use smart_train::Error::{Diverged, Request, TooShort};
        let Some(dataset) = &self.dataset else { return Ok(()) };
        let runs = self.report.runs.iter().map(|run| run.name.clone()).collect();
        let (jobs, notes) = steps::jobs(dataset, runs, &self.config.settings());
        notes.iter().for_each(|note| log::warn!("{note}; skipped"));
        self.skipped.extend(notes);
        for (name, selection) in jobs {
            let job = (dataset, &selection);
            match work(job, folder(&self.out.within(parent)?, &name, job)?, self.context) {
                Err(Error::Train(TooShort(note))) => {
                    log::warn!("{note}; skipped");
                    self.skipped.push(note);
                }
                // These strike every process alike.
                Err(error @ Error::Train(Request(_) | Diverged(_))) => {
                    log::error!("{error}");
                    self.skipped.push(error.to_string());
                    self.status = error.status();
                }
                other => other?,
            }
        }
        Ok(())
    }

    /// `page` is where the report is.
    pub(crate) fn output(
        self,
        models: Vec<serde_json::Value>,
        page: Option<String>,
        mut texts: Vec<String>,
    ) -> Output {
        texts.extend(models.is_empty().then(|| "no model was trained".to_owned()));
        texts.extend(page.iter().map(|page| format!("open {page}")));
        let status = if models.is_empty() && self.status == 0 { BAD_INPUT } else { self.status };
        let result = json!({ "dataset": self.report, "models": models, "skipped": self.skipped, "report": page });
        Output { status, ..Output::new(&result, texts.join("\n\n")) }
    }
}

/// A new run can change what a job is called. Its models then stay where they have been.
fn folder(
    parent: &Store,
    name: &str,
    (dataset, selection): (&Dataset, &Selection),
) -> Result<Store, Error> {
    let jobs = selection.entries(dataset);
    let Some(workload) = jobs.iter().find_map(|job| Some(job.workload.as_ref()?.to_lowercase()))
    else {
        return Ok(parent.within(name)?);
    };
    let numbers = jobs.iter().map(|job| JobChoice::Number(job.job));
    let choices = numbers.chain([JobChoice::Workload(workload.clone())]);
    let others = BTreeSet::from_iter(choices.map(|job| layout::job_folder(&job)));
    for name in
        [name].into_iter().chain(others.iter().map(String::as_str).filter(|own| *own != name))
    {
        let folder = parent.within(name)?;
        let stored = Model::open(&folder).ok().and_then(|model| model.card.provenance.workload);
        if stored.is_some_and(|own| own.to_lowercase() == workload) {
            return Ok(folder);
        }
    }
    Ok(parent.within(name)?)
}
