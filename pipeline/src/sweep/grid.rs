//! From `[sweep]` and `--set KEY=A,B` to trials.

use std::collections::HashMap;
use std::path::Path;

use smart_core::Error;
use smart_learner::Kind;
use toml::{Table, Value};

use crate::config::Config;
use crate::layout::{DATASET, SWEEP, escaped};
use crate::tables::names::{BASELINES, find};

const MAX_TRIALS: usize = 10_000;
/// File systems allow 255 bytes.
const MAX_NAME: usize = 240;
/// The sections whose keys decide a trial's result.
const SWEPT: [&str; 5] = ["model", "train", "online", "aggregate", "dataset"];
/// Keys whose one value has commas.
const LISTS: [&str; 6] = [
    "runs",
    "dataset.counters",
    "dataset.marks",
    "dataset.pattern",
    "dataset.totals",
    "split.test_runs",
];

/// Every combination of the swept values.
pub struct Grid {
    /// The config without the swept values.
    pub base: Config,
    pub(crate) keys: Vec<String>,
    /// A dataset that is used as it is, in place of one of the config's runs.
    pub(crate) dataset: Option<String>,
    /// The combinations that can be tried.
    pub trials: Vec<Trial>,
    /// The combinations that no model can have, or that give an earlier one's, each with the reason.
    pub skipped: Vec<String>,
}

/// One combination.
pub struct Trial {
    /// Its settings, which name its folder.
    pub name: String,
    /// By key; empty for a key that its kind of model ignores.
    pub(crate) values: Vec<String>,
    pub(crate) config: Config,
    /// Its dataset's folder within `out`. Trials share one unless a `dataset` key is swept.
    pub(crate) dataset: String,
}

impl Grid {
    /// A `--set` of a swept key replaces the config's values for it.
    pub fn new(file: Option<&Path>, changes: &[String], overwrite: bool) -> Result<Self, Error> {
        let is_fixed = |change: &&String| axis(change).is_none();
        let fixed = Vec::from_iter(changes.iter().filter(is_fixed).cloned());
        let base = Config::load(file, &fixed, overwrite)?;
        let place = file.map_or("--set".to_owned(), |file| format!("{}: [sweep]", file.display()));
        let refuse = |cause: String| Error::bad_input(cause).at(&place);
        let mut axes = Vec::new();
        flatten("", &base.sweep, &mut axes);
        for change in changes {
            let key = change.split('=').next().unwrap_or_default().trim();
            axes.retain(|(swept, _)| swept != key);
            axes.extend(axis(change).map(|values| (key.to_owned(), values)));
        }
        axes.sort();
        let count = axes.iter().map(|(_, values)| values.len()).fold(1, usize::saturating_mul);
        if let Some((key, _)) = axes.iter().find(|(key, values)| {
            values.is_empty()
                || ["dataset.keep", "dataset.commit_seconds"].contains(&key.as_str())
                || !SWEPT.contains(&key.split('.').next().unwrap_or_default())
        }) {
            return Err(refuse(format!(
                "{key} cannot be swept: it needs values, must change the model, and must be in \
                 one of {}",
                SWEPT.join(", ")
            )));
        } else if axes.is_empty() {
            let advice = "add a [sweep] section, or as in --set model.patch_len=1,2,4";
            return Err(Error::bad_input(format!("nothing is swept; {advice}")));
        } else if count > MAX_TRIALS {
            return Err(refuse(format!(
                "the grid has {count} trials, over the limit of {MAX_TRIALS}"
            )));
        }

        let (mut trials, mut skipped) = (Vec::<Trial>::new(), Vec::new());
        // By the settings that its kind reads, a trial's name.
        let mut tried = HashMap::new();
        for number in 0..count {
            let pick = |rest: &mut usize, (key, values): &(String, Vec<String>)| {
                let value = values[*rest % values.len()].clone();
                *rest /= values.len();
                Some((key.clone(), value))
            };
            let mut pairs = Vec::from_iter(axes.iter().rev().scan(number, pick));
            pairs.reverse();
            let config = base
                .with(&Vec::from_iter(pairs.iter().map(|(key, value)| format!("{key}={value}"))))?;
            let of_dataset = name(pairs.iter().filter(|pair| pair.0.starts_with("dataset.")));
            let dataset = if of_dataset.is_empty() {
                DATASET.to_owned()
            } else {
                format!("{SWEEP}/datasets/{of_dataset}")
            };
            let settings = config.settings();
            let (read, ignored): (Vec<_>, Vec<_>) =
                pairs.iter().partition(|(key, _)| settings.reads(key));
            let (read, name) = (name(read.into_iter()), name(pairs.iter()));
            if name.len() > MAX_NAME {
                return Err(refuse(format!("{name} is too long for a folder's name")));
            }
            match (settings.check(), tried.get(&read)) {
                (Err(error), _) => skipped.push(format!("{name}: {error}")),
                (Ok(()), Some(earlier)) if *earlier == name => {}
                (Ok(()), Some(earlier)) => skipped.push(format!(
                    "{name}: the same as {earlier}, since {} ignores {}",
                    settings.model.kind.name(),
                    Vec::from_iter(ignored.iter().map(|(key, _)| key.as_str())).join(" and ")
                )),
                (Ok(()), None) => {
                    tried.insert(read, name.clone());
                    let mut values = Vec::new();
                    for (key, value) in pairs {
                        // Seeds are folded by this key, whether or not they make a difference.
                        let is_read = settings.reads(&key) || key == "train.seed";
                        values.push(if is_read { value } else { String::new() });
                    }
                    trials.push(Trial { name, values, config, dataset });
                }
            }
        }
        let keys = axes.into_iter().map(|(key, _)| key).collect();
        Ok(Self { base, keys, dataset: None, trials, skipped })
    }

    /// Puts the trials on all runs of a dataset that exists. The config's runs are not read.
    pub fn on_dataset(self, url: &str) -> Result<Self, Error> {
        if let Some(key) = self.keys.iter().find(|key| key.starts_with("dataset.")) {
            let cause = format!("{key} cannot be swept with --dataset, which is used as it is");
            return Err(Error::bad_input(cause));
        }
        Ok(Self { dataset: Some(url.to_owned()), ..self })
    }

    /// What tables call a trial's model: its kind, and its values of the keys that took several.
    /// Trials that differ in their seed alone get one name.
    pub(super) fn model_name(&self, trial: &Trial) -> String {
        let mut name = trial.config.settings().model.kind.name().to_owned();
        for (at, (key, value)) in self.keys.iter().zip(&trial.values).enumerate() {
            let mut others = self.trials.iter().map(|other| &other.values[at]);
            let is_varied =
                !value.is_empty() && others.any(|other| !other.is_empty() && other != value);
            if is_varied && key != "model.kind" && key != "train.seed" {
                name += &format!(" {key}={value}");
            }
        }
        name
    }

    /// Whether trials are judged by the first step alone, the only one that all horizons have.
    pub(super) fn varies_horizon(&self) -> bool {
        self.keys.iter().any(|key| key == "model.horizon")
    }

    /// Refuses a reference that no trial or baseline will be called by.
    pub(super) fn check_reference(&self) -> Result<(), Error> {
        let Some(wanted) = self.base.table.against() else { return Ok(()) };
        let models = Vec::from_iter(self.trials.iter().map(|trial| self.model_name(trial)));
        let names = models.iter().map(String::as_str).chain(BASELINES.map(Kind::name));
        find(wanted, &names.collect()).map(drop)
    }
}

fn name<'a>(pairs: impl Iterator<Item = &'a (String, String)>) -> String {
    let text = |(key, value): &(String, String)| {
        format!("{}={}", escaped(key, b"."), escaped(value, b"."))
    };
    Vec::from_iter(pairs.map(text)).join(",")
}

/// The values of a `--set` that has several.
fn axis(change: &str) -> Option<Vec<String>> {
    let (key, text) = change.split_once('=').map(|(key, text)| (key.trim(), text.trim()))?;
    let is_list = LISTS.contains(&key) || !SWEPT.contains(&key.split('.').next()?);
    match text.parse() {
        Ok(Value::Array(values)) if !is_list || values.first()?.is_array() => {
            Some(values.iter().map(plain).collect())
        }
        Err(_) if !is_list && text.contains(',') => {
            Some(text.split(',').map(|value| value.trim().to_owned()).collect())
        }
        _ => None,
    }
}

/// A key may be written with dots, in quotes, or as a table.
fn flatten(prefix: &str, table: &Table, axes: &mut Vec<(String, Vec<String>)>) {
    for (key, value) in table {
        match value {
            Value::Table(inner) => flatten(&format!("{prefix}{key}."), inner, axes),
            Value::Array(values) => {
                axes.push((format!("{prefix}{key}"), values.iter().map(plain).collect()))
            }
            single => axes.push((format!("{prefix}{key}"), vec![plain(single)])),
        }
    }
}

/// A value as `--set` takes it.
fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(plain)).join(","),
        other => other.to_string(),
    }
}
