//! What a trace holds: its names, and the times that they span.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use smart_core::Error;

use super::Trace;
use super::rows::{Entry, Key, name};
use crate::Chunk;

/// The most containers, and pairs of a resource and a state.
const MAX_NAMES: usize = 2_000_000;

/// The names in some chunks of a trace.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    pub(super) states: HashMap<Key<String>, Extent>,
    /// By name, the parent and the type.
    pub(super) containers: HashMap<String, [String; 2]>,
    /// The names that containers in different places have.
    pub(super) ambiguous: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Extent {
    pub(super) start: f64,
    pub(super) end: f64,
    pub(super) rows: u64,
}

impl Extent {
    pub(super) const NONE: Self = Self { start: f64::INFINITY, end: f64::NEG_INFINITY, rows: 0 };

    pub(super) fn include(&mut self, Self { start, end, rows }: Self) {
        *self =
            Self { start: self.start.min(start), end: self.end.max(end), rows: self.rows + rows };
    }
}

impl Trace {
    /// Checks the rows of a chunk, and notes their names.
    pub fn survey(&self, chunk: &Chunk) -> Result<Survey, Error> {
        let (mut states, mut survey) = (HashMap::new(), Survey::default());
        self.rows(chunk, |row| match row {
            Entry::State(key, [start, end, _]) => {
                states.entry(key).or_insert(Extent::NONE).include(Extent { start, end, rows: 1 });
            }
            Entry::Container([container, parent, kind]) => {
                survey.place(name(container), [parent, kind].map(name));
            }
        })?;
        survey.states.reserve(states.len());
        states.into_iter().for_each(|(key, extent)| survey.note(key.owned(), extent));
        Ok(survey)
    }
}

impl Survey {
    /// Adds the survey of other chunks of `trace`.
    pub fn merge(&mut self, other: Self, trace: &Trace) -> Result<(), Error> {
        other.states.into_iter().for_each(|(key, extent)| self.note(key, extent));
        other.containers.into_iter().for_each(|(name, place)| self.place(name, place));
        self.ambiguous.extend(other.ambiguous);
        match self.states.len() + self.containers.len() > MAX_NAMES {
            true => Err(trace.file.error(format!(
                "has over {MAX_NAMES} containers and pairs of a resource and a state, the limit"
            ))),
            false => Ok(()),
        }
    }

    fn place(&mut self, name: String, place: [String; 2]) {
        if self.containers.insert(name.clone(), place.clone()).is_some_and(|old| old[0] != place[0])
        {
            self.ambiguous.insert(name);
        }
    }

    fn note(&mut self, key: Key<String>, extent: Extent) {
        self.states.entry(key).or_insert(Extent::NONE).include(extent);
    }
}
