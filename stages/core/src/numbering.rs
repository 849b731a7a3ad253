//! How the steps that an application logs map to a job's iterations.
//!
//! Iterations count from 0 and have no gaps. An application may count its steps from 1, or log only
//! every tenth. One iteration is then the ten steps from one mark to the next.

use serde::{Deserialize, Serialize};

/// Where a job's iterations end, counted in the application's steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Numbering {
    /// The number of the application's first step: 0 or 1.
    pub counts_from: u32,
    /// The steps in iteration 0.
    pub first: u32,
    /// The steps in each later iteration.
    pub stride: u32,
}

impl Default for Numbering {
    fn default() -> Self {
        Self { counts_from: 0, first: 1, stride: 1 }
    }
}

impl Numbering {
    /// How many steps are done at the end of an iteration.
    pub fn steps_after(self, iteration: u32) -> u32 {
        self.first + iteration * self.stride
    }

    /// The application's own number of an iteration's last step.
    pub fn step(self, iteration: u32) -> u32 {
        self.steps_after(iteration) - 1 + self.counts_from
    }

    /// The iteration in which the job comes to have done so many steps.
    pub fn iteration_with(self, steps: u32) -> u32 {
        steps.saturating_sub(self.first).div_ceil(self.stride)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_step_lies_in_the_first_iteration_that_ends_at_it_or_later() {
        for (first, stride) in [(1, 1), (10, 10), (1, 10), (37, 5)] {
            let numbering = Numbering { counts_from: 1, first, stride };
            for steps in 1..100 {
                let expected = (0..).find(|&iteration| numbering.step(iteration) >= steps);
                assert_eq!(Some(numbering.iteration_with(steps)), expected);
            }
        }
    }
}
