//! The spans in which a job was slow.

use serde::Serialize;
use smart_core::Nanos;

use crate::baseline::Baseline;
use crate::run::Series;

/// Slow iterations in a row.
#[derive(Clone, Debug, Serialize)]
pub struct Episode {
    /// The first.
    pub first: u32,
    /// The last, which is included.
    pub last: u32,
    /// Their mean over the job's baseline.
    pub slowdown: f64,
    /// What they took beyond the baseline.
    pub lost_ns: Nanos,
    /// The slowest of them.
    pub worst: u32,
    /// Its duration.
    pub worst_ns: Nanos,
    /// When the first began.
    pub start_ns: Nanos,
    /// When the last ended.
    pub end_ns: Nanos,
}

/// A job's slow episodes, by the time that they lost. Iteration 0 holds the start-up, and is in none.
pub(crate) fn episodes(job: &Series, baseline: &Baseline) -> Vec<Episode> {
    let Series { numbers, durations_ns, ends_ns, .. } = job;
    let &Baseline { ns: usual_ns, threshold_ns, .. } = baseline;
    let is_slow = |&at: &usize| numbers[at] > 0 && durations_ns[at] > threshold_ns;
    let slow = Vec::from_iter((0..numbers.len()).filter(is_slow));

    let episode = |span: &[usize]| {
        let (first, last) = (span[0], span[span.len() - 1]);
        let sum_ns: Nanos = durations_ns[first..=last].iter().sum();
        let expected_ns = usual_ns * span.len() as f64;
        let longer = |a: usize, b: usize| if durations_ns[b] > durations_ns[a] { b } else { a };
        let worst = (first..=last).fold(first, longer);
        Episode {
            first: numbers[first],
            last: numbers[last],
            slowdown: sum_ns / expected_ns,
            lost_ns: sum_ns - expected_ns,
            worst: numbers[worst],
            worst_ns: durations_ns[worst],
            start_ns: ends_ns[first] - durations_ns[first],
            end_ns: ends_ns[last],
        }
    };
    let mut all = Vec::from_iter(slow.chunk_by(|&a, &b| numbers[a] + 1 == numbers[b]).map(episode));
    all.sort_by(|a, b| b.lost_ns.total_cmp(&a.lost_ns));
    all
}
