//! The rows of a table.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use smart_dataset::JobId;
use smart_dataset::tables::errors::ScoredIteration;

use crate::measures::{Estimate, Forecasts, mean, mean_of, sum_error};
use crate::significance::p_value;

/// The forecasts of one model, of any jobs. Those with one name are its seeds.
pub struct Scored {
    /// What its rows are called.
    pub name: String,
    /// Those to be counted.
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
    /// The same over 100.
    pub sum_100: Option<Estimate>,
    /// The values inside their 90 % interval, in percent.
    pub coverage: Option<Estimate>,
    /// The time of a forecast, with its share of online learning.
    pub cost_ms: Option<Estimate>,
    /// The best model on the job, unless it is that itself.
    pub against: Option<String>,
    /// How likely so large a difference from that model is by chance.
    pub p_value: Option<f64>,
    /// The folders of its models.
    pub folders: BTreeSet<String>,
}

/// By job, the forecasts of each seed of one model.
type Seeds<'a> = Vec<Forecasts<'a>>;

impl Table {
    /// That of these models.
    pub fn of(all: &[Scored]) -> Self {
        let mut by_job: BTreeMap<(&str, JobId), BTreeMap<&str, Seeds<'_>>> = BTreeMap::new();
        for Scored { name, forecasts } in all {
            let mut own: BTreeMap<(&str, JobId), Forecasts<'_>> = BTreeMap::new();
            forecasts.iter().for_each(|one| own.entry((&one.run, one.job)).or_default().push(one));
            for (job, forecasts) in own {
                by_job.entry(job).or_default().entry(name).or_default().push(forecasts);
            }
        }

        let mut rows = Vec::new();
        for (&(run, job), models) in &by_job {
            let of_job = ranked(models.iter().map(|(name, seeds)| row(name, &[seeds])));
            let best = of_job[0].model.clone();
            for row in of_job {
                let other = Some(best.clone()).filter(|best| *best != row.model);
                let p_value = other.as_ref().and_then(|best| {
                    difference(&models[row.model.as_str()], &models[best.as_str()])
                });
                let (run, job) = (Some(run.to_owned()), Some(job));
                rows.push(Row { run, job, against: other, p_value, ..row });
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

/// The p-value of two models' errors in the iterations that both forecast, each a mean over seeds
/// and steps.
fn difference(ours: &Seeds<'_>, theirs: &Seeds<'_>) -> Option<f64> {
    let [ours_by, theirs_by] = [ours, theirs].map(|seeds| {
        let mut errors: BTreeMap<u32, Vec<f64>> = BTreeMap::new();
        for one in seeds.iter().flatten() {
            errors.entry(one.iteration).or_default().push(one.relative);
        }
        errors
    });
    let at = |(iteration, errors): (&u32, &Vec<f64>)| {
        Some(mean(errors.iter().copied())? - mean(theirs_by.get(iteration)?.iter().copied())?)
    };
    let horizon = ours.iter().chain(theirs).flatten().map(|one| one.horizon).max()?;
    p_value(&Vec::from_iter(ours_by.iter().filter_map(at)), horizon.max(1) as usize)
}
