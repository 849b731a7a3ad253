//! From folders' errors to the forecasts that a table compares.

use std::collections::{BTreeMap, BTreeSet};

use smart_core::{Error, JobId};
use smart_dataset::tables::errors::ScoredIteration;
use smart_tables::{Scored, Summary, Table};
use smart_train::Errors;

use super::baselines::{self, Baseline};
use super::names::{BASELINES, Named, find, spelt_out};

/// The end of the name under which a model is scored without online tuning.
const OFFLINE: &str = "_offline";
/// Workloads whose names are written in capitals.
const ACRONYMS: [&str; 4] = ["amg", "lammps", "milc", "nn"];

/// Models and their baselines, on the test iterations that all share.
pub(crate) struct Comparison {
    /// Each model, then the same without online tuning, and at last the baselines.
    scored: Vec<Scored>,
    /// By name, what a paper would call it.
    titles: BTreeMap<String, String>,
    /// The names of the models without online tuning.
    offline: BTreeSet<String>,
    /// By run and job.
    workloads: BTreeMap<(String, JobId), String>,
}

impl Comparison {
    /// The models keep their order, which decides nothing but that of the summary's rows.
    pub(crate) fn of(all: Vec<Named>) -> Self {
        let titles = BASELINES.map(|kind| (kind.name().to_owned(), kind.title().to_owned()));
        let mut comparison = Self {
            scored: Vec::new(),
            titles: titles.into(),
            offline: BTreeSet::new(),
            workloads: BTreeMap::new(),
        };
        let mut baselines = Vec::new();
        for model in all {
            baselines.extend(comparison.add_model(model));
        }
        let of_models = comparison.scored.iter_mut().map(|model| &mut model.forecasts);
        let of_baselines = baselines.iter_mut().map(|baseline| &mut baseline.forecasts);
        keep_shared_iterations(of_models.chain(of_baselines).collect());

        baselines.sort_by(|a, b| a.owner.cmp(&b.owner));
        let mut by_kind: BTreeMap<String, Vec<Baseline>> = BTreeMap::new();
        for baseline in baselines {
            if let Some(first) = baseline.forecasts.first() {
                by_kind.entry(first.predictor.to_string()).or_default().push(baseline);
            }
        }
        // The ridge comes first, as in every other list of the baselines.
        let mut by_kind = Vec::from_iter(by_kind);
        by_kind.sort_by_key(|(name, _)| BASELINES.iter().position(|kind| kind.name() == name));
        for (kind, baselines) in by_kind {
            comparison.add_baselines(&kind, baselines);
        }
        comparison
    }

    /// Returns its baselines, each on each job.
    fn add_model(&mut self, model: Named) -> Vec<Baseline> {
        let keys = model.baseline_keys();
        let title = model.title();
        let Named { name, errors: Errors { predictor, workload, rows, .. } } = model;
        let (mut forecasts, mut offline, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for row in rows.into_iter().filter(|row| row.is_test) {
            if *row.predictor == predictor {
                if let Some(workload) = &workload {
                    self.workloads.insert((row.run.to_string(), row.job), workload.to_lowercase());
                }
                forecasts.push(row);
            } else if row.predictor.ends_with(OFFLINE) {
                offline.push(row);
            } else {
                others.push(row);
            }
        }

        // A model that is itself a baseline shows in which keys the others differ from it.
        if BASELINES.iter().any(|kind| kind.name() == predictor) {
            others.extend(forecasts.iter().cloned());
        }

        let offline_name = format!("{name}{OFFLINE}");
        self.titles.insert(offline_name.clone(), format!("{title}, no online tuning"));
        self.titles.insert(name.clone(), title);
        self.offline.insert(offline_name.clone());
        self.scored.push(Scored { name: name.clone(), forecasts });
        self.scored.push(Scored { name: offline_name, forecasts: offline });

        let job = |row: &ScoredIteration| (row.predictor.clone(), row.run.clone(), row.job);
        let mut baselines = Vec::new();
        for forecasts in others.chunk_by(|a, b| job(a) == job(b)) {
            let (owner, forecasts) = (name.clone(), forecasts.to_vec());
            baselines.push(Baseline { owner, keys: keys.clone(), forecasts });
        }
        baselines
    }

    fn add_baselines(&mut self, kind: &str, baselines: Vec<Baseline>) {
        let tuned = self.scored.iter().filter(|model| !self.offline.contains(&model.name));
        for row in baselines::rows(kind, baselines, &Vec::from_iter(tuned)) {
            let known = BASELINES.iter().find(|known| known.name() == kind);
            let title = known.map_or(kind, |known| known.title()).to_owned();
            self.titles
                .entry(row.name.clone())
                .or_insert(spelt_out(title, &row.name[kind.len()..]));
            self.scored.push(row);
        }
    }

    /// The name of the model that the user has chosen as the reference, if any.
    pub(crate) fn reference(&self, wanted: Option<&str>) -> Result<Option<String>, Error> {
        let Some(wanted) = wanted else { return Ok(None) };
        let mut names = BTreeSet::new();
        for Scored { name, .. } in
            self.scored.iter().filter(|one| !self.offline.contains(&one.name))
        {
            names.insert(name.as_str());
        }
        Ok(Some(find(wanted, &names)?.to_owned()))
    }

    /// The table by job, without the models that were not tuned online.
    pub(crate) fn table(mut self, reference: Option<&str>) -> Table {
        self.scored.retain(|one| !self.offline.contains(&one.name));
        Table::of(&self.scored, reference)
    }

    /// A model's title, unless another model has that too: the two would pass for seeds of one.
    fn title<'a>(&'a self, name: &'a str) -> &'a str {
        let Some(title) = self.titles.get(name) else { return name };
        let is_taken = self.scored.iter().any(|other| other.name == *title)
            || self.titles.iter().any(|(other, its_title)| its_title == title && other != name);
        if is_taken { name } else { title }
    }

    /// The table by workload. Models of different horizons have only the first step in common.
    pub(crate) fn summary(&self, reference: Option<&str>) -> Summary {
        let mut horizons = BTreeSet::new();
        for Scored { forecasts, .. } in &self.scored {
            horizons.extend(forecasts.iter().map(|row| row.horizon).max());
        }
        let is_first_step = horizons.len() > 1;

        let mut titled = Vec::new();
        for Scored { name, forecasts } in &self.scored {
            let kept = forecasts.iter().filter(|row| row.horizon == 1 || !is_first_step);
            titled.push(Scored {
                name: self.title(name).to_owned(),
                forecasts: kept.cloned().collect(),
            });
        }
        let workload = |run: &str, job: JobId| match self.workloads.get(&(run.to_owned(), job)) {
            Some(name) if ACRONYMS.contains(&name.as_str()) => name.to_uppercase(),
            Some(name) => name.clone(),
            None => format!("job {job}"),
        };
        let reference = reference.map(|name| self.title(name));
        Summary { is_first_step, ..Summary::of(&titled, reference, workload) }
    }
}

/// Errors on different iterations cannot be compared, so each job keeps those that all have.
fn keep_shared_iterations(all: Vec<&mut Vec<ScoredIteration>>) {
    let mut by_job: BTreeMap<_, Vec<BTreeSet<u32>>> = BTreeMap::new();
    for forecasts in &all {
        let mut own: BTreeMap<_, BTreeSet<u32>> = BTreeMap::new();
        for row in forecasts.iter() {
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
    for forecasts in all {
        forecasts.retain(|row| shared[&(row.run.clone(), row.job)].contains(&row.iteration));
    }
}
