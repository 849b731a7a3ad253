//! Slow iterations that come at a fixed period, as when an application writes output.

use serde::Serialize;
use smart_core::Nanos;
use smart_core::statistics::{mean, median, quantile};

use crate::run::Series;

/// A period must show in so many gaps, and in this share of all.
const FEWEST_GAPS: usize = 4;
const MOSTLY: f64 = 0.6;
/// A peak is this much longer than the iterations around it, at the least.
const PEAK: f64 = 1.05;
/// The iterations on each side that it is set against.
const AROUND: usize = 4;
/// In a noisy job it must also stand so many standard deviations above them.
const DEVIATIONS: [f64; 3] = [8.0, 4.0, 2.5];

/// A rhythm of the application's own.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Period {
    /// The iterations from one slow one to the next.
    pub iterations: u32,
    /// That in the application's steps, if an iteration holds several.
    pub steps: u32,
    /// How many slow iterations keep to it.
    pub count: usize,
    /// Their mean over the iterations around them.
    pub slowdown: f64,
}

/// The period that the job's peaks keep. The highest are tried first, since lower ones may be noise.
pub(crate) fn period(job: &Series) -> Option<Period> {
    // Iteration 0 holds the start-up.
    let first = usize::from(job.numbers[0] == 0);
    let ratios = over_neighbours(&job.durations_ns[first..]);
    let deviation = 1.48 * median(&Vec::from_iter(ratios.iter().map(|ratio| (ratio - 1.0).abs())));
    let highest = ratios.iter().copied().fold(0.0, f64::max);
    let by_noise = DEVIATIONS.map(|deviations| 1.0 + deviations * deviation);
    let mut thresholds = Vec::from_iter(by_noise.into_iter().chain([highest.midpoint(1.0)]));
    thresholds.retain(|&threshold| threshold >= by_noise[2]);

    let numbered = Vec::from_iter(job.numbers[first..].iter().copied().zip(ratios));
    let found =
        thresholds.into_iter().filter_map(|threshold| among(&numbered, threshold.max(PEAK)));
    let period = found.max_by_key(|period| period.count)?;
    Some(Period { steps: period.iterations * job.entry.numbering.stride, ..period })
}

/// Each duration over a usual one of those around it, so that a change of pace makes no peaks.
fn over_neighbours(durations_ns: &[Nanos]) -> Vec<f64> {
    let mut ratios = Vec::new();
    for (at, ns) in durations_ns.iter().enumerate() {
        let around =
            &durations_ns[at.saturating_sub(AROUND)..durations_ns.len().min(at + AROUND + 1)];
        // Where every second iteration is slow, the median may be one of those.
        let usual_ns = quantile(&mut around.to_vec(), 0.4);
        ratios.push(if usual_ns > 0.0 { ns / usual_ns } else { 1.0 });
    }
    ratios
}

/// The commonest gap between the peaks over a threshold, if most gaps are that.
fn among(ratios: &[(u32, f64)], threshold: f64) -> Option<Period> {
    let slow = Vec::from_iter(ratios.iter().copied().filter(|&(_, ratio)| ratio > threshold));
    let episodes = slow.chunk_by(|a, b| a.0 + 1 == b.0);
    let peaks =
        Vec::from_iter(episodes.filter_map(|it| it.iter().max_by(|a, b| a.1.total_cmp(&b.1))));
    let mut gaps = Vec::from_iter(peaks.windows(2).map(|pair| (pair[1].0 - pair[0].0, pair[1].1)));
    gaps.sort_by_key(|gap| gap.0);
    let commonest = gaps.chunk_by(|a, b| a.0 == b.0).max_by_key(|same| same.len())?;
    let is_kept =
        commonest.len() >= FEWEST_GAPS && commonest.len() as f64 >= MOSTLY * gaps.len() as f64;
    let iterations = commonest[0].0;
    // A short burst of them is no rhythm of the whole job.
    let span = ratios[ratios.len() - 1].0 - ratios[0].0;
    (is_kept && 3 * u64::from(iterations) * commonest.len() as u64 >= span.into()).then(|| Period {
        iterations,
        steps: iterations,
        count: commonest.len() + 1,
        slowdown: mean(commonest.iter().map(|gap| gap.1)),
    })
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn found(durations_ns: &[Nanos]) -> Option<u32> {
        let numbered = Vec::from_iter((0..).zip(over_neighbours(durations_ns)));
        among(&numbered, 1.2).map(|period| period.iterations)
    }

    #[test]
    fn a_period_is_found_through_noise_and_a_change_of_pace_but_never_in_random_spikes() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0);
        for period in 2..40 {
            let mut series = |is_periodic: bool| {
                Vec::from_iter((0..400).map(|at| {
                    let is_slow = if is_periodic {
                        at % period == 1
                    } else {
                        random.random_ratio(1, period.max(4))
                    };
                    let pace = if at < 250 { 2.0 } else { 1.0 };
                    pace * random.random_range(0.95..1.05) * if is_slow { 1.5 } else { 1.0 }
                }))
            };
            assert_eq!(found(&series(true)), Some(period));
            assert_eq!(found(&series(false)), None, "{period}");
        }
    }
}
