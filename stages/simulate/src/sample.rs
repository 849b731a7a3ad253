//! What one simulation has shown, and the record of it that later calls read.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use smart_core::iterations::Finished;
use smart_core::statistics::mean;
use smart_core::{Error, JobId, Nanos};
use smart_dataset::Store;

use crate::levels::{NEVER_NS, Span};

const RECORD: &str = "sample.json";
const FORMAT_VERSION: u32 = 1;
/// Beside a job that is so many times slower, iterations count only within that job's whole ones.
pub(crate) const MUCH_SLOWER: usize = 3;

/// The applications that run, and the level of the background.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Phase {
    pub(crate) jobs: Vec<JobId>,
    pub(crate) level: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sample {
    format_version: u32,
    /// Whether it is the case itself, with its own seeds and schedule.
    pub(crate) is_real: bool,
    pub(crate) jobs: BTreeMap<JobId, Track>,
    pub(crate) spans: Vec<Span>,
    pub(crate) cost: Cost,
}

/// One application's way through a sample.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Track {
    pub(crate) planned: u32,
    /// By iteration, when its ranks finished it on average.
    pub(crate) ends_ns: Vec<Nanos>,
    /// By iteration, when the last of them did.
    pub(crate) last_ends_ns: Vec<Nanos>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Cost {
    pub(crate) cpu_s: f64,
    pub(crate) wall_s: f64,
}

/// The iterations of a sample that show the paces of one phase.
pub(crate) struct Window {
    pub(crate) phase: Phase,
    /// In the order of the phase's jobs.
    pub(crate) iterations: Vec<Range<usize>>,
    /// The bounds of the cycles that the traffic goes through: the replayed pieces, or else the slowest
    /// job's iterations.
    pub(crate) cycles_ns: Vec<Nanos>,
}

impl Track {
    pub(crate) fn of(planned: u32, finished: &[Finished]) -> Self {
        let mut track = Self { planned, ..Self::default() };
        for iteration in finished {
            track.ends_ns.push(mean(iteration.ends_ns.iter().copied()));
            track.last_ends_ns.push(iteration.end_ns());
        }
        track
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.ends_ns.len() >= self.planned as usize
    }

    pub(crate) fn clock_ns(&self) -> Nanos {
        self.ends_ns.last().copied().unwrap_or(0.0)
    }

    pub(crate) fn duration_ns(&self, iteration: usize) -> Nanos {
        self.ends_ns[iteration] - self.start_ns(iteration)
    }

    /// The mean of the iterations that overlap a time which the track has passed.
    pub(crate) fn pace_ns(&self, time_ns: &Range<Nanos>) -> Nanos {
        let [first, last] =
            [time_ns.start, time_ns.end].map(|ns| self.done_by(ns).min(self.ends_ns.len() - 1));
        (self.ends_ns[last] - self.start_ns(first)) / (last + 1 - first) as f64
    }

    fn start_ns(&self, iteration: usize) -> Nanos {
        iteration.checked_sub(1).map_or(0.0, |before| self.ends_ns[before])
    }

    pub(crate) fn done_by(&self, time_ns: Nanos) -> usize {
        self.ends_ns.partition_point(|&end_ns| end_ns <= time_ns)
    }

    /// The iterations that it had done at a time, with the share of the one that it was in. None if it
    /// has not finished that one.
    pub(crate) fn progress(&self, time_ns: Nanos) -> Option<f64> {
        let at = self.ends_ns.partition_point(|&end_ns| end_ns < time_ns);
        let left_ns = self.ends_ns.get(at)? - time_ns;
        Some((at + 1) as f64 - left_ns / self.duration_ns(at))
    }

    /// The iterations that lie wholly within a time, but for iteration 0, which holds the start-up.
    fn within(&self, time_ns: &Range<Nanos>) -> Range<usize> {
        let first = self.ends_ns.partition_point(|&end_ns| end_ns < time_ns.start) + 1;
        first..self.done_by(time_ns.end).max(first)
    }
}

impl Sample {
    pub(crate) fn new(is_real: bool, jobs: BTreeMap<JobId, Track>, spans: Vec<Span>) -> Self {
        Self { format_version: FORMAT_VERSION, is_real, jobs, spans, cost: Cost::default() }
    }

    /// The samples that earlier calls have left in the folders of a case.
    pub(crate) fn read_all(case: &Store) -> Result<Vec<Self>, Error> {
        let mut samples = Vec::new();
        for folder in case.folders()? {
            if folder.has(RECORD)? {
                match folder.get_versioned(RECORD, FORMAT_VERSION) {
                    Ok(sample) => samples.push(sample),
                    Err(error) if error.is_bad_input() => log::warn!("{error}; it is not used"),
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(samples)
    }

    pub(crate) fn write(&self, folder: &Store) -> Result<(), Error> {
        folder.put_sealed(RECORD, self)
    }

    pub(crate) fn discard(folder: &Store) -> Result<(), Error> {
        folder.remove_sealed(RECORD)
    }

    /// The time up to which every job's iterations are known.
    pub(crate) fn reach_ns(&self) -> Nanos {
        let running = self.jobs.values().filter(|track| !track.has_ended());
        running.map(Track::clock_ns).fold(NEVER_NS, f64::min)
    }

    /// The time of its newest iteration.
    pub(crate) fn clock_ns(&self) -> Nanos {
        self.jobs.values().map(Track::clock_ns).fold(0.0, f64::max)
    }

    /// The span that it has come to, and the phase of that. None between spans and after them.
    pub(crate) fn present(&self) -> Option<(&Span, Phase)> {
        let now_ns = self.clock_ns();
        let span = self.spans.iter().find(|span| now_ns < span.time_ns.end)?;
        let running = self.jobs.iter().filter(|(_, track)| !track.has_ended());
        let phase = Phase { jobs: running.map(|(&job, _)| job).collect(), level: span.level };
        (span.time_ns.start <= now_ns || !self.is_real).then_some((span, phase))
    }

    /// The real run as it would be with other counts: the same, until a job reaches the lower of its two.
    pub(crate) fn with_counts(&self, planned: impl Fn(JobId) -> u32) -> Self {
        let mut same_ns = NEVER_NS;
        for (&job, track) in self.jobs.iter().filter(|(job, track)| track.planned != planned(**job))
        {
            let last = track.planned.min(planned(job)) as usize - 1;
            same_ns = same_ns.min(track.ends_ns.get(last).copied().unwrap_or(NEVER_NS));
        }
        let mut cut = self.clone();
        for (&job, track) in &mut cut.jobs {
            let done = track.done_by(same_ns);
            track.planned = planned(job);
            track.ends_ns.truncate(done);
            track.last_ends_ns.truncate(done);
        }
        cut
    }

    pub(crate) fn windows(&self) -> Vec<Window> {
        let mut windows = Vec::new();
        let mut running = Vec::from_iter(&self.jobs);
        let mut from_ns = 0.0;
        while !running.is_empty() {
            let ended = running.iter().filter(|(_, track)| track.has_ended());
            let to_ns = ended.map(|(_, track)| track.clock_ns()).fold(NEVER_NS, f64::min);
            let tracks = Vec::from_iter(running.iter().map(|&(_, track)| track));
            for span in &self.spans {
                let time_ns = span.time_ns.start.max(from_ns)..span.time_ns.end.min(to_ns);
                let (iterations, cycles_ns) = match span.cuts_ns[..] {
                    [] => in_steady_time(&tracks, &time_ns),
                    _ => in_whole_pieces(&tracks, &span.cuts_ns, &time_ns),
                };
                if iterations.iter().all(|iterations| !iterations.is_empty()) {
                    let jobs = running.iter().map(|&(&job, _)| job).collect();
                    let phase = Phase { jobs, level: span.level };
                    windows.push(Window { phase, iterations, cycles_ns });
                }
            }
            if to_ns == NEVER_NS {
                break;
            }
            running.retain(|(_, track)| !track.has_ended() || track.clock_ns() > to_ns);
            from_ns = to_ns;
        }
        windows
    }
}

/// Each job's iterations within a time, and the bounds of the slowest job's. That job's traffic changes
/// in the course of one of its iterations, so much faster jobs must see all of that.
fn in_steady_time(tracks: &[&Track], time_ns: &Range<Nanos>) -> (Vec<Range<usize>>, Vec<Nanos>) {
    let mut all = Vec::from_iter(tracks.iter().map(|track| track.within(time_ns)));
    let slowest = all.iter().zip(tracks).min_by_key(|(iterations, _)| iterations.len());
    let Some((slow, track)) = slowest.filter(|(slow, _)| !slow.is_empty()) else {
        return (all, Vec::new());
    };
    let (count, cycles_ns) = (slow.len(), track.ends_ns[slow.start - 1..slow.end].to_vec());
    for (iterations, track) in all.iter_mut().zip(tracks) {
        if iterations.len() >= MUCH_SLOWER * count {
            *iterations = track.within(&(cycles_ns[0]..cycles_ns[count]));
        }
    }
    (all, cycles_ns)
}

/// Each job's iterations that end in the whole pieces of a time, and the bounds of those pieces.
fn in_whole_pieces(
    tracks: &[&Track],
    cuts_ns: &[Nanos],
    time_ns: &Range<Nanos>,
) -> (Vec<Range<usize>>, Vec<Nanos>) {
    let first_ends = tracks.iter().map(|track| track.ends_ns.first().copied().unwrap_or(NEVER_NS));
    let from_ns = first_ends.fold(time_ns.start, f64::max);
    let to_ns = tracks.iter().map(|track| track.clock_ns()).fold(time_ns.end, f64::min);
    let inside =
        Vec::from_iter(cuts_ns.iter().copied().filter(|ns| (from_ns..=to_ns).contains(ns)));
    let [first_ns, .., last_ns] = inside[..] else { return (vec![0..0; tracks.len()], inside) };
    let iterations = tracks.iter().map(|track| track.done_by(first_ns)..track.done_by(last_ns));
    (iterations.collect(), inside)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each job is its pace, the iterations that it has done, and those that it is to do.
    fn sample(jobs: &[(Nanos, u32, u32)]) -> Sample {
        let mut tracks = BTreeMap::new();
        for (job, &(pace_ns, done, planned)) in (0..).zip(jobs) {
            let ends_ns = Vec::from_iter((1..=done).map(|count| f64::from(count) * pace_ns));
            tracks.insert(JobId(job), Track { planned, last_ends_ns: ends_ns.clone(), ends_ns });
        }
        Sample::new(true, tracks, vec![Span { time_ns: 0.0..NEVER_NS, level: 0, cuts_ns: vec![] }])
    }

    #[test]
    fn windows_leave_out_the_start_up_and_keep_to_a_slow_jobs_whole_iterations() {
        let windows = sample(&[(1.0, 47, 100), (10.0, 4, 100)]).windows();
        assert_eq!(Vec::from_iter(windows.iter().map(|it| &it.iterations)), [&[10..40, 1..4]]);

        let windows = sample(&[(2.0, 10, 100), (3.0, 3, 3)]).windows();
        assert_eq!(windows[0].iterations, [1..4, 1..3]);
        assert_eq!(
            (&windows[1].phase.jobs[..], &windows[1].iterations[0]),
            (&[JobId(0)][..], &(5..10))
        );
    }

    #[test]
    fn the_real_run_holds_for_other_counts_until_one_of_them_is_reached() {
        let real = sample(&[(2.0, 10, 100), (3.0, 3, 3)]);
        let done = |counts: [u32; 2]| {
            let cut = real.with_counts(|job| counts[job.index()]);
            Vec::from_iter(cut.jobs.values().map(|track| track.ends_ns.len()))
        };
        assert_eq!(done([1000, 3]), [10, 3]);
        assert_eq!(done([100, 30]), [4, 3]);
        assert_eq!(done([2, 3]), [2, 1]);
    }
}
