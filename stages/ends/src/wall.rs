//! How long a run still needs by the clock on the wall.
//!
//! A simulator's time goes into packets. So the time since its marks began is divided by the packets
//! that the jobs have sent, and multiplied by those that they are still to send.

use std::path::Path;

use serde::Serialize;
use smart_core::{JobSetup, Nanos, Setup};
use smart_ingest::{Background, Run, packets_of_iteration};

use crate::status::{JobStatus, Status};

/// Slurm's limit leaves this much room for the estimate's error and for a slower node.
const ROOM: f64 = 1.25;
/// Marks that appeared within less time, or at more bytes a second, were copied and not simulated.
const LEAST_S: f64 = 0.1;
const MOST_BYTES_PER_S: f64 = 5e6;
const USUAL_PACKET_BYTES: f64 = 4096.0;

/// The wall-clock time of a run. All are none where its files or its jobs' plans do not tell.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct WallClock {
    /// The time from its start to its newest mark.
    pub wall_seconds: Option<f64>,
    /// The time from then to its end.
    pub wall_seconds_left: Option<f64>,
    /// A limit for the whole run, as Slurm's `--time` takes it.
    pub slurm_time: Option<String>,
}

impl WallClock {
    /// `setup` is that of a run which skips no iterations.
    pub(crate) fn of(run: &Run, setup: &Setup, status: &Status) -> Option<Self> {
        let end_ns = status.jobs.iter().try_fold(0.0, |last, job| Some(end_ns(job)?.max(last)))?;
        let (so_far_s, left_s) = match status.is_simulated {
            false => (status.now_ns / 1e9, (end_ns - status.now_ns).max(0.0) / 1e9),
            true => {
                let so_far_s = seconds_of_writing(run)?;
                let [done, left] = packets(run, setup, status, end_ns)?;
                (so_far_s, so_far_s * left / done)
            }
        };
        left_s.is_finite().then(|| Self {
            wall_seconds: Some(so_far_s),
            wall_seconds_left: Some(left_s),
            slurm_time: Some(slurm_time(ROOM * (so_far_s + left_s))),
        })
    }
}

/// A job's end, or the middle of its bounds.
fn end_ns(job: &JobStatus) -> Option<Nanos> {
    job.end_ns.or_else(|| Some((job.low_ns? * job.high_ns?).sqrt()))
}

/// The time from when the simulator made its files of marks to when it last wrote one.
fn seconds_of_writing(run: &Run) -> Option<f64> {
    let (mut seconds, mut bytes) = (0.0f64, 0.0);
    for marks in &run.marks {
        let path = Path::new(&run.source).join(&marks.file.name);
        let (file, folder) = (path.metadata().ok()?, path.parent()?);
        // Many file systems keep no time of birth, but nothing changes this folder after the start.
        let start = match folder.ends_with("iteration-logs") {
            true => folder.metadata().ok()?.modified(),
            false => file.created(),
        };
        let written = file.modified().ok()?.duration_since(start.ok()?).unwrap_or_default();
        seconds = seconds.max(written.as_secs_f64());
        bytes += file.len() as f64;
    }
    (seconds >= LEAST_S && bytes / seconds <= MOST_BYTES_PER_S).then_some(seconds)
}

/// The packets that the run has sent, and those that it is still to send before `last_ns`.
fn packets(run: &Run, setup: &Setup, status: &Status, last_ns: Nanos) -> Option<[f64; 2]> {
    let packet_bytes = setup.number("packet_size").unwrap_or(USUAL_PACKET_BYTES);
    let now_ns = status.now_ns;
    let (mut known, mut known_ranks) = ([0.0; 2], 0.0);
    let mut unknown_rank_ns = [0.0; 2];
    for job in &status.jobs {
        let line = setup.job(job.job);
        let ranks = line.map_or(1.0, |line| line.ranks as f64);
        if let Some(each) = line.and_then(|line| packets_of_iteration(line, packet_bytes)) {
            known[0] += each * f64::from(job.done);
            known[1] += each * f64::from(job.planned? - job.done);
            known_ranks += ranks;
        } else {
            unknown_rank_ns[0] += ranks * end_ns(job)?.min(now_ns);
            unknown_rank_ns[1] += ranks * (end_ns(job)? - now_ns).max(0.0);
        }
    }
    if known[0] == 0.0 {
        return Some(unknown_rank_ns);
    }

    // The ranks of other skeletons are taken to send as much as those of the known ones.
    let per_rank_ns = known[0] / known_ranks / now_ns;
    let background = Background::in_folder(setup, Path::new(&run.source)).ok();
    let spans = [(0.0, now_ns), (now_ns, last_ns.max(now_ns))];
    Some([0, 1].map(|at| {
        let synthetic = background.as_ref().map_or(0.0, |it| messages(it, &setup.jobs, spans[at]));
        known[at] + per_rank_ns * unknown_rank_ns[at] + synthetic
    }))
}

/// The messages of the background within a time. Most fit into one packet.
fn messages(background: &Background, jobs: &[JobSetup], (from_ns, to_ns): (Nanos, Nanos)) -> f64 {
    let mut count = 0.0;
    for (at, rates) in background.schedule.iter().enumerate() {
        let until_ns =
            background.schedule.get(at + 1).map_or(to_ns, |next| next.from_ns.min(to_ns));
        let length_ns = (until_ns - rates.from_ns.max(from_ns)).max(0.0);
        for (index, job) in background.jobs.iter().enumerate() {
            let at_a_time = jobs[job.index()].ranks as f64 * background.messages[index];
            count += at_a_time * length_ns / rates.intervals_ns[index];
        }
    }
    count
}

/// Days, hours and whole minutes, rounded up.
fn slurm_time(seconds: f64) -> String {
    let minutes = (seconds / 60.0).ceil().max(1.0) as u64;
    format!("{}-{:02}:{:02}:00", minutes / 1440, minutes / 60 % 24, minutes % 60)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_limit_is_rounded_up_to_a_minute() {
        let limits = [0.0, 61.0, 90_000.0].map(super::slurm_time);
        assert_eq!(limits, ["0-00:01:00", "0-00:02:00", "1-01:00:00"]);
    }
}
