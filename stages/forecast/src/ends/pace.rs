//! A mean duration, and how far the mean of later iterations may lie from it.

use smart_core::{Nanos, Pace};

use super::change::Persistence;

/// The most iterations that a pace is measured on, so that an update costs the same in any run.
pub(super) const MEMORY: usize = 2048;
/// A job's rare iterations, such as those that write output, may not have come yet. After n
/// iterations, one in n may be this much longer than the rest.
const UNSEEN: f64 = 0.25;

/// What is known of a [`Pace`], from this run or from others. Margins bound 90 %, and are relative
/// to the mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct UncertainPace {
    pub(super) mean_ns: Nanos,
    /// The margin of the mean itself.
    pub(super) uncertainty: f64,
    /// The margin of one iteration, with what it passes on to later ones.
    pub(super) noise: f64,
}

impl UncertainPace {
    /// Measures durations, oldest first, from their last lasting change on. None if there are none.
    pub(super) fn of(durations: &[Nanos]) -> Option<Self> {
        let durations = Some(since_step(durations)).filter(|durations| !durations.is_empty())?;
        let pace = Pace::of(durations);
        let uncertainty = pace.margin().hypot(UNSEEN / pace.iterations as f64);
        Some(Self { mean_ns: pace.mean_ns, uncertainty, noise: pace.noise })
    }

    /// The margin of the mean of the next `iterations`.
    pub(super) fn margin(self, iterations: f64) -> f64 {
        self.uncertainty.hypot(self.noise / iterations.max(1.0).sqrt())
    }

    /// Two measurements of one pace, each weighed by its precision.
    pub(super) fn pooled(self, other: Self) -> Self {
        let share =
            other.uncertainty.powi(2) / (self.uncertainty.powi(2) + other.uncertainty.powi(2));
        Self {
            mean_ns: share * self.mean_ns + (1.0 - share) * other.mean_ns,
            uncertainty: self.uncertainty * share.sqrt(),
            noise: self.noise.max(other.noise),
        }
    }
}

/// The end of some durations, from their last lasting change on.
pub(super) fn since_step(durations: &[Nanos]) -> &[Nanos] {
    &durations[Persistence::LASTING.latest_step(durations).map_or(0, |step| step.at)..]
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use smart_core::statistics::mean;

    use super::*;

    #[test]
    fn nine_in_ten_later_means_lie_within_the_margin_also_under_correlation() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(3);
        for (memory, seen, ahead) in
            [(0.0, 40, 5), (0.0, 100, 900), (0.7, 300, 300), (-0.5, 200, 50)]
        {
            let is_inside = |_: &usize| {
                let mut distance = 0.0;
                let mut next = |_| {
                    distance = memory * distance + random.random_range(-0.15..0.15);
                    1e6 * (1.0 + distance)
                };
                let durations: Vec<Nanos> = (0..seen + ahead).map(&mut next).collect();
                let pace = UncertainPace::of(&durations[..seen]).unwrap();
                let error = mean(durations[seen..].iter().copied()) / pace.mean_ns - 1.0;
                error.abs() <= pace.margin(ahead as f64)
            };
            let inside = (0..1000).filter(is_inside).count();
            assert!((860..940).contains(&inside), "{memory} {seen} {ahead}: {inside}");
        }
    }
}
