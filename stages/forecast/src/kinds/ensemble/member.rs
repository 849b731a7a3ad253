//! One way to forecast a level, and when it is fitted anew.

use super::examples::Example;
use super::ridge::Ridge;
use super::trees::Trees;
use crate::features::{Point, Shape};

/// With less weight in its examples than this, a member forecasts the centre.
const FEWEST: f64 = 4.0;
/// A regime of any length has at most twice so many fits while its length doubles.
const MOST_FITS: usize = 128;

/// One of the forecasts that `auto` weighs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Member {
    /// The centre of the regime.
    Centre,
    /// The ridge on durations, leads and co-runners.
    Ridge,
    /// The ridge on those and on the roll-ups.
    RollUps,
    /// The trees on all of them.
    Trees,
}

impl Member {
    /// All of them.
    pub const ALL: [Self; 4] = [Self::Centre, Self::Ridge, Self::RollUps, Self::Trees];

    /// As in a model's blend.
    pub fn name(self) -> &'static str {
        match self {
            Self::Centre => "centre",
            Self::Ridge => "ridge",
            Self::RollUps => "roll_ups",
            Self::Trees => "trees",
        }
    }

    /// What it reads of all that a model does.
    pub(super) fn shape(self, all: Shape) -> Shape {
        match self {
            Self::Centre | Self::Ridge => all.without_counters(),
            Self::RollUps | Self::Trees => all,
        }
    }

    /// The other runs that a young job borrows examples from. An example costs trees far more.
    pub(super) fn references(self) -> usize {
        if self == Self::Trees { 2 } else { 8 }
    }

    /// The length of the past whose fit serves the forecast after `points`.
    ///
    /// A young regime changes with every iteration, and an old one hardly. Trees and distant steps
    /// wait longer, since they cost more than they gain from a few iterations.
    pub(super) fn fitted_at(self, points: &[Point], every: usize, ahead: usize) -> usize {
        let age = points[points.len() - 1].age;
        let size = 1usize << age.max(1).ilog2();
        let slowness = if self == Self::Trees { 4 } else { 1 } * (1 + ahead / 4);
        let wait = (every.saturating_mul(slowness)).min(size * slowness / 8).min(size);
        points.len() - age % wait.max(size / MOST_FITS).max(1)
    }

    pub(super) fn fit(self, examples: impl FnOnce() -> Vec<Example>) -> Fit {
        let examples = if self == Self::Centre { Vec::new() } else { examples() };
        match self {
            _ if examples.iter().map(|example| example.weight).sum::<f64>() < FEWEST => Fit::Centre,
            Self::Trees => Fit::Trees(Trees::fit(&examples)),
            _ => Fit::Ridge(Ridge::fit(&examples)),
        }
    }
}

pub(super) enum Fit {
    Centre,
    Ridge(Ridge),
    Trees(Trees),
}

impl Fit {
    /// The distance of a level from the centre.
    pub(super) fn offset(&self, inputs: impl FnOnce() -> Vec<f64>) -> f64 {
        match self {
            Self::Centre => 0.0,
            Self::Ridge(ridge) => ridge.predict(&inputs()),
            Self::Trees(trees) => trees.predict(&inputs()),
        }
    }
}
