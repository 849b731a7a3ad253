//! Which jobs run beside each other.
//!
//! A job *runs* from its start to its end, except while a surrogate skips it and it sends no
//! traffic. The other running jobs are its *co-runners*. A *phase* is a span of time in which the set
//! of running jobs stays the same.

use std::ops::Range;

use crate::Nanos;

/// When one job runs.
#[derive(Clone, Debug)]
pub struct Activity {
    /// Its size.
    pub ranks: usize,
    /// From its start to its end, which is infinite until it has ended.
    pub time: Range<Nanos>,
    /// The spans within that time in which it was skipped, in order.
    pub skips: Vec<Range<Nanos>>,
}

impl Activity {
    /// Whether the job sends traffic at that moment.
    pub fn is_running(&self, at_ns: Nanos) -> bool {
        let next_skip = self.skips.get(self.skips.partition_point(|skip| skip.end <= at_ns));
        self.time.contains(&at_ns) && !next_skip.is_some_and(|skip| skip.contains(&at_ns))
    }
}

/// All of a run's time, cut into phases.
pub struct Phases {
    jobs: Vec<Activity>,
    /// By phase, when it starts and how many ranks run in it. The last one has no end.
    starts: Vec<(Nanos, usize)>,
}

impl Phases {
    /// Takes the activity of each job.
    pub fn of(jobs: Vec<Activity>) -> Self {
        let mut changes = vec![(0.0, 0)];
        for job in &jobs {
            let ranks = job.ranks as isize;
            changes.push((job.time.start, ranks));
            for skip in &job.skips {
                changes.extend([(skip.start, -ranks), (skip.end, ranks)]);
            }
            if job.time.end.is_finite() {
                changes.push((job.time.end, -ranks));
            }
        }
        changes.sort_by(|a, b| a.0.total_cmp(&b.0));

        let mut starts = Vec::new();
        let mut ranks = 0usize;
        for together in changes.chunk_by(|a, b| a.0 == b.0) {
            ranks = ranks.saturating_add_signed(together.iter().map(|&(_, change)| change).sum());
            starts.push((together[0].0, ranks));
        }
        Self { jobs, starts }
    }

    /// Each span of time in which a job has the same number of co-runner ranks, with that number.
    pub fn co_runner_ranks(&self, job: usize) -> Vec<(Range<Nanos>, usize)> {
        let own = &self.jobs[job];
        let mut spans: Vec<(Range<Nanos>, usize)> = Vec::new();
        for &(start_ns, all) in &self.starts {
            let others = if own.is_running(start_ns) { all - own.ranks } else { all };
            match spans.last_mut() {
                Some((_, before)) if *before == others => continue,
                Some((time, _)) => time.end = start_ns,
                None => {}
            }
            spans.push((start_ns..Nanos::INFINITY, others));
        }
        spans
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn the_co_runners_of_a_span_are_the_jobs_that_run_at_each_of_its_moments() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0);
        for count in (1..6).cycle().take(200) {
            let mut jobs = Vec::new();
            for _ in 0..count {
                let mut times = [(); 6].map(|()| f64::from(random.random_range(0..12)));
                times.sort_by(f64::total_cmp);
                let end = if random.random() { times[5] } else { Nanos::INFINITY };
                let skips = vec![times[1]..times[2], times[3]..times[4]];
                jobs.push(Activity {
                    ranks: random.random_range(1..4),
                    time: times[0]..end,
                    skips,
                });
            }
            let spans = Phases::of(jobs.clone()).co_runner_ranks(0);
            for at_ns in (0..28).map(|step| f64::from(step) / 2.0) {
                let running = jobs[1..].iter().filter(|job| job.is_running(at_ns));
                let (_, ranks) = spans.iter().find(|(time, _)| time.contains(&at_ns)).unwrap();
                assert_eq!(*ranks, running.map(|job| job.ranks).sum::<usize>());
            }
        }
    }
}
