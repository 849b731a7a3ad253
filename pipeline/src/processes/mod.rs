//! The processes that run one command together: those that MPI started, or this one alone.

#[cfg(feature = "mpi")]
mod mpi;
mod sockets;

use serde::Serialize;
use serde::de::DeserializeOwned;
use smart_train::Collective;
use smart_windows::Network;

use crate::Error;
use crate::config::Config;

/// What the commands need of MPI.
trait World: Collective {
    /// Every process's bytes, by process. They must not be empty: Open MPI takes the address of an
    /// empty buffer for `MPI_IN_PLACE`.
    fn all_gather(&self, own: Vec<u8>) -> Vec<Vec<u8>>;
    /// Ends after success, once all have got here.
    fn finish(self: Box<Self>);
    /// Ends every process after an error here. `tell` prints it, unless another process does.
    fn fail(self: Box<Self>, status: u8, tell: &dyn Fn() -> u8);
}

struct Alone;

impl Collective for Alone {
    fn index(&self) -> usize {
        0
    }

    fn count(&self) -> usize {
        1
    }

    fn all_reduce(&self, _: &mut [f32]) {}
}

impl World for Alone {
    fn all_gather(&self, own: Vec<u8>) -> Vec<Vec<u8>> {
        vec![own]
    }

    fn finish(self: Box<Self>) {}

    fn fail(self: Box<Self>, _: u8, tell: &dyn Fn() -> u8) {
        tell();
    }
}

pub(crate) struct Processes {
    world: Box<dyn World>,
    /// By process, its node's name.
    hosts: Vec<String>,
    pub(crate) threads: usize,
}

impl Processes {
    /// Joins the launcher's processes, if there is a launcher, and sizes this one's thread pool.
    pub(crate) fn start(threads: Option<u16>) -> Result<Self, Error> {
        let (world, host) = join()?;
        // A panic in one thread would leave the others, and the other processes, waiting for it.
        let (report, is_shared) = (std::panic::take_hook(), world.count() > 1);
        std::panic::set_hook(Box::new(move |panic| {
            report(panic);
            abort(is_shared);
        }));
        let mut processes = Self { world, hosts: Vec::new(), threads: 1 };
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let cores =
            status.lines().find(|line| line.starts_with("Cpus_allowed:")).map(str::to_owned);
        let places = processes.all_gather(&(host.clone(), cores.clone()));
        let sharing = places.iter().filter(|place| (&place.0, &place.1) == (&host, &cores)).count();
        let available = std::thread::available_parallelism().map_or(1, usize::from);
        let allotted =
            number("SLURM_CPUS_PER_TASK").map_or(available / sharing, |n| n.min(available));
        processes.threads = threads.map_or(allotted, usize::from).max(1);
        processes.hosts = places.into_iter().map(|place| place.0).collect();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(processes.threads).build_global();
        pool.map_err(|error| {
            Error::Usage(format!("cannot start {} threads: {error}", processes.threads))
        })?;
        Ok(processes)
    }

    pub(crate) fn is_first(&self) -> bool {
        self.world.index() == 0
    }

    /// This process's number among those on its node.
    pub(crate) fn local_index(&self) -> usize {
        let (before, own) = (&self.hosts[..self.world.index()], &self.hosts[self.world.index()]);
        before.iter().filter(|host| *host == own).count()
    }

    pub(crate) fn collective(&self) -> &dyn Collective {
        &*self.world
    }

    /// Every process's value, by process. It waits for the last.
    pub(crate) fn all_gather<T: Serialize + DeserializeOwned>(&self, own: &T) -> Vec<T> {
        let all = self.world.all_gather(bincode::serialize(own).expect("the values are plain"));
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

    /// Connects the processes for a dataflow.
    pub(crate) fn network(&self, config: &Config) -> Result<Network, Error> {
        let address = config.dataflow.interface.as_deref().map(sockets::address).transpose()?;
        let threads = self.all_gather(&self.threads).into_iter().min().unwrap_or(1);
        if self.hosts.len() == 1 {
            return Ok(Network::alone(threads));
        }
        Ok(Network { threads, sockets: sockets::connect(self, address).map_err(Error::Connect)? })
    }

    pub(crate) fn finish(self) {
        self.world.finish();
    }

    /// Ends every process, and has `tell` called on one that failed. Returns `status`.
    pub(crate) fn fail(self, status: u8, tell: impl Fn() -> u8) -> u8 {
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
        crate::terminal::line(
            "warning: srun started no MPI, so each task works alone; try srun --mpi=pmix",
        );
    }
    Ok((Box::new(Alone), String::new()))
}

#[cfg(not(feature = "mpi"))]
fn join() -> Result<(Box<dyn World>, String), Error> {
    let sizes =
        ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"].into_iter().filter_map(number);
    match sizes.max() {
        Some(size @ 2..) => Err(Error::Usage(format!(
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
