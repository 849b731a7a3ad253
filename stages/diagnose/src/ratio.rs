//! The ratio of two mean durations, with an interval that respects autocorrelation.

use serde::Serialize;
use smart_core::Pace;

/// Fewer iterations say nothing of their own spread.
const FEWEST: usize = 3;
/// Two runs are called alike only if they surely differ by less than this factor.
const NEGLIGIBLE: f64 = 1.05;

/// One mean over another: 1 is no change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Slowdown {
    /// The ratio.
    #[serde(rename = "slowdown")]
    pub ratio: f64,
    /// The lower bound of its 90 % interval; none with too few iterations.
    pub low: Option<f64>,
    /// The upper bound.
    pub high: Option<f64>,
}

impl Slowdown {
    /// The slowdown of the base itself.
    pub(crate) const NONE: Self = Self { ratio: 1.0, low: Some(1.0), high: Some(1.0) };

    /// A pace over that of a base.
    pub(crate) fn of(pace: Pace, base: Pace) -> Self {
        let ratio = pace.mean_ns / base.mean_ns;
        if pace.iterations.min(base.iterations) < FEWEST {
            return Self { ratio, low: None, high: None };
        }
        let factor = pace.margin().hypot(base.margin()).exp();
        Self { ratio, low: Some(ratio / factor), high: Some(ratio * factor) }
    }

    /// Whether its interval leaves out 1.
    pub fn is_clear(self) -> bool {
        self.exceeds_margins(1.0)
    }

    /// Whether its interval rules out any difference that would matter.
    pub(crate) fn is_tight(self) -> bool {
        let bounds = self.low.zip(self.high);
        bounds.is_some_and(|(low, high)| low * NEGLIGIBLE >= 1.0 && high <= NEGLIGIBLE)
    }

    /// Whether it is so many margins away from 1.
    pub(crate) fn exceeds_margins(self, margins: f64) -> bool {
        // The floor keeps rounding from passing for a difference where the noise is none.
        let exceeds = |high: f64| self.ratio.ln().abs() > margins * (high / self.ratio).ln() + 1e-9;
        self.high.is_some_and(exceeds)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn nine_intervals_in_ten_hold_the_true_ratio_also_under_correlation() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        for memory in [0.0, 0.8] {
            let mut run = |ns: f64| {
                let mut distance = 0.0;
                let next = |_| {
                    distance = memory * distance + random.random_range(-0.1..0.1);
                    ns * (1.0 + distance)
                };
                Pace::of(&Vec::from_iter((0..400).map(next)))
            };
            let holds = |found: &Slowdown| (found.low..found.high).contains(&Some(1.05));
            let held =
                (0..1000).map(|_| Slowdown::of(run(105.0), run(100.0))).filter(holds).count();
            assert!((870..950).contains(&held), "{memory}: {held}");
        }
    }
}
