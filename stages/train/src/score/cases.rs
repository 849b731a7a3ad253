//! Replaying one job's validation and test iterations into a model and into the cheap baselines.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smart_core::statistics::mean;
use smart_core::{Error, Nanos};
use smart_forecast::intervals::{MEMORY, log_errors, margin, thinned};
use smart_forecast::{Forecaster, Replay, State, replay};
use smart_learner::Kind;

use crate::context::Context;
use crate::data::job::LoadedJob;
use crate::folder::metrics::Tuning;
use crate::folder::model::Model;
use crate::folder::tuned::Learnt;
use crate::settings::Settings;

/// Every predictor's forecast of one iteration from one origin.
#[derive(Serialize, Deserialize)]
pub(crate) struct Case {
    pub(crate) iteration: u32,
    /// How many iterations lie between the origin and it.
    pub(crate) ahead: usize,
    pub(crate) is_test: bool,
    /// Whether the model had the samples that it reads.
    pub(crate) covered: bool,
    /// The log ratio that bounds the model's 90 % interval, and the share of ranks within it.
    pub(crate) margin: f64,
    pub(crate) inside: f64,
    /// The ranks' mean duration.
    pub(crate) actual_ns: Nanos,
    /// In the order of [`Scorer::predictors`].
    pub(crate) misses: Vec<Miss>,
    /// By rank, its duration and the model's forecast, until they are stored.
    pub(crate) ranks: Vec<(Nanos, Nanos)>,
    /// For the last cases of validation, some log errors of the model without online tuning.
    pub(crate) offline_errors: Option<Vec<f64>>,
}

/// How far off one forecast was. Each value is a mean over the ranks.
#[derive(Serialize, Deserialize)]
pub(crate) struct Miss {
    pub(crate) predicted_ns: Nanos,
    pub(crate) relative: f64,
    pub(crate) absolute_ns: Nanos,
    pub(crate) rms_ns: Nanos,
    /// The time of the forecast, with its share of learning.
    pub(crate) seconds: f64,
}

impl Miss {
    fn of(predicted: &[Nanos], actual: &[Nanos], seconds: f64) -> Self {
        let errors = || predicted.iter().zip(actual).map(|(ours, truth)| (ours - truth).abs());
        Self {
            predicted_ns: mean(predicted.iter().copied()),
            relative: mean(errors().zip(actual).map(|(error, truth)| error / truth)),
            absolute_ns: mean(errors()),
            rms_ns: mean(errors().map(|error| error * error)).sqrt(),
            seconds,
        }
    }
}

/// What came of one job.
#[derive(Serialize, Deserialize)]
pub(crate) struct JobScores {
    /// By step of the horizon, and then in time order.
    pub(crate) cases: Vec<Case>,
    /// Whether the model was trained on its simulation.
    pub(crate) is_seen: bool,
    pub(crate) tuning: Tuning,
    /// For the last job, what online tuning had learnt by its end.
    pub(crate) learnt: Option<Learnt>,
    /// For `auto`, each member's weight after the last iteration.
    pub(crate) members: Vec<(String, f64)>,
}

/// Scores one job after the other. Each meets the model as it was trained.
pub(crate) struct Scorer<'a> {
    pub(crate) model: &'a Model,
    pub(crate) forecaster: &'a mut dyn Forecaster,
    pub(crate) trained: State,
    pub(crate) settings: &'a Settings,
    /// With the processes that share one job.
    pub(crate) context: Context<'a>,
    /// How many jobs have a validation span.
    pub(crate) validated: usize,
}

impl Scorer<'_> {
    pub(crate) fn is_tuned(&self) -> bool {
        self.settings.model.kind.learns() && self.settings.online.every > 0
    }

    /// The model, the model without online tuning if that is on, and the baselines.
    pub(crate) fn predictors(&self) -> Vec<String> {
        let name = self.settings.model.kind.name();
        let mut predictors = vec![name.to_owned()];
        predictors.extend(self.is_tuned().then(|| format!("{name}_offline")));
        predictors.extend(self.baselines().into_iter().map(|kind| kind.name().to_owned()));
        predictors
    }

    /// `share` is the part of this process's scoring that the job makes up, from 0 to 1.
    pub(crate) fn score(
        &mut self,
        job: &LoadedJob<'_>,
        is_last: bool,
        share: Range<f64>,
    ) -> Result<JobScores, Error> {
        let Self { model, settings, context, .. } = *self;
        let scored = job.spans.scored();
        let origins = scored.start + 1 - settings.model.horizon..scored.end;
        let quietly = |_| Ok::<_, Error>(());
        let mut replays = vec![replay(self.forecaster, job.past(), origins.clone(), quietly)?];

        let mut tuning = Tuning::default();
        let mut learnt = None;
        if self.is_tuned() {
            self.forecaster.start_tuning(scored.start);
            let report =
                |done: f64| report_tuning(share.start + done * (share.end - share.start), context);
            let tuned = replay(self.forecaster, job.past(), origins.clone(), report)?;
            tuning = Tuning { updates: tuned.updates, seconds: tuned.update_seconds };
            replays.insert(0, tuned);
            if is_last {
                learnt = Learnt::of(self.forecaster, settings.online.every);
            }
            self.forecaster.load(&self.trained)?;
        }
        for kind in self.baselines() {
            let mut baseline = model.without_network(kind, &model.start.of_kind(kind), settings);
            baseline.start_tuning(scored.start);
            replays.push(replay(&mut *baseline, job.past(), origins.clone(), quietly)?);
        }

        let start = model.start_for(settings);
        let blended = start.members().filter(|_| settings.model.kind == Kind::Auto);
        let weights = blended.into_iter().flat_map(|members| members.weights(job.past(), 0));
        Ok(JobScores {
            cases: self.cases(job, &replays, origins.start),
            is_seen: model.has_seen(&job.run.name, &job.signature()),
            members: weights.map(|(member, weight)| (member.name().to_owned(), weight)).collect(),
            tuning,
            learnt,
        })
    }

    /// What the model is compared with.
    fn baselines(&self) -> Vec<Kind> {
        let kind = self.settings.model.kind;
        let mut baselines = vec![Kind::Ridge, Kind::Mean, Kind::Last];
        baselines.retain(|&baseline| baseline != kind && (kind.learns() || !baseline.learns()));
        baselines
    }

    /// Sorts each predictor's forecasts, from `first_origin` on, by the iteration that they are of.
    fn cases(&self, job: &LoadedJob<'_>, replays: &[Replay], first_origin: usize) -> Vec<Case> {
        let card = &self.model.card;
        let validation = &job.spans.validation;
        let newest =
            validation.end.saturating_sub(MEMORY.div_ceil(self.validated.max(1)))..validation.end;
        let mut cases = Vec::new();
        for (ahead, &first_margin) in card.first_margins.iter().enumerate() {
            let mut history: Vec<Vec<f64>> = Vec::new();
            for position in job.spans.scored() {
                let origin = position - ahead;
                let at = origin - first_origin;
                let forecast = |predictor: usize| &replays[predictor].forecasts[at].steps[ahead];
                let actual = &job.past().iterations()[position];
                let durations = actual.durations_ns();
                let miss = |predictor| {
                    Miss::of(forecast(predictor), durations, replays[predictor].seconds[at])
                };
                let offline = || thinned(&log_errors(forecast(self.is_tuned().into()), durations));
                let errors = log_errors(forecast(0), durations);
                // The last `ahead` iterations have not happened at the origin.
                let margin =
                    margin(&history[..history.len().saturating_sub(ahead)]).unwrap_or(first_margin);
                cases.push(Case {
                    iteration: actual.number(),
                    ahead,
                    is_test: job.spans.test.contains(&position),
                    covered: card.counters.is_empty() || job.past().until(origin).is_sampled(),
                    margin,
                    inside: mean(errors.iter().map(|&error| f64::from(error <= margin))),
                    actual_ns: actual.mean_ns(),
                    misses: (0..replays.len()).map(miss).collect(),
                    ranks: durations.iter().copied().zip(forecast(0).iter().copied()).collect(),
                    offline_errors: newest.contains(&position).then(offline),
                });
                history.push(thinned(&errors));
            }
        }
        cases
    }
}

fn report_tuning(done: f64, context: Context<'_>) -> Result<(), Error> {
    (context.progress)("online tuning", done);
    let [is_stopped] = context.anywhere([(context.is_stopped)()]);
    if is_stopped { Err(Error::stopped("after training, while scoring")) } else { Ok(()) }
}
