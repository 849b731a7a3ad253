//! The processes that `mpirun` or `srun` started. Only the main thread talks to them.

use std::time::{Duration, Instant};

use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Source};
use smart_core::{Collective, Error};

use super::sockets::unreachable;
use super::world::World;

/// How long a process that failed waits to see whether all did.
const GRACE: Duration = Duration::from_secs(3);
/// MPI counts bytes in 32 bits.
const MAX_MESSAGE: usize = 1 << 30;

/// The fields are dropped in order, and dropping the universe finalises MPI.
struct Mpi {
    work: SimpleCommunicator,
    /// Apart from `work`, on which the others may be in the middle of any collective.
    failures: SimpleCommunicator,
    _universe: Universe,
}

/// Also returns the node's name.
pub(super) fn start() -> Result<(Box<dyn World>, String), Error> {
    let (universe, _) =
        mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts once");
    let host = mpi::environment::processor_name().map_err(unreachable)?;
    let work = universe.world();
    Ok((Box::new(Mpi { failures: work.duplicate(), work, _universe: universe }), host))
}

/// Its name and version.
pub(super) fn library() -> String {
    let account = mpi::environment::library_version().unwrap_or_default();
    let name = account.split([',', '\n', '\0']).next().unwrap_or_default();
    Vec::from_iter(name.split_whitespace()).join(" ")
}

/// For the main thread alone, as every call of MPI is.
fn abort(status: u8) -> ! {
    SimpleCommunicator::world().abort(status.into())
}

impl Collective for Mpi {
    fn index(&self) -> usize {
        self.work.rank() as usize
    }

    fn count(&self) -> usize {
        self.work.size() as usize
    }

    fn all_reduce(&self, values: &mut [f32]) {
        self.work.all_reduce_into(&values.to_vec()[..], values, SystemOperation::sum());
    }

    fn sum_block(&self, values: Vec<f32>) -> Vec<f32> {
        let mut block = vec![0.0; values.len() / self.count()];
        self.work.reduce_scatter_block_into(&values[..], &mut block[..], SystemOperation::sum());
        block
    }

    fn join_blocks(&self, block: Vec<f32>) -> Vec<f32> {
        let mut all = vec![0.0; block.len() * self.count()];
        self.work.all_gather_into(&block[..], &mut all[..]);
        all
    }

    fn all_gather(&self, bytes: Vec<u8>) -> Vec<Vec<u8>> {
        let mut lengths = vec![0; self.count()];
        self.work.all_gather_into(&(bytes.len() as i32), &mut lengths[..]);
        let starts =
            lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length)));
        let starts: Vec<i32> = starts.collect();
        let mut all = vec![0u8; lengths.iter().sum::<i32>() as usize];
        let mut parts = PartitionMut::new(&mut all[..], &lengths[..], &starts[..]);
        self.work.all_gather_varcount_into(&bytes[..], &mut parts);
        starts
            .iter()
            .zip(&lengths)
            .map(|(&at, &length)| all[at as usize..][..length as usize].to_vec())
            .collect()
    }

    fn to_first(&self, bytes: Vec<u8>, receive: &mut dyn FnMut(Vec<u8>)) {
        if self.index() > 0 {
            let first = self.work.process_at_rank(0);
            first.send(&bytes.len());
            return bytes.chunks(MAX_MESSAGE).for_each(|chunk| first.send(chunk));
        }
        receive(bytes);
        for sender in (1..self.work.size()).map(|rank| self.work.process_at_rank(rank)) {
            let mut bytes = vec![0u8; sender.receive::<usize>().0];
            for chunk in bytes.chunks_mut(MAX_MESSAGE) {
                sender.receive_into(chunk);
            }
            receive(bytes);
        }
    }
}

impl World for Mpi {
    fn finish(self: Box<Self>) {
        self.work.barrier();
    }

    /// Most errors strike every process alike. Then the first one tells, and all end in order.
    fn fail(self: Box<Self>, status: u8, tell: &dyn Fn() -> u8) {
        if self.index() == 0 {
            tell();
        }
        let deadline = Instant::now() + if self.index() == 0 { GRACE } else { 2 * GRACE };
        let mut all_failed = self.failures.immediate_barrier();
        while let Err(pending) = all_failed.test() {
            if Instant::now() > deadline {
                if self.index() > 0 {
                    tell();
                }
                abort(status);
            }
            std::thread::sleep(Duration::from_millis(10));
            all_failed = pending;
        }
    }
}
