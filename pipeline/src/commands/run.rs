//! `smart run`: every stage, for every job.

use serde_json::json;

use super::report;
use crate::config::Config;
use crate::project::Project;
use crate::render::{self, Output};
use crate::{Error, Processes, layout, steps};

pub(super) fn run(config: &Config, processes: &Processes) -> Result<Output, Error> {
    let mut project = Project::update(config, processes)?;
    let (mut models, mut folders, mut texts) = (Vec::new(), Vec::new(), Vec::new());
    project.for_each_job(layout::MODELS, |job, folder, context| {
        let metrics = steps::train_once(job, &config.settings(), &folder, context)?;
        texts.push(render::metrics(&metrics, &folder));
        models.push(json!({ "out": folder.to_string(), "metrics": metrics }));
        folders.push(folder);
        Ok(())
    })?;
    let wanted = processes.is_first() && !folders.is_empty();
    let page = wanted.then(|| report::of_models(&project.out, &folders)).transpose()?;
    Ok(project.output(models, page, texts))
}
