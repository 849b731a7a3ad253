//! Sharing a process's examples among its threads.
//!
//! Most tensor operations use one thread, so whole passes run side by side, each in a lane with a
//! pool of its own. Threads that are left over go to the lanes' matrix products.

use rayon::{ThreadPool, ThreadPoolBuilder};
use smart_learner::Example;

pub(crate) struct Lanes {
    threads: usize,
    pools: Vec<ThreadPool>,
}

impl Lanes {
    pub(crate) fn new(threads: usize) -> Self {
        Self { threads, pools: Vec::new() }
    }

    /// Makes a lane for each of `examples`, as far as the threads go.
    pub(crate) fn fit(&mut self, examples: usize) {
        let lanes = examples.clamp(1, self.threads);
        if self.pools.len() != lanes {
            let pool =
                |lane| ThreadPoolBuilder::new().num_threads((self.threads + lane) / lanes).build();
            self.pools =
                (0..lanes).map(|lane| pool(lane).expect("threads can be started")).collect();
        }
    }

    /// Calls `work` with each lane's examples, and returns the results in their order.
    pub(crate) fn run<T: Send>(
        &self,
        examples: &[Example],
        work: impl Fn(&[Example]) -> T + Sync,
    ) -> Vec<T> {
        let edge = |lane: usize| lane * examples.len() / self.pools.len();
        std::thread::scope(|scope| {
            let start = |(lane, pool)| {
                let share = &examples[edge(lane)..edge(lane + 1)];
                let work = &work;
                scope.spawn(move || ThreadPool::install(pool, || work(share)))
            };
            let running: Vec<_> = self.pools.iter().enumerate().map(start).collect();
            let join = |lane: std::thread::ScopedJoinHandle<'_, T>| lane.join();
            running
                .into_iter()
                .map(join)
                .map(|r| r.unwrap_or_else(|p| std::panic::resume_unwind(p)))
                .collect()
        })
    }
}
