//! One network on a device and on the CPU, compared by norms.
//!
//! With `u` as the relative error of a factor, a product is off by about `u`, and a forecast by a
//! few times that. A gradient is off by far more: a share of about `u` of the ReLUs tips over, each
//! changes its term wholly, and that adds up to `√u` of the norm. In one matrix only a handful tip,
//! so its error scatters widely. A wrong kernel is off by about the whole norm.

use std::cell::RefCell;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::Serialize;
use smart_core::{Alone, Error, ErrorKind};
use smart_learner::{
    Config, Example, Kind, Learner, Precision, RankGroups, RegionUse, Step, Weights,
};

use super::job::SyntheticJob;
use super::{Bench, SEED};
use crate::Api;
use crate::batching::Batching;
use crate::device::on_the_cpu;

pub(super) const LLM_LAYERS: usize = 2;
/// The `u` of f32, over sums of a thousand terms in any order.
pub(super) const F32: f64 = 1.0 / (1 << 19) as f64;
/// CUDA's tensor cores cut f32 to TF32's ten bits.
pub(super) const TF32: f64 = 1.0 / (1 << 10) as f64;
const BF16: f64 = 1.0 / (1 << 8) as f64;
/// The optimiser multiplies no matrices, but its steps are a thousandth of the weights that hold them.
const STEP_BOUND: f64 = 1e-3;
const TRAINING_STEPS: usize = 8;
const STEP: Step<'static> = Step { rate: 1e-4, decay: 0.01, clip: 5.0, all_reduce: None };

/// Two machines of different radix, as a batch from several runs has.
const JOBS: [SyntheticJob; 2] = [
    SyntheticJob { routers: 9, links: 5, terminals: 2, ranks: 5 },
    SyntheticJob { routers: 6, links: 3, terminals: 2, ranks: 1 },
];

/// A network to compare.
pub struct Case {
    /// Its kind, and what sets it apart.
    pub name: String,
    config: Config,
    regions: RegionUse,
    jobs: &'static [SyntheticJob],
}

/// Every kind of network, and every setting that runs other code.
pub fn cases() -> Vec<Case> {
    let usual = Config {
        llm_layers: LLM_LAYERS,
        t_in_llm: 8,
        rank_groups: RankGroups::Each,
        ..Config::default()
    };
    let case = |remark: &str, config: Config, regions| Case {
        name: format!("{}{remark}", config.kind.name()),
        config,
        regions,
        jobs: &JOBS,
    };
    let of_kind = |kind| Config { kind, ..usual.clone() };
    let kinds = [Kind::Smart, Kind::Gnn, Kind::Llm, Kind::Dcrnn, Kind::Lstm, Kind::Mlp];
    let mut cases = Vec::from(kinds.map(|kind| case("", of_kind(kind), RegionUse::None)));
    let halved = Config { llm_precision: Precision::Bf16, ..of_kind(Kind::Llm) };
    let grouped = Config { rank_groups: RankGroups::Auto, ..of_kind(Kind::Smart) };
    cases.extend([
        // Large tensors take other kernels.
        Case { jobs: &[SyntheticJob::LARGE], ..case(", 512 ranks", grouped, RegionUse::None) },
        case(", horizon 3", Config { horizon: 3, ..of_kind(Kind::Smart) }, RegionUse::None),
        case(", regions", of_kind(Kind::Gnn), RegionUse::Features),
        case(", coarsened", of_kind(Kind::Gnn), RegionUse::Coarsened),
        case(", bf16", halved, RegionUse::None),
    ]);
    cases
}

/// The norm of a difference, over that of the CPU's values.
#[derive(Debug, Serialize)]
pub struct Difference {
    /// Of what.
    pub of: String,
    /// Its size.
    pub found: f64,
    /// The most that rounding explains.
    pub bound: f64,
}

impl Difference {
    /// It is not, if it is no number.
    pub fn is_within_bound(&self) -> bool {
        self.found <= self.bound
    }
}

/// How a [`Case`] went.
#[derive(Debug, Serialize)]
pub struct Comparison {
    /// The case's.
    pub name: String,
    /// Whether every difference is within its bound.
    pub ok: bool,
    /// Why it was not run: the device lacks something optional.
    pub skipped: Option<String>,
    /// From the CPU in f32.
    pub differences: Vec<Difference>,
}

/// What a learner makes of some examples, from given weights.
struct Results {
    forecasts: Vec<f32>,
    gradient: Vec<f32>,
    /// Of the weights, in a step along the reference's gradient.
    change: Vec<f32>,
    /// By how much each step of a training has lowered the loss.
    gains: Vec<f32>,
}

impl Bench {
    /// The CPU as the device runs the passes of a GPU.
    pub fn compare(&self, case: &Case) -> Result<Comparison, Error> {
        let has_tf32 = self.gpu.as_ref().is_some_and(|gpu| gpu.api == Api::Cuda);
        self.compare_within(case, if has_tf32 { TF32 } else { F32 })
    }

    pub(super) fn compare_within(&self, case: &Case, unit: f64) -> Result<Comparison, Error> {
        let name = case.name.clone();
        let is_halved = case.config.llm_precision == Precision::Bf16;
        let spec = self.spec(case.config.clone(), case.regions);
        let mut device = match self.learner(spec.clone(), Batching::Device { bytes: usize::MAX }) {
            Err(error) if error.kind == ErrorKind::Unfit && is_halved => {
                return Ok(Comparison {
                    name,
                    ok: true,
                    skipped: Some(error.cause),
                    differences: Vec::new(),
                });
            }
            other => other?,
        };
        let exact = Config { llm_precision: Precision::F32, ..case.config.clone() };
        let mut reference =
            on_the_cpu(self.spec(exact, case.regions), SEED, Batching::Cache, self.threads)?;

        let examples =
            Vec::from_iter(case.jobs.iter().flat_map(|job| job.examples(&spec.config, 2)));
        let weights = stirred(reference.weights());
        let wanted = results(&mut *reference, &weights, &examples, None);
        let found = results(&mut *device, &weights, &examples, Some(&wanted.gradient));

        let unit = if is_halved { BF16 } else { unit };
        let (matrix, worst) = worst_matrix(&weights, &found.gradient, &wanted.gradient);
        let count = weights.count();
        let differences = [
            ("forecasts".to_owned(), relative(&found.forecasts, &wanted.forecasts), 16.0 * unit),
            (
                "gradient".to_owned(),
                relative(&found.gradient[..count], &wanted.gradient[..count]),
                2.0 * unit.sqrt(),
            ),
            (format!("gradient of {matrix}"), worst, 8.0 * unit.sqrt()),
            ("optimiser step".to_owned(), relative(&found.change, &wanted.change), STEP_BOUND),
            ("training".to_owned(), relative(&found.gains, &wanted.gains), 2.0 * unit.sqrt()),
        ];
        let differences =
            Vec::from(differences.map(|(of, found, bound)| Difference { of, found, bound }));
        let ok = differences.iter().all(Difference::is_within_bound);
        Ok(Comparison { name, ok, skipped: None, differences })
    }
}

/// The head starts at zero, which would leave the rest without a gradient.
fn stirred(mut weights: Weights) -> Weights {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(SEED);
    for value in weights.values.iter_mut().filter(|value| **value == 0.0) {
        *value = random.random_range(-0.05..0.05);
    }
    weights
}

/// Adam's first step follows the gradient's signs, so it is compared along one `given` gradient.
fn results(
    learner: &mut dyn Learner,
    weights: &Weights,
    examples: &[Example],
    given: Option<&[f32]>,
) -> Results {
    learner.restore(weights);
    let forecasts = learner.predict(examples).concat().concat();

    let gradient = RefCell::new(Vec::new());
    let exchange = |own: &mut [f32]| {
        gradient.replace(own.to_vec());
        if let Some(given) = given {
            own.copy_from_slice(given);
        }
    };
    learner.step(examples, &Step { all_reduce: Some(&exchange), rate: 1e-2, ..STEP });
    let after = learner.weights().values;
    let change = after.iter().zip(&weights.values).map(|(after, before)| after - before).collect();

    learner.restore(weights);
    let first = learner.step(examples, &STEP);
    let mut gains = Vec::new();
    for step in 1..TRAINING_STEPS {
        // The later steps take the way that they take among several processes.
        let is_shared = step >= TRAINING_STEPS / 2;
        let loss = if is_shared {
            learner.step_sharded(examples, &STEP, &Alone)
        } else {
            learner.step(examples, &STEP)
        };
        gains.push(first - loss);
    }
    Results { forecasts, gradient: gradient.take(), change, gains }
}

/// Some gradients, such as that of a key's bias, are zero but for rounding. So a difference is
/// measured against a thousandth of the whole gradient at least.
fn worst_matrix<'a>(weights: &'a Weights, found: &[f32], wanted: &[f32]) -> (&'a str, f64) {
    let least = 1e-3 * norm(&wanted[..weights.count()]);
    let mut end = 0;
    let by_matrix = weights.layout.iter().map(|(name, [rows, columns])| {
        let own = end..end + rows * columns;
        end = own.end;
        let (found, wanted) = (&found[own.clone()], &wanted[own]);
        (name.as_str(), distance(found, wanted) / norm(wanted).max(least))
    });
    by_matrix.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).expect("a network has weights")
}

fn relative(found: &[f32], wanted: &[f32]) -> f64 {
    distance(found, wanted) / norm(wanted)
}

fn distance(found: &[f32], wanted: &[f32]) -> f64 {
    assert_eq!(found.len(), wanted.len(), "both come from the same examples");
    norm(&Vec::from_iter(found.iter().zip(wanted).map(|(found, wanted)| found - wanted)))
}

fn norm(values: &[f32]) -> f64 {
    values.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt()
}
