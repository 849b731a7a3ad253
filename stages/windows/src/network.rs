//! Starting timely's workers on sockets that are connected already.

use std::any::Any;
use std::net::TcpStream;
use std::time::Instant;

use smart_core::Error;
use timely::WorkerConfig;
use timely::communication::Hooks;
use timely::communication::allocator::thread::Thread;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::allocator::{Allocator, AllocatorBuilder, ProcessBuilder};
use timely::worker::Worker;

/// This process's place among those that build a dataset together.
#[derive(Debug)]
pub struct Network {
    /// Workers in each process. All processes give the same number.
    pub threads: usize,
    /// The processes on this one's node, which share its memory.
    pub neighbours: usize,
    /// A connection to each process, and none at this one's own index.
    pub sockets: Vec<Option<TcpStream>>,
}

impl Network {
    /// One process on its own.
    pub fn alone(threads: usize) -> Self {
        Self { threads, neighbours: 1, sockets: vec![None] }
    }

    /// Runs `work` on every worker, and returns the result of this process's first.
    pub(crate) fn execute<T: Send + 'static>(
        self,
        work: impl Fn(&mut Worker) -> T + Send + Sync + 'static,
    ) -> Result<T, Error> {
        let failed = |cause: String| Error::machine(format!("the dataflow failed: {cause}"));
        let hooks = Hooks::default();
        let local = ProcessBuilder::new_typed_vector(
            self.threads,
            hooks.refill.clone(),
            hooks.spill.clone(),
        );
        let index = self.sockets.iter().position(Option::is_none).unwrap_or(0);
        let (builders, guard) =
            initialize_networking_from_sockets(local, self.sockets, index, self.threads, hooks)
                .map_err(|error| failed(error.to_string()))?;
        let builders = builders.into_iter().map(AllocatorBuilder::Tcp).collect();
        let guard: Box<dyn Any + Send> = Box::new(guard);
        let workers = timely::execute::execute_from(builders, guard, WorkerConfig::default(), work);
        let results: Result<Vec<T>, String> = workers.map_err(failed)?.join().into_iter().collect();
        Ok(results.map_err(failed)?.swap_remove(0))
    }
}

/// Runs `work` in this thread, on a worker that has no peers.
pub(crate) fn apart<T>(work: impl FnOnce(&mut Worker) -> T) -> T {
    let mut worker = Worker::new(
        WorkerConfig::default(),
        Allocator::Thread(Thread::default()),
        Some(Instant::now()),
    );
    let result = work(&mut worker);
    while worker.has_dataflows() {
        worker.step_or_park(None);
    }
    result
}
