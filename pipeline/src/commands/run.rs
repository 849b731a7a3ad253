//! `smart run`: every stage, for every job.

use serde_json::json;
use smart_dataset::{Dataset, Store};
use smart_train::{Context, Selection};
use smart_windows::Report;

use super::report;
use crate::config::Config;
use crate::error::BAD_INPUT;
use crate::render::{self, Output};
use crate::{Error, Processes, stages};

pub(super) fn run(config: &Config, processes: &Processes) -> Result<Output, Error> {
    let (settings, mut texts) = (config.settings(), Vec::new());
    let mut project = Project::update(config, processes)?;
    let (mut models, mut folders) = (Vec::new(), Vec::new());
    project.for_each_job(config, processes, |out, job, name, context| {
        let folder = out.within(&format!("models/{name}"))?;
        let metrics = stages::train_once(job, &settings, &folder, context)?;
        texts.push(render::metrics(&metrics, &folder));
        models.push(json!({ "out": folder.to_string(), "metrics": metrics }));
        folders.push(folder);
        Ok(())
    })?;
    let wanted = processes.is_first() && !folders.is_empty();
    let page = wanted.then(|| report::of_models(&project.out, &folders)).transpose()?;
    Ok(project.output(models, page, texts))
}

/// A config's dataset, and what became of its runs and jobs.
pub(super) struct Project<'a> {
    pub(super) out: Store,
    context: Context<'a>,
    report: Report,
    skipped: Vec<String>,
    /// Whether no run or job had bad input.
    is_whole: bool,
}

impl<'a> Project<'a> {
    /// Brings `<out>/dataset` up to date.
    pub(super) fn update(config: &Config, processes: &'a Processes) -> Result<Self, Error> {
        let (out, runs) = stages::project(config)?;
        let context = stages::context(config, processes)?;
        stages::fetch_gpt2(&config.settings(), processes)?;
        let report = stages::update(&out.within("dataset")?, runs, false, config, processes)?;
        let is_whole = report.runs.iter().all(|run| run.error.is_none());
        Ok(Self { out, context, report, skipped: Vec::new(), is_whole })
    }

    /// Calls `work` with `out`, each job and the name of its folder. A job that cannot be trained
    /// is noted, and leaves the others.
    pub(super) fn for_each_job(
        &mut self,
        config: &Config,
        processes: &Processes,
        mut work: impl FnMut(&Store, (&Dataset, &Selection), &str, Context<'a>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let good = self.report.runs.iter().filter(|run| run.error.is_none());
        let runs = Vec::from_iter(good.map(|run| run.name.clone()));
        if runs.is_empty() {
            return Ok(());
        }
        let dataset = stages::open(&self.out.within("dataset")?, processes)?;
        let (jobs, notes) = stages::jobs(&dataset, runs, &config.settings());
        notes.into_iter().for_each(|note| self.skip(note));
        for (name, selection) in jobs {
            match work(&self.out, (&dataset, &selection), &name, self.context) {
                Err(Error::Train(smart_train::Error::TooShort(note))) => self.skip(note),
                Err(Error::Train(smart_train::Error::Request(cause))) => {
                    log::error!("{cause}");
                    self.skipped.push(cause);
                    self.is_whole = false;
                }
                other => other?,
            }
        }
        Ok(())
    }

    fn skip(&mut self, note: String) {
        log::warn!("{note}; skipped");
        self.skipped.push(note);
    }

    /// `page` is where the report is.
    pub(super) fn output(
        self,
        models: Vec<serde_json::Value>,
        page: Option<String>,
        mut texts: Vec<String>,
    ) -> Output {
        texts.extend(models.is_empty().then(|| "no model was trained".to_owned()));
        texts.extend(page.iter().map(|page| format!("open {page}")));
        let status = if models.is_empty() || !self.is_whole { BAD_INPUT } else { 0 };
        let result = json!({ "dataset": self.report, "models": models, "skipped": self.skipped, "report": page });
        Output { status, ..Output::new(&result, texts.join("\n\n")) }
    }
}
