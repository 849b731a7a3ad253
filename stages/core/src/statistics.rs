//! Centres and spreads.

use std::f64::consts::PI;

/// By degrees of freedom, from one on, the 95th percentile of Student's t.
const STUDENT: [f64; 12] =
    [6.314, 2.920, 2.353, 2.132, 2.015, 1.943, 1.895, 1.860, 1.833, 1.812, 1.796, 1.782];

/// The arithmetic mean; NaN of no values.
pub fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// The median; 0 of no values.
pub fn median(values: &[f64]) -> f64 {
    median_in_place(&mut values.to_vec())
}

/// The median, leaving the values in another order.
pub fn median_in_place(values: &mut [f64]) -> f64 {
    let count = values.len();
    if count == 0 {
        return 0.0;
    }
    let (lower, &mut upper, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
    let below = lower.iter().copied().max_by(f64::total_cmp).filter(|_| count.is_multiple_of(2));
    below.map_or(upper, |below| upper.midpoint(below))
}

/// The value that has `rank` others below it. It leaves the values in another order.
pub fn order_statistic(values: &mut [f64], rank: usize) -> f64 {
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// The value below which that share of the values lies; 0 of no values.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    if values.is_empty() {
        0.0
    } else {
        order_statistic(values, (share * values.len() as f64) as usize)
    }
}

/// A quantile of sorted values with linear interpolation, as NumPy has it.
pub fn interpolated_quantile(sorted: &[f64], share: f64) -> f64 {
    let place = share * (sorted.len() - 1) as f64;
    let [below, above] = [place.floor(), place.ceil()].map(|at| sorted[at as usize]);
    below + place.fract() * (above - below)
}

/// The size of a forecast's error, as a share of the actual value. Its mean is the MAPE.
pub fn relative_error(predicted: f64, actual: f64) -> f64 {
    (predicted / actual - 1.0).abs()
}

/// The mean of the middle half. Unlike the median, it stays put where values take turns at two
/// levels. NaN of nothing.
pub fn midmean(values: &[f64]) -> f64 {
    let cut = (values.len() + 1) / 4;
    let mut values = values.to_vec();
    let kept = values.len() - 2 * cut;
    if cut > 0 {
        values.select_nth_unstable_by(cut, f64::total_cmp);
        values[cut..].select_nth_unstable_by(kept, f64::total_cmp);
    }
    mean(values[cut..][..kept].iter().copied())
}

/// A standard deviation around zero that outliers do not move. It is never zero.
pub fn robust_spread(values: impl Iterator<Item = f64>) -> f64 {
    let sizes: Vec<f64> = values.map(f64::abs).collect();
    // A job that is exact but for its spikes has a median of zero.
    let mean = sizes.iter().sum::<f64>() / sizes.len().max(1) as f64;
    (1.48 * median(&sizes)).max(mean / 4.0).max(1e-4)
}

/// The long-run standard deviation, times Student's t. It is read off the slowest cosines, which
/// are nearly independent whatever the short-term correlation (Müller 2007, Lazarus et al. 2018).
pub fn long_run_margin(durations: &[f64]) -> f64 {
    let count = durations.len() as f64;
    let advised = (0.4 * count.powf(2.0 / 3.0)).round() as usize;
    let waves = advised.clamp(4, STUDENT.len()).min(durations.len().saturating_sub(1));
    if waves == 0 {
        return 0.0;
    }

    let mut sums = vec![0.0; waves];
    for (at, duration) in durations.iter().enumerate() {
        // Chebyshev's recurrence gives the faster waves from the slowest.
        let slowest = (PI * (at as f64 + 0.5) / count).cos();
        let (mut slower, mut wave) = (1.0, slowest);
        for sum in &mut sums {
            *sum += wave * duration;
            (slower, wave) = (wave, 2.0 * slowest * wave - slower);
        }
    }
    STUDENT[waves - 1] * mean(sums.iter().map(|sum| 2.0 * sum * sum / count)).sqrt()
}
