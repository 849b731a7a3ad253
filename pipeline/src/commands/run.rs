//! `smart run`: every stage, for every job.

use serde_json::json;
use smart_dataset::Store;
use smart_train::{JobChoice, Selection};

use super::{dataset, model};
use crate::config::Config;
use crate::error::BAD_INPUT;
use crate::render::{self, Output};
use crate::{Error, Processes, runs};

pub(super) fn run(config: &Config, processes: &Processes) -> Result<Output, Error> {
    let runs = runs::resolve(config, &[])?;
    let places = config.within_out("dataset").zip(config.within_out("models"));
    let Some((dataset_url, models_url)) = places.filter(|_| !runs.is_empty()) else {
        let advice = "`smart example DIR` writes one to start from";
        return Err(Error::Usage(format!("the config needs `out` and a [[runs]] entry; {advice}")));
    };
    let settings = config.settings();
    let context = model::prepare(&settings, processes)?;

    let store = Store::open(&dataset_url)?;
    let report = dataset::update(&store, runs, false, processes)?;
    let good = report.runs.iter().filter(|run| run.error.is_none());
    let mut names: Vec<String> = good.map(|run| run.name.clone()).collect();
    let (mut models, mut skipped, mut texts) = (Vec::new(), Vec::new(), Vec::new());
    let mut is_whole = names.len() == report.runs.len();
    if !names.is_empty() {
        let dataset = model::open(&store, processes)?;
        let has_samples =
            |name: &String| dataset.manifest.run(name).is_some_and(|run| run.sampling.is_some());
        if settings.model.kind.needs_ports() && names.iter().any(has_samples) {
            for name in names.extract_if(.., |name| !has_samples(name)) {
                skip(format!("run {name} has no port samples"), &mut skipped);
            }
        }
        for selection in smart_train::jobs(&dataset, &names) {
            let folder = Store::open(&format!("{models_url}/{}", folder(&selection)))?;
            log::info!("training {folder}");
            match smart_train::train(&dataset, &selection, &settings, &folder, context) {
                Ok(metrics) => {
                    texts.push(render::metrics(&metrics, &folder));
                    models.push(json!({ "out": folder.to_string(), "metrics": metrics }));
                }
                Err(smart_train::Error::TooShort(note)) => skip(note, &mut skipped),
                Err(smart_train::Error::Request(cause)) => {
                    log::error!("{cause}");
                    skipped.push(cause);
                    is_whole = false;
                }
                Err(error) => return Err(error.into()),
            }
        }
    }
    if models.is_empty() {
        texts.push("no model was trained".to_owned());
    }
    let status = if models.is_empty() || !is_whole { BAD_INPUT } else { 0 };
    let result = json!({ "dataset": report, "models": models, "skipped": skipped });
    Ok(Output { status, ..Output::new(&result, texts.join("\n\n")) })
}

fn skip(note: String, skipped: &mut Vec<String>) {
    log::warn!("{note}; skipped");
    skipped.push(note);
}

/// The name of a model's folder. A workload's name is the user's text, so it is escaped.
fn folder(selection: &Selection) -> String {
    match &selection.job {
        Some(JobChoice::Workload(name)) => {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
            let escaped = |byte: u8| {
                if is_plain(byte) { char::from(byte).to_string() } else { format!("+{byte:02x}") }
            };
            name.bytes().map(escaped).collect()
        }
        Some(JobChoice::Number(number)) => format!("job-{number}"),
        _ => "job".to_owned(),
    }
}
