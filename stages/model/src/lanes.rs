//! Sharing a process's examples among its threads.
//!
//! Most tensor operations use one thread, so whole passes run side by side, each in a lane with a
//! pool of its own. Threads that are left over go to the lanes' matrix products.

use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::Example;

/// These bound the activations that a pass keeps for its gradients.
const PASS_SEQUENCES: usize = 16;
const PASS_NODES: usize = 32 * 1024;
const PASS_EXAMPLES: usize = 32;

pub(crate) struct Lanes {
    threads: usize,
    most: usize,
    pools: Vec<ThreadPool>,
}

impl Lanes {
    pub(crate) fn new(threads: usize, most: usize) -> Self {
        Self { threads, most: most.min(threads), pools: Vec::new() }
    }

    /// Makes a lane for each of `examples`, as far as the threads go.
    pub(crate) fn fit(&mut self, examples: usize) {
        let lanes = examples.clamp(1, self.most);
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

/// Cuts examples into passes that share a view and fit in memory.
pub(crate) fn passes(mut rest: &[Example]) -> impl Iterator<Item = &[Example]> {
    std::iter::from_fn(move || {
        let view = rest.first()?.view.as_ref();
        let (mut sequences, mut nodes) = (0, 0);
        let fitting = rest.iter().take(PASS_EXAMPLES).take_while(|example| {
            sequences += example.groups.len();
            nodes += view.map_or(0, |view| view.graph.ports.len()) * example.ports.len();
            example.view.as_ref().map(Arc::as_ptr) == view.map(Arc::as_ptr)
                && sequences <= PASS_SEQUENCES
                && nodes <= PASS_NODES
        });
        let length = fitting.count().max(1);
        rest.split_off(..length)
    })
}
