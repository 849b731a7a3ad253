//! From the command line to a call of the library, and from its result to what is printed.

use clap::CommandFactory;
use serde_json::json;
use smart::sweep::{self, Grid};
use smart::{Config, Error, Pipeline, Processes, device_check};

use crate::cli::{Cli, Command};
use crate::render::{self, Output};
use crate::{terminal, watch};

/// What the config and `--set` say.
pub(crate) enum Loaded {
    Config(Config),
    /// A sweep's `--set` may have several values, so it makes a config for each trial.
    Grid(Grid),
}

impl Loaded {
    pub(crate) fn of(cli @ Cli { command, options }: &Cli) -> Result<Self, Error> {
        let file = command.config_file().or(options.config.as_deref());
        if let Command::Sweep(args) = command {
            let mut grid = Grid::new(file, &cli.changes(), options.overwrite)?;
            if let Some(url) = &args.dataset {
                grid = grid.on_dataset(url)?;
            }
            return Ok(Self::Grid(grid));
        }
        let config = Config::load(file, &cli.changes(), options.overwrite)?;
        config.settings().check()?;
        Ok(Self::Config(config))
    }

    pub(crate) fn config(&self) -> &Config {
        match self {
            Self::Config(config) | Self::Grid(Grid { base: config, .. }) => config,
        }
    }
}

pub(crate) fn perform(cli: &Cli, loaded: &Loaded, processes: &Processes) -> Result<Output, Error> {
    let Cli { command, options } = cli;
    let config = loaded.config();
    let pipeline = Pipeline { config, processes, progress: &terminal::progress };

    if let (Command::Sweep(args), Loaded::Grid(grid)) = (command, loaded) {
        let action = args.action(command.config_file().or(options.config.as_deref()), options);
        let outcome = sweep::perform(pipeline, grid, args.job.as_deref(), action)?;
        return Ok(render::sweep::output(grid, outcome, args.dry_run));
    }

    Ok(match command {
        Command::Run(_) => render::models::run(pipeline.run()?),
        Command::Nightly(_) => render::models::nightly(pipeline.nightly()?),
        Command::Dataset(args) => {
            render::dataset::update(&pipeline.dataset(&args.request())?, args.dry_run)
        }
        Command::Train { dataset, choice, out } => {
            render::models::scores(&pipeline.train(dataset, &choice.selection(), out)?)
        }
        Command::Evaluate { models, dataset, choice, out } => match &models[..] {
            [model] => render::models::evaluated(&pipeline.evaluate(
                model,
                dataset,
                &choice.selection(),
                out,
            )?),
            _ => render::tables::output(&pipeline.evaluate_all(
                models,
                dataset,
                &choice.selection(),
                out,
            )?),
        },
        Command::CrossValidate { dataset, choice, out } => {
            render::tables::output(&pipeline.cross_validate(dataset, &choice.selection(), out)?)
        }
        Command::Table { folders, iterations, out, .. } => {
            render::tables::output(&pipeline.table(folders, iterations.clone(), out.as_deref())?)
        }
        Command::Predict { model, run, job } => render::models::prediction(&pipeline.predict(
            model,
            run,
            job.clone().map(Into::into),
        )?),
        Command::Finish { ends, backtest: false } => {
            render::ends::status(&pipeline.finish(&ends.request())?)
        }
        Command::Finish { ends, backtest: true } => {
            render::ends::backtest(&pipeline.backtest(&ends.request())?)
        }
        Command::Watch(args) => watch::perform(pipeline, args, options.json)?,
        Command::Simulate(args) => {
            let (outcome, page) = pipeline.simulate(&args.request())?;
            render::ends::simulated(&outcome, &page)
        }
        Command::Serve(args) => render::ends::served(&pipeline.serve(&args.request(options.json))?),
        Command::Compare(args) => {
            render::diagnosis::comparison(&pipeline.compare(&args.request())?)
        }
        Command::Explain(args) => {
            render::diagnosis::explanation(&pipeline.explain(&args.request())?)
        }
        Command::Place(args) => render::place::output(&pipeline.place(&args.request())?),
        Command::Aggregate(args) => pipeline
            .aggregate(&args.request())?
            .map_or_else(Output::none, render::aggregate::output),
        Command::CheckDevice { out, peer, no_timing } => {
            let request = device_check::Request {
                out: out.clone(),
                peer: peer.clone(),
                skips_timing: *no_timing,
            };
            render::device::output(&pipeline.check_device(&request)?)
        }
        // The others are the work of one process.
        _ if !processes.is_first() => Output::none(),
        Command::Sweep(_) => unreachable!("it has returned above"),
        Command::Patterns(args) => render::patterns::output(
            &smart::patterns::describe(&args.request(options.overwrite))?,
            args.tree,
        ),
        Command::Report { url } => {
            render::reports(&smart::reports::rewrite(url, options.overwrite)?)
        }
        Command::Example { dir } => render::example(&smart::example::write(dir)?),
        Command::Scripts { dir } => render::scripts(&smart::example::write_scripts(dir)?),
        Command::Info { url, verify: false } => render::info::output(&smart::stored::open(url)?),
        Command::Info { url, verify: true } => render::info::verified(
            smart::stored::open(url).ok().as_ref(),
            &smart::verify::verify(url)?,
        ),
        Command::Doctor { url } => render::checks(&pipeline.doctor(url.as_deref())),
        Command::Check(_) => {
            config.check_is_project()?;
            Output::new(&json!({ "ok": true }), "the config is good".to_owned())
        }
        Command::Fetch => {
            let name = config.settings().model.llm;
            let folder = smart_model::fetch(&name)?.display().to_string();
            let text = format!("{name} is in {folder}");
            Output::new(&json!({ "model": name, "folder": folder }), text)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "smart", &mut script);
            let script = String::from_utf8_lossy(&script).into_owned();
            Output::new(&json!({ "script": script }), script)
        }
        Command::CountProcesses => Output::new(&processes.count(), processes.count().to_string()),
    })
}
