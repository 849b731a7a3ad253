//! Learning the paces from earlier runs, and how far to trust them.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;
use smart_core::Nanos;
use smart_forecast::kinds::Regressor;

use crate::dragonfly::Dragonfly;
use crate::features::{Features, Placement};
use crate::routing::{Flows, Routing};

const FOLDS: usize = 5;
const CONFIDENCE: f64 = 0.9;
/// With too few runs for that quantile of the errors, the margin is so many times the largest.
const BEYOND_LARGEST: f64 = 1.5;
/// A placement is declined if it lies further than this outside all earlier ones.
const MOST_NOVELTY: f64 = 0.2;
/// Short of that, its margin grows by so many times its novelty. Mixing a tenth of a job's ranks with
/// another job's can slow it by half.
const NOVELTY_MARGIN: f64 = 5.0;
/// The placements that one thread scores at a time.
const BATCH: usize = 64;

/// An earlier run.
pub struct Example {
    /// Where its jobs ran.
    pub placement: Placement,
    /// The paces of its first jobs. The others write no marks.
    pub paces_ns: Vec<Nanos>,
}

/// One job's pace.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Predicted {
    /// Its mean iteration time while all jobs run.
    pub pace_ns: Nanos,
    /// The lower bound of the 90 % interval.
    pub low_ns: Nanos,
    /// The upper bound.
    pub high_ns: Nanos,
}

/// By job, its pace. None for a placement that is unlike the earlier ones.
pub type Prediction = Option<Vec<Predicted>>;

/// Predicts the paces of one set of jobs, on one machine with one routing.
pub struct Predictor {
    pub(crate) machine: Dragonfly,
    routing: Routing,
    jobs: Vec<Flows>,
    /// By job, a model of the logarithm of its pace, and the margin of that.
    models: Vec<(Regressor, f64)>,
    /// The least and the highest of each value in the examples' outlines.
    seen: Vec<(f64, f64)>,
    /// By job, the mean error in cross-validation, as a share of the pace.
    pub errors: Vec<f64>,
}

impl Predictor {
    /// The fewest different placements that it learns from.
    pub const FEWEST: usize = FOLDS;

    /// `jobs` has the traffic of the placements' first jobs. None with too few examples.
    pub fn fit(
        machine: Dragonfly,
        routing: Routing,
        jobs: Vec<Flows>,
        examples: &[Example],
    ) -> Option<Self> {
        // Runs of one placement share a fold, or each would be tested on its twins.
        let mut numbers = BTreeMap::new();
        let mut folds = Vec::new();
        for example in examples {
            let next = numbers.len();
            folds.push(*numbers.entry(&example.placement).or_insert(next) % FOLDS);
        }
        let count = examples.first().filter(|_| numbers.len() >= Self::FEWEST)?.paces_ns.len();
        let describe =
            |example: &Example| Features::of(&machine, routing, &jobs, &example.placement);
        let features: Vec<Features> = examples.par_iter().map(describe).collect();
        let mut seen = vec![(f64::INFINITY, 0.0f64); features[0].outline.len()];
        for outline in features.iter().map(|features| &features.outline) {
            for ((least, most), &value) in seen.iter_mut().zip(outline) {
                (*least, *most) = (least.min(value), most.max(value));
            }
        }

        // Each fold leaves out some examples. The one after the last leaves out none.
        let rows_where = |job: usize, is_wanted: &dyn Fn(usize) -> bool| {
            let wanted = (0..examples.len()).filter(|&at| is_wanted(folds[at]));
            Vec::from_iter(
                wanted.map(|at| (&features[at].values[..], examples[at].paces_ns[job].ln())),
            )
        };
        let fit = |job: usize, fold: usize| {
            Regressor::fit(rows_where(job, &|own| own != fold).into_iter(), &features[0].groups)
        };
        let held_out = |job: usize, fold: usize| {
            let (rows, targets): (Vec<_>, Vec<f64>) =
                rows_where(job, &|own| own == fold).into_iter().unzip();
            let both = fit(job, fold).predict(&rows).into_iter().zip(targets);
            Vec::from_iter(both.map(|(found, target)| (found - target).abs()))
        };
        let learn = |job: usize| {
            let folds =
                || (0..FOLDS).into_par_iter().flat_map(|fold| held_out(job, fold)).collect();
            let (model, errors): (_, Vec<f64>) = rayon::join(|| fit(job, FOLDS), folds);
            let mean = errors.iter().sum::<f64>() / errors.len() as f64;
            ((model, margin(errors)), mean)
        };
        let (models, errors) = (0..count).into_par_iter().map(learn).unzip();
        Some(Self { machine, routing, jobs, models, seen, errors })
    }

    /// The paces in each placement. Their terminals must all be the machine's.
    pub fn predict(&self, placements: &[Placement]) -> Vec<Prediction> {
        placements.par_chunks(BATCH).flat_map(|batch| self.predict_batch(batch)).collect()
    }

    fn predict_batch(&self, placements: &[Placement]) -> Vec<Prediction> {
        let describe = |placement| Features::of(&self.machine, self.routing, &self.jobs, placement);
        let features = Vec::from_iter(placements.iter().map(describe));
        let rows = Vec::from_iter(features.iter().map(|it| &it.values[..]));
        let logs = Vec::from_iter(self.models.iter().map(|(model, _)| model.predict(&rows)));
        let mut predictions = Vec::new();
        for (at, features) in features.iter().enumerate() {
            let novelty = self.novelty(features);
            let mut paces = Vec::new();
            for (logs, (_, margin)) in logs.iter().zip(&self.models) {
                let margin = margin.hypot(NOVELTY_MARGIN * novelty);
                let [pace_ns, low_ns, high_ns] =
                    [0.0, -margin, margin].map(|by| (logs[at] + by).exp());
                paces.push(Predicted { pace_ns, low_ns, high_ns });
            }
            predictions.push((novelty <= MOST_NOVELTY).then_some(paces));
        }
        predictions
    }

    /// How far a placement lies outside all examples: in the share of a job's bytes that stay within a
    /// router or a group, or in the share of its neighbours there that belong to other jobs.
    fn novelty(&self, features: &Features) -> f64 {
        let beyond =
            |(&value, &(least, most)): (&f64, &(f64, f64))| (least - value).max(value - most);
        features.outline.iter().zip(&self.seen).map(beyond).fold(0.0, f64::max)
    }
}

/// The error that a new one stays below nine times in ten, as conformal prediction has it.
fn margin(mut errors: Vec<f64>) -> f64 {
    errors.sort_by(f64::total_cmp);
    let rank = (CONFIDENCE * (errors.len() + 1) as f64).ceil() as usize;
    errors.get(rank - 1).copied().unwrap_or(BEYOND_LARGEST * errors[errors.len() - 1])
}
