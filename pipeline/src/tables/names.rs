//! What the models of a table are called.

use std::collections::{BTreeMap, BTreeSet};

use smart_core::{Error, JobId};
use smart_dataset::Store;
use smart_dataset::tables::errors::ScoredIteration;
use smart_learner::{Kind, StartFrom};
use smart_train::{Errors, Settings};

use super::baselines::{Keys, NO_COUNTERS, are_alike};

/// What a model is scored beside.
pub(crate) const BASELINES: [Kind; 3] = [Kind::Ridge, Kind::Mean, Kind::Last];
/// Settings that change no result, or that tell a model's seeds and folds apart.
const UNNAMED: [&str; 6] = [
    "model.kind",
    "train.seed",
    "train.device",
    "train.memory_mb",
    "train.checkpoint_seconds",
    "split.test_runs",
];

/// One folder's errors, and what its model is called.
pub(crate) struct Named {
    pub(crate) name: String,
    pub(crate) errors: Errors,
}

impl Named {
    /// Its name as a paper would have it, such as `SMART on the ridge, t_in_llm=8`.
    pub(super) fn title(&self) -> String {
        let Some(Settings { model, .. }) = &self.errors.settings else { return self.name.clone() };
        let mut title = model.kind.title().to_owned();
        if model.start == StartFrom::Ridge
            && model.kind != Kind::Auto
            && !model.network().is_empty()
        {
            title += " on the ridge";
        }
        let rest = self.name.strip_prefix(&self.errors.predictor).unwrap_or_default();
        let rest = rest.replace(" model.start=none", "").replace(" model.start=ridge", "");
        spelt_out(title, &rest)
    }

    /// What its baselines depend on.
    pub(super) fn baseline_keys(&self) -> Keys {
        let Some(Settings { model, online, .. }) = &self.errors.settings else {
            return Keys::new();
        };
        let reads_counters = model.kind.needs_ports() || model.kind.reads_roll_ups_alone();
        let mut keys = Keys::from([
            ("counters", if reads_counters { "all" } else { NO_COUNTERS }.to_owned()),
            ("model.horizon", model.horizon.to_string()),
            ("model.t_in_llm", model.t_in_llm.to_string()),
            ("online.every", online.every.to_string()),
        ]);
        if reads_counters {
            keys.insert("model.t_in_gnn", model.t_in_gnn.to_string());
        }
        keys
    }
}

/// A title, with what follows the kind in a name.
pub(super) fn spelt_out(mut title: String, rest: &str) -> String {
    for word in rest.split(' ').skip(1) {
        if word.strip_prefix("counters=") == Some(NO_COUNTERS) {
            title += " without counters";
            continue;
        }
        title += if word.contains('=') { ", " } else { " " };
        title += word.strip_prefix("model.").unwrap_or(word);
    }
    title
}

/// The one of `names` that the user means by `wanted`: all of a name, or the kind that begins one.
pub(crate) fn find<'a>(wanted: &str, names: &BTreeSet<&'a str>) -> Result<&'a str, Error> {
    if let Some(name) =
        names.get(wanted).or(names.iter().find(|name| name.eq_ignore_ascii_case(wanted)))
    {
        return Ok(name);
    }
    // The other kinds' titles are their names in capitals.
    let titled = [Kind::Gnn, Kind::Llm, Kind::Auto]
        .into_iter()
        .find(|kind| kind.title().eq_ignore_ascii_case(wanted));
    let kind = titled.map_or(wanted, |kind| kind.name());
    let mut of_kind = Vec::new();
    for &name in names {
        if name.split(' ').next().is_some_and(|first| first.eq_ignore_ascii_case(kind)) {
            of_kind.push(name);
        }
    }
    let (count, choices) = match of_kind[..] {
        [name] => return Ok(name),
        [] => ("no model is", Vec::from_iter(names.iter().copied())),
        _ => ("several models are", of_kind),
    };
    Err(Error::bad_input(format!(
        "table.against is `{wanted}`, but {count} called so; give --against `best`, or one of `{}`",
        choices.join("`, `")
    )))
}

/// Each model is called by its kind, and by the settings in which those of that kind differ. The
/// order of the `folders` makes no difference.
pub(super) fn named(folders: &[Store]) -> Result<Vec<Named>, Error> {
    let mut all: Vec<Errors> = folders.iter().map(Errors::open).collect::<Result<_, _>>()?;
    all.sort_by_cached_key(Errors::identity);
    drop_repeats(&mut all);
    let keys: Vec<_> =
        all.iter().map(|one| one.settings.as_ref().map(by_key).unwrap_or_default()).collect();
    let defaults = by_key(&Settings::default());
    let name = |(one, own): (&Errors, &BTreeMap<String, String>)| {
        let kin = || all.iter().zip(&keys).filter(|(other, _)| other.predictor == one.predictor);
        let tells = |(key, value): &(&String, &String)| {
            !UNNAMED.contains(&key.as_str())
                && one.settings.as_ref().is_some_and(|settings| settings.reads(key))
                && defaults.get(*key) != Some(value)
                && (*key == "model.start" || kin().any(|(_, keys)| keys.get(*key) != Some(value)))
        };
        let settings = own.iter().filter(tells).map(|(key, value)| format!(" {key}={value}"));
        one.predictor.clone() + &String::from_iter(settings)
    };
    let names: Vec<String> = all.iter().zip(&keys).map(name).collect();

    // Two of one name that meet on a job are averaged only if they are seeds of one training.
    let jobs: Vec<_> = all.iter().map(test_jobs).collect();
    let are_twins = |a: usize, b: usize| {
        let differ_in = |key: &str| keys[a].get(key) != keys[b].get(key);
        let are_seeds = differ_in("train.seed") && !differ_in("split.test_runs");
        let mut shared = jobs[a].iter().filter_map(|(job, seen)| Some((seen, jobs[b].get(job)?)));
        a != b && names[a] == names[b] && shared.any(|(ours, theirs)| !are_seeds || ours != theirs)
    };
    let has_twin = |at: usize| (0..all.len()).any(|other| are_twins(at, other));
    let models = || all.iter().filter_map(|one| Some(&*one.rows.first()?.model));
    let shared = shared_folder(&Vec::from_iter(models()));
    let told_apart = |at: usize| match all[at].rows.first().filter(|_| has_twin(at)) {
        // Models of different projects can have been given the same relative folder.
        Some(row) if models().filter(|&model| *model == *row.model).count() > 1 => {
            format!("{} ({})", names[at], all[at].folder)
        }
        Some(row) => format!("{} ({})", names[at], &row.model[shared..]),
        None => names[at].clone(),
    };
    let names: Vec<String> = (0..all.len()).map(told_apart).collect();
    let mut models =
        Vec::from_iter(names.into_iter().zip(all).map(|(name, errors)| Named { name, errors }));
    models.sort_by_cached_key(|Named { name, errors }| {
        (errors.settings.as_ref().map(|settings| settings.model.kind as u8), name.clone())
    });
    Ok(models)
}

/// The length of the folder that all these lie below.
pub(crate) fn shared_folder(folders: &[&str]) -> usize {
    let Some(first) = folders.first().map(|first| first.trim_end_matches('/')) else { return 0 };
    let ends = first.match_indices('/').map(|(at, _)| at + 1);
    ends.rev().find(|&end| folders.iter().all(|one| one.starts_with(&first[..end]))).unwrap_or(0)
}

fn by_key(settings: &Settings) -> BTreeMap<String, String> {
    let mut keys = BTreeMap::new();
    for (section, values) in toml::Table::try_from(settings).unwrap_or_default() {
        for (key, value) in values.as_table().into_iter().flatten() {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            keys.insert(format!("{section}.{key}"), text);
        }
    }
    keys
}

/// By job that it was tested on, whether the model had seen that.
fn test_jobs(errors: &Errors) -> BTreeMap<(&str, JobId), bool> {
    errors
        .rows
        .iter()
        .filter(|row| row.is_test)
        .map(|row| ((&*row.run, row.job), row.seen))
        .collect()
}

/// Keeps one result of a model on a job, unless the settings of scoring differ.
fn drop_repeats(all: &mut [Errors]) {
    let mut known: BTreeMap<_, Vec<Vec<ScoredIteration>>> = BTreeMap::new();
    for Errors { predictor, settings, rows, .. } in all {
        let mut keys = settings.as_ref().map(by_key).unwrap_or_default();
        keys.retain(|key, _| !UNNAMED.contains(&key.as_str()));
        let place = |row: &ScoredIteration| (row.model.clone(), row.run.clone(), row.job);
        // Another model may have been in that folder, so the forecasts must agree too.
        let mut own: BTreeMap<_, Vec<ScoredIteration>> = BTreeMap::new();
        for row in rows.iter().filter(|row| row.is_test && *row.predictor == **predictor) {
            own.entry(place(row)).or_default().push(row.clone());
        }
        own.retain(|place, forecasts| {
            let earlier = known.entry((place.clone(), keys.clone())).or_default();
            let is_new = !earlier.iter().any(|earlier| are_alike(earlier, forecasts));
            earlier.push(std::mem::take(forecasts));
            is_new
        });
        rows.retain(|row| own.contains_key(&place(row)));
    }
}
