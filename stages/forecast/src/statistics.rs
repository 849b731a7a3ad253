//! Centres and spreads.

/// NaN of nothing.
pub(crate) fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// 0 of nothing.
pub(crate) fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted.get(sorted.len() / 2).map_or(0.0, |upper| upper.midpoint(sorted[(sorted.len() - 1) / 2]))
}

/// A standard deviation around zero that outliers do not move. It is never zero.
pub(crate) fn robust_spread(values: impl Iterator<Item = f64>) -> f64 {
    let sizes: Vec<f64> = values.map(f64::abs).collect();
    // A job that is exact but for its spikes has a median of zero.
    let mean = sizes.iter().sum::<f64>() / sizes.len().max(1) as f64;
    (1.48 * median(&sizes)).max(mean / 4.0).max(1e-4)
}
