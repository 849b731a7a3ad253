//! Scoring all jobs: each on the process that has it, while the first stores their forecasts.

use std::collections::BTreeMap;

use smart_core::{Error, Rank};
use smart_dataset::tables::predictions::{ScoredForecast, Writer};
use smart_dataset::{Claim, Upload};
use smart_forecast::Forecaster;

use super::cases::{Case, JobScores, Scorer};
use crate::communicators::Communicators;
use crate::context::Context;
use crate::data::jobs::Jobs;
use crate::data::select::Chosen;
use crate::folder::model::Model;
use crate::folder::results::PREDICTIONS;
use crate::folder::tuned::Tuned;
use crate::settings::Settings;

/// About so many forecasts are encoded at once.
const BATCH_ROWS: usize = 64 * 1024;

/// The scores of every job. Only the first process is sure to have any.
pub(crate) struct Scores<'a> {
    pub(super) communicators: Communicators<'a>,
    /// The model first.
    pub(super) predictors: Vec<String>,
    pub(super) is_tuned: bool,
    /// By place.
    pub(super) jobs: BTreeMap<usize, (Chosen<'a>, JobScores)>,
    /// What online tuning had learnt by the end, if it is on.
    pub(crate) tuned: Option<Tuned>,
    predictions: Option<Writer>,
}

impl<'a> Scores<'a> {
    /// `forecaster` is the model's, on the processes that share one job.
    pub(crate) fn of(
        model: &Model,
        forecaster: &mut dyn Forecaster,
        jobs: &Jobs<'a, 'a>,
        settings: &Settings,
        claim: &Claim,
        context: Context<'_>,
    ) -> Result<Self, Error> {
        let communicators = jobs.communicators;
        let predictions = context.is_first().then(|| Writer::new(claim.upload(PREDICTIONS)));
        let mut scorer = Scorer {
            trained: forecaster.save(),
            context: Context { processes: communicators.within, ..context },
            validated: jobs.trained(),
            model,
            forecaster,
            settings,
        };
        let mut scores = Self {
            communicators,
            predictors: scorer.predictors(),
            is_tuned: scorer.is_tuned(),
            jobs: BTreeMap::new(),
            tuned: None,
            predictions: predictions.transpose()?,
        };

        let mut own = jobs.own.iter();
        let rounds = communicators.gather(Ok(vec![own.len()]))?.into_iter().max().unwrap_or(0);
        for round in 0..rounds {
            let share = round as f64 / rounds as f64..(round + 1) as f64 / rounds as f64;
            let score = |(&place, job)| {
                Ok((place, scorer.score(job, place + 1 == jobs.chosen.len(), share)?))
            };
            let scored = communicators.agree(own.next().map(score).transpose())?;
            communicators.to_first(scored, |scored| {
                scored.map_or(Ok(()), |(place, of_job)| scores.add(jobs, place, of_job))
            })?;
        }
        Ok(scores)
    }

    /// The table of forecasts, to be committed.
    pub(crate) fn into_predictions(self) -> Result<Option<Upload>, Error> {
        self.predictions.map(Writer::finish).transpose()
    }

    fn add(
        &mut self,
        jobs: &Jobs<'a, '_>,
        place: usize,
        mut scores: JobScores,
    ) -> Result<(), Error> {
        let chosen = jobs.chosen[place];
        for cases in scores.cases.chunks_mut(BATCH_ROWS.div_ceil(chosen.job.ranks)) {
            let rows = Vec::from_iter(cases.iter_mut().flat_map(|case| take_rows(chosen, case)));
            self.predictions.iter_mut().try_for_each(|writer| writer.add(&rows))?;
        }
        if let Some(learnt) = scores.learnt.take() {
            self.tuned = Tuned::of(learnt, &jobs.outlines);
        }
        self.jobs.insert(place, (chosen, scores));
        Ok(())
    }
}

fn take_rows<'a>(Chosen { run, job }: Chosen<'a>, case: &mut Case) -> Vec<ScoredForecast<'a>> {
    let factor = case.margin.exp();
    let ranks = std::mem::take(&mut case.ranks);
    let row = |(rank, (actual_ns, predicted_ns))| ScoredForecast {
        run: &run.name,
        job: job.job,
        rank: Rank(rank),
        iteration: case.iteration,
        horizon: case.ahead as u32 + 1,
        split: if case.is_test { "test" } else { "validation" },
        actual_ns,
        predicted_ns,
        interval_ns: (predicted_ns / factor, predicted_ns * factor),
        covered: case.covered,
    };
    (0..).zip(ranks).map(row).collect()
}
