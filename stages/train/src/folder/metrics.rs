//! `metrics.json`.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use smart_core::Error;
use smart_dataset::Store;
use smart_learner::Kind;

use super::{FORMAT_VERSION, has_earlier_networks};
use crate::data::provenance::Provenance;
use crate::settings::Settings;

/// The file of a folder of results that has the scores.
pub const METRICS: &str = "metrics.json";

/// How good a model is, beside the cheap baselines.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Metrics {
    /// The version of the results' files.
    #[serde(default)]
    pub format_version: u32,
    /// The model's kind, which is its key among the predictors.
    pub kind: Kind,
    /// By predictor. With online tuning, `<kind>_offline` is the model without it.
    pub test: BTreeMap<String, Score>,
    /// As `test`.
    pub validation: BTreeMap<String, Score>,
    /// The share of test values inside their 90 % interval.
    #[serde(deserialize_with = "null_as_nan")]
    pub interval_coverage: f64,
    /// What online tuning cost; none when it is off.
    pub online: Option<Tuning>,
    /// The weight that validation gave the roll-ups and each branch. For `auto`, also the weight
    /// that each member had after the last iteration.
    pub blend: BTreeMap<String, f64>,
    /// Empty after `evaluate`, and for a model without a network.
    pub epochs: Vec<Epoch>,
    /// The data that was scored.
    pub provenance: Provenance,
    /// The resolved config.
    pub settings: Settings,
}

impl Metrics {
    /// Reads those in a folder that `train` or `evaluate` wrote.
    pub fn open(store: &Store) -> Result<Self, Error> {
        store.read_results(Self::read)
    }

    fn read(store: &Store) -> Result<Self, Error> {
        let metrics: Self = store.get_versioned(METRICS, FORMAT_VERSION)?;
        let kind = metrics.kind.name();
        if !(metrics.validation.contains_key(kind) && metrics.test.contains_key(kind)) {
            return Err(store.damaged(METRICS, "it has no score of its own model"));
        }
        Ok(metrics)
    }

    /// Whether an earlier release trained the model's network, which today's training would improve on.
    pub fn is_outdated(&self) -> bool {
        // `auto` has its network in the blend only if it kept one.
        let has_network =
            self.kind.network().iter().any(|branch| self.blend.contains_key(branch.name()));
        has_earlier_networks(self.format_version) && has_network
    }

    /// The model's own validation and test MAPE.
    pub fn mapes(&self) -> [f64; 2] {
        [&self.validation, &self.test].map(|scores| scores[self.kind.name()].mape)
    }
}

/// A split without forecasts has no error.
fn null_as_nan<'a, D: Deserializer<'a>>(source: D) -> Result<f64, D::Error> {
    Ok(Option::deserialize(source)?.unwrap_or(f64::NAN))
}

/// One predictor's errors on one split. Every MAPE is in percent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Score {
    /// Over every rank, iteration and step of the horizon.
    #[serde(deserialize_with = "null_as_nan")]
    pub mape: f64,
    /// How many forecasts that is.
    pub forecasts: usize,
    /// The MAPE of each step of the horizon.
    pub by_horizon: Vec<f64>,
    /// The MAPE of each run.
    pub by_run: BTreeMap<String, f64>,
    /// Where sampling missed some forecasts' newest window: the MAPE of the `covered` ones and of
    /// the `uncovered` ones. Otherwise it is empty.
    pub by_sampling: BTreeMap<String, f64>,
}

/// One pass over the training windows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Epoch {
    /// From 1.
    pub epoch: usize,
    /// The MAPE of the training windows, as they were met.
    pub train_loss: f64,
    /// The MAPE afterwards, without online tuning.
    pub validation_mape: f64,
    /// Training windows, over all processes.
    pub windows: usize,
    /// The time of the pass, without validation.
    pub seconds: f64,
}

/// The cost of online tuning.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tuning {
    /// How many updates there were.
    pub updates: usize,
    /// Their time in all.
    pub seconds: f64,
}
