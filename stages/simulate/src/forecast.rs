//! The jobs' ends by the paces that are known, and how much each phase leaves them in doubt.

use std::collections::BTreeMap;

use smart_core::Nanos;
use smart_forecast::ends::{Position, Roll};

use crate::paces::{LUCK, Measured, Paces};
use crate::sample::{Phase, Sample};

/// A pace that has not been measured may differ from its guess by this factor.
const UNKNOWN_FACTOR: f64 = 3.0;
/// The margin that the least sample of a phase is expected to leave, before it has been taken.
const EXPECTED_MARGIN: f64 = 0.015;
/// The change of a pace by which its effect on the ends is found.
const NUDGE: f64 = 1e-3;

/// All vectors by job are in the order of the case's applications.
pub(crate) struct Forecast {
    pub(crate) ends_ns: Vec<Nanos>,
    /// The phases that lie ahead.
    pub(crate) phases: Vec<Influence>,
}

/// One phase's part in the ends.
pub(crate) struct Influence {
    pub(crate) phase: Phase,
    /// The paces of its jobs.
    pub(crate) paces_ns: Vec<Nanos>,
    /// How long it lasts in all.
    pub(crate) duration_ns: Nanos,
    /// How much of it the samples have measured, or 0.
    pub(crate) sampled_ns: Nanos,
    /// How much it takes to measure it.
    pub(crate) least_ns: Nanos,
    /// By job.
    doubts: Vec<Doubt>,
}

/// What one phase adds to the squared margin of one end.
#[derive(Clone, Copy, Default)]
struct Doubt {
    /// From the noise in the samples that there are, or else in the least sample. It falls with their length.
    noise: f64,
    /// From the floor of their margins. It falls with the square of their length.
    luck: f64,
    /// What earlier runs leave, if they have measured the phase.
    past: Option<f64>,
    /// From the noise in the iterations of the real run, which no sample can foretell.
    chance: f64,
    /// If nothing has measured the phase, how far its guess may put the end off. It is not squared.
    guess_ns: Nanos,
}

/// The parts of one end's margin.
#[derive(Clone, Copy, Default)]
pub(crate) struct Margin {
    squares: f64,
    chance: f64,
    /// Guesses err on the same side, so they add up as they are.
    guesses_ns: Nanos,
}

impl Margin {
    /// Adds another, or takes it away for a `sign` of -1.
    pub(crate) fn add(&mut self, other: Self, sign: f64) {
        self.squares += sign * other.squares;
        self.chance += sign * other.chance;
        self.guesses_ns += sign * other.guesses_ns;
    }

    /// Half of the 90 % interval.
    pub(crate) fn ns(self) -> Nanos {
        self.of_paces_ns().hypot(self.chance.max(0.0).sqrt())
    }

    /// The part that sampling can lower.
    pub(crate) fn of_paces_ns(self) -> Nanos {
        self.squares.max(0.0).sqrt().hypot(self.guesses_ns)
    }
}

impl Influence {
    /// Its part in a job's margin once `span_ns` of it have been sampled.
    pub(crate) fn margin(&self, job: usize, span_ns: Nanos) -> Margin {
        let Doubt { noise, luck, past, chance, guess_ns } = self.doubts[job];
        let basis_ns = if self.sampled_ns > 0.0 { self.sampled_ns } else { self.least_ns };
        let own = (span_ns >= basis_ns).then(|| {
            let share = basis_ns / span_ns;
            noise * share + luck * share * share
        });
        match own.into_iter().chain(past).reduce(f64::min) {
            Some(squares) => Margin { squares, chance, guesses_ns: 0.0 },
            None => Margin { squares: 0.0, chance, guesses_ns: guess_ns },
        }
    }
}

/// Where a roll begins.
struct Start {
    roll: Roll,
    now_ns: Nanos,
    /// By job, its end if the real run has shown that.
    ends_ns: Vec<Option<Nanos>>,
}

/// Rolls jobs forward through the phases, of which it remembers the paces.
struct Roller<'a> {
    paces: &'a Paces<'a>,
    start: Start,
    paces_ns: BTreeMap<Phase, Vec<Nanos>>,
}

impl Forecast {
    /// Rolls the jobs on from where the `real` run stands, or else from time 0. None while a job has
    /// no pace at all, or has iterations left that are not alike.
    pub(crate) fn of(paces: &Paces<'_>, real: Option<&Sample>) -> Option<Self> {
        let mut roller =
            Roller { paces, start: Start::of(paces, real)?, paces_ns: BTreeMap::new() };
        let mut durations_ns = BTreeMap::new();
        let ends_ns = roller.ends_ns(None, Some(&mut durations_ns))?;
        let mut phases = Vec::new();
        for (phase, duration_ns) in durations_ns {
            phases.push(roller.influence(phase, duration_ns, &ends_ns)?);
        }
        Some(Self { ends_ns, phases })
    }

    pub(crate) fn margin(&self, job: usize) -> Margin {
        let mut margin = Margin::default();
        for influence in &self.phases {
            margin.add(influence.margin(job, influence.sampled_ns), 1.0);
        }
        margin
    }

    /// The seconds that the simulator would need for the phases that lie ahead.
    pub(crate) fn wall_s(&self, paces: &Paces<'_>) -> f64 {
        self.phases.iter().map(|it| paces.cost(&it.phase, it.duration_ns).wall_s).sum()
    }
}

impl Start {
    fn of(paces: &Paces<'_>, real: Option<&Sample>) -> Option<Self> {
        let now_ns = real.map_or(0.0, Sample::reach_ns);
        let mut start = Self { roll: Roll { running: Vec::new() }, now_ns, ends_ns: Vec::new() };
        for (index, application) in paces.applications.iter().enumerate() {
            let mut position = Position { index, clock_ns: 0.0, left: application.planned.into() };
            let track = real.map(|real| &real.jobs[&application.job]);
            let ended = track.filter(|track| track.has_ended());
            start.ends_ns.push(ended.and_then(|track| track.last_ends_ns.last().copied()));
            if ended.is_some_and(|track| track.clock_ns() <= now_ns) {
                continue;
            }
            if application.is_growing {
                return None;
            }
            // Each job starts at its first mark from now on, so that none goes back to an earlier phase.
            if let Some(track) = track.filter(|_| now_ns > 0.0) {
                let newest = track.ends_ns.partition_point(|&end_ns| end_ns < now_ns);
                position.clock_ns = track.last_ends_ns[newest];
                position.left -= (newest + 1) as f64;
            }
            start.roll.running.push(position);
        }
        Some(start)
    }
}

impl Roller<'_> {
    /// The jobs' ends. `changed` gives a phase other paces, and `durations_ns` gets each phase's length.
    fn ends_ns(
        &mut self,
        changed: Option<(&Phase, &[Nanos])>,
        mut durations_ns: Option<&mut BTreeMap<Phase, Nanos>>,
    ) -> Option<Vec<Nanos>> {
        let applications = self.paces.applications;
        let (mut roll, mut now_ns) = (self.start.roll.clone(), self.start.now_ns);
        let mut ends_ns = self.start.ends_ns.clone();
        let mut by_job_ns = vec![0.0; applications.len()];
        while !roll.running.is_empty() {
            let piece = self.paces.levels.at(now_ns);
            let jobs = roll.running.iter().map(|job| applications[job.index].job).collect();
            let phase = Phase { jobs, level: piece.level };
            if !self.paces_ns.contains_key(&phase) {
                self.paces_ns.insert(phase.clone(), self.paces.paces_ns(&phase)?);
            }
            let paces_ns =
                changed.filter(|it| *it.0 == phase).map_or(&*self.paces_ns[&phase], |it| it.1);
            for (job, &pace_ns) in roll.running.iter().zip(paces_ns) {
                by_job_ns[job.index] = pace_ns;
            }

            let (to_ns, ended) = roll.advance(piece.time_ns.end, |job| by_job_ns[job]);
            if let Some(job) = ended {
                ends_ns[job].get_or_insert(to_ns);
            }
            if let Some(all) = durations_ns.as_mut().filter(|_| to_ns > now_ns) {
                *all.entry(phase).or_default() += to_ns - now_ns;
            }
            now_ns = to_ns;
        }
        ends_ns.into_iter().collect()
    }

    /// A sensitivity analysis: each pace moves in turn, and the effects add in quadrature.
    fn influence(
        &mut self,
        phase: Phase,
        duration_ns: Nanos,
        ends_ns: &[Nanos],
    ) -> Option<Influence> {
        let paces_ns = self.paces_ns[&phase].clone();
        let least_ns = self.paces.least_span_ns(&phase, &paces_ns);
        let (own, past) = (self.paces.measured.get(&phase), self.paces.past.get(&phase));
        let fastest_ns = paces_ns.iter().copied().fold(f64::INFINITY, f64::min);
        let mut doubts = vec![Doubt::default(); ends_ns.len()];
        for (at, pace_ns) in paces_ns.iter().enumerate() {
            let mut nudged_ns = paces_ns.clone();
            nudged_ns[at] *= 1.0 + NUDGE;
            let moved_ns = self.ends_ns(Some((&phase, &nudged_ns)), None)?;
            let noise = self.paces.best(&phase).map_or(0.0, |best| best.paces[at].noise);
            for (job, doubt) in doubts.iter_mut().enumerate() {
                let square =
                    |margin: f64| (margin * (moved_ns[job] - ends_ns[job]) / NUDGE).powi(2);
                doubt.noise += square(own.map_or(EXPECTED_MARGIN, |own| own.paces[at].margin()));
                doubt.luck += square(own.map_or(LUCK * fastest_ns / least_ns, |own| own.floor));
                doubt.chance += square(noise / (duration_ns / pace_ns).max(1.0).sqrt());
                if let Some(past) = past {
                    *doubt.past.get_or_insert(0.0) += square(past.margin(at));
                }
            }
        }

        if own.or(past).is_none() {
            for factor in [UNKNOWN_FACTOR, UNKNOWN_FACTOR.recip()] {
                let scaled_ns = Vec::from_iter(paces_ns.iter().map(|ns| ns * factor));
                let moved_ns = self.ends_ns(Some((&phase, &scaled_ns)), None)?;
                for (job, doubt) in doubts.iter_mut().enumerate() {
                    doubt.guess_ns = doubt.guess_ns.max((moved_ns[job] - ends_ns[job]).abs());
                }
            }
        }
        let sampled_ns = own.map_or(0.0, |Measured { span_ns, .. }| *span_ns);
        Some(Influence { phase, paces_ns, duration_ns, sampled_ns, least_ns, doubts })
    }
}
