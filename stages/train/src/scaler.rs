//! From stored counters to inputs that are comparable between runs.

use serde::{Deserialize, Serialize};
use smart_dataset::tables::STATS;
use smart_dataset::tables::aggregates::{self, LinkClass};
use smart_dataset::{Counter, Quantity, Sampling, Store};

use crate::Error;
use crate::select::Chosen;
use crate::series::{Series, splits};

const CLASSES: usize = LinkClass::ALL.len();

/// A job's roll-ups, as `[position][class][feature]`. NaN where sampling does not cover them.
pub(crate) struct Aggregates {
    values: Vec<f32>,
    width: usize,
}

impl Aggregates {
    pub(crate) fn load(
        store: &Store,
        series: &Series<'_>,
        counters: &[Counter],
    ) -> Result<Self, Error> {
        let features = counters.len() * STATS.len();
        let mut values = vec![f32::NAN; series.len() * CLASSES * features];
        for part in &series.job.parts {
            aggregates::read(store, &part.aggregates, counters, |iteration, class, row| {
                if let Ok(at) = series.iterations.binary_search(&iteration) {
                    values[(at * CLASSES + class as usize) * features..][..features]
                        .copy_from_slice(row);
                }
            })?;
        }
        Ok(Self { values, width: CLASSES * features })
    }

    /// `[class][feature]`.
    pub(crate) fn at(&self, position: usize) -> &[f32] {
        &self.values[position * self.width..][..self.width]
    }

    /// Whether sampling reached that window at all.
    pub(crate) fn covers(&self, position: usize) -> bool {
        self.at(position).iter().any(|value| !value.is_nan())
    }
}

/// Turns counters into rates and utilisation, compresses them, and centres them by link class.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Scaler {
    pub(crate) counters: Vec<Counter>,
    /// Those of the training runs, for runs that give none.
    bandwidths: Option<[f64; 3]>,
    /// By counter, the reciprocal of its mean size; 0 for one that never moved.
    gains: Vec<f64>,
    /// `[class][feature]`, of the compressed roll-ups.
    means: Vec<f32>,
    deviations: Vec<f32>,
}

impl Scaler {
    /// The counters that all the runs have.
    pub(crate) fn shared_counters(chosen: &[Chosen<'_>]) -> Vec<Counter> {
        let of = |(run, _): &Chosen<'_>| {
            run.sampling.as_ref().map(|s| s.counters.clone()).unwrap_or_default()
        };
        of(&chosen[0])
            .into_iter()
            .filter(|own| chosen.iter().all(|run| of(run).contains(own)))
            .collect()
    }

    /// Learns from the training windows alone.
    pub(crate) fn fit(counters: Vec<Counter>, jobs: &[(&Series<'_>, Aggregates)]) -> Self {
        let features = counters.len() * STATS.len();
        let mut scaler = Self {
            bandwidths: jobs.iter().find_map(|(series, _)| sampling(series).bandwidths),
            gains: vec![1.0; counters.len()],
            means: vec![0.0; CLASSES * features],
            deviations: vec![0.0; CLASSES * features],
            counters,
        };
        let moments = |scaler: &Self, map: fn(f32) -> f32| {
            let mut sums = vec![[0.0; 3]; CLASSES * features];
            for (series, aggregates) in jobs {
                let factors = scaler.factors(series);
                for position in 1..splits(series.len()).0 {
                    let values =
                        aggregates.at(position).iter().zip(&factors).map(|(a, b)| map(a * b));
                    for (sum, x) in
                        sums.iter_mut().zip(values.map(f64::from)).filter(|(_, x)| !x.is_nan())
                    {
                        *sum = [sum[0] + 1.0, sum[1] + x, sum[2] + x * x];
                    }
                }
            }
            sums.into_iter().map(|[n, sum, squares]| (sum / n.max(1.0), squares / n.max(1.0)))
        };
        let mut sizes = vec![0.0; scaler.counters.len()];
        for (at, (mean, _)) in moments(&scaler, f32::abs).enumerate() {
            sizes[at % features / STATS.len()] += mean / (CLASSES * STATS.len()) as f64;
        }
        scaler.gains =
            sizes.iter().map(|&size| if size > 1e-30 { size.recip() } else { 0.0 }).collect();
        let summary = |(mean, squares): (f64, f64)| {
            (mean as f32, (squares - mean * mean).max(0.0).sqrt() as f32)
        };
        (scaler.means, scaler.deviations) = moments(&scaler, compress).map(summary).unzip();
        scaler
    }

    pub(crate) fn features(&self) -> usize {
        self.counters.len() * STATS.len()
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.gains.len() == self.counters.len()
            && [self.means.len(), self.deviations.len()] == [CLASSES * self.features(); 2]
    }

    /// `[class][feature]`: what gives a run's stored values a usual size of 1.
    pub(crate) fn factors(&self, series: &Series<'_>) -> Vec<f32> {
        let sampling = sampling(series);
        let bandwidths = self.bandwidths.map(|own| sampling.bandwidths.unwrap_or(own));
        let factor = |class: LinkClass, counter: &Counter, gain: f64| match counter.quantity {
            Quantity::Traffic => {
                gain / sampling.interval_ns / bandwidths.map_or(1.0, |b| b[class.kind() as usize])
            }
            Quantity::Accumulated => gain / sampling.interval_ns,
            Quantity::Level => gain,
        };
        let of_class = |class| {
            let counters = self.counters.iter().zip(&self.gains);
            counters.flat_map(move |(counter, &gain)| {
                [factor(class, counter, gain) as f32; STATS.len()]
            })
        };
        LinkClass::ALL.into_iter().flat_map(of_class).collect()
    }

    /// A port's input for the feature at `at` of `[class][feature]`. A missing one is average.
    pub(crate) fn port(&self, factors: &[f32], at: usize, value: f32) -> f32 {
        if value.is_nan() { 0.0 } else { compress(value * factors[at]) - self.means[at] }
    }

    /// Brings a job's roll-ups to standard scores.
    pub(crate) fn standardise(&self, series: &Series<'_>, aggregates: &mut Aggregates) {
        let factors = self.factors(series);
        for row in aggregates.values.chunks_mut(factors.len()) {
            for (at, value) in row.iter_mut().enumerate() {
                *value = (compress(*value * factors[at]) - self.means[at])
                    / (self.deviations[at] + 0.02);
            }
        }
    }
}

fn sampling<'a>(series: &Series<'a>) -> &'a Sampling {
    series.run.sampling.as_ref().expect("a run with the model's counters has samples")
}

fn compress(value: f32) -> f32 {
    value.abs().ln_1p().copysign(value)
}
