//! The processes that run one command together: those that MPI started, or this one alone.

mod heartbeat;
mod launcher;
#[cfg(feature = "mpi")]
mod mpi;
mod panics;
mod sockets;
mod world;

use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use smart_core::{Alone, Collective};

pub use self::heartbeat::Alarm;
use smart_core::Error;

use self::heartbeat::{Heartbeat, Watch, Watching};
use self::launcher::{Launch, number, step_tasks};
use self::world::World;

/// What to tell the user of a build without MPI.
pub const HOW_TO_GET_MPI: &str = "For several processes, load your site's MPI module and build smart \
    from its source with `make`, or with Spack's variant +mpi; see docs/install.md";

/// So many threads are granted on any machine. More than its cores only cost memory and time.
const ALWAYS_GRANTED: usize = 8;
/// The dataflow's workers in one process. Its channels grow with the square of their number.
const MAX_WORKERS: usize = 64;

/// The processes that run one command together.
pub struct Processes {
    world: Box<dyn World>,
    /// By process, its node's name.
    hosts: Vec<String>,
    threads: usize,
    /// It is dropped after the world, whose end waits for the others too.
    _heartbeat: Option<Watching>,
}

impl Processes {
    /// Joins the launcher's processes, if there is a launcher, and sizes this one's thread pool.
    /// From here on `alarm` is told of any that has not answered for `patience`, on the network
    /// `interface` if one is named.
    pub fn start(
        threads: Option<u16>,
        patience: Duration,
        interface: Option<&str>,
        alarm: &'static (dyn Fn(Alarm) + Send + Sync),
    ) -> Result<Self, Error> {
        let launch = Launch::find();
        let watch = Watch { patience, alarm, speaks: launch.is_none_or(|launch| launch.index < 2) };
        let _starting = launch.map(|_| watch.start_up());
        let (world, host) = join(launch)?;
        let mut processes = Self { world, ..Self::alone(1) };

        // Processes that may run on the same cores share them.
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let cores = status.lines().find(|line| line.starts_with("Cpus_allowed:"));
        let here = (host, cores.map(str::to_owned));
        let places = processes.all_gather(&here);
        let sharing = places.iter().filter(|place| **place == here).count();
        processes.threads = processes.grant(threads, sharing);
        processes.hosts = places.into_iter().map(|(host, _)| host).collect();

        let is_shared = processes.count() > 1;
        panics::end_all(processes.names(), alarm, if is_shared { abort } else { exit });
        if is_shared {
            processes._heartbeat = processes.beat(watch, interface);
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(processes.threads).build_global();
        pool.map_err(|error| {
            Error::bad_input(format!("cannot start {} threads: {error}", processes.threads))
        })?;
        Ok(processes)
    }

    /// This process alone. Unlike [`Self::start`], it sets nothing up for the whole program.
    pub fn alone(threads: usize) -> Self {
        let hosts = vec![String::new()];
        Self { world: Box::new(Alone), hosts, threads: threads.max(1), _heartbeat: None }
    }

    /// The threads of a process whose cores so many processes share.
    fn grant(&self, asked: Option<u16>, sharing: usize) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let allotted = number("SLURM_CPUS_PER_TASK").map_or(cores / sharing, |n| n.min(cores));
        let asked = asked.map_or(allotted, usize::from).max(1);
        let granted = asked.min(cores.max(ALWAYS_GRANTED));
        if granted < asked && self.is_first() {
            log::warn!("{asked} threads are too many for {cores} cores; using {granted}");
        }
        granted
    }

    /// What messages call each of them.
    pub fn names(&self) -> Vec<String> {
        let name = |(index, host)| format!("process {index} on {host}");
        self.hosts.iter().enumerate().map(name).collect()
    }

    /// Starts the heartbeat. Training needs only MPI, so a network that drops it is no error.
    fn beat(&self, watch: Watch, interface: Option<&str>) -> Option<Watching> {
        let address = interface.and_then(|name| sockets::address(name).ok());
        let exchange = |offer: &Option<sockets::Offer>| self.all_gather(offer);
        let heartbeat = Heartbeat::connect(&self.hosts, self.world.index(), address, exchange);
        let watching = heartbeat.ok().map(|heartbeat| heartbeat.watch(watch, self.names(), abort));

        let unwatched = self.all_gather(&watching.is_some()).into_iter().position(|is| !is);
        if let Some(index) = unwatched.filter(|_| self.is_first()) {
            log::warn!(
                "{} gets no UDP through to the first, so a hang there would go unnoticed; \
                 dataflow.interface chooses another network",
                self.names()[index]
            );
        }
        watching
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
    pub fn local_index(&self) -> usize {
        let (before, rest) = self.hosts.split_at(self.world.index());
        before.iter().filter(|host| **host == rest[0]).count()
    }

    /// How many of them run on this node.
    pub fn on_this_node(&self) -> usize {
        let here = &self.hosts[self.world.index()];
        self.hosts.iter().filter(|host| *host == here).count()
    }

    /// This process's threads.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Its workers in a dataflow.
    pub fn workers(&self) -> usize {
        self.threads.min(MAX_WORKERS)
    }

    /// The processes, for code that shares a network's work among them.
    pub fn collective(&self) -> &dyn Collective {
        &*self.world
    }

    /// Every process's value, by process. It waits for the last.
    pub fn all_gather<T: Serialize + DeserializeOwned>(&self, value: &T) -> Vec<T> {
        let all = self.world.all_gather(bincode::serialize(value).expect("the values are plain"));
        all.iter().map(|bytes| bincode::deserialize(bytes).expect("all run one binary")).collect()
    }

    /// Waits until every process is here.
    pub fn wait(&self) {
        self.all_gather(&true);
    }

    /// Lets the first process decide for all.
    pub fn decide<T: Serialize + DeserializeOwned>(&self, decision: impl FnOnce() -> T) -> T {
        self.all_gather(&self.is_first().then(decision)).swap_remove(0).expect("the first decides")
    }

    /// This process's value, or on every process the error of the first that has one.
    pub fn agree<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        let errors = self.all_gather(&result.as_ref().err().cloned());
        errors.into_iter().flatten().next().map_or(result, Err)
    }

    /// Connects the processes for a dataflow, on that network interface or by their nodes' names.
    /// By process, it gives the socket to that one, and none for this one.
    pub fn connect(&self, interface: Option<&str>) -> Result<Vec<Option<TcpStream>>, Error> {
        let address = interface.map(sockets::address).transpose()?;
        if self.count() == 1 {
            return Ok(vec![None]);
        }
        let exchange = |offer: &sockets::Offer| self.all_gather(offer);
        sockets::connect(&self.hosts, self.world.index(), address, exchange)
            .map_err(sockets::unreachable)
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

/// The MPI library of this binary, by its own account.
pub fn mpi_library() -> Option<String> {
    #[cfg(feature = "mpi")]
    return Some(mpi::library());
    #[cfg(not(feature = "mpi"))]
    None
}

#[cfg(feature = "mpi")]
fn join(launch: Option<Launch>) -> Result<(Box<dyn World>, String), Error> {
    let Some(Launch { count: launched, .. }) = launch else {
        if step_tasks().is_some_and(|tasks| tasks > 1) {
            log::warn!("srun started no MPI, so each task works alone; try srun --mpi=pmix");
        }
        return Ok((Box::new(Alone), String::new()));
    };
    let (world, host) = mpi::start()?;
    if let Some(launched) = launched.filter(|_| world.count() == 1) {
        return Err(Error::bad_input(format!(
            "{launched} processes were started, but each is alone, since the launcher is not that \
             of {}, which smart was built with. Use its mpirun, or build smart with the launcher's MPI",
            mpi::library()
        )));
    }
    Ok((world, host))
}

#[cfg(not(feature = "mpi"))]
fn join(launch: Option<Launch>) -> Result<(Box<dyn World>, String), Error> {
    let count = launch.and_then(|launch| launch.count).or(step_tasks());
    // Some launchers give only the rank.
    if count > Some(1) || launch.is_some_and(|launch| launch.index > 0) {
        return Err(Error::bad_input(format!(
            "several processes were started, but this binary was built without MPI. Start it as \
             one process, which uses all cores of its node. {HOW_TO_GET_MPI}"
        )));
    }
    Ok((Box::new(Alone), String::new()))
}

/// Ends every process of several, from any thread.
///
/// Only the main thread may call MPI, and it may be inside a call that will never return. So this
/// process just ends, and `mpirun` ends the others. `srun` does that only if it was asked to.
fn abort() {
    let step = number("SLURM_JOB_ID").zip(number("SLURM_STEP_ID"));
    if let Some((job, step)) = step.filter(|_| launcher::is_task_of_srun()) {
        let _ = Command::new("scancel").args(["--signal=KILL", &format!("{job}.{step}")]).status();
    }
    // The handlers that `exit` runs would call MPI too.
    signal_hook::low_level::exit(1);
}

fn exit() {
    std::process::exit(1);
}
