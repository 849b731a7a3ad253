//! From a request to its reply.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use smart_core::{Error, Nanos};

use crate::caller::{Caller, Simulators};
use crate::description::Describe;
use crate::folder::Folder;
use crate::journal::Journal;
use crate::memory::{Event, Memory};
use crate::protocol::{ClientId, MAX_CLIENT, Reply, Request, is_duration};
use crate::summary::Summary;

/// A client that sends nothing but bad requests should not fill the log.
pub(crate) const LOGGED_FAILURES: usize = 20;

/// The director's counterpart, without a socket.
pub struct Server {
    folder: Folder,
    journal: Journal,
    memory: Memory,
    describe: Describe,
    /// Counts `train-model` and `load-model`, as the stock server does.
    model_version: u64,
    failures: usize,
    simulators: Simulators,
    /// Why a simulator first went without a forecast.
    unanswered: Option<String>,
    is_done: bool,
}

impl Server {
    /// One that keeps its files in `dir`, and goes on from those there unless it starts `afresh`.
    pub fn open(dir: &Path, afresh: bool, mut describe: Describe) -> Result<Self, Error> {
        let folder =
            Folder::open(dir).map_err(|error| Error::bad_input(error).at(dir.display()))?;
        let mut memory = Memory::default();
        let journal = Journal::open(&folder, afresh, |event| memory.replay(event, &mut describe))?;
        let records: usize = memory.record_counts(None).values().sum();
        if records > 0 {
            log::info!("going on from {records} records in {}", dir.display());
        }
        Ok(Self {
            folder,
            journal,
            memory,
            describe,
            model_version: 0,
            failures: 0,
            simulators: Simulators::default(),
            unanswered: None,
            is_done: false,
        })
    }

    /// The reply to a frame. There is one for any bytes, since silence freezes a simulation.
    pub fn reply(&mut self, frame: &[u8], caller: Caller) -> String {
        let clock = Instant::now();
        match Request::parse(frame).and_then(|request| self.perform(request, caller)) {
            Ok(reply) => reply.encode(clock.elapsed().as_secs_f64()),
            Err(error) => self.refuse(&error.cause),
        }
    }

    pub(crate) fn refuse(&mut self, cause: &str) -> String {
        self.failures += 1;
        if self.failures <= LOGGED_FAILURES {
            log::warn!("a request failed: {}", cause.escape_debug());
        }
        Reply::failed(cause).encode(0.0)
    }

    /// Whether it has been told to exit.
    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// What the newest simulation has skipped.
    pub fn summary(&mut self) -> Summary {
        let mut summary = self.memory.summary();
        summary.unanswered.clone_from(&self.unanswered);
        summary
    }

    /// Takes a simulation for begun that is about to be started. It refuses one that would fail at
    /// its window, hours later, for the lack of any pace.
    pub fn expect_simulation(&mut self) -> Result<(), Error> {
        self.start_simulation();
        self.describe_simulation();
        self.memory.check_paces()
    }

    fn perform(&mut self, request: Request, caller: Caller) -> Result<Reply, Error> {
        Ok(match request {
            Request::Ping | Request::SetDebug { from_simulator: false } => Reply::done(),
            Request::SetDebug { from_simulator: true } => {
                self.simulators.admit(caller, self.memory.is_under_way())?;
                self.start_simulation();
                Reply::done()
            }
            Request::Unknown => Reply::none(),
            Request::Exit => {
                self.is_done = true;
                Reply::none()
            }
            Request::Records { client, durations_ns } => {
                self.simulators.check(caller)?;
                self.add(client, durations_ns)?;
                Reply::done()
            }
            Request::Inference { client, steps } => {
                let ns = self.simulators.check(caller).and_then(|()| self.forecast(client, steps));
                if self.unanswered.is_none() {
                    self.unanswered = ns.clone().err().map(|error| error.cause);
                }
                let ns = ns?;
                Reply::done().with("predictions", vec![ns.to_string(); steps as usize].join(" "))
            }
            // Every record counts from when it comes, so there is nothing to train.
            Request::Train { target } => {
                self.adopt();
                self.model_version += 1;
                let counts = self.memory.record_counts(target);
                let examples: usize = counts.values().sum();
                self.status(target, &counts)
                    .with("skipped_clients", 0)
                    .with("training_examples", examples)
            }
            Request::Status { target } => {
                let counts = self.memory.record_counts(target);
                let entry = |(client, records)| format!("{client}:records={records},trained=1");
                let clients: Vec<String> = counts.iter().map(entry).collect();
                self.status(target, &counts).with("clients", clients.join(";"))
            }
            Request::Save { path } => {
                self.journal
                    .save(&self.folder, &path)
                    .map_err(|error| Error::bad_input(format!("{path}: {error}")))?;
                Reply::done().with("path", path).with("model_version", self.model_version)
            }
            Request::Load { path } => {
                let mut loaded = Memory::default();
                let replay = |event: &Event| loaded.replay(event, &mut self.describe);
                self.journal.load(&self.folder, &path, replay).map_err(Error::bad_input)?;
                self.memory = loaded;
                self.adopt();
                self.model_version += 1;
                Reply::done().with("path", path).with("model_version", self.model_version)
            }
            Request::LoadRecords { path } => self.load_records(&path)?.with("path", path),
        })
    }

    /// Each of the simulator's processes says so, and all before the first record.
    fn start_simulation(&mut self) {
        let was_under_way = self.memory.is_under_way();
        let Some(ended) = self.memory.start() else { return };
        if was_under_way {
            let skipped: u64 = ended.jobs.iter().map(|job| u64::from(job.skipped)).sum();
            log::info!(
                "a new simulation begins; the one before sent {} records and skipped {skipped} iterations",
                ended.records
            );
        }
        if let Err(error) = self.journal.rewrite(&self.folder, self.memory.events_at_start()) {
            self.journal.discard(&self.folder, &error);
        }
    }

    /// Reads the inputs of a simulation that has just begun, and notes which they are.
    fn describe_simulation(&mut self) {
        if let Some(event) = self.memory.describe(&mut self.describe) {
            self.journal.record(&self.folder, &event);
        }
    }

    fn adopt(&mut self) {
        self.memory.adopt();
        self.journal.record(&self.folder, &Event::Adopted);
    }

    fn forecast(&mut self, client: ClientId, steps: u32) -> Result<Nanos, Error> {
        self.describe_simulation();
        let asked = self.memory.ask(client, steps, &mut self.describe)?;
        if asked.is_news {
            self.journal.record(&self.folder, &Event::Answered { client, steps, ns: asked.ns });
        }
        Ok(asked.ns)
    }

    fn add(&mut self, client: ClientId, durations_ns: Vec<Nanos>) -> Result<(), Error> {
        self.describe_simulation();
        self.memory.add(client, &durations_ns, &mut self.describe)?;
        if !durations_ns.is_empty() {
            self.journal.record(&self.folder, &Event::Records { client, durations_ns });
        }
        Ok(())
    }

    /// Adds all of a table's records, or none.
    fn load_records(&mut self, path: &str) -> Result<Reply, Error> {
        let file = self
            .folder
            .resolve(path)
            .map_err(|error| Error::bad_input(format!("{path}: {error}")))?;
        let mut by_client =
            smart_ingest::read_records(&file, MAX_CLIENT).map_err(Error::bad_input)?;
        by_client.values_mut().for_each(|durations_ns| durations_ns.retain(|&ns| is_duration(ns)));
        by_client.retain(|_, durations_ns| !durations_ns.is_empty());

        let rows: usize = by_client.values().map(Vec::len).sum();
        for (&client, durations_ns) in &by_client {
            self.memory.check_room(client, durations_ns.len(), rows)?;
        }
        let reply = Reply::done().with("loaded_rows", rows).with("loaded_clients", by_client.len());
        by_client
            .into_iter()
            .try_for_each(|(client, durations_ns)| self.add(client, durations_ns))?;
        self.adopt();
        Ok(reply)
    }

    fn status(&self, target: Option<ClientId>, counts: &BTreeMap<ClientId, usize>) -> Reply {
        Reply::done()
            .with("target", target.map_or_else(|| "all".to_owned(), |client| client.to_string()))
            .with("total_clients", counts.len())
            .with("trained_clients", counts.len())
            .with("total_records", counts.values().sum::<usize>())
            .with("model_version", self.model_version)
    }
}
