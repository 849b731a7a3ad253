//! The iteration time that a job's slowness is measured against.

use smart_core::Nanos;
use smart_core::statistics::median;

/// An iteration is slow from this multiple of the baseline on.
const SLOW: f64 = 1.2;
/// In a noisy job it must also be so many standard deviations of the noise above the baseline.
const DEVIATIONS: f64 = 4.0;
/// A job has kept a pace if that is the median of so many iterations in a row.
const KEPT: usize = 9;
/// So many iterations beside fewer jobs than ever show a pace too.
const FEWEST_QUIET: usize = 3;
/// Paces that differ by less than this factor are one.
const DISTINCT: f64 = 1.1;
/// In a noisy job they must also be so many standard deviations of the noise apart.
const DISTINCT_DEVIATIONS: f64 = 2.5;
/// The median of all iterations serves while at least this share of them is not slow.
const MOSTLY: f64 = 0.75;

/// The job's median, unless it has kept a clearly faster pace for a while. The median of a job that
/// is slowed for most of its run is itself a slow iteration.
pub(crate) struct Baseline {
    pub(crate) ns: Nanos,
    /// The duration beyond which an iteration is slow.
    pub(crate) threshold_ns: Nanos,
    /// If the job is slower than this for most of its run, the iterations that had this pace.
    pub(crate) fast_iterations: Option<usize>,
}

impl Baseline {
    /// At least one of the durations must be above zero. `quietest_ns` are those of them that had the
    /// fewest other jobs beside them, which show a pace even if they are few.
    pub(crate) fn of(durations_ns: &[Nanos], quietest_ns: &[Nanos]) -> Self {
        let timed = Vec::from_iter(durations_ns.iter().copied().filter(|&ns| ns > 0.0));
        let usual_ns = median(&timed);
        let mut fast = at_the_fastest_pace(&timed);
        let quiet = Vec::from_iter(quietest_ns.iter().copied().filter(|&ns| ns > 0.0));
        if quiet.len() >= FEWEST_QUIET
            && (fast.is_empty() || DISTINCT * median(&quiet) < median(&fast))
        {
            fast = quiet;
        }
        let gap_ns = usual_ns - median(&fast);
        let is_distinct = !fast.is_empty()
            && usual_ns > DISTINCT * median(&fast)
            && gap_ns > DISTINCT_DEVIATIONS * noise_ns(&timed);

        if is_distinct {
            return Self::at(&fast, Some(fast.len()));
        }

        // Slow iterations push the median to the upper end of the others long before they are half.
        let usual = Self::at(&timed, None);
        let others = Vec::from_iter(timed.iter().copied().filter(|&ns| ns <= usual.threshold_ns));
        if (others.len() as f64) < MOSTLY * timed.len() as f64 {
            return Self::at(&others, None);
        }
        usual
    }

    fn at(typical_ns: &[Nanos], fast_iterations: Option<usize>) -> Self {
        let ns = median(typical_ns);
        let threshold_ns = (SLOW * ns).max(ns + DEVIATIONS * noise_ns(typical_ns));
        Self { ns, threshold_ns, fast_iterations }
    }
}

/// The durations around which the running median is near its lowest.
fn at_the_fastest_pace(durations_ns: &[Nanos]) -> Vec<Nanos> {
    let paces = Vec::from_iter(durations_ns.windows(KEPT).map(median));
    let fastest_ns = paces.iter().copied().fold(f64::INFINITY, f64::min);
    let mut fast = Vec::new();
    for (at, &ns) in durations_ns.iter().enumerate() {
        let window = at.saturating_sub(KEPT / 2).min(paces.len().saturating_sub(1));
        if paces.get(window).is_some_and(|&pace| pace <= DISTINCT * fastest_ns) {
            fast.push(ns);
        }
    }
    // A few in a row may be chance, or the cheap steps of the application itself.
    if fast.len() < KEPT {
        fast.clear();
    }
    fast
}

/// The standard deviation that the steps between neighbours show, whatever the changes of pace.
fn noise_ns(durations_ns: &[Nanos]) -> Nanos {
    let steps = Vec::from_iter(durations_ns.windows(2).map(|pair| (pair[1] - pair[0]).abs()));
    1.48 * median(&steps) / std::f64::consts::SQRT_2
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn it_is_the_undisturbed_pace_whatever_share_of_the_run_is_slow() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0);
        for slow in [0, 20, 190, 210, 300, 380] {
            let mut noisy =
                |at| random.random_range(0.92..1.08) * if at < slow { 2.0 } else { 1.0 };
            let found = Baseline::of(&Vec::from_iter((0..400).map(&mut noisy)), &[]);
            assert!((found.ns - 1.0).abs() < 0.07, "{slow}: {}", found.ns);
            assert!((1.1..1.5).contains(&found.threshold_ns), "{slow}: {}", found.threshold_ns);
        }
    }

    #[test]
    fn noise_alone_leaves_it_at_the_median() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        for spread in [0.01, 0.1, 0.3, 0.8] {
            for count in [1, 8, 30, 5000] {
                let mut noisy = |_| 1.0 + random.random_range(-spread..spread);
                let durations = Vec::from_iter((0..count).map(&mut noisy));
                assert_eq!(
                    Baseline::of(&durations, &[]).ns,
                    median(&durations),
                    "{spread} {count}"
                );
            }
        }
    }
}
