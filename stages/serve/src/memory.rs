//! All that the server knows: the simulation that is going, and the records of the one before.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smart_core::{Error, Nanos};

use crate::description::Describe;
use crate::protocol::{ClientId, MAX_CLIENT, is_duration};
use crate::schedule::Gap;
use crate::simulation::{Asked, Simulation};
use crate::summary::Summary;

/// The most records of one simulation: 0.8 GB.
const MAX_RECORDS: usize = 100_000_000;
/// The most records of one client, since each is a step of its job's timeline.
const MAX_CLIENT_RECORDS: usize = 10_000_000;

/// A change of the memory. The journal and a saved model are lists of these.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    Records {
        client: ClientId,
        durations_ns: Vec<Nanos>,
    },
    Answered {
        client: ClientId,
        steps: u32,
        ns: Nanos,
    },
    /// The simulation has been found to have these inputs.
    Described {
        inputs: Option<u64>,
    },
    /// The user has trained on the records so far, or has loaded them.
    Adopted,
    /// A new simulation begins. The one before was either hybrid or simulated in full.
    Started {
        after_hybrid: bool,
    },
}

/// Which later simulations may be answered from a simulation's records.
#[derive(Clone, Copy, Default, PartialEq)]
enum Inputs {
    /// The inputs that have this [digest](crate::Description::inputs).
    Known(u64),
    /// None, since nothing shows that they are of the same workloads.
    Unknown,
    /// Any: the user has adopted records of unknown inputs, or a journal did not record those.
    #[default]
    Adopted,
}

impl From<Option<u64>> for Inputs {
    fn from(digest: Option<u64>) -> Self {
        digest.map_or(Self::Unknown, Self::Known)
    }
}

#[derive(Default)]
pub(crate) struct Memory {
    /// None before its first record or question.
    simulation: Option<Simulation>,
    records: usize,
    /// Whether the server saw it begin, and so has all its records.
    has_begun: bool,
    inputs: Inputs,
    /// By client, the records of the last simulation that sent any.
    earlier: BTreeMap<ClientId, Vec<Nanos>>,
    /// Whether those have gaps, so that their positions are not iterations.
    earlier_was_hybrid: bool,
    earlier_inputs: Inputs,
}

impl Memory {
    /// Repeats what a journal says has happened.
    pub(crate) fn replay(&mut self, event: &Event, describe: &mut Describe) -> Result<(), Error> {
        match *event {
            Event::Records { client, ref durations_ns } => {
                self.add(client, durations_ns, describe)?
            }
            Event::Answered { client, steps, ns } if client <= MAX_CLIENT && is_duration(ns) => {
                self.simulation(describe).ask(client, steps, |_| Some(ns));
                // A repeated request gets what it got, even if the run's description has changed.
                let asker = self.simulation(describe).clients.get_mut(&client);
                asker
                    .and_then(|asker| asker.answer.as_mut())
                    .into_iter()
                    .for_each(|answer| answer.ns = ns);
            }
            Event::Answered { .. } => {
                return Err(Error::bad_input("the client or the answer is out of range"));
            }
            Event::Described { inputs } => {
                self.simulation(describe);
                self.inputs = inputs.into();
            }
            Event::Adopted => self.adopt(),
            Event::Started { after_hybrid } => {
                self.start();
                self.earlier_was_hybrid = after_hybrid;
            }
        }
        Ok(())
    }

    pub(crate) fn add(
        &mut self,
        client: ClientId,
        durations_ns: &[Nanos],
        describe: &mut Describe,
    ) -> Result<(), Error> {
        if client > MAX_CLIENT || !durations_ns.iter().all(|&ns| is_duration(ns)) {
            return Err(Error::bad_input("the client or a duration is out of range"));
        }
        self.check_room(client, durations_ns.len(), durations_ns.len())?;
        if !durations_ns.is_empty() {
            self.simulation(describe).add(client, durations_ns);
            self.records += durations_ns.len();
        }
        Ok(())
    }

    /// Whether there is room for `count` more records of a client, and `total` of all.
    pub(crate) fn check_room(
        &self,
        client: ClientId,
        count: usize,
        total: usize,
    ) -> Result<(), Error> {
        if self.records + total > MAX_RECORDS
            || self.live_records(client) + count > MAX_CLIENT_RECORDS
        {
            return Err(Error::bad_input(format!(
                "a simulation may send {MAX_RECORDS} records, and one client {MAX_CLIENT_RECORDS}"
            )));
        }
        Ok(())
    }

    /// Reads the simulation's inputs unless that has been done, and returns the event for it.
    pub(crate) fn describe(&mut self, describe: &mut Describe) -> Option<Event> {
        if self.simulation.is_some() {
            return None;
        }
        let inputs = self.simulation(describe).inputs;
        self.inputs = inputs.into();
        Some(Event::Described { inputs })
    }

    /// Whether the simulation has sent a record or has been given a forecast.
    pub(crate) fn is_under_way(&self) -> bool {
        let mut clients = self.simulation.iter().flat_map(|simulation| simulation.clients.values());
        self.records > 0 || clients.any(|client| client.answer.is_some())
    }

    /// Whether the records of the simulation before are of the same inputs, and so may be used.
    fn is_repeated(&self) -> bool {
        match self.earlier_inputs {
            Inputs::Known(_) => self.earlier_inputs == self.inputs,
            Inputs::Unknown => false,
            Inputs::Adopted => true,
        }
    }

    /// Lets records of unknown inputs answer a later simulation, as CODES's own workflow expects.
    pub(crate) fn adopt(&mut self) {
        for inputs in [&mut self.inputs, &mut self.earlier_inputs] {
            if *inputs == Inputs::Unknown {
                *inputs = Inputs::Adopted;
            }
        }
    }

    /// Fails if the director sends no records, and nothing else gives some job's pace.
    pub(crate) fn check_paces(&self) -> Result<(), Error> {
        let silent = self.simulation.as_ref().filter(|it| it.is_silent && !it.gaps.is_empty());
        let Some(simulation) = silent else { return Ok(()) };
        for (&id, client) in &simulation.clients {
            let has_prior = client.pool.is_some_and(|pool| !simulation.jobs[pool].prior.is_empty());
            if !(has_prior || self.is_repeated() && self.earlier.contains_key(&id)) {
                return Err(Error::bad_input(self.no_pace(id)));
            }
        }
        Ok(())
    }

    fn no_pace(&self, client: ClientId) -> String {
        let earlier = match self.earlier.contains_key(&client) {
            true => ", and the simulation before had other inputs or unknown ones",
            false => "",
        };
        format!(
            "no pace is known for node {client}: its job has sent no record{earlier}. Set \
             training_enabled=\"1\" and a start_iter of 17 or more, or give --past a run of that workload"
        )
    }

    /// Fails where any answer would be made up. The simulator then aborts.
    pub(crate) fn ask(
        &mut self,
        client: ClientId,
        steps: u32,
        describe: &mut Describe,
    ) -> Result<Asked, Error> {
        let earlier = self.earlier.get(&client).filter(|_| self.is_repeated());
        let simulation = self.simulation.get_or_insert_with(|| Simulation::new(describe()));
        if self.has_begun {
            simulation.check_records(client)?;
        }
        let asked = simulation.ask(client, steps, |gaps| {
            remembered_ns(earlier?, if self.earlier_was_hybrid { &[] } else { gaps })
        });
        asked.ok_or_else(|| Error::bad_input(self.no_pace(client)))
    }

    /// Ends the simulation, and returns its summary if it got anywhere.
    pub(crate) fn start(&mut self) -> Option<Summary> {
        self.has_begun = true;
        let inputs = std::mem::take(&mut self.inputs);
        let mut ended = self.simulation.take()?;
        let summary = Summary::of(&mut ended);
        if self.records > 0 {
            self.earlier_inputs = inputs;
            self.earlier_was_hybrid = ended.clients.values().any(|client| client.answer.is_some());
            let records = ended.clients.into_iter().map(|(id, client)| (id, client.durations_ns));
            self.earlier = records.filter(|(_, durations_ns)| !durations_ns.is_empty()).collect();
        }
        self.records = 0;
        Some(summary)
    }

    /// The events that lead to a simulation's start.
    pub(crate) fn events_at_start(&self) -> impl Iterator<Item = Event> {
        let records = self.earlier.iter().map(|(&client, durations_ns)| Event::Records {
            client,
            durations_ns: durations_ns.clone(),
        });
        let described = match self.earlier_inputs {
            Inputs::Known(digest) => Some(Event::Described { inputs: Some(digest) }),
            Inputs::Unknown => Some(Event::Described { inputs: None }),
            Inputs::Adopted => None,
        };
        let started = Event::Started { after_hybrid: self.earlier_was_hybrid };
        described.into_iter().chain(records).chain([started])
    }

    pub(crate) fn summary(&mut self) -> Summary {
        self.simulation.as_mut().map(Summary::of).unwrap_or_default()
    }

    /// By client, its records of this simulation and of the one before. Each has some.
    pub(crate) fn record_counts(&self, only: Option<ClientId>) -> BTreeMap<ClientId, usize> {
        let wanted = only.map_or(0..=MAX_CLIENT, |client| client..=client);
        let live =
            self.simulation.iter().flat_map(|simulation| simulation.clients.range(wanted.clone()));
        let live = live.map(|(id, client)| (id, &client.durations_ns));
        let mut counts = BTreeMap::new();
        for (&id, durations_ns) in self.earlier.range(wanted.clone()).chain(live) {
            if !durations_ns.is_empty() {
                *counts.entry(id).or_default() += durations_ns.len();
            }
        }
        counts
    }

    fn live_records(&self, client: ClientId) -> usize {
        let client =
            self.simulation.as_ref().and_then(|simulation| simulation.clients.get(&client));
        client.map_or(0, |client| client.durations_ns.len())
    }

    fn simulation(&mut self, describe: &mut Describe) -> &mut Simulation {
        self.simulation.get_or_insert_with(|| Simulation::new(describe()))
    }
}

/// The mean of a full run's records: of those that are now skipped, if it came so far.
fn remembered_ns(durations_ns: &[Nanos], gaps: &[Gap]) -> Option<Nanos> {
    let is_skipped = |at: &usize| gaps.iter().any(|gap| gap.skipped.contains(&(*at as u32)));
    let skipped: Vec<Nanos> =
        (0..durations_ns.len()).filter(is_skipped).map(|at| durations_ns[at]).collect();
    let chosen = if skipped.is_empty() { durations_ns } else { &skipped };
    (!chosen.is_empty()).then(|| chosen.iter().sum::<Nanos>() / chosen.len() as f64)
}
