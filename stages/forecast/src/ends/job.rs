//! A job of a run that is going: what it has done, what it is to do, and what earlier runs say.

use smart_core::statistics::mean;
use smart_core::{Error, LongIterations, Nanos};

use super::pace::UncertainPace;
use super::timeline::Timeline;
use crate::forecaster::Forecaster;

/// The margin of a workload's pace alone from one placement to another, at the least.
const PLACEMENT_ALONE: f64 = 0.03;
/// The least margin of a contended pace, where it matters far more who shares a router.
const PLACEMENT_CONTENDED: f64 = 0.7;
/// The 95th percentile of the normal distribution.
const NORMAL: f64 = 1.645;

/// One job that writes marks.
pub struct RunningJob {
    /// What it has done.
    pub timeline: Timeline,
    /// Its size, which is its weight as another job's co-runner.
    pub ranks: usize,
    /// The iterations that it is to do. Without them it is taken to outlast the others.
    pub planned: Option<u32>,
    /// What earlier runs of its workload say.
    pub prior: Prior,
    /// What its skeleton is known to do at a period.
    pub long_iterations: Option<LongIterations>,
    /// A forecaster's durations of its next iterations, as means over the ranks. If there are
    /// none, those of [`Steady`](crate::kinds::Steady) are used.
    pub next_ns: Vec<Nanos>,
}

impl RunningJob {
    /// One with no plan, of which nothing is known from elsewhere.
    pub fn new(timeline: Timeline, ranks: usize) -> Self {
        let (planned, prior, long_iterations, next_ns) = Default::default();
        Self { timeline, ranks, planned, prior, long_iterations, next_ns }
    }

    /// What its pace is to be multiplied by, as long as none of its long iterations has come.
    pub(super) fn unseen_factor(&self) -> f64 {
        let unseen = self.long_iterations.filter(|long| self.timeline.past().len() <= long.period);
        unseen.map_or(1.0, |long| 1.0 + long.surplus / long.period as f64)
    }

    /// Has a forecaster say how long its next iterations take.
    pub fn ask(&mut self, forecaster: &mut dyn Forecaster) -> Result<(), Error> {
        let past = self.timeline.past();
        self.next_ns =
            if past.is_empty() { Vec::new() } else { forecaster.forecast(past)?.means_ns() };
        Ok(())
    }

    /// Whether it has done all that was planned.
    pub fn has_ended(&self) -> bool {
        self.planned.is_some_and(|planned| self.timeline.done() >= planned)
    }
}

/// A workload's paces in earlier runs, one of each kind for each run that showed it.
#[derive(Clone, Debug, Default)]
pub struct Prior {
    pub(super) contended: Vec<UncertainPace>,
    pub(super) alone: Vec<UncertainPace>,
}

impl Prior {
    /// Whether no run has said anything.
    pub fn is_empty(&self) -> bool {
        self.contended.is_empty() && self.alone.is_empty()
    }

    pub(super) fn contended(&self) -> Option<UncertainPace> {
        on_another_placement(&self.contended, PLACEMENT_CONTENDED)
    }

    pub(super) fn alone(&self) -> Option<UncertainPace> {
        on_another_placement(&self.alone, PLACEMENT_ALONE)
    }
}

fn on_another_placement(paces: &[UncertainPace], least_margin: f64) -> Option<UncertainPace> {
    let noise = paces.iter().map(|pace| pace.noise).reduce(f64::max)?;
    let mean_ns = mean(paces.iter().map(|pace| pace.mean_ns));
    let squares: f64 = paces.iter().map(|pace| (pace.mean_ns / mean_ns - 1.0).powi(2)).sum();
    let between = NORMAL * (squares / (paces.len() - 1).max(1) as f64).sqrt();
    let within = mean(paces.iter().map(|pace| pace.uncertainty)) / (paces.len() as f64).sqrt();
    Some(UncertainPace::steady(mean_ns, between.max(least_margin).hypot(within), noise))
}
