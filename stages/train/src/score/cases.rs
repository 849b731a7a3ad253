//! Replaying the validation and test iterations into a model and into the cheap baselines.

use std::collections::BTreeMap;

use smart_dataset::Nanos;
use smart_forecast::intervals::{log_errors, margin};
use smart_forecast::{Forecaster, Iteration, Replay, replay};
use smart_model::Kind;

use crate::context::Context;
use crate::data::job::Job;
use crate::error::Error;
use crate::folder::metrics::Tuning;
use crate::folder::model::Model;
use crate::folder::tuned::Tuned;
use crate::settings::Settings;

/// Every predictor's forecast of one iteration from one origin.
pub(crate) struct Case<'a> {
    pub(crate) job: &'a Job<'a>,
    pub(crate) position: usize,
    /// How many iterations lie between the origin and it.
    pub(crate) ahead: usize,
    /// Whether the model had the samples that it reads.
    pub(crate) covered: bool,
    /// `[predictor][rank]`, in the order of [`Cases::predictors`].
    pub(crate) forecasts: Vec<Vec<Nanos>>,
    /// By predictor, the time of the forecast from that origin, with its share of learning.
    pub(crate) seconds: Vec<f64>,
    /// Whether the model was trained on its simulation.
    pub(crate) is_seen: bool,
    /// The log ratio that bounds the model's 90 % interval.
    pub(crate) margin: f64,
}

impl<'a> Case<'a> {
    pub(crate) fn is_test(&self) -> bool {
        self.job.spans.test.contains(&self.position)
    }

    pub(crate) fn actual(&self) -> &'a Iteration {
        &self.job.past().iterations()[self.position]
    }

    pub(crate) fn log_errors(&self, predictor: usize) -> Vec<f64> {
        log_errors(&self.forecasts[predictor], self.actual().durations_ns())
    }
}

/// The forecasts of every scored iteration.
pub(crate) struct Cases<'a> {
    /// The model, the model without online tuning if that is on, and the baselines.
    pub(crate) predictors: Vec<String>,
    pub(crate) all: Vec<Case<'a>>,
    /// None if the model was not tuned online.
    pub(crate) tuning: Option<Tuning>,
    /// What it had learnt by the end, likewise.
    pub(crate) tuned: Option<Tuned>,
    /// For `auto`, each member's weight after the last iteration, as a mean over the jobs.
    pub(crate) members: BTreeMap<String, f64>,
}

impl<'a> Cases<'a> {
    /// `forecaster` is the model's. Each job meets it as it was trained.
    pub(crate) fn replay(
        model: &Model,
        forecaster: &mut dyn Forecaster,
        jobs: &'a [Job<'a>],
        settings: &Settings,
        context: Context<'_>,
    ) -> Result<Self, Error> {
        let kind = settings.model.kind;
        let baselines = baselines(kind);
        let mut tuning = (kind.learns() && settings.online.every > 0).then(Tuning::default);
        let mut predictors = vec![kind.name().to_owned()];
        predictors.extend(tuning.map(|_| format!("{}_offline", kind.name())));
        predictors.extend(baselines.iter().map(|kind| kind.name().to_owned()));

        let trained = forecaster.save();
        let mut all = Vec::new();
        let mut last_state = None;
        for (done, job) in (1..).zip(jobs) {
            let scored = job.spans.scored();
            let origins = scored.start + 1 - settings.model.horizon..scored.end;
            let quietly = |_| Ok::<_, Error>(());
            let mut replays = vec![replay(forecaster, job.past(), origins.clone(), quietly)?];

            if let Some(cost) = &mut tuning {
                forecaster.start_tuning(scored.start);
                let report = |done| report_tuning(done, context);
                let tuned = replay(forecaster, job.past(), origins.clone(), report)?;
                cost.updates += tuned.updates;
                cost.seconds += tuned.update_seconds;
                replays.insert(0, tuned);
                if done == jobs.len() {
                    last_state = Tuned::of(forecaster, jobs, settings.online.every);
                }
                forecaster.load(&trained)?;
            }
            for &kind in &baselines {
                let mut baseline =
                    model.without_network(kind, &model.start.of_kind(kind), settings);
                baseline.start_tuning(scored.start);
                replays.push(replay(&mut *baseline, job.past(), origins.clone(), quietly)?);
            }
            all.extend(cases(model, job, &mut replays, origins.start));
        }
        let members = members(model, jobs, settings);
        Ok(Self { predictors, all, tuning, tuned: last_state, members })
    }
}

fn members(model: &Model, jobs: &[Job<'_>], settings: &Settings) -> BTreeMap<String, f64> {
    let start = model.start_for(settings);
    let mut means = BTreeMap::new();
    let Some(members) = start.members().filter(|_| settings.model.kind == Kind::Auto) else {
        return means;
    };
    for (member, weight) in jobs.iter().flat_map(|job| members.weights(job.past(), 0)) {
        *means.entry(member.name().to_owned()).or_default() += weight / jobs.len() as f64;
    }
    means
}

/// What a kind is compared with.
fn baselines(kind: Kind) -> Vec<Kind> {
    let mut baselines = vec![Kind::Ridge, Kind::Mean, Kind::Last];
    baselines.retain(|&baseline| baseline != kind && (kind.learns() || !baseline.learns()));
    baselines
}

fn report_tuning(done: f64, context: Context<'_>) -> Result<(), Error> {
    (context.progress)("online tuning", done);
    let [is_stopped] = context.anywhere([(context.is_stopped)()]);
    if is_stopped {
        Err(Error::Stopped("after training, while scoring".to_owned()))
    } else {
        Ok(())
    }
}

/// Sorts each predictor's forecasts, from `first_origin` on, by the iteration that they are of.
fn cases<'a>(
    model: &Model,
    job: &'a Job<'a>,
    replays: &mut [Replay],
    first_origin: usize,
) -> Vec<Case<'a>> {
    let is_seen = model.has_seen(job);
    let mut cases = Vec::new();
    for (ahead, &first_margin) in model.card.first_margins.iter().enumerate() {
        let mut errors = Vec::new();
        for position in job.spans.scored() {
            let origin = position - ahead;
            let take = |replay: &mut Replay| {
                std::mem::take(&mut replay.forecasts[origin - first_origin].steps[ahead])
            };
            // The last `ahead` iterations have not happened at the origin.
            let known_errors = &errors[..errors.len().saturating_sub(ahead)];
            let case = Case {
                job,
                position,
                ahead,
                covered: model.card.counters.is_empty() || job.past().until(origin).is_sampled(),
                forecasts: replays.iter_mut().map(take).collect(),
                seconds: replays.iter().map(|one| one.seconds[origin - first_origin]).collect(),
                is_seen,
                margin: margin(known_errors).unwrap_or(first_margin),
            };
            errors.push(case.log_errors(0));
            cases.push(case);
        }
    }
    cases
}
