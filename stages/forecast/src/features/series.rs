//! A job's iterations, each reduced to what forecasts read of it.

use serde::{Deserialize, Serialize};
use smart_dataset::tables::aggregates::LinkClass;

use super::company::{CoRunner, PHASE_INPUTS, Silence, phase_inputs};
use super::leads::{LEAD_INPUTS, Leads};
use super::regimes::{Regime, WINDOW};
use super::seasons::{REACH, SEASONS, Seasons, season};
use super::view::offsets;
use crate::iteration::{Iteration, RollUps};

/// A level further than this from the centre is an outlier, until so many earlier ones were alike.
const OUTLIER: f64 = 0.5;
const PRECEDENTS: usize = 2;
const ALIKE: f64 = 0.35;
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
    pub(crate) fn is_whole(&self) -> bool {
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

/// The points of a job so far.
#[derive(Default)]
pub(crate) struct Series {
    pub(crate) points: Vec<Point>,
    regime: Regime,
    seasons: Seasons,
}

impl Series {
    /// Adds the points that it lacks.
    pub(crate) fn extend(&mut self, all: &[Iteration], roll_ups: &[RollUps], company: &[CoRunner]) {
        for position in self.points.len()..all.len() {
            let mut point = self.next(&all[..=position], company);
            if let Some(roll_ups) = roll_ups.get(position) {
                point.set_links(roll_ups);
            }
            self.points.push(point);
        }
    }

    /// The point of the last of `iterations`.
    fn next(&mut self, iterations: &[Iteration], company: &[CoRunner]) -> Point {
        let iteration = &iterations[iterations.len() - 1];
        let silences = || company.iter().map(|other| other.silence(iteration.end_ns()));
        let known: Vec<Silence> = silences().flatten().collect();
        let is_new = self.regime.follow(iterations, &known);

        let level = iteration.level();
        let mut stand_in = None;
        let mut confirms = Vec::new();
        let previous = self.points.last().filter(|_| !is_new);
        if let Some(previous) = previous {
            let mut offsets = offsets(&self.points, REACH);
            let precedents = self.precedents(level - previous.centre);
            if precedents.as_ref().is_some_and(|found| found.len() < PRECEDENTS) {
                let expected = season(&offsets, 0, previous.periods[0], 0);
                stand_in = Some(previous.centre + expected.unwrap_or(0.0));
            } else {
                for back in precedents.unwrap_or_default() {
                    let precedent = &self.points[self.points.len() - back];
                    if precedent.stand_in.is_some() {
                        let at = offsets.len() - back;
                        offsets[at] = precedent.level - precedent.centre;
                        confirms.push(back);
                    }
                }
                self.seasons.follow(&offsets, level - previous.centre);
            }
        }

        let Regime { number: regime, centre, .. } = self.regime;
        let mut earlier = self.points.iter().rev().take_while(|point| point.regime == regime);
        let earlier = [(); 2].map(|()| earlier.next().map(|point| &point.leads));
        // The start-up leaves the ranks as far apart as they usually are.
        let is_outlier = stand_in.is_some() || self.points.is_empty();
        let leads = Leads::after(iteration, centre.exp(), earlier, is_outlier);
        Point {
            number: iteration.number(),
            level,
            stand_in,
            confirms,
            regime,
            age: previous.map_or(0, |previous| previous.age + 1),
            centre,
            periods: self.seasons.periods(),
            lead_inputs: leads.inputs(),
            phases: silences().map(phase_inputs).collect(),
            links: Vec::new(),
            leads,
        }
    }

    /// For an offset far from the centre, how far back the newest like it lie.
    fn precedents(&self, offset: f64) -> Option<Vec<usize>> {
        let earlier = (1..).zip(self.points.iter().rev().take(WINDOW));
        let alike =
            earlier.filter(|(_, point)| (point.level - point.centre - offset).abs() < ALIKE);
        (offset.abs() > OUTLIER).then(|| alike.map(|(back, _)| back).take(PRECEDENTS).collect())
    }
}
