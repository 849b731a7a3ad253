//! The config: a TOML file, changed by `--set`.

use std::collections::BTreeMap;
use std::io::Read;
use std::num::NonZeroU32;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use smart_cluster::{Alarm, Processes};
use smart_core::Error;
use smart_dataset::Location;
use smart_ingest::RunOptions;
use smart_train::Settings;
use toml::{Table, Value};

const MAX_BYTES: u64 = 4 << 20;

/// Every setting, with a default for each.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Where `smart run` writes.
    pub(crate) out: Option<String>,
    pub(crate) runs: Vec<RunOptions>,
    pub(crate) dataset: DatasetConfig,
    model: smart_learner::Config,
    train: smart_train::Config,
    online: smart_forecast::Online,
    aggregate: smart_train::Aggregate,
    split: smart_train::HeldOut,
    pub(crate) dataflow: DataflowConfig,
    /// By key, the values that `smart sweep` tries.
    pub(crate) sweep: Table,
    pub(crate) slurm: SlurmConfig,
    pub(crate) table: TableConfig,
    /// `--overwrite`.
    #[serde(skip)]
    pub(crate) overwrite: bool,
    /// The keys that the user gave, with their values.
    #[serde(skip)]
    given: Table,
}

/// `[dataset]`. A run's own entry overrides the keys that it has too.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct DatasetConfig {
    pub(crate) counters: Option<Vec<String>>,
    pub(crate) network: Option<String>,
    pub(crate) marks: Option<Vec<String>>,
    pub(crate) columns: BTreeMap<String, String>,
    pub(crate) pattern: Option<String>,
    pub(crate) totals: Option<Vec<String>>,
    /// Versions that `--prune` keeps.
    pub(crate) keep: usize,
    /// How long finished runs may wait to be committed.
    pub(crate) commit_seconds: u32,
}

impl Default for DatasetConfig {
    fn default() -> Self {
        Self {
            counters: None,
            network: None,
            marks: None,
            columns: BTreeMap::new(),
            pattern: None,
            totals: None,
            keep: 2,
            commit_seconds: 60,
        }
    }
}

/// `[dataflow]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct DataflowConfig {
    /// The network interface on which processes reach each other, such as `ib0`.
    pub(crate) interface: Option<String>,
    /// How long a process that has stopped answering is waited for.
    pub(crate) timeout_seconds: NonZeroU32,
}

impl Default for DataflowConfig {
    fn default() -> Self {
        Self { interface: None, timeout_seconds: const { NonZeroU32::new(300).unwrap() } }
    }
}

/// `[slurm]`, for `smart sweep --slurm`.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SlurmConfig {
    /// The file of site settings.
    pub(crate) site: Option<String>,
    /// Trials that run at once.
    pub(crate) max_parallel: NonZeroU32,
}

impl Default for SlurmConfig {
    fn default() -> Self {
        Self { site: None, max_parallel: const { NonZeroU32::new(4).unwrap() } }
    }
}

/// `[table]`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TableConfig {
    against: Option<String>,
}

impl TableConfig {
    /// The model that the others are tested against; none for the best of each job.
    pub(crate) fn against(&self) -> Option<&str> {
        self.against.as_deref().filter(|name| *name != "best")
    }
}

impl Config {
    /// Joins the launcher's processes, as [`Processes::start`] does, with the `dataflow` settings.
    pub fn start_processes(
        &self,
        threads: Option<u16>,
        alarm: &'static (dyn Fn(Alarm) + Send + Sync),
    ) -> Result<Processes, Error> {
        let patience = Duration::from_secs(self.dataflow.timeout_seconds.get().into());
        Processes::start(threads, patience, self.dataflow.interface.as_deref(), alarm)
    }

    /// Paths in the file are relative to it, and those in `changes` to the working directory.
    pub fn load(file: Option<&Path>, changes: &[String], overwrite: bool) -> Result<Self, Error> {
        let given = file.map_or(Ok(Table::new()), read)?;
        Self { given, overwrite, ..Self::default() }.with(changes)
    }

    /// Fails unless it names runs and an `out`, which it returns.
    pub fn check_is_project(&self) -> Result<&str, Error> {
        self.out.as_deref().filter(|_| !self.runs.is_empty()).ok_or_else(|| {
            let advice = "`smart example DIR` writes one to start from";
            Error::bad_input(format!("the config needs `out` and a [[runs]] entry; {advice}"))
        })
    }

    /// This config after some `KEY=VALUE`. Its settings are not checked yet.
    pub fn with(&self, changes: &[String]) -> Result<Self, Error> {
        let mut given = self.given.clone();
        for change in changes {
            given = changed(&given, change)
                .map_err(|cause| Error::bad_input(cause).at(format!("--set {change}")))?;
        }
        let mut config = typed(&given).map_err(|cause| Error::bad_input(cause).at("--set"))?;
        // These two are used from other folders: that of each run, and wherever a model goes.
        let is_local = |path: &&mut String| Path::new(path.as_str()).exists();
        for path in
            config.dataset.network.iter_mut().chain([&mut config.model.llm]).filter(is_local)
        {
            *path =
                std::path::absolute(&*path).map_or(path.clone(), |full| full.display().to_string());
        }
        config.given = given;
        config.overwrite = self.overwrite;
        Ok(config)
    }

    /// The settings that decide a model.
    pub fn settings(&self) -> Settings {
        let mut given = Vec::new();
        for (section, keys) in &self.given {
            for key in keys.as_table().into_iter().flat_map(Table::keys) {
                given.push(format!("{section}.{key}"));
            }
        }
        Settings {
            given,
            model: self.model.clone(),
            train: self.train.clone(),
            online: self.online.clone(),
            aggregate: self.aggregate.clone(),
            split: self.split.clone(),
        }
    }

    /// A trained model's settings, with those of the user's that its weights do not depend on.
    pub(crate) fn settings_for(&self, trained: &Settings) -> Settings {
        let is_given = |section: &str, key: &str| {
            self.given.get(section).is_some_and(|s| s.get(key).is_some())
        };
        let mut settings = trained.clone();
        settings.train.device = self.train.device;
        settings.train.memory_mb = self.train.memory_mb;
        settings.model.pass_mb = self.model.pass_mb;
        if is_given("model", "llm_precision") {
            settings.model.llm_precision = self.model.llm_precision;
        }
        if is_given("model", "llm") {
            settings.model.llm.clone_from(&self.model.llm);
        }
        if is_given("model", "rank_groups") {
            settings.model.rank_groups = self.model.rank_groups;
        }
        if is_given("online", "every") {
            settings.online.every = self.online.every;
        }
        if is_given("online", "learning_rate") {
            settings.online.learning_rate = self.online.learning_rate;
        }
        if is_given("split", "test_runs") {
            settings.split.clone_from(&self.split);
        }
        let [wanted, used] =
            [&self.settings(), &settings].map(|all| Table::try_from(all).unwrap_or_default());
        for section in ["model", "aggregate"] {
            for (key, value) in used[section].as_table().into_iter().flatten() {
                if is_given(section, key) && wanted[section].get(key) != Some(value) {
                    log::warn!("{section}.{key} stays {value}, as the model was trained");
                }
            }
        }
        settings
    }
}

fn read(file: &Path) -> Result<Table, Error> {
    let failed = |line: Option<usize>, cause: String| {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        Error::bad_input(cause).at(format!("{}{line}", file.display()))
    };
    let mut text = String::new();
    let decoded =
        |opened| encoding_rs_io::DecodeReaderBytes::new(Read::take(opened, MAX_BYTES + 1));
    let length =
        std::fs::File::open(file).and_then(|opened| decoded(opened).read_to_string(&mut text));
    if length.map_err(|error| failed(None, error.to_string()))? as u64 > MAX_BYTES {
        return Err(failed(None, "is over 4 MiB, the limit for a config".to_owned()));
    }
    let line = |error: &toml::de::Error| {
        error.span().map(|span| 1 + text[..span.start].matches('\n').count())
    };
    let syntax = |error: toml::de::Error| failed(line(&error), error.message().to_owned());
    serde_path_to_error::deserialize::<_, Config>(
        toml::Deserializer::parse(&text).map_err(syntax)?,
    )
    .map_err(|error| failed(line(error.inner()), explained(&error)))?;
    let mut table: Table = text.parse().map_err(syntax)?;
    anchor(&mut table, file.parent().unwrap_or(Path::new("")));
    Ok(table)
}

/// Makes the file's paths start from its folder.
fn anchor(table: &mut Table, folder: &Path) {
    let join = |value: Option<&mut Value>, only_if_there: bool| {
        if let Some(Value::String(path)) = value
            && Location::parse(path).is_ok_and(|given| given.path().is_some_and(Path::is_relative))
        {
            let joined = folder.join(&*path);
            if !only_if_there || joined.exists() {
                *path = joined.display().to_string();
            }
        }
    };
    join(table.get_mut("out"), false);
    join(table.get_mut("slurm").and_then(|section| section.get_mut("site")), false);
    join(table.get_mut("dataset").and_then(|section| section.get_mut("network")), true);
    join(table.get_mut("model").and_then(|section| section.get_mut("llm")), true);
    for run in table.get_mut("runs").and_then(Value::as_array_mut).into_iter().flatten() {
        join(run.get_mut("path"), false);
    }
}

/// The table after `KEY=VALUE`. The value is TOML, or else plain text, or else a list with commas.
fn changed(table: &Table, change: &str) -> Result<Table, Error> {
    let (key, text) =
        change.split_once('=').ok_or_else(|| Error::bad_input("expected KEY=VALUE"))?;
    let (path, text): (Vec<&str>, _) = (key.trim().split('.').collect(), text.trim());
    let (last, sections) = path
        .split_last()
        .filter(|_| path.len() <= 4)
        .ok_or_else(|| Error::bad_input("the key is too deep"))?;
    let with = |value: Value| {
        let mut new = table.clone();
        let mut section = &mut new;
        for name in sections {
            let inner = section.entry(*name).or_insert_with(|| Table::new().into()).as_table_mut();
            section = inner.ok_or_else(|| Error::bad_input(format!("{name} is no section")))?;
        }
        section.insert((*last).to_owned(), value);
        typed(&new).map(|_| new)
    };
    let item = |text: &str| match key.trim() {
        "runs" => Value::from(Table::from_iter([("path".to_owned(), text.trim().into())])),
        _ => text.trim().into(),
    };
    // A comma in the name of a folder that is there parts no list.
    let is_one_run = key.trim() == "runs" && Path::new(text).is_dir();
    let list = Value::from(text.split(|c| c == ',' && !is_one_run).map(item).collect::<Vec<_>>());
    let first = with(text.parse().unwrap_or_else(|_| text.into()));
    first.or_else(|cause| with(text.into()).or_else(|_| with(list)).map_err(|_| cause))
}

fn typed(table: &Table) -> Result<Config, Error> {
    serde_path_to_error::deserialize(table.clone())
        .map_err(|error| Error::bad_input(explained(&error)))
}

/// Names the key, and suggests one for a mistyped key or value.
fn explained(error: &serde_path_to_error::Error<toml::de::Error>) -> String {
    let (key, message) = (error.path(), error.inner().message());
    let mut words = message.split('`').skip(1).step_by(2);
    let (Some(typed), true) = (words.next(), message.starts_with("unknown ")) else {
        return format!("{key}: {message}");
    };
    let known: Vec<&str> = words.collect();
    let likeness = |word: &&str| strsim::jaro_winkler(&typed.to_lowercase(), word);
    let nearest = known.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let advice = match nearest.filter(|word| likeness(word) > 0.8) {
        Some(word) => format!("did you mean `{word}`?"),
        None => format!("expected one of {}", known.join(", ")),
    };
    match message.starts_with("unknown field") {
        true => format!("unknown key `{key}`; {advice}"),
        false => format!("{key} cannot be `{typed}`; {advice}"),
    }
}
