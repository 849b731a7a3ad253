//! The inputs of a forecast. All are relative to the job's usual values, so that what is learnt
//! carries over to other regimes, runs and machines.

use smart_core::LinkClass;
use smart_core::statistics::median;
use smart_learner::Config;

use super::co_runners::{MAX_CO_RUNNERS, PHASE_INPUTS};
use super::point::{MAX_COUNTERS, Point};
use super::regimes::WINDOW;
use super::seasons::{REACH, season};

/// The offsets whose medians are inputs.
const MEDIANS: [usize; 2] = [3, 12];
/// This bounds the size of a regression.
const MAX_LAGS: usize = 64;
/// An expected offset counts as a spike from here, and fully from twice as far.
const SPIKE: f64 = 0.1;

/// How much a predictor reads and forecasts.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The newest durations that a forecast sees one by one.
    pub history: usize,
    /// Iterations whose roll-ups it sees.
    pub windows: usize,
    /// The counters in those; 0 for a predictor of durations alone.
    pub counters: usize,
    /// Iterations that are forecast at once.
    pub horizon: usize,
}

impl Shape {
    /// The shape that a model's settings ask for.
    pub fn of(config: &Config, counters: usize) -> Self {
        Self {
            history: config.t_in_llm,
            windows: config.t_in_gnn,
            counters,
            horizon: config.horizon,
        }
    }

    /// The shape for durations alone.
    pub(crate) fn without_counters(self) -> Self {
        Self { counters: 0, ..self }
    }
}

/// Inputs in groups, each of which a ridge gives its own penalty.
#[derive(Default)]
pub(crate) struct Inputs {
    pub(crate) values: Vec<f64>,
    /// By value.
    pub(crate) groups: Vec<usize>,
    /// How many values are offsets of the level. They are the first.
    pub(crate) offsets: usize,
}

impl Inputs {
    fn add(&mut self, group: impl IntoIterator<Item = f64>) {
        let number = self.groups.last().map_or(0, |last| last + 1);
        self.values.extend(group);
        self.groups.resize(self.values.len(), number);
    }
}

/// By point, the level that takes its place if it still counts as an outlier after the last.
fn stand_ins(points: &[Point]) -> Vec<Option<f64>> {
    let mut all: Vec<Option<f64>> = points.iter().map(|point| point.stand_in).collect();
    for (at, point) in points.iter().enumerate() {
        point
            .confirms
            .iter()
            .filter_map(|&back| at.checked_sub(back))
            .for_each(|at| all[at] = None);
    }
    all
}

/// Each of the last `count` levels, minus the newest centre of its regime.
pub(crate) fn offsets(points: &[Point], count: usize) -> Vec<f64> {
    let newest = &points[points.len().saturating_sub(count)..];
    let mut offsets = Vec::with_capacity(newest.len());
    let mut stand_ins = stand_ins(newest).into_iter();
    for regime in newest.chunk_by(|a, b| a.regime == b.regime) {
        let centre = regime[regime.len() - 1].centre;
        offsets.extend(
            regime
                .iter()
                .zip(&mut stand_ins)
                .map(|(point, stand_in)| stand_in.unwrap_or(point.level) - centre),
        );
    }
    offsets
}

/// A job's points, with the usual values as they are known after the last of them.
pub(crate) struct View<'a> {
    pub(crate) points: &'a [Point],
    shape: Shape,
    /// Of the newest points.
    offsets: Vec<f64>,
    /// As [`Point::links`].
    usual_links: Vec<[f64; 2]>,
}

impl<'a> View<'a> {
    /// One that serves the last `origins` origins.
    pub(crate) fn of(points: &'a [Point], shape: Shape, origins: usize) -> Self {
        let newest = &points[points.len().saturating_sub(WINDOW)..];
        let links = LinkClass::ALL.len() * shape.counters.min(MAX_COUNTERS);
        let mut sums = vec![([0.0; 2], 0.0f64); links];
        for point in newest {
            for (([mean, last], count), link) in sums.iter_mut().zip(&point.links) {
                let Some(link) = link else { continue };
                *mean += f64::from(link[0]);
                *last += f64::from(link[1]);
                *count += 1.0;
            }
        }
        let usual = |(sums, count): ([f64; 2], f64)| sums.map(|sum| sum / count.max(1.0));
        let usual_links = sums.into_iter().map(usual).collect();
        Self { points, shape, offsets: offsets(points, origins + REACH), usual_links }
    }

    /// The level at a position, minus the centre of its regime.
    pub(crate) fn offset(&self, position: usize) -> f64 {
        self.offsets_before(position + 1).last().copied().unwrap_or(0.0)
    }

    /// Whether the level at a position has a stand-in.
    pub(crate) fn is_outlier(&self, position: usize) -> bool {
        let is_confirmed = |(back, later): (usize, &Point)| later.confirms.contains(&back);
        let mut since = self.points[position..].iter().enumerate();
        self.points[position].stand_in.is_some() && !since.any(is_confirmed)
    }

    fn offsets_before(&self, origin: usize) -> &[f64] {
        &self.offsets[..self.offsets.len().saturating_sub(self.points.len() - origin)]
    }

    /// What explains the offset `ahead` iterations after `origin`, which is above 0. `echo` is
    /// that iteration's offset in other runs.
    pub(crate) fn inputs(&self, origin: usize, ahead: usize, echo: f64) -> Inputs {
        let known = &self.points[..origin];
        let last = &known[origin - 1];
        let offsets = self.offsets_before(origin);
        let lag = |back: usize| offsets.len().checked_sub(back).map_or(0.0, |at| offsets[at]);
        let middle = |count: usize| median(&offsets[offsets.len().saturating_sub(count)..]);
        // A spike has its own size, which the noise around it should not scale.
        let with_spike = |expected: f64| [expected, (expected - SPIKE).clamp(0.0, SPIKE)];

        let mut inputs = Inputs::default();
        inputs.add([lag(1), lag(2)].into_iter().chain(MEDIANS.map(middle)));
        inputs.add((3..=self.shape.history.min(MAX_LAGS)).map(lag));
        for (family, &period) in last.periods.iter().enumerate() {
            inputs.add(with_spike(season(offsets, family, period, ahead).unwrap_or(0.0)));
        }
        inputs.add(with_spike(echo));
        inputs.add(last.lead_inputs.map(f64::from));
        inputs.offsets = inputs.values.len();

        for other in 0..MAX_CO_RUNNERS {
            inputs.add(last.phases.get(other).unwrap_or(&[0.0; PHASE_INPUTS]).map(f64::from));
        }
        inputs.add(self.surprises(&known[origin - 1..], 0));
        inputs.add(self.surprises(&known[origin - 1..], 1));
        if self.shape.windows > 1 {
            let earlier = &known[origin.saturating_sub(self.shape.windows)..origin - 1];
            inputs.add(self.surprises(earlier, 0));
        }
        inputs
    }

    /// By counter and class, how far a statistic lay from its usual value. A missing one is usual.
    fn surprises(&self, points: &[Point], statistic: usize) -> impl Iterator<Item = f64> {
        self.usual_links.iter().enumerate().map(move |(link, usual)| {
            let values = points.iter().filter_map(|point| *point.links.get(link)?);
            let distances = values.map(|values| f64::from(values[statistic]) - usual[statistic]);
            distances.sum::<f64>() / points.len().max(1) as f64
        })
    }
}
