//! What is stored of the scored forecasts: their metrics, their table, and the intervals' margins.

use std::collections::BTreeMap;
use std::sync::Arc;

use smart_dataset::tables::errors::ScoredIteration;
use smart_dataset::tables::predictions::ScoredForecast;
use smart_dataset::{Rank, Store};
use smart_forecast::intervals::margin;
use smart_forecast::statistics::mean;
use smart_model::Kind;

use super::cases::{Case, Cases};
use crate::data::provenance::Provenance;
use crate::folder::FORMAT_VERSION;
use crate::folder::card::ModelCard;
use crate::folder::metrics::{Epoch, Metrics, Score};
use crate::settings::Settings;

impl<'a> Cases<'a> {
    /// By step of the horizon, the margin of the stored model, from its validation errors.
    pub(crate) fn margins(&self, card: &ModelCard) -> Vec<f64> {
        let offline = usize::from(self.tuning.is_some());
        let of_step = |(ahead, &first_margin): (usize, &f64)| {
            let cases = self.all.iter().filter(|case| case.ahead == ahead && !case.is_test());
            let errors: Vec<Vec<f64>> = cases.map(|case| case.log_errors(offline)).collect();
            margin(&errors).unwrap_or(first_margin)
        };
        card.first_margins.iter().enumerate().map(of_step).collect()
    }

    pub(crate) fn metrics(
        &self,
        card: &ModelCard,
        settings: &Settings,
        provenance: Provenance,
        epochs: Vec<Epoch>,
    ) -> Metrics {
        let (test, validation): (Vec<&Case<'_>>, Vec<_>) =
            self.all.iter().partition(|case| case.is_test());
        let scores = |cases: &[&Case<'_>]| {
            let names = self.predictors.iter().cloned().enumerate();
            names.map(|(predictor, name)| (name, score(cases, predictor))).collect()
        };

        let mut blend = self.members.clone();
        if !card.counters.is_empty() && !matches!(settings.model.kind, Kind::Auto | Kind::Trees) {
            blend.insert("aggregates".to_owned(), card.blend[0]);
        }
        for (branch, &weight) in settings.model.network().iter().zip(&card.blend[1..]) {
            blend.insert(branch.name().to_owned(), weight);
        }
        Metrics {
            format_version: FORMAT_VERSION,
            kind: settings.model.kind,
            test: scores(&test),
            validation: scores(&validation),
            interval_coverage: coverage(&test),
            online: self.tuning,
            blend,
            epochs,
            provenance,
            settings: settings.clone(),
        }
    }

    /// The model's forecasts, rank by rank.
    pub(crate) fn table(&self) -> Vec<ScoredForecast<'a>> {
        let mut rows = Vec::new();
        for case in &self.all {
            let factor = case.margin.exp();
            let durations = case.actual().durations_ns().iter().zip(&case.forecasts[0]);
            for (rank, (&actual_ns, &predicted_ns)) in (0..).zip(durations) {
                rows.push(ScoredForecast {
                    run: &case.job.run.name,
                    job: case.job.entry.job,
                    rank: Rank(rank),
                    iteration: case.actual().number(),
                    horizon: case.ahead as u32 + 1,
                    split: if case.is_test() { "test" } else { "validation" },
                    actual_ns,
                    predicted_ns,
                    interval_ns: (predicted_ns / factor, predicted_ns * factor),
                    covered: case.covered,
                });
            }
        }
        rows
    }

    /// Every predictor's errors, iteration by iteration. `model` is the folder of the first.
    pub(crate) fn errors(&self, model: &Store) -> Vec<ScoredIteration> {
        let model: Arc<str> = model.to_string().into();
        let mut rows = Vec::new();
        for (predictor, name) in self.predictors.iter().enumerate() {
            let name: Arc<str> = name.as_str().into();
            for case in &self.all {
                let (actual, predicted) = (case.actual(), &case.forecasts[predictor]);
                let errors = || predicted.iter().zip(actual.durations_ns()).map(|(a, b)| a - b);
                let relative = errors().zip(actual.durations_ns()).map(|(error, ns)| error / ns);
                rows.push(ScoredIteration {
                    model: model.clone(),
                    predictor: name.clone(),
                    run: case.job.run.name.as_str().into(),
                    job: case.job.entry.job,
                    seen: case.is_seen,
                    iteration: actual.number(),
                    horizon: case.ahead as u32 + 1,
                    is_test: case.is_test(),
                    actual_ns: actual.mean_ns(),
                    predicted_ns: mean(predicted.iter().copied()),
                    relative: mean(relative.map(f64::abs)),
                    absolute_ns: mean(errors().map(f64::abs)),
                    rms_ns: mean(errors().map(|error| error * error)).sqrt(),
                    inside: (predictor == 0).then(|| coverage(&[case])),
                    seconds: Some(case.seconds[predictor]),
                });
            }
        }
        rows
    }
}

/// The share of values inside the model's intervals.
fn coverage(cases: &[&Case<'_>]) -> f64 {
    let mut inside = 0;
    let mut values = 0;
    for case in cases {
        let errors = case.log_errors(0);
        inside += errors.iter().filter(|&&error| error <= case.margin).count();
        values += errors.len();
    }
    inside as f64 / values as f64
}

/// Relative errors, added up.
#[derive(Default)]
struct Errors {
    sum: f64,
    count: usize,
}

impl Errors {
    fn mape(&self) -> f64 {
        100.0 * self.sum / self.count as f64
    }
}

fn score(cases: &[&Case<'_>], predictor: usize) -> Score {
    let mut total = Errors::default();
    let mut by_horizon: BTreeMap<usize, Errors> = BTreeMap::new();
    let mut by_run: BTreeMap<&str, Errors> = BTreeMap::new();
    let mut by_sampling: BTreeMap<&str, Errors> = BTreeMap::new();
    for case in cases {
        let actual = case.actual().durations_ns();
        let ratios = case.forecasts[predictor].iter().zip(actual).map(|(ours, truth)| ours / truth);
        let sum: f64 = ratios.map(|ratio| (ratio - 1.0).abs()).sum();
        for errors in [
            &mut total,
            by_horizon.entry(case.ahead).or_default(),
            by_run.entry(&case.job.run.name).or_default(),
            by_sampling.entry(if case.covered { "covered" } else { "uncovered" }).or_default(),
        ] {
            errors.sum += sum;
            errors.count += actual.len();
        }
    }
    if !by_sampling.contains_key("uncovered") {
        by_sampling.clear();
    }

    let mapes = |by_name: BTreeMap<&str, Errors>| {
        by_name.into_iter().map(|(name, errors)| (name.to_owned(), errors.mape())).collect()
    };
    Score {
        mape: total.mape(),
        forecasts: total.count,
        by_horizon: by_horizon.values().map(Errors::mape).collect(),
        by_run: mapes(by_run),
        by_sampling: mapes(by_sampling),
    }
}
