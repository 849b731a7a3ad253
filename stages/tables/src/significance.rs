//! Diebold and Mariano's test of equal accuracy (1995).

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::measures::mean;

/// With fewer iterations, their variance says too little.
const FEWEST: usize = 8;

/// The two-sided p-value of the differences between two predictors' errors, in time order.
///
/// Neighbouring errors are alike, the more so with a `horizon`. Newey and West's variance allows for
/// that, and Harvey, Leybourne and Newbold's correction (1997) for a short series.
pub(crate) fn diebold_mariano(differences: &[f64], horizon: usize) -> Option<f64> {
    if differences.len() < FEWEST.max(2 * horizon) {
        return None;
    }
    let count = differences.len() as f64;
    let centre = mean(differences.iter().copied())?;
    let covariance = |lag: usize| {
        let pairs = differences.iter().zip(&differences[lag..]);
        pairs.map(|(a, b)| (a - centre) * (b - centre)).sum::<f64>() / count
    };
    let lags = (count.cbrt().round() as usize).max(horizon - 1);
    let tapered = (1..=lags).map(|lag| (1.0 - lag as f64 / (lags + 1) as f64) * covariance(lag));
    let variance = covariance(0) + 2.0 * tapered.sum::<f64>();
    if variance <= 0.0 {
        return Some(f64::from(centre == 0.0));
    }

    let horizon = horizon as f64;
    let corrected = count + 1.0 - 2.0 * horizon + horizon * (horizon - 1.0) / count;
    let statistic = centre.abs() * (corrected / variance).sqrt();
    Some(2.0 * StudentsT::new(0.0, 1.0, count - 1.0).ok()?.sf(statistic))
}

/// Holm's correction (1979) of the p-values of several tests, so that the chance of any false
/// finding among them is what one of them states.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order = Vec::from_iter(0..p_values.len());
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let mut corrected = vec![0.0; p_values.len()];
    let mut largest = 0.0f64;
    for (rank, at) in order.into_iter().enumerate() {
        largest = largest.max(p_values[at] * (p_values.len() - rank) as f64);
        corrected[at] = largest.min(1.0);
    }
    corrected
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn holm_multiplies_by_the_tests_that_are_left_and_keeps_the_order() {
        assert_eq!(holm(&[0.25, 0.03125, 0.5, 0.28125]), [0.75, 0.125, 0.75, 0.75]);
        assert_eq!(holm(&[0.75, 0.875]), [1.0, 1.0]);
    }

    #[test]
    fn equal_predictors_are_seldom_told_apart_and_unequal_ones_mostly() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(2);
        let mut rejections = |bias: f64| {
            let is_rejected = |_: &usize| {
                let mut noise = 0.0;
                let next = |_| {
                    noise = 0.3 * noise + random.random_range(-1.0..1.0);
                    bias + noise
                };
                diebold_mariano(&Vec::from_iter((0..200).map(next)), 1) < Some(0.05)
            };
            (0..1000).filter(is_rejected).count()
        };
        assert!((35..90).contains(&rejections(0.0)));
        assert!(rejections(0.25) > 950);
    }
}
