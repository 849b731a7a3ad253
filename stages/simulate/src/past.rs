//! The phases that earlier runs have simulated.
//!
//! A dataset does not record the simulator's flags, which may change the traffic. So a run with the
//! same machine, jobs and placement is trusted only as far as it agrees with the samples.

use std::collections::BTreeMap;

use smart_core::iterations::Finished;
use smart_core::statistics::mean;
use smart_core::{JobId, JobSetup, Setup};
use smart_ingest::RunnableCase;

use crate::paces::{Measured, Paces};
use crate::sample::{Phase, Sample, Track};

/// The least margin of a pace from a run that shares no measured phase with the samples.
const UNCHECKED: f64 = 0.03;
/// Paces that differ by more than so many margins are those of different traffic.
const DISAGREEING: f64 = 2.0;
/// A pace was not steady if its margin is so many times that of independent iterations.
const UNSTEADY: f64 = 2.5;
/// About how many standard deviations a margin is.
const MARGIN_DEVIATIONS: f64 = 1.8;
/// Marks are written to a millionth of a nanosecond.
const SAME_NS: f64 = 1e-3;

/// An earlier run, in which nothing was skipped and the background kept its rates.
pub struct PastRun {
    /// Its name.
    pub name: String,
    /// Its machine and its jobs.
    pub setup: Setup,
    /// Each job's iterations.
    pub jobs: BTreeMap<JobId, Vec<Finished>>,
}

/// An earlier run whose jobs are all among those of the case.
pub(crate) struct Reference {
    pub(crate) name: String,
    /// With the jobs' numbers in the case.
    sample: Sample,
    measured: BTreeMap<Phase, Measured>,
}

impl Reference {
    /// None unless the run has the case's machine and background. `empty` has no samples.
    pub(crate) fn of(run: &PastRun, case: &RunnableCase, empty: &Paces<'_>) -> Option<Self> {
        let mut tracks = BTreeMap::new();
        let mut background = 0;
        for theirs in &run.setup.jobs {
            let ours = case.setup.jobs.iter().find(|ours| is_same(ours, theirs))?;
            if theirs.is_synthetic() {
                background += 1;
            } else {
                tracks.insert(ours.job, Track::of(theirs.iterations?, run.jobs.get(&theirs.job)?));
            }
        }
        let is_alike = run.setup.machine == case.setup.machine
            && background == case.background.jobs.len()
            && case.background.schedule.len() == 1
            && !tracks.is_empty();
        let sample = is_alike.then(|| Sample::new(true, tracks, empty.levels.steady_spans()))?;
        let measured = Paces::of(empty.applications, empty.levels, &[&sample]).measured;
        let reference = Self { name: run.name.clone(), sample, measured };
        reference.is_steady().then_some(reference)
    }

    /// A background that followed a schedule shows in iterations that are slow for long stretches.
    fn is_steady(&self) -> bool {
        for window in self.sample.windows() {
            let Some(measured) = self.measured.get(&window.phase) else { continue };
            for (at, numbers) in window.iterations.into_iter().enumerate() {
                let (track, pace) = (&self.sample.jobs[&window.phase.jobs[at]], measured.paces[at]);
                let squares =
                    numbers.map(|it| (track.duration_ns(it) / pace.mean_ns - 1.0).powi(2));
                if pace.noise > UNSTEADY * MARGIN_DEVIATIONS * mean(squares).sqrt() {
                    return false;
                }
            }
        }
        true
    }

    /// Adds its phases to what is known, and says whether any is better known for it.
    pub(crate) fn add_to(&self, paces: &mut Paces<'_>, real: Option<&Sample>) -> bool {
        let floor = match real {
            Some(real) if self.is_same_simulation(real) => Some(0.0),
            _ => self.distance_from(paces),
        };
        let Some(floor) = floor else { return false };
        let mut is_used = false;
        for (phase, measured) in &self.measured {
            let measured = Measured { floor: measured.floor.hypot(floor), ..measured.clone() };
            if paces.best(phase).is_none_or(|best| measured.margin(0) < best.margin(0)) {
                paces.past.insert(phase.clone(), measured);
                is_used = true;
            }
        }
        is_used
    }

    /// Whether the real run has so far had the very same marks.
    fn is_same_simulation(&self, real: &Sample) -> bool {
        if !self.sample.jobs.keys().eq(real.jobs.keys()) {
            return false;
        }
        let cut = self.sample.with_counts(|job| real.jobs[&job].planned);
        cut.jobs.values().zip(real.jobs.values()).all(|(theirs, ours)| {
            let mut pairs = theirs.last_ends_ns.iter().zip(&ours.last_ends_ns).peekable();
            pairs.peek().is_some() && pairs.all(|(a, b)| (a - b).abs() < SAME_NS)
        })
    }

    /// How far its paces may be from the case's, by the phases that both have. None if they disagree.
    fn distance_from(&self, paces: &Paces<'_>) -> Option<f64> {
        let mut closest = None;
        for (phase, theirs) in &self.measured {
            let Some(ours) = paces.measured.get(phase) else { continue };
            let mut farthest = 0.0f64;
            for at in 0..phase.jobs.len() {
                let difference = (theirs.paces[at].mean_ns / ours.paces[at].mean_ns).ln().abs();
                let margin = ours.margin(at).hypot(theirs.margin(at));
                if difference > DISAGREEING * margin {
                    return None;
                }
                farthest = farthest.max(difference.hypot(margin));
            }
            closest = Some(closest.map_or(farthest, |other| farthest.min(other)));
        }
        Some(closest.unwrap_or(UNCHECKED))
    }
}

fn is_same(a: &JobSetup, b: &JobSetup) -> bool {
    let arguments = |job: &JobSetup| job.parameters.get(JobSetup::ARGUMENTS).cloned();
    (&a.workload, a.digest, &a.terminals, arguments(a))
        == (&b.workload, b.digest, &b.terminals, arguments(b))
}
