//! The commands. Each computes a value, which `render` turns into text.

mod aggregate;
mod dataset;
mod doctor;
mod example;
mod info;
mod model;
mod nightly;
mod patterns;
mod report;
mod run;
mod sweep;

use clap::CommandFactory;
use serde_json::json;
use smart_dataset::Store;
use smart_report::Picture;

use crate::cli::{Cli, Command, SweepArgs};
use crate::config::Config;
use crate::render::Output;
use crate::{Error, Processes};

pub(crate) fn perform(cli: &Cli, processes: &Processes) -> Result<Output, Error> {
    let file = match &cli.command {
        Command::Run(project)
        | Command::Nightly(project)
        | Command::Sweep(SweepArgs { project, .. }) => project.file.as_deref(),
        _ => None,
    };
    let file = file.or(cli.options.config.as_deref());
    // A sweep's `--set` may have several values, so it makes its own configs.
    if let Command::Sweep(args) = &cli.command {
        return sweep::sweep(args, file, &cli.options, processes);
    }
    let config = &Config::load(file, &cli.options.set, cli.options.overwrite)?;
    config.settings().check()?;
    match &cli.command {
        Command::Run(_) => run::run(config, processes),
        Command::Nightly(_) => nightly::nightly(config, processes),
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
        Command::Aggregate(args) => aggregate::aggregate(args, config, processes),
        // The others are the work of one process.
        _ if !processes.is_first() => Ok(Output::none()),
        Command::Sweep(_) => unreachable!("it has returned above"),
        Command::Patterns(args) => patterns::patterns(args),
        Command::Report { url } => report::report(url),
        Command::Example { dir } => example::example(dir),
        Command::Info { url } => info::info(url),
        Command::Doctor { url } => Ok(doctor::doctor(url.as_deref(), config, processes)),
        Command::Fetch => {
            let name = config.settings().model.llm;
            let folder = smart_model::fetch(&name)?.display().to_string();
            Ok(Output::new(
                &json!({ "model": name, "folder": folder }),
                format!("{name} is in {folder}"),
            ))
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "smart", &mut script);
            let script = String::from_utf8_lossy(&script).into_owned();
            Ok(Output::new(&json!({ "script": script }), script))
        }
        Command::CountProcesses => {
            let count = processes.collective().count();
            Ok(Output::new(&count, count.to_string()))
        }
    }
}

/// Writes `<name>.svg` and `<name>.png`.
fn put_picture(out: &Store, name: &str, picture: Picture) -> Result<(), Error> {
    out.put(&format!("{name}.png"), picture.png())?;
    Ok(out.put(&format!("{name}.svg"), picture.svg)?)
}
