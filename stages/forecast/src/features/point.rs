//! One iteration, reduced to what forecasts read of it.

use serde::{Deserialize, Serialize};
use smart_core::LinkClass;

use super::co_runners::PHASE_INPUTS;
use super::leads::{LEAD_INPUTS, Leads};
use super::seasons::SEASONS;
use crate::iteration::RollUps;

/// Mean and last, among a counter's statistics.
const STATISTICS: [usize; 2] = [0, 5];
/// This bounds the size of a regression.
pub(super) const MAX_COUNTERS: usize = 16;

/// One iteration, and what was known when it ended. A model stores those that it was trained on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Point {
    /// Its number in the marks.
    pub(crate) number: u32,
    /// The log of the ranks' mean duration.
    pub(crate) level: f64,
    /// For an outlier, the level that takes its place in every input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) stand_in: Option<f64>,
    /// How far back the outliers lie that it shows to have been none, by being like them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) confirms: Vec<usize>,
    /// The number of its regime.
    pub(crate) regime: u32,
    /// The iterations since that was found.
    pub(crate) age: usize,
    /// The regime's usual level so far.
    pub(crate) centre: f64,
    pub(super) periods: [u8; SEASONS],
    pub(super) lead_inputs: [f32; LEAD_INPUTS],
    /// By co-runner.
    pub(super) phases: Vec<[f32; PHASE_INPUTS]>,
    /// `[counter][class]`: mean and last, if sampling reached them.
    pub(super) links: Vec<Option<[f32; 2]>>,
    #[serde(skip)]
    pub(crate) leads: Leads,
}

impl Point {
    pub(crate) fn is_sampled(&self) -> bool {
        self.links.iter().any(Option::is_some)
    }

    /// Whether a stored one can be computed with.
    pub(crate) fn is_valid(&self) -> bool {
        let levels = [self.level, self.centre, self.stand_in.unwrap_or(0.0)];
        !self.periods.contains(&0) && levels.iter().all(|log| log.exp().is_normal())
    }

    pub(crate) fn set_links(&mut self, roll_ups: &RollUps) {
        let of_counter = |counter| {
            LinkClass::ALL.map(|class| {
                let values = STATISTICS.map(|statistic| roll_ups.get(class, counter, statistic));
                values.iter().all(|value| value.is_finite()).then_some(values)
            })
        };
        self.links = (0..roll_ups.counters().min(MAX_COUNTERS)).flat_map(of_counter).collect();
    }
}
