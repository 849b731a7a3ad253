//! Conformal intervals, from the errors of earlier forecasts.

use smart_core::Nanos;
use smart_core::statistics::order_statistic;

/// The share of values that an interval is to hold.
const COVERAGE: f64 = 0.9;
/// Only so many of the newest iterations count, so that the interval follows the job.
pub const MEMORY: usize = 100;
/// Ranks move together, so a few of them say as much as all.
const RANKS: usize = 32;

/// By rank, the absolute log of a forecast over the truth.
pub fn log_errors(predicted: &[Nanos], actual: &[Nanos]) -> Vec<f64> {
    predicted
        .iter()
        .zip(actual)
        .map(|(predicted, actual)| (predicted / actual).ln().abs())
        .collect()
}

/// Of one iteration's errors, those that [`margin`] reads.
pub fn thinned(errors: &[f64]) -> Vec<f64> {
    errors.iter().step_by(errors.len().div_ceil(RANKS)).copied().collect()
}

/// The log ratio that the next error stays within. `errors` holds the [`log_errors`] of earlier
/// iterations, oldest first. There is none before the ninth iteration.
pub fn margin(errors: &[Vec<f64>]) -> Option<f64> {
    let recent = &errors[errors.len().saturating_sub(MEMORY)..];
    // The finite-sample correction counts iterations, since those are what is exchangeable.
    let level = COVERAGE * (recent.len() + 1) as f64 / recent.len() as f64;
    let mut pooled: Vec<f64> = recent.iter().flat_map(|ranks| thinned(ranks)).collect();
    (level <= 1.0).then(|| {
        let at = (level * pooled.len() as f64).ceil() as usize - 1;
        order_statistic(&mut pooled, at)
    })
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn nine_in_ten_errors_stay_within_the_margin_before_them() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(5);
        let errors: Vec<Vec<f64>> =
            (0..4000).map(|_| vec![random.random::<f64>().powi(3)]).collect();
        assert_eq!(margin(&errors[..8]), None);
        let inside = (9..4000).filter(|&at| Some(errors[at][0]) <= margin(&errors[..at])).count();
        assert!((3530..3660).contains(&inside), "{inside}");
    }
}
