//! From the jobs' timelines to their ends, with intervals.

use std::cell::RefCell;
use std::ops::Range;

use serde::Serialize;
use smart_core::Nanos;
use smart_core::phases::Phases;

use super::job::RunningJob;
use super::measured::{Measured, all_co_runner_ranks, phases};
use super::pace::{MEMORY, UncertainPace, since_step};
use super::roll::{Arrival, CoRunnerEnds, Runner};
use crate::forecaster::Forecaster;
use crate::iteration::Iteration;
use crate::kinds::Steady;

/// The most jobs of one run. The work grows with the square of their number.
pub const MAX_JOBS: usize = 256;
/// Among more jobs, one hardly moves the others' ends, so all are set against the same ones.
const FEW_JOBS: usize = 32;
/// The sets of co-runners' ends that are remembered. One estimate needs four.
const REMEMBERED_ENDS: usize = 8;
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
/// Up to so many iterations, each one changes a job's pace much.
const YOUNG: u32 = 4;

/// An uncertain input to a job's end.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Input {
    /// The job's own pace beside its co-runners.
    ContendedPace,
    /// Its own pace alone, where that has been measured.
    SoloPace,
    /// The paces of jobs that have never been seen alone. They can only be faster then.
    UnseenSoloPaces,
    /// When its co-runners end.
    CoRunnerEnds,
}

impl Input {
    const ALL: [Self; 4] =
        [Self::ContendedPace, Self::SoloPace, Self::UnseenSoloPaces, Self::CoRunnerEnds];
}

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
    jobs: &'a [RunningJob],
    /// By job; none for one of which nothing is known.
    paces: Vec<Option<Paces>>,
    /// The newest first.
    co_runner_ends: RefCell<Vec<CoRunnerEnds>>,
}

/// By job, the paces of an earlier [`Outlook`].
#[derive(Default)]
pub(super) struct KeptPaces(Vec<Option<Paces>>);

/// A job's paces, with its prior.
struct Paces {
    contended: UncertainPace,
    co_runner_ranks: usize,
    /// None if it has only been seen beside co-runners.
    alone: Option<UncertainPace>,
    /// By step, how much longer than usual its next iterations take.
    surplus_ns: Vec<Nanos>,
}

impl<'a> Outlook<'a> {
    /// Measures the jobs' paces.
    pub fn of(jobs: &'a [RunningJob]) -> Self {
        Self::for_job(jobs, None)
    }

    /// Measures the paces where one job alone is asked about. Another matters only if its end is
    /// planned.
    pub fn for_job(jobs: &'a [RunningJob], asked: Option<usize>) -> Self {
        let matters =
            |index: usize| asked.is_none_or(|at| at == index) || jobs[index].planned.is_some();
        let phases = phases(jobs);
        let paces =
            (0..jobs.len()).map(|index| matters(index).then(|| Paces::of(jobs, index, &phases))?);
        Self { jobs, paces: paces.collect(), co_runner_ends: RefCell::default() }
    }

    /// Measures one job anew, and any that has only begun. The others keep the paces that they had
    /// `before`, which saves time where many jobs are asked about in turn.
    pub(super) fn renewing(jobs: &'a [RunningJob], index: usize, before: KeptPaces) -> Self {
        let KeptPaces(mut paces) = before;
        paces.resize_with(jobs.len(), || None);
        let phases = phases(jobs);
        for (at, paces) in paces.iter_mut().enumerate() {
            let is_young = jobs[at].timeline.done() <= YOUNG;
            if at == index || is_young || paces.is_none() {
                *paces = Paces::of(jobs, at, &phases);
            }
        }
        Self { jobs, paces, co_runner_ends: RefCell::default() }
    }

    pub(super) fn into_paces(self) -> KeptPaces {
        KeptPaces(self.paces)
    }

    /// When the last rank of a job ends. None without a plan, or before anything shows its pace.
    pub fn end(&self, index: usize) -> Option<Estimate> {
        let job = &self.jobs[index];
        let last_mark_ns = job.timeline.last_mark_ns();
        if job.has_ended() {
            return Some(Estimate::exact(last_mark_ns));
        }
        let left = job.planned.filter(|_| job.timeline.is_timed())? - job.timeline.done();
        let surplus_ns = self.surplus_ns(index, job.timeline.done()..job.planned?);
        let from = |job: &RunningJob| (job.timeline.clock_ns(), job.timeline.done());
        let mut end = self.estimate(index, from, 0..left)?;
        // A job without a plan is taken to outlast this one, but it may as well end now.
        if self.jobs.iter().any(|other| other.planned.is_none()) {
            let is_over = |job: &RunningJob| {
                (job.timeline.clock_ns(), job.planned.map_or(u32::MAX, |_| job.timeline.done()))
            };
            end.low_ns = end.low_ns.min(self.estimate(index, is_over, 0..left)?.low_ns);
        }

        // It has not ended by the newest mark of any job.
        let now_ns = self.now_ns();
        let start_ns = job.timeline.clock_ns() + surplus_ns + job.timeline.usual_lag_ns();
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
        if !self.jobs.iter().any(|job| job.timeline.is_shortened()) {
            return None;
        }
        let job = &self.jobs[index];
        let (start_ns, done) = job.timeline.start_up();
        let rest = self.estimate(index, |job| job.timeline.start_up(), 0..job.planned? - done)?;
        Some(rest.map(|ns| start_ns + ns + job.timeline.usual_lag_ns()))
    }

    /// Whether a job's marks have stopped while others go on. They may lag, or it may be stuck.
    pub fn is_silent(&self, index: usize) -> bool {
        let job = &self.jobs[index];
        let silence_ns = self.now_ns() - job.timeline.last_mark_ns();
        let is_overdue = |paces: &Paces| silence_ns > SILENT_PACES * paces.contended.mean_ns;
        !job.has_ended() && self.paces[index].as_ref().is_some_and(is_overdue)
    }

    fn now_ns(&self) -> Nanos {
        self.jobs.iter().map(|job| job.timeline.last_mark_ns()).fold(0.0, f64::max)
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
        let numbered = (self.jobs[index].timeline.done()..).zip(steps);
        numbered.filter(|(number, _)| iterations.contains(number)).map(|(_, ns)| ns).sum()
    }

    /// The time that a job takes over `iterations`, counted from where `from` starts each job: at
    /// a time, and after so many iterations. After `u32::MAX`, any job has ended.
    fn estimate(
        &self,
        index: usize,
        from: impl Fn(&RunningJob) -> (Nanos, u32),
        iterations: Range<u32>,
    ) -> Option<Estimate> {
        self.paces[index].as_ref()?;
        let runners: Vec<Runner> = (0..self.jobs.len()).map(|at| self.runner(at, &from)).collect();
        let wanted = (runners.len() <= FEW_JOBS).then_some(index);
        let likeliest = self.roll(&runners, wanted, (index, runners[index]), &iterations);

        // A sensitivity analysis: each input goes to its bounds in turn, and the effects add in
        // quadrature.
        let (mut below, mut above) = (0.0f64, 0.0f64);
        let mut alone_is_unknown = false;
        for input in Input::ALL {
            let [low, high] = [-1.0, 1.0].map(|sign| {
                let mut moved = self.at_bound(&runners, index, input, sign, likeliest);
                // Among the others, it moves as they do.
                let like_others = match input {
                    Input::CoRunnerEnds => self.as_co_runner(index, runners[index], sign),
                    Input::UnseenSoloPaces => moved[index],
                    Input::ContendedPace | Input::SoloPace => runners[index],
                };
                let own = std::mem::replace(&mut moved[index], like_others);
                self.roll(&moved, wanted, (index, own), &iterations).end_ns
            });
            below = below.hypot((likeliest.end_ns - low.min(high)).max(0.0));
            above = above.hypot((low.max(high) - likeliest.end_ns).max(0.0));
            if input == Input::UnseenSoloPaces {
                alone_is_unknown = low < (1.0 - UNKNOWN_SHARE) * likeliest.end_ns;
            }
        }
        Some(Estimate {
            ns: likeliest.end_ns,
            low_ns: (likeliest.end_ns - below).max(0.0),
            high_ns: likeliest.end_ns + above,
            alone_is_unknown,
        })
    }

    /// How one job gets through some `iterations`. See [`CoRunnerEnds::beside`].
    fn roll(
        &self,
        runners: &[Runner],
        wanted: Option<usize>,
        (index, job): (usize, Runner),
        iterations: &Range<u32>,
    ) -> Arrival {
        let mut known = self.co_runner_ends.borrow_mut();
        let at = known.iter().position(|ends| ends.are_of(runners, wanted)).unwrap_or_else(|| {
            known.truncate(REMEMBERED_ENDS - 1);
            known.insert(0, CoRunnerEnds::beside(runners.to_vec(), wanted));
            0
        });
        known[at].through(index, &job, iterations)
    }

    /// A runner that ends at its lower bound or at its upper one.
    fn as_co_runner(&self, index: usize, runner: Runner, sign: f64) -> Runner {
        let paces = self.paces[index].as_ref();
        let factor = paces.map_or(1.0, |paces| paces.contended.factor(sign, runner.left));
        Runner {
            contended_ns: runner.contended_ns * factor,
            alone_ns: runner.alone_ns * factor,
            ..runner
        }
    }

    /// The runners with one input to the time of job `index` at its lower bound, for a `sign` of -1,
    /// or at its upper bound, for 1. A margin narrows with the iterations that `likeliest` has.
    fn at_bound(
        &self,
        runners: &[Runner],
        index: usize,
        input: Input,
        sign: f64,
        likeliest: Arrival,
    ) -> Vec<Runner> {
        let mut runners = runners.to_vec();
        for (at, (runner, paces)) in runners.iter_mut().zip(&self.paces).enumerate() {
            let Some(paces) = paces else { continue };
            match (input, paces.alone) {
                (Input::ContendedPace, alone) if at == index => {
                    let factor =
                        paces.contended.factor(sign, likeliest.contended + likeliest.alone);
                    runner.contended_ns *= factor;
                    if alone.is_none() {
                        runner.alone_ns *= factor;
                    }
                }
                (Input::SoloPace, Some(alone)) if at == index => {
                    runner.alone_ns *= alone.factor(sign, likeliest.alone);
                }
                (Input::UnseenSoloPaces, None) if sign < 0.0 => runner.alone_ns /= UNKNOWN_FACTOR,
                (Input::CoRunnerEnds, _) if at != index => {
                    *runner = self.as_co_runner(at, *runner, sign)
                }
                _ => {}
            }
        }
        runners
    }

    fn runner(&self, index: usize, from: impl Fn(&RunningJob) -> (Nanos, u32)) -> Runner {
        let job = &self.jobs[index];
        let (clock_ns, done) = from(job);
        let paces = self.paces[index].as_ref();
        let planned = job.planned.unwrap_or(u32::MAX);
        let is_ending = planned <= done || paces.is_some() && job.planned.is_some();
        // The pace of a job that outlasts the others changes nothing.
        let contended_ns = paces.map_or(1.0, |paces| paces.contended.mean_ns);
        Runner {
            ranks: job.ranks,
            clock_ns,
            left: if is_ending { planned.saturating_sub(done).into() } else { f64::INFINITY },
            alone_ns: paces
                .and_then(|paces| paces.alone)
                .map_or(contended_ns, |alone| alone.mean_ns),
            contended_ns,
            co_runner_ranks: paces.map_or(0, |paces| paces.co_runner_ranks),
        }
    }
}

impl Paces {
    fn of(jobs: &[RunningJob], index: usize, phases: &Phases) -> Option<Self> {
        let job = &jobs[index];
        let measured = Measured::of(jobs, index, phases);
        let full = all_co_runner_ranks(jobs, index);
        let contended =
            measured.contended.map(|(sample, co_runner_ranks)| (sample.pace, co_runner_ranks));
        let own_alone = measured.alone.map(|sample| sample.pace);

        // Contention slows a job down. A run where it was slower alone had other traffic beside it.
        let ceiling_ns = contended.map_or(f64::INFINITY, |(pace, _)| pace.mean_ns);
        let prior = job
            .prior
            .alone()
            .map(|prior| UncertainPace { mean_ns: prior.mean_ns.min(ceiling_ns), ..prior });
        let alone = match (own_alone, prior) {
            (Some(seen), Some(prior)) if contended.is_some() => Some(seen.pooled(prior)),
            (seen, prior) => seen.or(prior),
        };
        let unmeasured = || {
            let prior = job.prior.contended().filter(|_| full > 0 || alone.is_none());
            let guessed =
                alone.map(|alone| UncertainPace { uncertainty: UNKNOWN_FACTOR.ln(), ..alone });
            Some((prior.or(guessed)?, full))
        };
        let (contended, co_runner_ranks) = contended.or_else(unmeasured)?;
        Some(Self {
            contended,
            co_runner_ranks,
            alone,
            surplus_ns: surplus_ns(job, measured.present),
        })
    }
}

/// How far a forecaster puts the next iterations from the mean of those at `present`.
fn surplus_ns(job: &RunningJob, present: Range<usize>) -> Vec<Nanos> {
    let past = job.timeline.past();
    let recent = &past.iterations()[present.clone()];
    // After a skip, or a change of co-runners, the newest iteration is of other conditions.
    if recent.last().is_none_or(|newest| newest.number() + 1 != job.timeline.done()) {
        return Vec::new();
    }
    // A pause would pass for the usual duration, or be carried over to the next iterations.
    if !job.timeline.pauses().is_empty() {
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

    /// Applies one function to all three times. It must keep their order.
    pub fn map(self, function: impl Fn(Nanos) -> Nanos) -> Self {
        let [ns, low_ns, high_ns] = [self.ns, self.low_ns, self.high_ns].map(function);
        Self { ns, low_ns, high_ns, ..self }
    }
}
