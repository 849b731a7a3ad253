//! A job's pace: its mean iteration time under one set of conditions.

use crate::Nanos;
use crate::statistics::{long_run_margin, mean};

/// The pace that some iterations show. Margins are half of a 90 % interval, relative to the mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pace {
    /// The mean of the iterations.
    pub mean_ns: Nanos,
    /// The margin of one iteration, with what it passes on to later ones.
    pub noise: f64,
    /// How many iterations there were.
    pub iterations: usize,
}

/// Every so many iterations, an application does more work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LongIterations {
    /// The number of the first such iteration, and the distance to each next.
    pub period: usize,
    /// The share by which they usually take longer than the others.
    pub surplus: f64,
}

impl Pace {
    /// Takes durations in the order of time, since neighbours may be correlated.
    pub fn of(durations_ns: &[Nanos]) -> Self {
        let mean_ns = mean(durations_ns.iter().copied());
        let noise = long_run_margin(durations_ns) / mean_ns;
        Self { mean_ns, noise, iterations: durations_ns.len() }
    }

    /// The margin of the mean.
    pub fn margin(self) -> f64 {
        self.noise / (self.iterations as f64).sqrt()
    }
}

/// A job's mean iteration time while all jobs of its run are running, which is until `first_end_ns`. It
/// takes the ends of consecutive iterations, and leaves out the first, which holds the start-up.
pub fn pace_beside_all(ends_ns: &[Nanos], first_end_ns: Nanos) -> Option<Nanos> {
    let count = ends_ns.partition_point(|&end_ns| end_ns <= first_end_ns).checked_sub(1)?;
    Some((ends_ns[count] - ends_ns[0]) / count as f64).filter(|&ns| ns > 0.0)
}
