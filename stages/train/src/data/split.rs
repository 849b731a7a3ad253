//! Which iterations of a job train, validate and test.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A split in time order. What is left after training and validation is the test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Split {
    /// In percent of a job's iterations.
    pub training: usize,
    /// In percent of a job's iterations.
    pub validation: usize,
}

impl Default for Split {
    /// The paper's.
    fn default() -> Self {
        Self { training: 60, validation: 20 }
    }
}

/// The positions that a [`Split`] gives each purpose in one job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spans {
    /// Scalers and weights see these alone.
    pub training: Range<usize>,
    /// These choose the epoch and the blend.
    pub validation: Range<usize>,
    /// Nothing is fitted to these.
    pub test: Range<usize>,
}

impl Split {
    /// Where other runs are the test.
    pub(crate) const WITHOUT_TEST: Self = Self { training: 80, validation: 20 };

    /// The spans of a job with so many iterations.
    pub fn of(self, iterations: usize) -> Spans {
        let validation = iterations * self.training / 100;
        let test = iterations * (self.training + self.validation) / 100;
        Spans { training: 0..validation, validation: validation..test, test: test..iterations }
    }

    /// The length of the shortest job that has so many iterations to train on.
    pub(crate) fn shortest_with(self, training: usize) -> usize {
        (training * 100).div_ceil(self.training)
    }
}

impl Spans {
    /// The spans of a job that is all test. Its first forecast has seen one iteration after the
    /// start-up.
    pub(crate) fn held_out(iterations: usize, horizon: usize) -> Self {
        let first = (horizon + 1).min(iterations);
        Self { training: 0..0, validation: first..first, test: first..iterations }
    }

    pub(crate) fn is_held_out(&self) -> bool {
        self.training.is_empty() && self.validation.is_empty()
    }

    /// The positions that training forecasts from, when a forecast sees `history` durations.
    /// Iteration 0 holds the start-up, and is in no training window.
    pub(crate) fn training_origins(&self, history: usize) -> Range<usize> {
        (history + 1).min(self.training.end)..self.training.end
    }

    /// The positions whose forecasts are scored.
    pub(crate) fn scored(&self) -> Range<usize> {
        self.validation.start..self.test.end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortest_job_is_the_first_with_enough_training() {
        for split in [Split::default(), Split { training: 33, validation: 50 }] {
            for training in 1..200 {
                let first = (0..).find(|&length| split.of(length).training.len() >= training);
                assert_eq!(first, Some(split.shortest_with(training)));
            }
        }
    }
}
