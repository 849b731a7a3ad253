//! What is stored of the scores: their metrics, each iteration's errors, and the intervals' margins.

use std::collections::BTreeMap;
use std::sync::Arc;

use smart_core::Error;
use smart_dataset::Store;
use smart_dataset::tables::errors::ScoredIteration;
use smart_forecast::intervals::margin;
use smart_learner::Kind;

use super::cases::Case;
use super::scores::Scores;
use crate::data::provenance::Provenance;
use crate::data::select::Chosen;
use crate::folder::card::ModelCard;
use crate::folder::metrics::{Epoch, Metrics, Score, Tuning};
use crate::settings::Settings;

impl Scores<'_> {
    /// By step of the horizon, the margin of the stored model, from its validation errors.
    pub(crate) fn margins(&self, card: &ModelCard) -> Vec<f64> {
        let of_step = |(ahead, &first_margin): (usize, &f64)| {
            let cases = self.cases(false).filter(|(_, case)| case.ahead == ahead);
            let errors = Vec::from_iter(cases.filter_map(|(_, case)| case.offline_errors.clone()));
            margin(&errors).unwrap_or(first_margin)
        };
        card.first_margins.iter().enumerate().map(of_step).collect()
    }

    /// The first process's, on all.
    pub(crate) fn metrics(
        &self,
        card: &ModelCard,
        settings: &Settings,
        provenance: Provenance,
        epochs: Vec<Epoch>,
    ) -> Result<Metrics, Error> {
        let scores = |is_test: bool| {
            let names = self.predictors.iter().cloned().enumerate();
            names.map(|(predictor, name)| (name, self.score(is_test, predictor))).collect()
        };
        let mut inside = Mean::default();
        self.cases(true).for_each(|(job, case)| inside.add(job, case.inside));

        let mut tuning = Tuning::default();
        let mut blend = BTreeMap::new();
        for (_, job) in self.jobs.values() {
            tuning.updates += job.tuning.updates;
            tuning.seconds += job.tuning.seconds;
            for (member, weight) in &job.members {
                *blend.entry(member.clone()).or_default() += weight / self.jobs.len() as f64;
            }
        }
        if !card.counters.is_empty() && !matches!(settings.model.kind, Kind::Auto | Kind::Trees) {
            blend.insert("aggregates".to_owned(), card.blend[0]);
        }
        for (branch, &weight) in settings.model.network().iter().zip(&card.blend[1..]) {
            blend.insert(branch.name().to_owned(), weight);
        }

        let metrics = (!self.jobs.is_empty()).then(|| Metrics {
            // The settings are the model's, with the defaults of its format. Format 1 had other files.
            format_version: card.format_version.max(2),
            kind: settings.model.kind,
            test: scores(true),
            validation: scores(false),
            interval_coverage: inside.value(),
            online: self.is_tuned.then_some(tuning),
            blend,
            epochs,
            provenance,
            settings: settings.clone(),
        });
        Ok(self.communicators.gather(Ok(Vec::from_iter(metrics)))?.swap_remove(0))
    }

    /// Every predictor's errors, iteration by iteration. `model` is the folder of the first.
    pub(crate) fn errors(&self, model: &Store) -> Vec<ScoredIteration> {
        let model: Arc<str> = model.to_string().into();
        let mut rows = Vec::new();
        for (predictor, name) in self.predictors.iter().enumerate() {
            let name: Arc<str> = name.as_str().into();
            for (Chosen { run, job }, scores) in self.jobs.values() {
                let run: Arc<str> = run.name.as_str().into();
                rows.extend(scores.cases.iter().map(|case| {
                    let miss = &case.misses[predictor];
                    ScoredIteration {
                        model: model.clone(),
                        predictor: name.clone(),
                        run: run.clone(),
                        job: job.job,
                        seen: scores.is_seen,
                        iteration: case.iteration,
                        horizon: case.ahead as u32 + 1,
                        is_test: case.is_test,
                        actual_ns: case.actual_ns,
                        predicted_ns: miss.predicted_ns,
                        relative: miss.relative,
                        absolute_ns: miss.absolute_ns,
                        rms_ns: miss.rms_ns,
                        inside: (predictor == 0).then_some(case.inside),
                        seconds: Some(miss.seconds),
                    }
                }));
            }
        }
        rows
    }

    /// The cases of the test, or those of validation.
    fn cases(&self, is_test: bool) -> impl Iterator<Item = (Chosen<'_>, &Case)> {
        let all = self
            .jobs
            .values()
            .flat_map(|(job, scores)| scores.cases.iter().map(|case| (*job, case)));
        all.filter(move |(_, case)| case.is_test == is_test)
    }

    fn score(&self, is_test: bool, predictor: usize) -> Score {
        let mut total = Mean::default();
        let mut by_horizon: BTreeMap<usize, Mean> = BTreeMap::new();
        let mut by_run: BTreeMap<&str, Mean> = BTreeMap::new();
        let mut by_sampling: BTreeMap<&str, Mean> = BTreeMap::new();
        for (job, case) in self.cases(is_test) {
            for mean in [
                &mut total,
                by_horizon.entry(case.ahead).or_default(),
                by_run.entry(&job.run.name).or_default(),
                by_sampling.entry(if case.covered { "covered" } else { "uncovered" }).or_default(),
            ] {
                mean.add(job, 100.0 * case.misses[predictor].relative);
            }
        }
        if !by_sampling.contains_key("uncovered") {
            by_sampling.clear();
        }

        let mapes = |by_name: BTreeMap<&str, Mean>| {
            by_name.into_iter().map(|(name, mean)| (name.to_owned(), mean.value())).collect()
        };
        Score {
            mape: total.value(),
            forecasts: total.ranks,
            by_horizon: by_horizon.values().map(Mean::value).collect(),
            by_run: mapes(by_run),
            by_sampling: mapes(by_sampling),
        }
    }
}

/// A mean over the ranks of some iterations.
#[derive(Default)]
struct Mean {
    sum: f64,
    ranks: usize,
}

impl Mean {
    /// Adds an iteration's mean.
    fn add(&mut self, Chosen { job, .. }: Chosen<'_>, value: f64) {
        self.sum += value * job.ranks as f64;
        self.ranks += job.ranks;
    }

    fn value(&self) -> f64 {
        self.sum / self.ranks as f64
    }
}
