//! Which rows of a trace count, and where their resources sit in the tree.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use smart_core::Error;

use super::rows::{Entry, Key};
use super::survey::Extent;
use super::{MAX_DEPTH, Survey, Trace};
use crate::Chunk;

/// StarPU's state type for its workers.
const WORKERS: &str = "Worker State";
/// Names that a message lists.
const LISTED: usize = 24;

/// The user's choice of rows.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    /// The state type; none for the workers', or else the commonest.
    pub kind: Option<String>,
    /// The states, or `all`; none for the application's tasks, or else all.
    pub states: Option<Vec<String>>,
    /// The depth of nesting; none for the innermost state at each instant.
    pub depth: Option<u32>,
    /// Whether resources without any of these states stay.
    pub keep_idle: bool,
}

/// The rows that count.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Selection {
    /// Each resource's path from the root.
    pub resources: Vec<Vec<String>>,
    /// The states' names, in order.
    pub states: Vec<String>,
    /// The earliest start and the latest end.
    pub span: [f64; 2],
    /// What was chosen for the user.
    pub notes: Vec<String>,
    /// By key, its resource and its state, if that was chosen.
    places: BTreeMap<Key<String>, (u32, Option<u32>)>,
}

/// An amount of a state that is spread evenly over a span of a resource's time.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Record {
    /// Its position in [`Selection::resources`].
    pub resource: u32,
    /// Its position in [`Selection::states`]. None for a state that was not chosen, but hides those
    /// that it lies in.
    pub state: Option<u32>,
    /// How deeply it is nested, where the trace says.
    pub depth: u32,
    /// When it starts.
    pub start: f64,
    /// When it ends.
    pub end: f64,
    /// Its duration, or a micro model's value.
    pub amount: f64,
}

impl Selection {
    /// Applies a choice to the survey of a whole trace.
    pub fn new(trace: &Trace, survey: &Survey, choice: &Choice) -> Result<Self, Error> {
        let refuse = |cause: Error| trace.file.error(cause);
        let mut notes = Vec::new();
        let kind = kind(survey, choice, &mut notes).map_err(refuse)?;
        let of_kind: Vec<&Key<String>> = survey.states.keys().filter(|k| k.kind == kind).collect();
        let candidates = candidates(&of_kind, choice);
        let keys = chosen(&candidates, choice).map_err(refuse)?;

        let mut names: BTreeSet<String> = keys.iter().map(|key| key.resource.clone()).collect();
        if choice.keep_idle {
            names.extend(of_kind.iter().map(|key| key.resource.clone()));
            let types: BTreeSet<&String> =
                names.iter().filter_map(|name| Some(&survey.containers.get(name)?[1])).collect();
            let alike = survey.containers.iter().filter(|(_, [_, kind])| types.contains(kind));
            names.extend(alike.map(|(name, _)| name.clone()).chain(trace.workers()?));
        }
        if let Some(name) = names.intersection(&survey.ambiguous).next() {
            return Err(refuse(Error::bad_input(format!(
                "several containers are called {name:?}, and their rows cannot be told apart; \
                 give the Pajé trace itself"
            ))));
        }
        let path = |name: &String| {
            let path = match kind {
                _ if trace.is_sliced() => name.split('/').map(str::to_owned).collect(),
                _ if kind.is_empty() || kind.eq_ignore_ascii_case(WORKERS) => worker_path(name),
                _ => container_path(survey, name),
            };
            let cause = || {
                refuse(Error::bad_input(format!(
                    "resource {name:?} is nested over {MAX_DEPTH} deep"
                )))
            };
            Some(path).filter(|path: &Vec<String>| path.len() <= MAX_DEPTH).ok_or_else(cause)
        };
        let resources = names.iter().map(path).collect::<Result<_, _>>()?;
        let names = Vec::from_iter(names);
        let states = Vec::from_iter(BTreeSet::from_iter(keys.iter().map(|key| key.state.clone())));
        let mut extent = Extent::NONE;
        let mut places = BTreeMap::new();
        for key in &keys {
            extent.include(survey.states[*key]);
        }
        for key in candidates {
            if let Ok(resource) = names.binary_search(&key.resource) {
                let state = states.binary_search(&key.state).ok().map(|at| at as u32);
                places.insert(key.clone(), (resource as u32, state));
            }
        }
        Ok(Self { resources, states, span: [extent.start, extent.end], notes, places })
    }

    /// The rows of a chunk that count, in order.
    pub fn records(&self, trace: &Trace, chunk: &Chunk) -> Result<Vec<Record>, Error> {
        let mut known = HashMap::new();
        let mut records = Vec::new();
        trace.rows(chunk, |row| {
            if let Entry::State(key, [start, end, amount]) = row
                && let Some(&(resource, state)) =
                    *known.entry(key).or_insert_with(|| self.places.get(&key.owned()))
            {
                records.push(Record { resource, state, depth: key.depth, start, end, amount });
            }
        })?;
        Ok(records)
    }
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names = BTreeSet::from_iter(names);
    let shown = names.iter().take(LISTED).map(|name| format!("{name:?}"));
    Vec::from_iter(shown.chain((names.len() > LISTED).then(|| "…".to_owned()))).join(", ")
}

fn kind<'a>(
    survey: &'a Survey,
    choice: &Choice,
    notes: &mut Vec<String>,
) -> Result<&'a str, Error> {
    let mut rows: BTreeMap<&str, u64> = BTreeMap::new();
    for (key, extent) in &survey.states {
        *rows.entry(&key.kind).or_default() += extent.rows;
    }
    let all = listed(rows.keys().copied());
    let named = |wanted: &str| rows.keys().copied().find(|kind| kind.eq_ignore_ascii_case(wanted));
    if let Some(wanted) = &choice.kind {
        if rows.contains_key("") {
            return Err(Error::bad_input("has no state types for --type to choose from"));
        }
        return named(wanted)
            .ok_or_else(|| Error::bad_input(format!("has no state type {wanted:?}, but {all}")));
    }
    let commonest = rows.iter().max_by_key(|(_, rows)| **rows).map(|(kind, _)| *kind);
    let kind = named(WORKERS).or(commonest).ok_or_else(|| Error::bad_input("has no states"))?;
    notes
        .extend((rows.len() > 1).then(|| format!("using state type {kind:?}; --type takes {all}")));
    Ok(kind)
}

/// The rows that say what a resource is doing, whichever states are then chosen.
fn candidates<'a>(keys: &[&'a Key<String>], choice: &Choice) -> Vec<&'a Key<String>> {
    let tasks: BTreeSet<&str> = keys.iter().filter(|k| k.is_task).map(|k| &*k.state).collect();
    // What lies within the states of StarPU's workers is the runtime's own bookkeeping.
    let is_starpu = |key: &Key<String>| !tasks.is_empty() || key.kind.eq_ignore_ascii_case(WORKERS);
    let at_depth = |key: &Key<String>| {
        choice.depth.map_or(!is_starpu(key) || key.is_task || key.depth == 0, |d| key.depth == d)
    };
    // StarVZ lists a task twice, once without its JobId.
    let is_copy = |key: &Key<String>| !key.is_task && tasks.contains(&*key.state);
    let only_tasks = choice.states.is_none() && !tasks.is_empty() && choice.depth.unwrap_or(0) == 0;
    let counts =
        |key: &&Key<String>| at_depth(key) && !is_copy(key) && (key.is_task || !only_tasks);
    keys.iter().copied().filter(counts).collect()
}

fn chosen<'a>(keys: &[&'a Key<String>], choice: &Choice) -> Result<Vec<&'a Key<String>>, Error> {
    let place = choice.depth.map(|depth| format!(" at depth {depth}")).unwrap_or_default();
    let mut keys = keys.to_vec();
    if let Some(wanted) = choice.states.as_deref().filter(|names| *names != ["all"]) {
        if let Some(name) = wanted.iter().find(|name| keys.iter().all(|k| k.state != **name)) {
            let all = listed(keys.iter().map(|key| &*key.state));
            return Err(Error::bad_input(format!("has no state {name:?}{place}, but {all}")));
        }
        keys.retain(|key| wanted.contains(&key.state));
    }
    if keys.is_empty() {
        return Err(Error::bad_input(format!("has no states{place}")));
    }
    Ok(keys)
}

/// StarVZ's tree: `1_CUDA0_0` is on node 1, and of type `CUDA`.
fn worker_path(name: &str) -> Vec<String> {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let (node, rest) = name.split_once('_').filter(|pair| is_number(pair.0)).unwrap_or(("0", name));
    let kind = rest.replace(|c: char| c.is_ascii_digit() || c == '_', "");
    let kind = if kind.is_empty() { "worker".to_owned() } else { kind };
    vec!["root".to_owned(), format!("n{node}"), kind, name.to_owned()]
}

/// The containers above a resource. A cycle of them ends past the limit of depth.
fn container_path(survey: &Survey, name: &str) -> Vec<String> {
    let parent =
        |child: &&str| Some(survey.containers.get(*child)?[0].as_str()).filter(|p| p != child);
    let above = std::iter::successors(Some(name), parent).skip(1).take(MAX_DEPTH);
    let mut path: Vec<&str> = [name].into_iter().chain(above).collect();
    // Pajé calls the root 0.
    if path.len() > 1 && path.last() == Some(&"0") {
        path.pop();
    }
    if path.len() == 1 || path.last() != Some(&"root") {
        path.push("root");
    }
    path.into_iter().rev().map(str::to_owned).collect()
}
