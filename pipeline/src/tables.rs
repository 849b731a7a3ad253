//! Tables of accuracy, from folders of results.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use smart_dataset::tables::errors::ScoredIteration;
use smart_dataset::{JobId, Store};
use smart_tables::Scored;
pub use smart_tables::{Estimate, Row, Table};
use smart_train::{ERRORS, Errors, Latest, Settings};

use crate::error::Error;
use crate::pipeline::Pipeline;

const CSV: &str = "table.csv";
const LATEX: &str = "table.tex";
/// Settings that change no result, or that tell a model's seeds and folds apart.
const UNNAMED: [&str; 6] = [
    "model.kind",
    "train.seed",
    "train.device",
    "train.memory_mb",
    "train.checkpoint_seconds",
    "split.test_runs",
];

/// A table, and where it is.
pub struct Tabled {
    /// Its rows.
    pub table: Table,
    /// The folder that has it as CSV and LaTeX, if it was stored.
    pub out: Option<Store>,
}

/// One folder's errors, and what its model is called.
pub(crate) struct Named {
    pub(crate) name: String,
    pub(crate) errors: Errors,
}

impl Pipeline<'_> {
    /// Compares the results in some folders, on their test iterations or on those among `iterations`.
    pub fn table(
        &self,
        folders: &[String],
        iterations: Option<RangeInclusive<u32>>,
        out: Option<&str>,
    ) -> Result<Tabled, Error> {
        self.check_alone("a table takes a moment; start it")?;
        let mut stores = Vec::new();
        for folder in folders {
            stores.extend(results_in(Store::open(folder)?)?);
        }
        let mut all = named(&stores)?;
        if let Some(range) = &iterations {
            all.iter_mut()
                .for_each(|one| one.errors.rows.retain(|row| range.contains(&row.iteration)));
        }
        let table = compared(all);
        if table.rows.is_empty() {
            let among = iterations.map(|all| format!(" from {} to {}", all.start(), all.end()));
            return Err(Error::bad_input(format!(
                "these results have no test iteration{}; split.test_runs makes a whole run the test",
                among.unwrap_or_default()
            )));
        }
        let out = out.map(Store::open).transpose()?;
        out.iter().try_for_each(|out| store(out, &table))?;
        Ok(Tabled { table, out })
    }

    /// Stores the table of results that this command has just made. The first process does.
    pub(crate) fn tabulate(&self, folders: &[Store], out: &Store) -> Result<Tabled, Error> {
        let mut table = Table { rows: Vec::new() };
        if self.processes.is_first() {
            table = compared(named(folders)?);
            store(out, &table)?;
        }
        Ok(Tabled { table, out: Some(out.clone()) })
    }
}

/// A folder of results; or those within it, as `cross-validate` and `evaluate` leave them.
fn results_in(folder: Store) -> Result<Vec<Store>, Error> {
    let mut within = Vec::new();
    if !(folder.has(ERRORS)? || folder.has(Latest::FILE)?) {
        for inner in folder.folders()? {
            within.extend(inner.has(ERRORS)?.then_some(inner));
        }
    }
    Ok(if within.is_empty() { vec![folder] } else { within })
}

pub(crate) fn store(out: &Store, table: &Table) -> Result<(), Error> {
    out.put(CSV, table.csv())?;
    Ok(out.put(LATEX, table.latex())?)
}

/// Each model is called by its kind, and by the settings in which those of that kind differ.
fn named(folders: &[Store]) -> Result<Vec<Named>, Error> {
    let mut all: Vec<Errors> = folders.iter().map(Errors::open).collect::<Result<_, _>>()?;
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
    let are_rivals = |a: usize, b: usize| {
        let differ_in = |key: &str| keys[a].get(key) != keys[b].get(key);
        let are_seeds = differ_in("train.seed") && !differ_in("split.test_runs");
        let mut shared = jobs[a].iter().filter_map(|(job, seen)| Some((seen, jobs[b].get(job)?)));
        a != b && names[a] == names[b] && shared.any(|(ours, theirs)| !are_seeds || ours != theirs)
    };
    let has_twin = |at: usize| (0..all.len()).any(|other| are_rivals(at, other));
    let models = || all.iter().filter_map(|one| Some(&*one.rows.first()?.model));
    let shared = shared_folder(&Vec::from_iter(models()));
    let told_apart = |at: usize| match all[at].rows.first().filter(|_| has_twin(at)) {
        Some(row) => format!("{} ({})", names[at], &row.model[shared..]),
        None => names[at].clone(),
    };
    let names: Vec<String> = (0..all.len()).map(told_apart).collect();
    Ok(names.into_iter().zip(all).map(|(name, errors)| Named { name, errors }).collect())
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
    let mut known = BTreeSet::new();
    for Errors { settings, rows, .. } in all {
        let mut keys = settings.as_ref().map(by_key).unwrap_or_default();
        keys.retain(|key, _| !UNNAMED.contains(&key.as_str()));
        let place = |row: &ScoredIteration| (row.model.clone(), row.run.clone(), row.job);
        let mut own = BTreeSet::from_iter(rows.iter().filter(|row| row.is_test).map(place));
        own.retain(|place| known.insert((place.clone(), keys.clone())));
        rows.retain(|row| own.contains(&place(row)));
    }
}

/// Errors on different iterations cannot be compared, so each job keeps those that all have.
fn keep_shared_iterations(scored: &mut [Scored]) {
    let mut by_job: BTreeMap<_, Vec<BTreeSet<u32>>> = BTreeMap::new();
    for Scored { forecasts, .. } in &*scored {
        let mut own: BTreeMap<_, BTreeSet<u32>> = BTreeMap::new();
        for row in forecasts {
            own.entry((row.run.clone(), row.job)).or_default().insert(row.iteration);
        }
        own.into_iter().for_each(|(job, tested)| by_job.entry(job).or_default().push(tested));
    }
    let mut shared = BTreeMap::new();
    for ((run, job), tests) in by_job {
        let common = tests.iter().fold(tests[0].clone(), |common, tested| &common & tested);
        if tests.iter().any(|tested| tested.len() > common.len()) {
            let count = common.len();
            log::warn!(
                "run {run} job {job}: the tests differ; counting the {count} iterations that all share"
            );
        }
        shared.insert((run, job), common);
    }
    for Scored { forecasts, .. } in scored {
        forecasts.retain(|row| shared[&(row.run.clone(), row.job)].contains(&row.iteration));
    }
}

/// The models on their tests. Each job's baselines are those of the first folder that has them,
/// unless a model has that name.
pub(crate) fn compared(all: Vec<Named>) -> Table {
    let mut scored = Vec::new();
    let mut baselines = Vec::new();
    for Named { name, errors: Errors { predictor, rows, .. } } in all {
        let tests = rows.into_iter().filter(|row| row.is_test);
        let (forecasts, others): (Vec<_>, Vec<_>) =
            tests.partition(|row| *row.predictor == predictor);
        scored.push(Scored { name, forecasts });
        let job = |row: &ScoredIteration| (row.predictor.clone(), row.run.clone(), row.job);
        let of_jobs = others.chunk_by(|a, b| job(a) == job(b)).map(<[_]>::to_vec);
        baselines.extend(of_jobs.filter(|rows| !rows[0].predictor.ends_with("_offline")));
    }
    for forecasts in baselines {
        let first = &forecasts[0];
        let mut namesakes = scored.iter().filter(|one| one.name == *first.predictor);
        let has_job = |one: &Scored| {
            one.forecasts.iter().any(|row| (&row.run, row.job) == (&first.run, first.job))
        };
        if !namesakes.any(has_job) {
            scored.push(Scored { name: first.predictor.to_string(), forecasts });
        }
    }
    keep_shared_iterations(&mut scored);
    Table::of(&scored)
}
