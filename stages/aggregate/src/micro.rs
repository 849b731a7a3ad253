//! The micro model: what every resource did in every slice.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smart_core::{Error, ErrorKind};

/// A span of time, cut into equal slices.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    /// Where the first slice starts.
    pub start: f64,
    /// Where the last one ends.
    pub end: f64,
    /// How many there are.
    pub slices: usize,
    /// The unit of `start` and `end`, for labels.
    pub unit: String,
}

impl Axis {
    /// When a slice starts.
    pub fn time(&self, slice: usize) -> f64 {
        self.start + (self.end - self.start) * slice as f64 / self.slices as f64
    }

    /// The slices that a span of time touches, each with its share of the span.
    pub fn shares(&self, start: f64, end: f64) -> impl Iterator<Item = (usize, f64)> + use<> {
        // Multiplying first keeps whole numbers whole.
        let place = |time: f64| (time - self.start) * self.slices as f64 / (self.end - self.start);
        let (from, to) = (place(start), place(end));
        let last = if to > from { (to.ceil() as usize).min(self.slices) } else { 0 };
        (from as usize..last).map(move |slice| {
            (slice, (to.min(slice as f64 + 1.0) - from.max(slice as f64)) / (to - from))
        })
    }
}

/// Values that are finite and not negative, for each resource, slice and state.
#[derive(Clone, Debug)]
pub struct Micro {
    /// Each resource's path from the root of the tree.
    pub resources: Vec<Vec<String>>,
    /// The states' names.
    pub states: Vec<String>,
    /// The slices.
    pub axis: Axis,
    /// `[resource][slice][state]`.
    pub values: Vec<f64>,
}

impl Micro {
    /// A model of zeros, unless it would exceed `limit_bytes`.
    pub fn zeros(
        resources: Vec<Vec<String>>,
        states: Vec<String>,
        axis: Axis,
        limit_bytes: usize,
    ) -> Result<Self, Error> {
        let count = resources.len() as f64 * axis.slices as f64 * states.len() as f64;
        // Slicing holds a second copy for a moment.
        fit(16.0 * count, limit_bytes, resources.len(), axis.slices)?;
        Ok(Self { values: vec![0.0; count as usize], resources, states, axis })
    }

    /// A resource's values in some slices, as `[slice][state]`.
    pub fn row(&self, resource: usize, slices: &Range<usize>) -> &[f64] {
        let at = |slice: usize| (resource * self.axis.slices + slice) * self.states.len();
        &self.values[at(slices.start)..at(slices.end)]
    }

    /// The sum over some resources, as `[slice][state]`.
    pub(crate) fn sum(&self, resources: &[usize], slices: &Range<usize>) -> Vec<f64> {
        let mut sums = vec![0.0; slices.len() * self.states.len()];
        resources.iter().for_each(|&resource| add(&mut sums, self.row(resource, slices)));
        sums
    }

    /// Each state's sum over everything.
    pub fn totals(&self) -> Vec<f64> {
        by_state(&self.values, self.states.len())
    }
}

/// Refuses work of `needed` bytes beyond the limit.
pub(crate) fn fit(needed: f64, limit: usize, resources: usize, slices: usize) -> Result<(), Error> {
    let [needed_mb, limit_mb] = [needed, limit as f64].map(|bytes| bytes / f64::from(1 << 20));
    if needed_mb <= limit_mb {
        return Ok(());
    }
    let cause = format!(
        "{resources} resources over {slices} slices need about {needed_mb:.0} MB, and \
         {limit_mb:.0} MB are allowed. Memory grows with the square of the slices: use fewer \
         --slices, more --phases, or a higher --memory-mb"
    );
    Err(Error::new(ErrorKind::TooLarge, cause))
}

/// The sums of `[slice][state]` over the slices.
pub(crate) fn by_state(values: &[f64], states: usize) -> Vec<f64> {
    let mut sums = vec![0.0; states];
    values.chunks(states).for_each(|cell| add(&mut sums, cell));
    sums
}

pub(crate) fn add(sums: &mut [f64], values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}

/// u·log₂u, of which gains and losses are made.
pub(crate) fn entropy_term(value: f64) -> f64 {
    if value > 0.0 { value * value.log2() } else { 0.0 }
}

/// The gain and the loss of spreading `mass` evenly over `cells`. `merged` is the sum of
/// [`entropy_term`] over its states' totals, and `apart` over its cells' values.
pub(crate) fn gain_and_loss(mass: f64, log_cells: f64, merged: f64, apart: f64) -> (f64, f64) {
    // What is left of a difference of equals is rounding, and would decide ties at random.
    let noise = 1e-13 * (merged.abs() + apart.abs() + mass * log_cells);
    let clean = |value: f64| if value > noise { value } else { 0.0 };
    (clean(merged - apart), clean(mass * log_cells - (merged - apart)))
}
