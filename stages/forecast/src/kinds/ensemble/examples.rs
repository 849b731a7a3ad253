//! What a member is fitted to.

use std::sync::Arc;

use super::others::Others;
use super::training_set::{COLD_START, TrainingSet};
use crate::features::{Inputs, Point, Shape, View};

/// The newest iterations of a job that a fit reads.
pub(super) const ROWS: usize = 512;
/// In iterations, how soon an example counts half.
const HALF_LIFE: f64 = 200.0;
/// An earlier regime counts 1/e where its centre lies this far from today's.
const OTHER_REGIME: f64 = 0.3;
/// Other runs make up the weight that a young job lacks to this.
const ENOUGH: f64 = 64.0;

/// An iteration whose offset is to be explained.
#[derive(Clone)]
pub(super) struct Example {
    pub(super) inputs: Arc<Inputs>,
    pub(super) target: f64,
    pub(super) weight: f64,
}

/// What is to be forecast, and from what.
#[derive(Clone, Copy)]
pub(super) struct Question {
    pub(super) shape: Shape,
    /// The iterations between the origin and the one in question.
    pub(super) ahead: usize,
}

impl Question {
    /// The inputs of the forecast that follows `points`.
    pub(super) fn inputs(self, points: &[Point], others: &Others<'_>) -> Inputs {
        self.inputs_at(&View::of(points, self.shape, 1), points.len(), others)
    }

    fn inputs_at(self, view: &View<'_>, origin: usize, others: &Others<'_>) -> Inputs {
        let number = view.points[origin - 1].number.saturating_add(1 + self.ahead as u32);
        view.inputs(origin, self.ahead, others.echo(number))
    }

    /// Whether the iteration `ahead` of an origin can be learnt from. No input explains an
    /// outlier or a change of regime.
    fn is_usual(self, view: &View<'_>, origin: usize) -> bool {
        let target = origin + self.ahead;
        !view.is_outlier(target) && view.points[target].regime == view.points[origin - 1].regime
    }

    /// The examples of a job's own past, topped up from so many other `runs` while it is young.
    pub(super) fn following(
        self,
        points: &[Point],
        others: &Others<'_>,
        runs: usize,
    ) -> Vec<Example> {
        let mut examples = self.own(points, others);
        let lacking = ENOUGH - examples.iter().map(|example| example.weight).sum::<f64>();
        if lacking > 0.0 && points.len() < ROWS {
            let key = [self.shape.counters, self.ahead, runs];
            let borrowed = others.examples(key, || self.cold_starts(others, runs));
            let weight = (lacking / borrowed.len() as f64).min(1.0);
            examples.extend(borrowed.into_iter().map(|example| Example { weight, ..example }));
        }
        examples
    }

    /// The examples of all that a model was trained on.
    pub(super) fn trained(self, training_set: &TrainingSet) -> Vec<Example> {
        let segments = training_set.segments.iter();
        let own = segments
            .map(|one| self.own(&one.points, &Others::of(training_set, &one.opening, None)));
        own.flatten().collect()
    }

    fn own(self, points: &[Point], others: &Others<'_>) -> Vec<Example> {
        let Some(now) = points.last() else { return Vec::new() };
        let view = View::of(points, self.shape, ROWS + self.ahead);
        let end = points.len().saturating_sub(self.ahead);
        let origins = (end.saturating_sub(ROWS).max(1)..end).filter(|&at| self.is_usual(&view, at));
        let example = |origin: usize| {
            let known = &points[origin - 1];
            let distance = if known.regime == now.regime { 0.0 } else { known.centre - now.centre };
            let age = (end - 1 - origin) as f64;
            Example {
                inputs: self.inputs_at(&view, origin, others).into(),
                target: view.offset(origin + self.ahead),
                weight: 0.5f64.powf(age / HALF_LIFE) * (-distance.abs() / OTHER_REGIME).exp(),
            }
        };
        origins.map(example).collect()
    }

    /// The first iterations of other runs, each as it looked then: with few cycles seen, and
    /// around a centre that was still unsure.
    fn cold_starts(self, others: &Others<'_>, runs: usize) -> Vec<Example> {
        let mut examples = Vec::new();
        for segment in others.segments.iter().step_by(others.segments.len().div_ceil(runs).max(1)) {
            let points = &segment.points;
            let whole = View::of(points, self.shape, 1);
            let third_parties = others.without(&segment.opening);
            let end = points.len().saturating_sub(self.ahead).min(COLD_START);
            for origin in (1..end).filter(|&origin| self.is_usual(&whole, origin)) {
                examples.push(Example {
                    inputs: self.inputs(&points[..origin], &third_parties).into(),
                    target: points[origin + self.ahead].level - points[origin - 1].centre,
                    weight: 1.0,
                });
            }
        }
        examples
    }
}

/// The inputs that differ among the examples.
pub(super) fn varying(examples: &[Example]) -> Vec<usize> {
    let first = &examples[0].inputs.values;
    let varies = |&at: &usize| {
        examples.iter().any(|example| (example.inputs.values[at] - first[at]).abs() > 1e-9)
    };
    (0..first.len()).filter(varies).collect()
}
