//! The commands. Each computes a value, which `render` turns into text.

mod dataset;
mod example;
mod info;
mod model;
mod run;

use serde_json::json;

use crate::cli::{Cli, Command};
use crate::config::Config;
use crate::render::Output;
use crate::{Error, Processes};

pub(crate) fn perform(cli: &Cli, processes: &Processes) -> Result<Output, Error> {
    let file = match &cli.command {
        Command::Run { file: Some(file) } => Some(file.as_path()),
        _ => cli.options.config.as_deref(),
    };
    let mut config = Config::load(file, &cli.options.set)?;
    config.overwrite = cli.options.overwrite;
    config.settings().check()?;
    let config = &config;
    match &cli.command {
        Command::Run { .. } => run::run(config, processes),
        Command::Dataset(args) => dataset::dataset(args, config, processes),
        Command::Train { dataset, choice, out } => {
            model::train(dataset, &choice.selection(), out, config, processes)
        }
        Command::Evaluate { model, dataset, choice, out } => {
            model::evaluate(model, dataset, &choice.selection(), out, config, processes)
        }
        Command::Predict { model, run, job } => {
            model::predict(model, run, job.clone(), config, processes)
        }
        Command::Example { .. } | Command::Info { .. } | Command::Fetch
            if !processes.is_first() =>
        {
            Ok(Output::new(&(), String::new()))
        }
        Command::Example { dir } => example::example(dir),
        Command::Info { url } => info::info(url),
        Command::Fetch => {
            let name = config.settings().model.llm;
            let folder = smart_model::fetch(&name)?.display().to_string();
            Ok(Output::new(
                &json!({ "model": name, "folder": folder }),
                format!("{name} is in {folder}"),
            ))
        }
    }
}
