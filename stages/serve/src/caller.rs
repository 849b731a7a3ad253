//! Which process a request comes from, so that two simulations on one server are told apart.

use std::fs;
use std::path::PathBuf;

use smart_core::Error;

/// The other end of a connection.
#[derive(Clone, Copy, Debug, Default)]
pub enum Caller {
    /// A process on another machine, or one of which nothing is known.
    #[default]
    Unknown,
    /// The process with this id.
    Process(u32),
    /// The process that has the socket with this inode. Finding it takes a search.
    Socket(u32),
}

/// A process of a simulator.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Process {
    id: u32,
    /// Its working folder. CODES writes its marks there, so no two simulations can share one.
    folder: PathBuf,
}

impl Process {
    /// None once it has ended.
    fn with_id(id: u32) -> Option<Self> {
        Some(Self { id, folder: fs::read_link(format!("/proc/{id}/cwd")).ok()? })
    }

    fn is_alive(&self) -> bool {
        Self::with_id(self.id).as_ref() == Some(self)
    }
}

impl Caller {
    fn is(self, process: u32) -> bool {
        match self {
            Self::Unknown => false,
            Self::Process(id) => id == process,
            Self::Socket(inode) => {
                let socket = PathBuf::from(format!("socket:[{inode}]"));
                let mut files = fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten();
                files.any(|file| {
                    file.and_then(|file| fs::read_link(file.path())).is_ok_and(|to| to == socket)
                })
            }
        }
    }

    fn process(self) -> Option<Process> {
        let entries = fs::read_dir("/proc").ok()?.flatten();
        let ids =
            Vec::from_iter(entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()));
        // A simulator that is starting is among the newest.
        Process::with_id(ids.into_iter().rfind(|&id| self.is(id))?)
    }
}

/// The simulators' processes that have called.
#[derive(Default)]
pub(crate) struct Simulators {
    /// The processes of the simulation that is being served.
    served: Vec<Process>,
    /// The processes that began another simulation meanwhile.
    refused: Vec<Process>,
}

impl Simulators {
    /// Takes note of a process that is starting, and refuses it while another simulation runs. All
    /// processes of one start before any sends a record, so none can join one that `is_under_way`.
    pub(crate) fn admit(&mut self, caller: Caller, is_under_way: bool) -> Result<(), Error> {
        let Some(new) = caller.process() else { return Ok(()) };
        self.served.retain(|process| process.id != new.id && process.is_alive());
        self.refused.retain(|process| process.id != new.id);
        if self.served.iter().any(|old| is_under_way || old.folder != new.folder) {
            self.refused.push(new);
            return self.check(caller);
        }
        self.served.push(new);
        Ok(())
    }

    /// Refuses a request of a simulation that was not admitted.
    pub(crate) fn check(&mut self, caller: Caller) -> Result<(), Error> {
        self.refused.retain(Process::is_alive);
        match self.refused.iter().find(|process| caller.is(process.id)) {
            None => Ok(()),
            Some(Process { id, folder }) => Err(Error::bad_input(format!(
                "process {id} in {} began while this server had another simulation; start each \
                 one with `smart serve -- COMMAND`",
                folder.display()
            ))),
        }
    }
}
