//! A mean duration, and how far the mean of later iterations may lie from it.

use smart_core::statistics::{long_run_margin, mean};
use smart_core::{Nanos, Pace};

use super::change::Persistence;

/// The most iterations that a pace is measured on, so that an update costs the same in any run.
pub(super) const MEMORY: usize = 2048;
/// A job's rare iterations, such as those that write output, may not have come yet. After n
/// iterations, one in n may be this much longer than the rest.
const UNSEEN: f64 = 0.25;
const FEWEST_FOR_DRIFT: usize = 8;
/// Over as many iterations again, a pace may drift this many times as far as its newer half has.
const DRIFT_MARGIN: f64 = 2.0;
/// No drift takes a pace further than by a factor of e, however long the job.
const MOST_MARGIN: f64 = 1.0;
/// About how many standard deviations a margin is.
const MARGIN_DEVIATIONS: f64 = 1.75;

/// What is known of a [`Pace`], from this run or from others. Margins bound 90 %, and are relative
/// to the mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct UncertainPace {
    pub(super) mean_ns: Nanos,
    /// The margin of the mean itself.
    pub(super) uncertainty: f64,
    /// The margin of one iteration, with what it passes on to later ones.
    pub(super) noise: f64,
    /// The margin that a drifting pace adds in one iteration. It grows as that of a random walk.
    pub(super) drift: f64,
    /// Just after a step, the logarithms of the lower and the higher pace over the mean. Either may
    /// be the one that lasts.
    pub(super) undecided: [f64; 2],
}

impl UncertainPace {
    /// A pace that neither drifts nor has just changed.
    pub(super) fn steady(mean_ns: Nanos, uncertainty: f64, noise: f64) -> Self {
        Self { mean_ns, uncertainty, noise, drift: 0.0, undecided: [0.0; 2] }
    }

    /// Measures durations, oldest first, from their last lasting change on. None if there are none.
    /// `is_measured` says that they are a real machine's, where a pace drifts and most changes last.
    pub(super) fn of(durations: &[Nanos], is_measured: bool) -> Option<Self> {
        let durations = Some(since_step(durations)).filter(|durations| !durations.is_empty())?;
        let Some(step) = Persistence::WARNING.latest_step(durations) else {
            return Some(Self::between_steps(durations, is_measured));
        };
        let (before, after) = durations.split_at(step.at);
        let [old, new] = [before, after].map(|part| Self::between_steps(part, is_measured));
        let mut pace = Self::between_steps(durations, false);
        if is_measured {
            let share = Persistence::LASTING.share_shown(after.len());
            if share == 1.0 {
                return Some(new);
            }
            pace = Self { mean_ns: old.mean_ns + share * (new.mean_ns - old.mean_ns), ..new };
        }
        let lasting = [if is_measured { old.mean_ns } else { pace.mean_ns }, new.mean_ns];
        let [first, second] = lasting.map(|ns| (ns / pace.mean_ns).ln());
        Some(Self { undecided: [first.min(second), first.max(second)], ..pace })
    }

    fn between_steps(durations: &[Nanos], may_drift: bool) -> Self {
        let pace = Pace::of(durations);
        let uncertainty = pace.margin().hypot(UNSEEN / pace.iterations as f64);
        let steady = Self::steady(pace.mean_ns, uncertainty, pace.noise);
        if !may_drift || durations.len() < FEWEST_FOR_DRIFT {
            return steady;
        }

        // The newer half's distance from the mean counts as far as noise cannot account for it.
        let newer = &durations[durations.len() / 2..];
        let distance_ns = mean(newer.iter().copied()) - pace.mean_ns;
        let count = durations.len() as f64;
        let deviation_ns = long_run_margin(&without_trend(durations)) / MARGIN_DEVIATIONS;
        let variance = deviation_ns.powi(2) * ((newer.len() as f64).recip() - count.recip());
        let weight = (1.0 - variance / distance_ns.powi(2)).max(0.0);
        let drift = DRIFT_MARGIN * weight.sqrt() * distance_ns.abs() / pace.mean_ns / count.sqrt();
        Self { mean_ns: pace.mean_ns + weight * distance_ns, drift, ..steady }
    }

    /// What the mean of the next `iterations` is multiplied by at its lower bound, for a `sign` of
    /// -1, or at its upper bound, for 1.
    pub(super) fn factor(self, sign: f64, iterations: f64) -> f64 {
        let iterations = iterations.clamp(1.0, f64::from(u32::MAX));
        let margin = self.uncertainty.hypot(self.noise / iterations.sqrt());
        let margin = margin.hypot(self.drift * iterations.sqrt()).min(MOST_MARGIN.max(margin));
        (self.undecided[usize::from(sign > 0.0)] + sign * margin).exp()
    }

    /// Two measurements of one pace, each weighed by its precision.
    pub(super) fn pooled(self, other: Self) -> Self {
        let share =
            other.uncertainty.powi(2) / (self.uncertainty.powi(2) + other.uncertainty.powi(2));
        Self {
            mean_ns: share * self.mean_ns + (1.0 - share) * other.mean_ns,
            uncertainty: self.uncertainty * share.sqrt(),
            noise: self.noise.max(other.noise),
            ..self
        }
    }
}

/// What is left of some durations beside the straight line that fits them best.
fn without_trend(durations: &[Nanos]) -> Vec<Nanos> {
    let middle = (durations.len() - 1) as f64 / 2.0;
    let places = || (0..durations.len()).map(|at| at as f64 - middle);
    let slope = places().zip(durations).map(|(place, ns)| place * ns).sum::<f64>()
        / places().map(|place| place * place).sum::<f64>();
    places().zip(durations).map(|(place, ns)| ns - slope * place).collect()
}

/// The end of some durations, from their last lasting change on.
pub(super) fn since_step(durations: &[Nanos]) -> &[Nanos] {
    &durations[Persistence::LASTING.latest_step(durations).map_or(0, |step| step.at)..]
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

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
                let pace = UncertainPace::of(&durations[..seen], false).unwrap();
                let error = mean(durations[seen..].iter().copied()) / pace.mean_ns - 1.0;
                error.abs() <= pace.factor(1.0, ahead as f64).ln()
            };
            let inside = (0..1000).filter(is_inside).count();
            assert!((860..940).contains(&inside), "{memory} {seen} {ahead}: {inside}");
        }
    }

    #[test]
    fn on_a_real_machine_the_bounds_hold_a_pace_that_wanders() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(4);
        let mut held = [0, 0];
        for _ in 0..500 {
            let mut level = 1e6;
            let mut next = |_| {
                level *= random.random_range(0.995..1.005);
                level * random.random_range(0.97..1.03)
            };
            let durations: Vec<Nanos> = (0..600).map(&mut next).collect();
            for (is_measured, held) in [false, true].into_iter().zip(&mut held) {
                let pace = UncertainPace::of(&durations[..200], is_measured).unwrap();
                let [low, high] = [-1.0, 1.0].map(|sign| pace.mean_ns * pace.factor(sign, 400.0));
                *held += usize::from((low..high).contains(&mean(durations[200..].iter().copied())));
            }
        }
        assert!(held[0] < 200 && held[1] > 100 + held[0], "{held:?}");
    }
}
