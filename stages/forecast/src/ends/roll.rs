//! Rolling jobs forward together.

use std::ops::Range;

use smart_core::Nanos;

/// The jobs that still run, on their way from one phase to the next. Whoever rolls them forward says
/// what their paces are.
#[derive(Clone, Debug)]
pub struct Roll {
    /// They keep their order.
    pub running: Vec<Position>,
}

/// How far one job has come.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    /// Which job it is, in the caller's own order.
    pub index: usize,
    /// The time that it has reached.
    pub clock_ns: Nanos,
    /// The iterations that remain; infinite for one that outlasts the others.
    pub left: f64,
}

impl Roll {
    /// Goes on until the next job ends, or else until `until_ns`. It returns that time, with the job
    /// that has ended.
    pub fn advance(
        &mut self,
        until_ns: Nanos,
        pace_ns: impl Fn(usize) -> Nanos,
    ) -> (Nanos, Option<usize>) {
        let (mut now_ns, mut first) = (until_ns, None);
        for (at, job) in self.running.iter().enumerate().rev() {
            let end_ns = job.clock_ns + job.left * pace_ns(job.index);
            if end_ns <= now_ns {
                (now_ns, first) = (end_ns, Some(at));
            }
        }
        for job in self.running.iter_mut().filter(|job| job.clock_ns < now_ns) {
            let iterations = (now_ns - job.clock_ns) / pace_ns(job.index);
            job.left = (job.left - iterations).max(0.0);
            job.clock_ns = now_ns;
        }
        (now_ns, first.map(|at| self.running.remove(at).index))
    }
}

/// A job that keeps a pace which depends on its co-runners alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Runner {
    pub(super) ranks: usize,
    /// How far it has come.
    pub(super) clock_ns: Nanos,
    /// The iterations that remain; infinite for one that outlasts the others.
    pub(super) left: f64,
    pub(super) alone_ns: Nanos,
    pub(super) contended_ns: Nanos,
    /// The other jobs' ranks beside which it has `contended_ns`.
    pub(super) co_runner_ranks: usize,
}

/// How a runner came to its end.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Arrival {
    pub(super) end_ns: Nanos,
    /// The iterations on the way at each of its two paces. One between them counts for both.
    pub(super) contended: f64,
    pub(super) alone: f64,
}

impl Runner {
    /// From 0 for none to 1 for the co-runners that it was measured beside.
    fn crowding(&self, other_ranks: f64) -> f64 {
        (other_ranks / self.co_runner_ranks.max(1) as f64).min(1.0)
    }

    fn pace_ns(&self, other_ranks: f64) -> Nanos {
        self.alone_ns + (self.contended_ns - self.alone_ns) * self.crowding(other_ranks)
    }
}

/// When one job's co-runners end. They feel its ranks and not its pace, so their ends serve for any
/// pace of its own.
pub(super) struct CoRunnerEnds {
    runners: Vec<Runner>,
    roll: Roll,
    /// The job that is left out of the roll.
    wanted: Option<usize>,
    /// As far as the roll has come: until when so many of its ranks run, and who ends then.
    phases: Vec<(Nanos, usize, Option<usize>)>,
    /// Their ranks after those phases.
    ranks: usize,
    /// By runner, its pace in the newest phase.
    paces_ns: Vec<Nanos>,
}

impl CoRunnerEnds {
    /// Those beside `runners[wanted]`. Without one they serve every job, but a job that ends later than
    /// expected then has co-runners that no longer felt it.
    pub(super) fn beside(runners: Vec<Runner>, wanted: Option<usize>) -> Self {
        let mut roll = Roll { running: Vec::new() };
        for (index, &Runner { clock_ns, left, .. }) in runners.iter().enumerate() {
            roll.running.extend((Some(index) != wanted).then_some(Position {
                index,
                clock_ns,
                left,
            }));
        }
        let ranks = roll.running.iter().map(|job| runners[job.index].ranks).sum();
        let paces_ns = vec![0.0; runners.len()];
        Self { runners, roll, wanted, phases: Vec::new(), ranks, paces_ns }
    }

    /// Whether they are those of these runners, beside the same job.
    pub(super) fn are_of(&self, runners: &[Runner], wanted: Option<usize>) -> bool {
        let is_same = |at: usize| Some(at) == wanted || self.runners[at] == runners[at];
        self.wanted == wanted && (0..runners.len()).all(is_same)
    }

    /// How the job gets through some of its iterations. `end_ns` is the time that they take.
    pub(super) fn through(
        &mut self,
        index: usize,
        job: &Runner,
        iterations: &Range<u32>,
    ) -> Arrival {
        let start = self.arrival(index, job, iterations.start.into());
        let end = self.arrival(index, job, iterations.end.into());
        Arrival {
            end_ns: end.end_ns - start.end_ns,
            contended: end.contended - start.contended,
            alone: end.alone - start.alone,
        }
    }

    fn arrival(&mut self, index: usize, job: &Runner, mut left: f64) -> Arrival {
        let mut arrival = Arrival { end_ns: job.clock_ns, ..Arrival::default() };
        let (mut phase, mut is_counted) = (0, self.wanted.is_none());
        while left > 0.0 {
            let (until_ns, all, ended) = self.phase(phase);
            let ranks = if is_counted { all - job.ranks } else { all };
            is_counted &= ended != Some(index);
            let (pace_ns, crowding) = (job.pace_ns(ranks as f64), job.crowding(ranks as f64));
            let iterations = ((until_ns - arrival.end_ns) / pace_ns).max(0.0).min(left);
            arrival.end_ns += iterations * pace_ns;
            arrival.contended += iterations * crowding;
            arrival.alone += iterations * (1.0 - crowding);
            (left, phase) = (left - iterations, phase + 1);
        }
        arrival
    }

    /// Ends one co-runner after the other, each at the pace that those still running leave it.
    fn phase(&mut self, number: usize) -> (Nanos, usize, Option<usize>) {
        let own_ranks = self.wanted.map_or(0, |wanted| self.runners[wanted].ranks);
        while self.phases.len() <= number {
            for job in &self.roll.running {
                let runner = &self.runners[job.index];
                let others = self.ranks + own_ranks - runner.ranks;
                self.paces_ns[job.index] = runner.pace_ns(others as f64);
            }
            let (end_ns, ended) = self.roll.advance(Nanos::INFINITY, |index| self.paces_ns[index]);
            self.phases.push((end_ns, self.ranks, ended));
            self.ranks -= ended.map_or(0, |index| self.runners[index].ranks);
        }
        self.phases[number]
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// The runners' ends by brute force, in small steps of time.
    fn stepped(runners: &[Runner], step_ns: Nanos) -> Vec<Nanos> {
        let mut runners = runners.to_vec();
        let mut ends = vec![f64::NAN; runners.len()];
        let mut now = 0.0;
        while ends.iter().any(|end| end.is_nan()) {
            now += step_ns;
            let open = runners.iter().zip(&ends).filter(|(_, end)| end.is_nan());
            let ranks: usize = open.map(|(runner, _)| runner.ranks).sum();
            for (runner, end) in runners.iter_mut().zip(&mut ends) {
                if end.is_nan() && now > runner.clock_ns {
                    runner.left -= step_ns / runner.pace_ns((ranks - runner.ranks) as f64);
                    *end = if runner.left <= 0.0 { now } else { f64::NAN };
                }
            }
        }
        ends
    }

    #[test]
    fn ends_equal_those_of_small_steps() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        for jobs in (1..6).cycle().take(40) {
            let runner = |_| Runner {
                ranks: random.random_range(1..50),
                clock_ns: random.random_range(0.0..20.0),
                left: random.random_range(1.0..100.0),
                alone_ns: random.random_range(1.0..2.0),
                contended_ns: random.random_range(2.0..6.0),
                co_runner_ranks: random.random_range(1..150),
            };
            let runners: Vec<Runner> = (0..jobs).map(runner).collect();
            for (wanted, expected) in stepped(&runners, 0.01).into_iter().enumerate() {
                for left_out in [Some(wanted), None] {
                    let (job, mut ends) =
                        (runners[wanted], CoRunnerEnds::beside(runners.clone(), left_out));
                    let Arrival { end_ns, contended, alone } = ends.arrival(wanted, &job, job.left);
                    assert!((end_ns - expected).abs() < 0.1, "{end_ns} {expected}");
                    assert!((contended + alone - job.left).abs() < 1e-9);
                }
            }
        }
    }
}
