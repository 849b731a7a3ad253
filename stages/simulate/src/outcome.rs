//! The answer: the ends, the timeline, and what they cost.

use std::time::Duration;

use serde::Serialize;
use smart_core::{JobId, NANOS_PER_MILLI, Nanos};
use smart_ingest::{RunnableCase, SILENT_NS};

use crate::driver::Knowledge;
use crate::forecast::Forecast;
use crate::sample::{Phase, Sample};

/// An end that no mark gives is known to within this share of an iteration.
const UNMARKED_SHARE: f64 = 0.05;

/// When a case's jobs will end.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    /// Its applications.
    pub jobs: Vec<JobEnd>,
    /// Its timeline, from 0 to the last end.
    pub phases: Vec<TimelinePhase>,
    /// Whether the case was simulated to its end, so that the ends are exact.
    pub in_full: bool,
    /// How many samples this call simulated.
    pub samples: usize,
    /// How many it took over from earlier calls.
    pub kept_samples: usize,
    /// The simulated time in this call's samples.
    pub simulated_ns: Nanos,
    /// The CPU time that they took on this machine.
    pub simulator_cpu_s: f64,
    /// How long this call took.
    pub wall_s: f64,
    /// About how much CPU time the full run would take on this machine.
    pub full_cpu_s: f64,
    /// About how long it would take.
    pub full_wall_s: f64,
    /// The earlier runs whose paces were used.
    pub lent_by: Vec<String>,
    /// What else the user should know, in sentences.
    pub notes: Vec<String>,
}

/// One application's end.
#[derive(Clone, Debug, Serialize)]
pub struct JobEnd {
    /// Its number.
    pub job: JobId,
    /// Its name.
    pub workload: String,
    /// The iterations that it is to do.
    pub planned: u32,
    /// When its last rank ends.
    pub end_ns: Nanos,
    /// The lower bound of the 90 % interval.
    pub low_ns: Nanos,
    /// The upper bound.
    pub high_ns: Nanos,
}

/// A span of time in which the same jobs run beside the same background.
#[derive(Clone, Debug, Serialize)]
pub struct TimelinePhase {
    /// When it begins.
    pub from_ns: Nanos,
    /// When it ends.
    pub to_ns: Nanos,
    /// The applications that run.
    pub jobs: Vec<JobId>,
    /// Their mean iteration times.
    pub paces_ns: Vec<Nanos>,
    /// Whether those were simulated. If not, the phase is too short to matter, and they are guessed.
    pub measured: bool,
    /// By background job, the time between two messages as the phase begins; none while it is silent.
    pub background_intervals_ns: Vec<Option<Nanos>>,
}

impl Outcome {
    /// `new` are this call's samples.
    pub(crate) fn of(
        case: &RunnableCase,
        knowledge: &Knowledge<'_>,
        new: &[Sample],
        kept_samples: usize,
        wall: Duration,
    ) -> Self {
        let (real, forecast) = knowledge
            .real
            .as_ref()
            .zip(knowledge.forecast.as_ref())
            .expect("sampling ends with both");
        let jobs = ends(case, forecast);
        let phases = timeline(&jobs, knowledge, real);
        let mut outcome = Self {
            in_full: forecast.phases.is_empty(),
            samples: new.len(),
            kept_samples,
            simulated_ns: new.iter().fold(0.0, |sum, sample| sum + sample.clock_ns()),
            simulator_cpu_s: new.iter().fold(0.0, |sum, sample| sum + sample.cost.cpu_s),
            wall_s: wall.as_secs_f64(),
            full_cpu_s: real.cost.cpu_s,
            full_wall_s: real.cost.wall_s,
            lent_by: knowledge.lent_by.clone(),
            notes: Vec::new(),
            jobs,
            phases,
        };
        for ahead in &forecast.phases {
            let cost = knowledge.paces.cost(&ahead.phase, ahead.duration_ns);
            outcome.full_cpu_s += cost.cpu_s;
            outcome.full_wall_s += cost.wall_s;
        }
        if outcome.end_ns() > case.end_ns {
            outcome.notes.push(format!(
                "The command as it is would stop the simulation at {:.3} ms, before that; raise its --end.",
                case.end_ns / NANOS_PER_MILLI
            ));
        }
        outcome
    }

    /// When the last job ends.
    pub fn end_ns(&self) -> Nanos {
        self.jobs.iter().map(|job| job.end_ns).fold(0.0, f64::max)
    }

    /// The answer and its cost, in sentences.
    pub fn sentences(&self) -> [String; 2] {
        let end_ms = self.end_ns() / NANOS_PER_MILLI;
        let widest = self.jobs.iter().map(|job| job.high_ns / job.end_ns - 1.0).fold(0.0, f64::max);
        let answer = match self.in_full {
            true => format!("The case was simulated in full, and ends at {end_ms:.3} ms."),
            false => format!(
                "The case will end at about {end_ms:.3} ms of simulated time. Each job's end is known to \
                 within {:.2} %.",
                100.0 * widest
            ),
        };
        let spent = match self.samples {
            0 => "Earlier calls had simulated all that this takes.".to_owned(),
            _ => format!(
                "Simulating {:.3} ms took {}, and {} of CPU time.",
                self.simulated_ns / NANOS_PER_MILLI,
                smart_core::spelt_seconds(self.wall_s),
                smart_core::spelt_seconds(self.simulator_cpu_s)
            ),
        };
        let [wall, cpu] = [self.full_wall_s, self.full_cpu_s].map(smart_core::spelt_seconds);
        let full = format!(" The full run would take about {wall}, and {cpu} of CPU time.");
        [answer, if self.in_full { spent } else { spent + &full }]
    }
}

fn ends(case: &RunnableCase, forecast: &Forecast) -> Vec<JobEnd> {
    let mut jobs = Vec::new();
    for (index, application) in case.applications.iter().enumerate() {
        let (end_ns, mut margin_ns) = (forecast.ends_ns[index], forecast.margin(index).ns());
        if !application.marks_its_end && !forecast.phases.is_empty() {
            margin_ns = margin_ns.max(UNMARKED_SHARE * end_ns / f64::from(application.planned));
        }
        jobs.push(JobEnd {
            job: application.job,
            workload: application.workload.clone(),
            planned: application.planned,
            end_ns,
            low_ns: end_ns - margin_ns,
            high_ns: end_ns + margin_ns,
        });
    }
    jobs
}

fn timeline(ends: &[JobEnd], knowledge: &Knowledge<'_>, real: &Sample) -> Vec<TimelinePhase> {
    let paces = &knowledge.paces;
    let mut phases = Vec::new();
    let mut from_ns = 0.0;
    loop {
        let running = || ends.iter().filter(move |job| job.end_ns > from_ns);
        let Some(first_ns) = running().map(|job| job.end_ns).reduce(f64::min) else {
            return phases;
        };
        let piece = paces.levels.at(from_ns);
        let to_ns = first_ns.min(piece.time_ns.end);
        let phase = Phase { jobs: running().map(|job| job.job).collect(), level: piece.level };

        let is_simulated = to_ns <= real.reach_ns();
        let mut paces_ns = paces.paces_ns(&phase).unwrap_or_default();
        for (job, pace_ns) in phase.jobs.iter().zip(&mut paces_ns).filter(|_| is_simulated) {
            *pace_ns = real.jobs[job].pace_ns(&(from_ns..to_ns));
        }
        let intervals_ns = paces.levels.intervals_ns(piece).iter();
        phases.push(TimelinePhase {
            from_ns,
            to_ns,
            measured: is_simulated || paces.best(&phase).is_some(),
            jobs: phase.jobs,
            paces_ns,
            background_intervals_ns: intervals_ns
                .map(|&ns| (ns < SILENT_NS).then_some(ns))
                .collect(),
        });
        from_ns = to_ns;
    }
}
