//! The processes that run one command together: those that MPI started, or this one alone.

#[cfg(feature = "mpi")]
mod mpi;
mod sockets;
mod world;

use serde::Serialize;
use serde::de::DeserializeOwned;
use smart_forecast::{Alone, Collective};
use smart_windows::Network;

use self::world::World;
use crate::error::Error;

/// The processes that run one command together.
pub struct Processes {
    world: Box<dyn World>,
    /// By process, its node's name.
    hosts: Vec<String>,
    pub(crate) threads: usize,
}

impl Processes {
    /// Joins the launcher's processes, if there is a launcher, and sizes this one's thread pool.
    pub fn start(threads: Option<u16>) -> Result<Self, Error> {
        let (world, host) = join()?;
        // A panic in one thread would leave the others, and the other processes, waiting for it.
        let (report, is_shared) = (std::panic::take_hook(), world.count() > 1);
        std::panic::set_hook(Box::new(move |panic| {
            report(panic);
            abort(is_shared);
        }));
        let mut processes = Self { world, hosts: Vec::new(), threads: 1 };

        // Processes that may run on the same cores share them.
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let cores = status.lines().find(|line| line.starts_with("Cpus_allowed:"));
        let here = (host, cores.map(str::to_owned));
        let places = processes.all_gather(&here);
        let sharing = places.iter().filter(|place| **place == here).count();
        let available = std::thread::available_parallelism().map_or(1, usize::from);
        let allotted =
            number("SLURM_CPUS_PER_TASK").map_or(available / sharing, |n| n.min(available));
        processes.threads = threads.map_or(allotted, usize::from).max(1);
        processes.hosts = places.into_iter().map(|(host, _)| host).collect();

        let pool = rayon::ThreadPoolBuilder::new().num_threads(processes.threads).build_global();
        pool.map_err(|error| {
            Error::bad_input(format!("cannot start {} threads: {error}", processes.threads))
        })?;
        Ok(processes)
    }

    /// This process alone. Unlike [`Self::start`], it sets nothing up for the whole program.
    pub fn alone(threads: usize) -> Self {
        Self { world: Box::new(Alone), hosts: vec![String::new()], threads: threads.max(1) }
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.world.count()
    }

    /// Whether this is the one that writes and speaks.
    pub fn is_first(&self) -> bool {
        self.world.index() == 0
    }

    /// This process's number among those on its node.
    pub(crate) fn local_index(&self) -> usize {
        let (before, rest) = self.hosts.split_at(self.world.index());
        before.iter().filter(|host| **host == rest[0]).count()
    }

    pub(crate) fn collective(&self) -> &dyn Collective {
        &*self.world
    }

    /// Every process's value, by process. It waits for the last.
    pub(crate) fn all_gather<T: Serialize + DeserializeOwned>(&self, value: &T) -> Vec<T> {
        let all = self.world.all_gather(bincode::serialize(value).expect("the values are plain"));
        all.iter().map(|bytes| bincode::deserialize(bytes).expect("all run one binary")).collect()
    }

    /// Waits until every process is here.
    pub(crate) fn wait(&self) {
        self.all_gather(&true);
    }

    /// Lets the first process decide for all.
    pub(crate) fn decide<T: Serialize + DeserializeOwned>(
        &self,
        decision: impl FnOnce() -> T,
    ) -> T {
        self.all_gather(&self.is_first().then(decision)).swap_remove(0).expect("the first decides")
    }

    /// This process's value, or on every process the error of the first that has one.
    pub(crate) fn agree<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        let errors = self.all_gather(&result.as_ref().err().cloned());
        errors.into_iter().flatten().next().map_or(result, Err)
    }

    /// Connects the processes for a dataflow, on that network interface or by their nodes' names.
    pub(crate) fn network(&self, interface: Option<&str>) -> Result<Network, Error> {
        let address = interface.map(sockets::address).transpose()?;
        let threads = self.all_gather(&self.threads).into_iter().min().unwrap_or(1);
        if self.count() == 1 {
            return Ok(Network::alone(threads));
        }
        let exchange = |offer: &sockets::Offer| self.all_gather(offer);
        let connected = sockets::connect(&self.hosts, self.world.index(), address, exchange);
        Ok(Network { threads, sockets: connected.map_err(sockets::unreachable)? })
    }

    /// Ends after success, once all have got here.
    pub fn finish(self) {
        self.world.finish();
    }

    /// Ends every process, and has `tell` called on one that failed. Returns `status`.
    pub fn fail(self, status: u8, tell: impl Fn() -> u8) -> u8 {
        self.world.fail(status, &tell);
        status
    }
}

fn number(variable: &str) -> Option<usize> {
    std::env::var(variable).ok()?.parse().ok()
}

#[cfg(feature = "mpi")]
fn join() -> Result<(Box<dyn World>, String), Error> {
    // Starting MPI without a launcher takes time, and fails on some login nodes.
    if ["OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"]
        .into_iter()
        .any(|name| number(name).is_some())
    {
        return mpi::start();
    }
    if number("SLURM_STEP_NUM_TASKS").is_some_and(|tasks| tasks > 1) {
        log::warn!("srun started no MPI, so each task works alone; try srun --mpi=pmix");
    }
    Ok((Box::new(Alone), String::new()))
}

#[cfg(not(feature = "mpi"))]
fn join() -> Result<(Box<dyn World>, String), Error> {
    let sizes =
        ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"].into_iter().filter_map(number);
    match sizes.max() {
        Some(size @ 2..) => Err(Error::bad_input(format!(
            "{size} processes were started, but this binary was built without MPI \
             (--no-default-features)"
        ))),
        _ => Ok((Box::new(Alone), String::new())),
    }
}

fn abort(is_shared: bool) {
    if is_shared {
        #[cfg(feature = "mpi")]
        mpi::abort(1);
    }
    std::process::exit(1);
}
