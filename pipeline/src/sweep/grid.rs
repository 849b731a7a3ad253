//! From `[sweep]` and `--set KEY=A,B` to trials.

use std::collections::HashMap;
use std::path::Path;

use toml::{Table, Value};

use crate::config::Config;
use crate::error::Error;
use crate::layout::{DATASET, SWEEP, escaped};

const MAX_TRIALS: usize = 10_000;
/// File systems allow 255 bytes.
const MAX_NAME: usize = 240;
/// The sections whose keys decide a trial's result.
const SWEPT: [&str; 5] = ["model", "train", "online", "aggregate", "dataset"];
/// Keys whose one value has commas.
const LISTS: [&str; 3] = ["runs", "dataset.counters", "split.test_runs"];

/// Every combination of the swept values.
pub struct Grid {
    /// The config without the swept values.
    pub base: Config,
    pub(crate) keys: Vec<String>,
    /// The combinations that can be tried.
    pub trials: Vec<Trial>,
    /// The combinations that no model can have, or that give an earlier one's, each with the reason.
    pub skipped: Vec<String>,
}

/// One combination.
pub struct Trial {
    /// Its settings, which name its folder.
    pub name: String,
    /// By key.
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
                    let values = pairs.into_iter().map(|(_, value)| value).collect();
                    trials.push(Trial { name, values, config, dataset });
                }
            }
        }
        Ok(Self { base, keys: axes.into_iter().map(|(key, _)| key).collect(), trials, skipped })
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
