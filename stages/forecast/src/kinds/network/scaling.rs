//! How durations become a network's inputs, and what a plain network's output is added to.

use smart_core::statistics::mean;

use crate::features::offsets;
use crate::history::Past;
use crate::kinds::recent::Recent;

/// No input lies further from zero than so many units, whatever a single rank has done.
const MAX_INPUT: f64 = 8.0;
/// Towards the unit, no log ratio counts as more than this.
const MAX_OFFSET: f64 = 1.0;

/// A map from the logs of durations to a network's inputs.
#[derive(Clone, Copy, Debug)]
pub enum Scaling {
    /// Linear, around the centre of the regime. The centre hardly moves, so a branch that reads no
    /// durations can still forecast them, and a spike can be copied at its full height.
    Centred {
        /// The root mean square distance from the centre in training.
        unit: f64,
    },
    /// As in the models of formats 1 and 2: through `asinh`, around the median of the history.
    Format2 {
        /// The usual distance of a level from that median.
        spread: f64,
    },
}

impl Scaling {
    /// The mean square distance of a job's durations from their centre, as logs.
    pub fn variance(job: Past<'_>) -> f64 {
        let levels = job.with_points(|points| offsets(points, points.len()));
        let mut squares = Vec::new();
        // Iteration 0 holds the start-up.
        for (iteration, level) in job.iterations().iter().zip(levels).skip(1) {
            let of_ranks = (0..job.ranks()).map(|rank| level + iteration.deviation(rank));
            squares.push(mean(of_ranks.map(|log| log.abs().min(MAX_OFFSET).powi(2))));
        }
        mean(squares.into_iter())
    }

    /// The last `length` levels of a past that is not empty.
    pub(super) fn recent(self, past: Past<'_>, length: usize) -> Recent<'_> {
        if let Self::Format2 { spread } = self {
            return Recent::of(past, length, spread);
        }
        past.with_points(|points| {
            let newest = offsets(points, length);
            let first = points.len() - newest.len();
            let levels = past.last_positions(length).map(|at| newest[at - first]).collect();
            Recent { past, base: points[points.len() - 1].centre, levels }
        })
    }

    /// The input for a log duration, which is given relative to [`Recent::base`].
    pub(super) fn input(self, log: f64) -> f32 {
        match self {
            Self::Centred { unit } => (log / unit).clamp(-MAX_INPUT, MAX_INPUT) as f32,
            Self::Format2 { spread } => (log / spread).asinh() as f32,
        }
    }
}
