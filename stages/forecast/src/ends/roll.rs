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
    /// that has ended, and tells `count` how many iterations each job did on the way.
    pub fn advance(
        &mut self,
        until_ns: Nanos,
        pace_ns: impl Fn(usize) -> Nanos,
        mut count: impl FnMut(usize, f64),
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
            count(job.index, iterations);
            job.left = (job.left - iterations).max(0.0);
            job.clock_ns = now_ns;
        }
        (now_ns, first.map(|at| self.running.remove(at).index))
    }
}

/// A job that keeps a pace which depends on its co-runners alone.
#[derive(Clone, Copy, Debug)]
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
    fn crowding(&self, running_ranks: usize) -> f64 {
        ((running_ranks - self.ranks) as f64 / self.co_runner_ranks.max(1) as f64).min(1.0)
    }

    fn pace_ns(&self, running_ranks: usize) -> Nanos {
        self.alone_ns + (self.contended_ns - self.alone_ns) * self.crowding(running_ranks)
    }
}

/// How `runners[wanted]` gets through some of its iterations. `end_ns` is the time that they take.
pub(super) fn roll_over(
    mut runners: Vec<Runner>,
    wanted: usize,
    iterations: &Range<u32>,
) -> Arrival {
    runners[wanted].left = iterations.start.into();
    let start = roll(&runners, wanted);
    runners[wanted].left = iterations.end.into();
    let end = roll(&runners, wanted);
    Arrival {
        end_ns: end.end_ns - start.end_ns,
        contended: end.contended - start.contended,
        alone: end.alone - start.alone,
    }
}

/// Ends one runner after the other, each at the pace that those still running leave it, until
/// `runners[wanted]` has ended.
fn roll(runners: &[Runner], wanted: usize) -> Arrival {
    let mut roll = Roll { running: Vec::new() };
    for (index, &Runner { clock_ns, left, .. }) in runners.iter().enumerate() {
        roll.running.push(Position { index, clock_ns, left });
    }
    let mut arrival = Arrival::default();
    let mut ranks: usize = runners.iter().map(|runner| runner.ranks).sum();
    loop {
        let count = |index: usize, iterations: f64| {
            if index == wanted {
                arrival.contended += iterations * runners[index].crowding(ranks);
                arrival.alone += iterations * (1.0 - runners[index].crowding(ranks));
            }
        };
        match roll.advance(Nanos::INFINITY, |index| runners[index].pace_ns(ranks), count) {
            (_, Some(ended)) if ended != wanted => ranks -= runners[ended].ranks,
            (end_ns, _) => return Arrival { end_ns, ..arrival },
        }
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
            let ranks = open.map(|(runner, _)| runner.ranks).sum();
            for (runner, end) in runners.iter_mut().zip(&mut ends) {
                if end.is_nan() && now > runner.clock_ns {
                    runner.left -= step_ns / runner.pace_ns(ranks);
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
                let Arrival { end_ns, contended, alone } = roll(&runners, wanted);
                assert!((end_ns - expected).abs() < 0.1, "{end_ns} {expected}");
                assert!((contended + alone - runners[wanted].left).abs() < 1e-9);
            }
        }
    }
}
