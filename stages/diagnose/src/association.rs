//! Which of many signals rise with a job's iteration time by more than chance.
//!
//! Durations come in bursts, signals have heavy tails, and there may be thousands of them, so no
//! table of critical values holds. The durations are therefore whitened by their own
//! autoregression, the signals are filtered alike, and a signal must beat the best that any
//! signal reaches against the shuffled durations.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use smart_core::statistics::mean;

/// Fewer iterations show nothing.
pub(crate) const FEWEST: usize = 10;
/// A signal must account for this share of the variance, and move the duration by this much of it.
const LEAST_SHARE: f64 = 0.1;
const LEAST_EFFECT: f64 = 0.015;
/// Chance may beat a signal in three of the shuffles, which is a level of 1 %.
const SHUFFLES: u64 = 399;
const BEATEN: usize = 3;
const MAX_ORDER: usize = 8;

/// A job's durations, ready to be set against signals of the same length.
pub(crate) struct Target {
    /// Centred, and of length 1.
    unit: Vec<f32>,
    /// Their standard deviation over their mean.
    variation: f64,
    /// The coefficients of their autoregression, from the newest lag on.
    filter: Vec<f32>,
}

impl Target {
    pub(crate) fn of(durations: &[f64]) -> Self {
        let centre = mean(durations.iter().copied());
        let relative = Vec::from_iter(durations.iter().map(|ns| (ns / centre - 1.0) as f32));
        let variation = mean(relative.iter().map(|&value| f64::from(value * value))).sqrt();
        let unit = unit(&relative);
        Self {
            filter: autoregression(&unit, (unit.len() / 20).clamp(1, MAX_ORDER)),
            unit,
            variation,
        }
    }

    pub(crate) fn correlation(&self, signal: &[f32]) -> f64 {
        dot(&self.unit, &unit(signal)).clamp(-1.0, 1.0).into()
    }

    /// Whether a correlation is large enough to be worth a reader's time.
    pub(crate) fn matters(&self, correlation: f64) -> bool {
        correlation * correlation >= LEAST_SHARE && correlation * self.variation >= LEAST_EFFECT
    }

    /// By signal, whether it stands out.
    pub(crate) fn standing_out(&self, signals: &[Vec<f32>]) -> Vec<bool> {
        let matters = |signal: &Vec<f32>| self.matters(self.correlation(signal));
        let mattering: Vec<bool> = signals.par_iter().map(matters).collect();
        if !mattering.contains(&true) {
            return mattering;
        }

        let durations = self.whitened(&self.unit);
        let signals: Vec<_> = signals.par_iter().map(|signal| self.whitened(signal)).collect();
        let best_by_chance = |seed: u64| {
            let mut shuffled = durations.clone();
            shuffled.shuffle(&mut rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed));
            signals.iter().map(|signal| dot(signal, &shuffled)).fold(0.0, f32::max)
        };
        let mut chance: Vec<f32> = (0..SHUFFLES).into_par_iter().map(best_by_chance).collect();
        chance.sort_unstable_by(|a, b| b.total_cmp(a));
        let beats_chance = |signal: &Vec<f32>| dot(signal, &durations) > chance[BEATEN];
        signals
            .iter()
            .zip(mattering)
            .map(|(signal, matters)| matters && beats_chance(signal))
            .collect()
    }

    /// The share of the variance that some signals account for together, less what as many
    /// unrelated ones would.
    pub(crate) fn explained<'a>(&self, signals: impl Iterator<Item = &'a [f32]>) -> f64 {
        let mut basis = Vec::<Vec<f32>>::new();
        for signal in signals {
            let mut rest = unit(signal);
            for known in &basis {
                let along = dot(known, &rest);
                rest.iter_mut().zip(known).for_each(|(value, known)| *value -= along * known);
            }
            if dot(&rest, &rest) > 1e-4 && basis.len() + 2 < self.unit.len() {
                basis.push(unit(&rest));
            }
        }
        let share: f64 = basis.iter().map(|known| f64::from(dot(known, &self.unit)).powi(2)).sum();
        let freedom = self.unit.len() as f64 - 1.0;
        (1.0 - (1.0 - share) * freedom / (freedom - basis.len() as f64)).clamp(0.0, 1.0)
    }

    fn whitened(&self, values: &[f32]) -> Vec<f32> {
        let surprise = |window: &[f32]| {
            let (newest, before) = window.split_last().expect("a window is not empty");
            newest - before.iter().rev().zip(&self.filter).map(|(a, b)| a * b).sum::<f32>()
        };
        unit(&Vec::from_iter(unit(values).windows(self.filter.len() + 1).map(surprise)))
    }
}

/// Centred and of length 1; all zeros for a constant.
fn unit(values: &[f32]) -> Vec<f32> {
    let centre = mean(values.iter().map(|&value| value.into()));
    let centred = values.iter().map(|&value| f64::from(value) - centre);
    let length = centred.clone().map(|value| value * value).sum::<f64>().sqrt();
    // What is left of a constant is the rounding of its type.
    let is_constant = length <= 1e-6 * centre.abs() * (values.len() as f64).sqrt();
    centred.map(|value| if is_constant { 0.0 } else { (value / length) as f32 }).collect()
}

/// In eight lanes, so that the compiler can vectorise it.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut lanes = [0.0; 8];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        lanes = std::array::from_fn(|lane| lanes[lane] + a[lane] * b[lane]);
    }
    lanes.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// The Yule–Walker coefficients, by Levinson's recursion.
fn autoregression(unit: &[f32], order: usize) -> Vec<f32> {
    let correlation = |lag: usize| dot(&unit[lag..], &unit[..unit.len() - lag]);
    let mut coefficients = Vec::<f32>::new();
    let mut variance = 1.0;
    for lag in 1..=order {
        let known: f32 =
            coefficients.iter().zip(1..).map(|(c, at)| c * correlation(lag - at)).sum();
        let reflection = (correlation(lag) - known) / variance;
        let reversed = Vec::from_iter(coefficients.iter().rev().copied());
        coefficients.iter_mut().zip(reversed).for_each(|(c, back)| *c -= reflection * back);
        coefficients.push(reflection);
        variance *= 1.0 - reflection * reflection;
    }
    coefficients
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    /// On for about `length` iterations at a time, and off for three times as long.
    fn bursts(random: &mut Xoshiro256PlusPlus, length: f64) -> Vec<f32> {
        let mut is_on = false;
        let next = |_| {
            is_on ^= random.random_bool(if is_on { 1.0 } else { 1.0 / 3.0 } / length);
            f32::from(is_on) + random.random_range(0.0..0.2f32).powi(4) * 100.0
        };
        (0..200).map(next).collect()
    }

    #[test]
    fn a_planted_signal_stands_out_and_unrelated_bursts_seldom_do() {
        let random = &mut Xoshiro256PlusPlus::seed_from_u64(0);
        for length in [1.0, 5.0, 15.0] {
            let (mut found, mut blamed) = (0, 0);
            for _ in 0..100 {
                let signals = Vec::from_iter((0..30).map(|_| bursts(random, length)));
                let noisy =
                    |&burst: &f32| 1.0 + 0.3 * f64::from(burst) + random.random_range(0.0..0.1);
                let target = Target::of(&Vec::from_iter(signals[0].iter().map(noisy)));
                found += usize::from(target.standing_out(&signals)[0]);
                blamed += usize::from(target.standing_out(&signals[1..]).contains(&true));
            }
            assert!(found >= 95 && blamed < 5, "{length}: found {found}, blamed {blamed}");
        }
    }
}
