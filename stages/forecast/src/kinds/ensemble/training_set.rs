//! The iterations that a model was trained on.

use serde::{Deserialize, Serialize};
use smart_core::statistics::robust_spread;

use crate::features::Point;
use crate::history::Past;

/// These bound the size of a model, and the time of a fit.
const MAX_JOBS: usize = 32;
const MAX_POINTS: usize = 4096;
const MAX_POINTS_OF_JOB: usize = 1024;
/// The first iterations of a job, which are kept even where the rest is cut.
pub(super) const COLD_START: usize = 64;
/// The iterations by which a simulation is known again.
const OPENING: usize = 4;

/// What an [`Ensemble`](super::Ensemble) knows before it meets a job, as a model stores it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrainingSet {
    /// The usual distance of a level from the centre before it.
    pub(super) spread: f64,
    #[serde(rename = "stretches")]
    pub(super) segments: Vec<Segment>,
}

/// Consecutive iterations of one job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Segment {
    pub(super) opening: Opening,
    pub(super) points: Vec<Point>,
}

/// A job's first levels.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Opening(Vec<f64>);

impl Opening {
    pub(super) fn of(points: &[Point]) -> Self {
        Self(points.iter().take(OPENING).map(|point| point.level).collect())
    }

    /// Whether the two may be one simulation.
    pub(super) fn matches(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(a, b)| (a - b).abs() < 1e-12)
    }
}

/// What one job adds to a [`TrainingSet`].
#[derive(Default, Serialize, Deserialize)]
pub struct Excerpt {
    #[serde(rename = "stretches")]
    segments: Vec<Segment>,
    /// Each level's distance from the centre before it.
    jumps: Vec<f64>,
}

impl Excerpt {
    /// An excerpt of the job at some `place` among `count`, up to the end of its training span.
    pub fn of(job: Past<'_>, place: usize, count: usize) -> Self {
        let step = count.div_ceil(MAX_JOBS);
        if !place.is_multiple_of(step) {
            return Self::default();
        }
        let share = (MAX_POINTS / count.div_ceil(step)).min(MAX_POINTS_OF_JOB);
        job.with_points(|points| {
            let parts = match points.len().checked_sub(share) {
                None | Some(0) => vec![points],
                Some(cut) => vec![&points[..COLD_START], &points[COLD_START + cut..]],
            };
            let segment =
                |part: &[Point]| Segment { opening: Opening::of(points), points: part.to_vec() };
            Self {
                segments: parts.into_iter().filter(|part| !part.is_empty()).map(segment).collect(),
                jumps: points
                    .windows(2)
                    .skip(1)
                    .map(|pair| pair[1].level - pair[0].centre)
                    .collect(),
            }
        })
    }
}

impl TrainingSet {
    /// Gathers the excerpts of some jobs.
    pub fn of(jobs: Vec<Excerpt>) -> Self {
        let spread = robust_spread(jobs.iter().flat_map(|job| &job.jumps).copied());
        Self { spread, segments: jobs.into_iter().flat_map(|job| job.segments).collect() }
    }

    /// Whether a stored one can be computed with.
    pub fn is_valid(&self) -> bool {
        let is_valid = |segment: &Segment| segment.points.iter().all(Point::is_valid);
        self.spread > 0.0 && self.segments.iter().all(is_valid)
    }
}
