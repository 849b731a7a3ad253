//! From the jobs' courses to their ends, with intervals.

use std::ops::Range;

use serde::Serialize;
use smart_core::Nanos;
use smart_core::phases::Phases;

use super::company::{Measured, full_company, phases};
use super::job::Job;
use super::pace::{MEMORY, UncertainPace, since_step};
use super::roll::{Arrival, Runner, roll};
use crate::forecaster::Forecaster;
use crate::iteration::Iteration;
use crate::kinds::Steady;

/// The most jobs of one run. The work grows with the cube of their number.
pub const MAX_JOBS: usize = 256;
/// A pace that has never been seen may differ from the one that has by this factor.
const UNKNOWN_FACTOR: f64 = 3.0;
/// Such a pace matters where it could shorten a time by more than this share.
const UNKNOWN_SHARE: f64 = 0.05;
/// An end that is known to within this share is worth telling in any case.
const NEGLIGIBLE_SHARE: f64 = 0.01;
/// A job that has written no mark for so many of its iterations is silent.
const SILENT_PACES: f64 = 8.0;
/// The iterations that the newest one says anything about.
const HORIZON: usize = 16;

/// Moves the runner at a position to one bound of a doubt: the lower for -1, and the upper for 1.
type Doubt<'a> = &'a dyn Fn(f64, usize, &mut Runner);

/// A time, and the bounds that hold it nine times in ten.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// The best guess.
    pub ns: Nanos,
    /// The lower bound.
    pub low_ns: Nanos,
    /// The upper bound.
    pub high_ns: Nanos,
    /// Whether the best guess is worth little, since a job is to run alone for much of that time at
    /// a pace that nothing has shown. The bounds still hold.
    pub alone_is_unknown: bool,
}

/// What the jobs of a run say of its future, at one moment.
pub struct Outlook<'a> {
    jobs: &'a [Job],
    /// By job; none for one of which nothing is known.
    paces: Vec<Option<Paces>>,
}

/// A job's paces, with what is lent.
struct Paces {
    in_company: UncertainPace,
    company: usize,
    /// None if it has only been seen in company.
    alone: Option<UncertainPace>,
    /// By step, how much longer than usual its next iterations take.
    surplus_ns: Vec<Nanos>,
}

impl<'a> Outlook<'a> {
    /// Measures the jobs' paces.
    pub fn of(jobs: &'a [Job]) -> Self {
        Self::for_job(jobs, None)
    }

    /// The same, where one job alone is asked about. Another matters only if its end is planned.
    pub fn for_job(jobs: &'a [Job], asked: Option<usize>) -> Self {
        let matters =
            |index: usize| asked.is_none_or(|at| at == index) || jobs[index].planned.is_some();
        let phases = phases(jobs);
        let paces =
            (0..jobs.len()).map(|index| matters(index).then(|| Paces::of(jobs, index, &phases))?);
        Self { jobs, paces: paces.collect() }
    }

    /// When the last rank of a job ends. None without a plan, or before anything shows its pace.
    pub fn end(&self, index: usize) -> Option<Estimate> {
        let job = &self.jobs[index];
        let last_mark_ns = job.course.last_mark_ns();
        if job.has_ended() {
            return Some(Estimate::exact(last_mark_ns));
        }
        let left = job.planned.filter(|_| job.course.is_timed())? - job.course.done();
        let surplus_ns = self.surplus_ns(index, job.course.done()..job.planned?);
        let from = |job: &Job| (job.course.clock_ns(), job.course.done());
        let mut end = self.estimate(index, from, 0..left)?;
        // A job without a plan is taken to outlast this one, but it may as well end now.
        if self.jobs.iter().any(|other| other.planned.is_none()) {
            let is_over = |job: &Job| {
                (job.course.clock_ns(), job.planned.map_or(u32::MAX, |_| job.course.done()))
            };
            end.low_ns = end.low_ns.min(self.estimate(index, is_over, 0..left)?.low_ns);
        }

        // It has not ended by the newest mark of any job.
        let now_ns = self.now_ns();
        let start_ns = job.course.clock_ns() + surplus_ns + job.course.usual_lag_ns();
        let mut bounded = end.map(|ns| (start_ns + ns).max(now_ns));
        if self.is_silent(index) {
            bounded.high_ns = bounded.high_ns.max(now_ns + end.high_ns);
        }
        // Near the end, a large share of what remains is little.
        bounded.alone_is_unknown &= bounded.low_ns < (1.0 - NEGLIGIBLE_SHARE) * bounded.ns;
        Some(bounded)
    }

    /// When a job would end if no iteration of any job were skipped. None where none has been.
    ///
    /// A skipped job sends no traffic, so the others run too fast meanwhile. All jobs are therefore
    /// rolled forward again from their start, at the paces that they showed beside each other.
    pub fn end_in_full(&self, index: usize) -> Option<Estimate> {
        if !self.jobs.iter().any(|job| job.course.is_shortened()) {
            return None;
        }
        let job = &self.jobs[index];
        let (start_ns, done) = job.course.start_up();
        let rest = self.estimate(index, |job| job.course.start_up(), 0..job.planned? - done)?;
        Some(rest.map(|ns| start_ns + ns + job.course.usual_lag_ns()))
    }

    /// Whether a job's marks have stopped while others go on. They may lag, or it may be stuck.
    pub fn is_silent(&self, index: usize) -> bool {
        let job = &self.jobs[index];
        let silence_ns = self.now_ns() - job.course.last_mark_ns();
        let is_overdue = |paces: &Paces| silence_ns > SILENT_PACES * paces.in_company.mean_ns;
        !job.has_ended() && self.paces[index].as_ref().is_some_and(is_overdue)
    }

    fn now_ns(&self) -> Nanos {
        self.jobs.iter().map(|job| job.course.last_mark_ns()).fold(0.0, f64::max)
    }

    /// How long some of a job's iterations take together, in a run in which nothing is skipped.
    pub fn sum(&self, index: usize, iterations: Range<u32>) -> Option<Estimate> {
        let surplus_ns = self.surplus_ns(index, iterations.clone());
        let sum = self.estimate(index, |_| (0.0, 0), iterations)?;
        // A forecaster that has gone astray must not make time stand still.
        Some(sum.map(|ns| (ns + surplus_ns).max(ns / UNKNOWN_FACTOR)))
    }

    fn surplus_ns(&self, index: usize, iterations: Range<u32>) -> Nanos {
        let steps = self.paces[index].iter().flat_map(|paces| &paces.surplus_ns);
        let numbered = (self.jobs[index].course.done()..).zip(steps);
        numbered.filter(|(number, _)| iterations.contains(number)).map(|(_, ns)| ns).sum()
    }

    /// The time that a job takes over `iterations`, counted from where `from` starts each job: at
    /// a time, and after so many iterations. After `u32::MAX`, any job has ended.
    fn estimate(
        &self,
        index: usize,
        from: impl Fn(&Job) -> (Nanos, u32),
        iterations: Range<u32>,
    ) -> Option<Estimate> {
        let paces = self.paces[index].as_ref()?;
        let runners: Vec<Runner> = (0..self.jobs.len()).map(|at| self.runner(at, &from)).collect();
        let span = |change: &dyn Fn(usize, &mut Runner)| {
            let mut runners = runners.clone();
            runners.iter_mut().enumerate().for_each(|(at, runner)| change(at, runner));
            let [start, end] = [iterations.start, iterations.end].map(|left| {
                runners[index].left = left.into();
                roll(&runners, index)
            });
            Arrival {
                end_ns: end.end_ns - start.end_ns,
                in_company: end.in_company - start.in_company,
                alone: end.alone - start.alone,
            }
        };
        let likeliest = span(&|_, _| {});

        // Each doubt is tried at both of its bounds, and their effects add as variances do.
        let in_company = paces.in_company.margin(likeliest.in_company + likeliest.alone);
        let own_in_company = |sign: f64, at: usize, runner: &mut Runner| {
            if at == index {
                let factor = (sign * in_company).exp();
                runner.in_company_ns *= factor;
                runner.alone_ns *= if paces.alone.is_none() { factor } else { 1.0 };
            }
        };
        let own_alone = |sign: f64, at: usize, runner: &mut Runner| match paces.alone {
            Some(alone) if at == index => {
                runner.alone_ns *= (sign * alone.margin(likeliest.alone)).exp();
            }
            _ => {}
        };
        let unknown_alone = |sign: f64, at: usize, runner: &mut Runner| {
            if sign < 0.0 && self.paces[at].as_ref().is_some_and(|paces| paces.alone.is_none()) {
                runner.alone_ns /= UNKNOWN_FACTOR;
            }
        };
        let others = |sign: f64, at: usize, runner: &mut Runner| {
            if let Some(other) = self.paces[at].as_ref().filter(|_| at != index) {
                let factor = (sign * other.in_company.margin(runner.left)).exp();
                runner.in_company_ns *= factor;
                runner.alone_ns *= factor;
            }
        };
        let doubts: [Doubt<'_>; 4] = [&own_in_company, &own_alone, &unknown_alone, &others];
        let (mut below, mut above) = (0.0f64, 0.0f64);
        for doubt in doubts {
            let [a, b] = [-1.0, 1.0].map(|sign| span(&|at, runner| doubt(sign, at, runner)).end_ns);
            below = below.hypot((likeliest.end_ns - a.min(b)).max(0.0));
            above = above.hypot((a.max(b) - likeliest.end_ns).max(0.0));
        }
        let earliest_ns = span(&|at, runner| unknown_alone(-1.0, at, runner)).end_ns;
        Some(Estimate {
            ns: likeliest.end_ns,
            low_ns: (likeliest.end_ns - below).max(0.0),
            high_ns: likeliest.end_ns + above,
            alone_is_unknown: earliest_ns < (1.0 - UNKNOWN_SHARE) * likeliest.end_ns,
        })
    }

    fn runner(&self, index: usize, from: impl Fn(&Job) -> (Nanos, u32)) -> Runner {
        let job = &self.jobs[index];
        let (clock_ns, done) = from(job);
        let paces = self.paces[index].as_ref();
        let planned = job.planned.unwrap_or(u32::MAX);
        let is_ending = planned <= done || paces.is_some() && job.planned.is_some();
        // The pace of a job that outlasts the others changes nothing.
        let in_company_ns = paces.map_or(1.0, |paces| paces.in_company.mean_ns);
        Runner {
            ranks: job.ranks,
            clock_ns,
            left: if is_ending { planned.saturating_sub(done).into() } else { f64::INFINITY },
            alone_ns: paces
                .and_then(|paces| paces.alone)
                .map_or(in_company_ns, |alone| alone.mean_ns),
            in_company_ns,
            company: paces.map_or(0, |paces| paces.company),
        }
    }
}

impl Paces {
    fn of(jobs: &[Job], index: usize, phases: &Phases) -> Option<Self> {
        let job = &jobs[index];
        let measured = Measured::of(jobs, index, phases);
        let full = full_company(jobs, index);
        let in_company = measured.in_company.map(|(sample, company)| (sample.pace, company));
        let own_alone = measured.alone.map(|sample| sample.pace);

        // Company slows a job down. A run where it was slower alone had other traffic beside it.
        let ceiling_ns = in_company.map_or(f64::INFINITY, |(pace, _)| pace.mean_ns);
        let lent = job
            .lent
            .alone()
            .map(|lent| UncertainPace { mean_ns: lent.mean_ns.min(ceiling_ns), ..lent });
        let alone = match (own_alone, lent) {
            (Some(seen), Some(lent)) if in_company.is_some() => Some(seen.pooled(lent)),
            (seen, lent) => seen.or(lent),
        };
        let unmeasured = || {
            let lent = job.lent.in_company().filter(|_| full > 0 || alone.is_none());
            let guessed = alone.map(|alone| UncertainPace { doubt: UNKNOWN_FACTOR.ln(), ..alone });
            Some((lent.or(guessed)?, full))
        };
        let (in_company, company) = in_company.or_else(unmeasured)?;
        Some(Self { in_company, company, alone, surplus_ns: surplus_ns(job, measured.present) })
    }
}

/// How far a forecaster puts the next iterations from the mean of those at `present`.
fn surplus_ns(job: &Job, present: Range<usize>) -> Vec<Nanos> {
    let past = job.course.past();
    let recent = &past.iterations()[present.clone()];
    // After a skip, or a change of company, the newest iteration is of other conditions.
    if recent.last().is_none_or(|newest| newest.number() + 1 != job.course.done()) {
        return Vec::new();
    }
    // The pace is that since the last lasting step, so the distance from it must be too.
    let measured = &recent[recent.len().saturating_sub(MEMORY)..];
    let durations: Vec<Nanos> = measured.iter().map(Iteration::mean_ns).collect();
    let mut steady = Steady { since: present.end - since_step(&durations).len(), horizon: HORIZON };
    let usual_ns = steady.usual_ns(past);
    let next_ns = match &job.next_ns[..] {
        [] => steady.forecast(past).map(|forecast| forecast.means_ns()).unwrap_or_default(),
        given => given.to_vec(),
    };
    next_ns.into_iter().map(|ns| ns - usual_ns).collect()
}

impl Estimate {
    fn exact(ns: Nanos) -> Self {
        Self { ns, low_ns: ns, high_ns: ns, alone_is_unknown: false }
    }

    /// The same function of all three times. It must keep their order.
    pub fn map(self, function: impl Fn(Nanos) -> Nanos) -> Self {
        let [ns, low_ns, high_ns] = [self.ns, self.low_ns, self.high_ns].map(function);
        Self { ns, low_ns, high_ns, ..self }
    }
}
