//! The rows of a table.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use smart_core::JobId;
use smart_dataset::tables::errors::ScoredIteration;

use crate::measures::{Estimate, Forecasts, mean, mean_of, sum_error};
use crate::significance::diebold_mariano;

/// The forecasts of one model, of any jobs. Those with one name are its seeds.
pub struct Scored {
    /// What its rows are called.
    pub name: String,
    /// The forecasts to be counted.
    pub forecasts: Vec<ScoredIteration>,
}

/// Each model on each job, the best first.
#[derive(Debug, Serialize)]
pub struct Table {
    /// By run and job. With several jobs, a row on all of them follows for each model that has all.
    pub rows: Vec<Row>,
}

/// One model on one job, or on all.
#[derive(Debug, Default, Serialize)]
pub struct Row {
    /// None on all jobs.
    pub run: Option<String>,
    /// Likewise.
    pub job: Option<JobId>,
    /// The model's name.
    pub model: String,
    /// Whether it was trained on the run, or on any of them.
    pub seen: bool,
    /// How many results its values are the mean of.
    pub seeds: usize,
    /// How many were forecast.
    pub iterations: usize,
    /// In percent. On all jobs, this and the other errors are geometric means.
    pub mape: Option<Estimate>,
    /// The mean absolute error.
    pub mae_ns: Option<Estimate>,
    /// The root of the mean squared error.
    pub rmse_ns: Option<Estimate>,
    /// The error of a sum over 10 iterations, in percent.
    pub sum_10: Option<Estimate>,
    /// The error of the sum over 100 iterations.
    pub sum_100: Option<Estimate>,
    /// The values inside their 90 % interval, in percent.
    pub coverage: Option<Estimate>,
    /// The time of a forecast, with its share of online learning.
    pub cost_ms: Option<Estimate>,
    /// The reference, or else the best model on the job, unless it is that itself.
    pub against: Option<String>,
    /// How likely so large a difference from that model is by chance.
    pub p_value: Option<f64>,
    /// The folders of its models.
    pub folders: BTreeSet<String>,
}

/// The forecasts of each seed of one model, on one job.
pub(crate) type Seeds<'a> = Vec<Forecasts<'a>>;
/// By run and job, and then by the model's name.
pub(crate) type ByJob<'a> = BTreeMap<(&'a str, JobId), BTreeMap<&'a str, Seeds<'a>>>;

pub(crate) fn by_job<'a>(all: impl IntoIterator<Item = &'a Scored>) -> ByJob<'a> {
    let mut by_job = ByJob::new();
    for Scored { name, forecasts } in all {
        let mut own: BTreeMap<(&str, JobId), Forecasts<'_>> = BTreeMap::new();
        for one in forecasts {
            own.entry((&one.run, one.job)).or_default().push(one);
        }
        for (job, forecasts) in own {
            by_job.entry(job).or_default().entry(name).or_default().push(forecasts);
        }
    }
    by_job
}

impl Table {
    /// Tests each model against the one that is called `reference`, or else against a job's best.
    pub fn of(all: &[Scored], reference: Option<&str>) -> Self {
        let by_job = by_job(all);
        let mut rows = Vec::new();
        for (&(run, job), models) in &by_job {
            let of_job = ranked(models.iter().map(|(name, seeds)| row(name, &[seeds])));
            let reference = reference.unwrap_or(&of_job[0].model).to_owned();
            for mut row in of_job {
                if let Some(theirs) =
                    models.get(reference.as_str()).filter(|_| reference != row.model)
                {
                    row.p_value = difference(&[(&models[row.model.as_str()], theirs)]);
                    row.against = Some(reference.clone());
                }
                rows.push(Row { run: Some(run.to_owned()), job: Some(job), ..row });
            }
        }
        if let Some(first) = by_job.values().next().filter(|_| by_job.len() > 1) {
            let on_all = |name: &&str| {
                let jobs: Option<Vec<_>> = by_job.values().map(|models| models.get(name)).collect();
                Some(row(name, &jobs?))
            };
            rows.extend(ranked(first.keys().filter_map(on_all)));
        }
        Self { rows }
    }
}

fn ranked(rows: impl Iterator<Item = Row>) -> Vec<Row> {
    let mape = |row: &Row| row.mape.map_or(f64::INFINITY, |mape| mape.mean);
    let mut rows = Vec::from_iter(rows);
    rows.sort_by(|a, b| mape(a).total_cmp(&mape(b)));
    rows
}

/// A model's row on some jobs. Its nth seed is the nth of each job, or of one with fewer, a repeat.
fn row(name: &str, jobs: &[&Seeds<'_>]) -> Row {
    let seeds = jobs.iter().map(|seeds| seeds.len()).max().unwrap_or(0);
    let of_seed = |seed: usize| jobs.iter().map(move |seeds| &seeds[seed % seeds.len()]);
    let geometric = |scale: f64, error: &dyn Fn(&Forecasts<'_>) -> Option<f64>| {
        Estimate::of((0..seeds).map(|seed| {
            let errors = of_seed(seed).map(error).collect::<Option<Vec<f64>>>()?;
            Some(scale * mean(errors.into_iter().map(f64::ln))?.exp())
        }))
    };
    let pooled = |scale: f64, value: fn(&ScoredIteration) -> Option<f64>| {
        let all = |seed| of_seed(seed).flatten().copied().collect();
        Estimate::of((0..seeds).map(|seed| Some(scale * mean_of(&all(seed), value)?)))
    };
    let every = || (0..seeds).flat_map(of_seed).flatten();
    Row {
        model: name.to_owned(),
        seen: every().any(|one| one.seen),
        seeds,
        iterations: of_seed(0).flatten().filter(|one| one.horizon == 1).count(),
        mape: geometric(100.0, &|all| mean_of(all, |one| Some(one.relative))),
        mae_ns: geometric(1.0, &|all| mean_of(all, |one| Some(one.absolute_ns))),
        rmse_ns: geometric(1.0, &|all| Some(mean_of(all, |one| Some(one.rms_ns.powi(2)))?.sqrt())),
        sum_10: geometric(100.0, &|all| sum_error(all, 10)),
        sum_100: geometric(100.0, &|all| sum_error(all, 100)),
        coverage: pooled(100.0, |one| one.inside),
        cost_ms: pooled(1e3, |one| one.seconds),
        folders: BTreeSet::from_iter(every().map(|one| &*one.model))
            .into_iter()
            .map(str::to_owned)
            .collect(),
        ..Row::default()
    }
}

/// How likely so large a difference between two models' errors is by chance. Each is given by its
/// seeds, and the iterations that both forecast count.
pub fn p_value(ours: &[Scored], theirs: &[Scored]) -> Option<f64> {
    let [ours, theirs] = [ours, theirs].map(by_job);
    let mut pairs = Vec::new();
    for (job, models) in &ours {
        if let Some(others) = theirs.get(job) {
            pairs.extend(models.values().zip(others.values()));
        }
    }
    difference(&pairs)
}

/// The p-value of a difference between pairs of models' seeds, one pair for each job. The jobs
/// follow each other, and an iteration's error is the mean over seeds and steps.
pub(crate) fn difference(jobs: &[(&Seeds<'_>, &Seeds<'_>)]) -> Option<f64> {
    let mut differences = Vec::new();
    let mut horizon = 1;
    for &(ours, theirs) in jobs {
        let their_errors = by_iteration(theirs);
        for (iteration, error) in by_iteration(ours) {
            differences.extend(their_errors.get(&iteration).map(|other| error - other));
        }
        for one in ours.iter().chain(theirs).flatten() {
            horizon = horizon.max(one.horizon as usize);
        }
    }
    diebold_mariano(&differences, horizon)
}

fn by_iteration(seeds: &Seeds<'_>) -> BTreeMap<u32, f64> {
    let mut sums: BTreeMap<u32, (f64, f64)> = BTreeMap::new();
    for one in seeds.iter().flatten() {
        let (sum, count) = sums.entry(one.iteration).or_default();
        *sum += one.relative;
        *count += 1.0;
    }
    sums.into_iter().map(|(iteration, (sum, count))| (iteration, sum / count)).collect()
}
