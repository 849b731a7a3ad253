//! A job's iterations as points, each made from what was known when it ended.

use super::co_runners::{CoRunner, Silence, phase_inputs};
use super::leads::Leads;
use super::point::Point;
use super::regimes::{Regime, WINDOW};
use super::seasons::{REACH, Seasons, season};
use super::view::offsets;
use crate::iteration::{Iteration, RollUps};

/// A level further than this from the centre is an outlier, until so many earlier ones were alike.
const OUTLIER: f64 = 0.5;
const PRECEDENTS: usize = 2;
const ALIKE: f64 = 0.35;

/// The points of a job so far.
#[derive(Default)]
pub(crate) struct Series {
    pub(crate) points: Vec<Point>,
    regime: Regime,
    seasons: Seasons,
}

impl Series {
    /// Adds the points that it lacks.
    pub(crate) fn extend(
        &mut self,
        all: &[Iteration],
        roll_ups: &[RollUps],
        co_runners: &[CoRunner],
    ) {
        for position in self.points.len()..all.len() {
            let mut point = self.next(&all[..=position], co_runners);
            if let Some(roll_ups) = roll_ups.get(position) {
                point.set_links(roll_ups);
            }
            self.points.push(point);
        }
    }

    /// The point of the last of `iterations`.
    fn next(&mut self, iterations: &[Iteration], co_runners: &[CoRunner]) -> Point {
        let iteration = &iterations[iterations.len() - 1];
        let silences = || co_runners.iter().map(|other| other.silence(iteration.end_ns()));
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
