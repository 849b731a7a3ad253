//! The units in which a picture gives a model's values.

use smart_core::NANOS_PER_MILLI;
use smart_dataset::{Counter, Quantity, Sampling};

use crate::micro::Micro;

/// How to show a value.
#[derive(Clone, Debug)]
pub struct Scale {
    /// What it is then in.
    pub unit: String,
    /// What it is multiplied by.
    pub per_value: f64,
}

impl Scale {
    /// The counter that says most of congestion, and the scale of its samples.
    pub fn of_congestion(sampling: &Sampling) -> (&Counter, Self) {
        let stalled = sampling.counters.iter().find(|counter| counter.name == "busy_ns");
        let counter = stalled.unwrap_or(&sampling.counters[0]);
        let (unit, per_interval) = match counter.quantity {
            _ if stalled.is_some() => ("% of the time stalled".to_owned(), 100.0),
            Quantity::Traffic => ("GB/s".to_owned(), 1.0),
            Quantity::Accumulated => (format!("{} per ms", counter.name), NANOS_PER_MILLI),
            Quantity::Level => (counter.name.clone(), sampling.interval_ns),
        };
        (counter, Self { unit, per_value: per_interval / sampling.interval_ns })
    }

    /// The unit of a trace's cells, which hold time.
    pub fn of_time(Micro { axis, .. }: &Micro) -> Self {
        let per_value = 100.0 * axis.slices as f64 / (axis.end - axis.start);
        Self { unit: "% of the time".to_owned(), per_value }
    }

    /// The scale of cells that have no unit.
    pub fn relative(micro: &Micro) -> Self {
        let cells = (micro.resources.len() * micro.axis.slices) as f64;
        let total = micro.totals().iter().sum::<f64>().max(f64::MIN_POSITIVE);
        Self { unit: "× the mean".to_owned(), per_value: cells / total }
    }
}
