//! From stored counters to inputs that are comparable between runs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smart_core::{Error, LinkClass, STATS};
use smart_dataset::{Counter, Quantity, RunEntry};
use smart_forecast::RollUps;

use super::job::LoadedJob;
use super::jobs::Jobs;

const CLASSES: usize = LinkClass::ALL.len();
/// Keeps a feature that hardly moved in training from being blown up.
const LEAST_DEVIATION: f32 = 0.02;

/// Turns counters into rates and utilisation, compresses them, and centres them by link class.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Scaler {
    pub(crate) counters: Vec<Counter>,
    /// The bandwidths of the training runs, for runs that give none.
    bandwidths: Option<[f64; 3]>,
    /// By counter, the reciprocal of its mean size; 0 for one that never moved.
    gains: Vec<f64>,
    /// `[class][feature]`, of the compressed roll-ups.
    means: Vec<f32>,
    deviations: Vec<f32>,
}

/// A scaler at work on one run.
pub(crate) struct RunScale {
    pub(crate) scaler: Scaler,
    /// `[class][feature]`: what gives the run's stored values a usual size of 1.
    factors: Vec<f32>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Moments {
    count: f64,
    sum: f64,
    squares: f64,
}

impl Moments {
    fn add(&mut self, value: f64) {
        self.count += 1.0;
        self.sum += value;
        self.squares += value * value;
    }

    fn join(&mut self, other: Self) {
        self.count += other.count;
        self.sum += other.sum;
        self.squares += other.squares;
    }

    fn mean(&self) -> f64 {
        self.sum / self.count.max(1.0)
    }

    fn deviation(&self) -> f64 {
        (self.squares / self.count.max(1.0) - self.mean() * self.mean()).max(0.0).sqrt()
    }
}

impl Scaler {
    /// Learns from the training iterations alone. `roll_ups` has those of this process's jobs by
    /// their place, as they are stored.
    pub(crate) fn fit(
        counters: Vec<Counter>,
        jobs: &Jobs<'_, '_>,
        roll_ups: &BTreeMap<usize, Vec<RollUps>>,
    ) -> Result<Self, Error> {
        let mut scaler = Self {
            bandwidths: jobs.chosen.iter().find_map(|job| job.run.sampling.as_ref()?.bandwidths),
            gains: vec![1.0; counters.len()],
            means: Vec::new(),
            deviations: Vec::new(),
            counters,
        };

        let mut sizes = vec![0.0; scaler.counters.len()];
        for class in scaler.moments(jobs, roll_ups, f32::abs)?.chunks(scaler.features()) {
            for (size, statistics) in sizes.iter_mut().zip(class.chunks(STATS.len())) {
                for statistic in statistics {
                    *size += statistic.mean() / (CLASSES * STATS.len()) as f64;
                }
            }
        }
        scaler.gains =
            sizes.iter().map(|&size| if size > 1e-30 { size.recip() } else { 0.0 }).collect();

        let compressed = scaler.moments(jobs, roll_ups, compress)?;
        scaler.means = compressed.iter().map(|feature| feature.mean() as f32).collect();
        scaler.deviations = compressed.iter().map(|feature| feature.deviation() as f32).collect();
        Ok(scaler)
    }

    /// `[class][feature]`, of the scaled training values after `map`.
    fn moments(
        &self,
        jobs: &Jobs<'_, '_>,
        roll_ups: &BTreeMap<usize, Vec<RollUps>>,
        map: fn(f32) -> f32,
    ) -> Result<Vec<Moments>, Error> {
        let mut all = vec![Moments::default(); CLASSES * self.features()];
        let of_job = |place: usize, job: &LoadedJob<'_>| {
            let mut own = all.clone();
            let factors = self.for_run(job.run).factors;
            // Iteration 0 holds the start-up.
            for iteration in roll_ups[&place][job.spans.training.clone()].iter().skip(1) {
                for ((moments, value), factor) in
                    own.iter_mut().zip(&iteration.values).zip(&factors)
                {
                    let scaled = map(value * factor);
                    if !scaled.is_nan() {
                        moments.add(scaled.into());
                    }
                }
            }
            Ok(own)
        };
        for of_job in jobs.map_trained(of_job)? {
            all.iter_mut().zip(of_job).for_each(|(sum, moments)| sum.join(moments));
        }
        Ok(all)
    }

    /// The statistics of all counters.
    pub(crate) fn features(&self) -> usize {
        self.counters.len() * STATS.len()
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.gains.len() == self.counters.len()
            && [self.means.len(), self.deviations.len()] == [CLASSES * self.features(); 2]
    }

    pub(crate) fn for_run(&self, run: &RunEntry) -> RunScale {
        match &run.sampling {
            Some(sampling) => self.for_sampling(sampling.interval_ns, sampling.bandwidths),
            // It has no values to scale.
            None => self.for_sampling(1.0, None),
        }
    }

    pub(crate) fn for_sampling(&self, interval_ns: f64, bandwidths: Option<[f64; 3]>) -> RunScale {
        RunScale { factors: self.factors(interval_ns, bandwidths), scaler: self.clone() }
    }

    fn factors(&self, interval_ns: f64, bandwidths: Option<[f64; 3]>) -> Vec<f32> {
        let bandwidths = self.bandwidths.map(|trained| bandwidths.unwrap_or(trained));
        let mut factors = Vec::new();
        for class in LinkClass::ALL {
            let bandwidth = bandwidths.map_or(1.0, |by_kind| by_kind[class.kind() as usize]);
            for (counter, &gain) in self.counters.iter().zip(&self.gains) {
                let factor = match counter.quantity {
                    Quantity::Traffic => gain / interval_ns / bandwidth,
                    Quantity::Accumulated => gain / interval_ns,
                    Quantity::Level => gain,
                };
                factors.extend([factor as f32; STATS.len()]);
            }
        }
        factors
    }
}

impl RunScale {
    /// Writes a port's inputs for its `stored` features. A missing one is average.
    pub(crate) fn centre(&self, class: LinkClass, stored: &[f32], inputs: &mut [f32]) {
        let first = class as usize * stored.len();
        for (feature, (input, value)) in (first..).zip(inputs.iter_mut().zip(stored)) {
            *input = if value.is_nan() { 0.0 } else { self.centred(feature, *value) };
        }
    }

    /// Brings roll-ups to standard scores.
    pub(crate) fn standardised(&self, mut roll_ups: RollUps) -> RollUps {
        for (feature, value) in roll_ups.values.iter_mut().enumerate() {
            let deviation = self.scaler.deviations[feature] + LEAST_DEVIATION;
            *value = self.centred(feature, *value) / deviation;
        }
        roll_ups
    }

    fn centred(&self, feature: usize, value: f32) -> f32 {
        compress(value * self.factors[feature]) - self.scaler.means[feature]
    }
}

fn compress(value: f32) -> f32 {
    value.abs().ln_1p().copysign(value)
}
