//! Two traces of states on one tree and one time axis, and where they differ.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use smart_aggregate::{Aggregation, Axis, Listing, Micro, Options, Partition, best};
use smart_core::Error;
use smart_core::statistics::mean;

const THRESHOLD: f64 = 1.0 / 16.0;
const MAX_BLOCKS: usize = 8;
/// What a worker is in outside every state.
const IDLE: &str = "(idle)";
/// A difference below this share of a duration is rounding.
const ROUNDING: f64 = 1e-9;

/// StarPU's Pajé traces have states of their own for a worker without work.
pub(crate) fn is_idle(state: &str) -> bool {
    [IDLE, "Idle", "Sleeping"].iter().any(|idle| idle.eq_ignore_ascii_case(state))
}

/// Two traces. Times are in their unit, and count from each one's start.
#[derive(Serialize)]
pub struct TraceComparison {
    /// Their names.
    pub traces: [String; 2],
    /// The unit of all times.
    pub unit: String,
    /// From each one's first state to its last.
    pub durations: [f64; 2],
    /// The second over the first.
    pub slowdown: f64,
    /// How many workers each has.
    pub workers: [usize; 2],
    /// The mean worker's time in each state. The differences add up to that of the durations.
    pub states: Vec<Change>,
    /// By node, its mean worker's time in any state that is not idle.
    pub nodes: Vec<Change>,
    /// The blocks of their common aggregation that differ most.
    pub blocks: Vec<BlockChange>,
    /// Each on the common tree and axis.
    #[serde(skip)]
    pub aggregations: [Aggregation; 2],
    /// The best trade-off for both together.
    #[serde(skip)]
    pub partition: Partition,
}

/// A time in both traces. The largest differences come first.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// The state or the node.
    pub name: String,
    /// In the first and in the second.
    pub times: [f64; 2],
    /// The second less the first.
    pub difference: f64,
}

/// A node over a span of time.
#[derive(Clone, Debug, Serialize)]
pub struct BlockChange {
    /// Its path in the tree.
    pub node: String,
    /// When it starts.
    pub start: f64,
    /// When it ends.
    pub end: f64,
    /// The state that differs most there.
    pub state: String,
    /// The workers' time in it, in the second trace less in the first.
    pub difference: f64,
}

/// Both models must have as many slices, of one length. `durations` are the traces' own.
pub fn compare_traces(
    traces: [String; 2],
    micros: &[Micro; 2],
    durations: [f64; 2],
    options: Options,
) -> Result<TraceComparison, Error> {
    let union = Union::of(micros);
    let [first, second] = [&micros[0], &micros[1]].map(|micro| union.spread(micro, options));
    let aligned = [first?, second?];

    // Blocks that suit both traces are those of one model with the states of both.
    let doubled = union.states.iter().chain(&union.states).cloned().collect();
    let mut both =
        Micro::zeros(union.resources.clone(), doubled, union.axis.clone(), options.limit_bytes)?;
    let [firsts, seconds] = aligned.each_ref().map(|micro| micro.values.chunks(union.states.len()));
    both.values = firsts.zip(seconds).flat_map(|(a, b)| a.iter().chain(b)).copied().collect();
    let both = Aggregation::new(both, options)?;
    let mut list = both.list(&Listing::Threshold(THRESHOLD))?;
    let partition = list.swap_remove(best(&list));
    let rounding = ROUNDING * durations[0];
    let blocks = changed_blocks(&both, &partition, rounding);
    drop(both);

    let [first, second] = aligned.map(|micro| Aggregation::new(micro, options));
    Ok(TraceComparison {
        traces,
        unit: union.axis.unit.clone(),
        durations,
        slowdown: durations[1] / durations[0],
        workers: micros.each_ref().map(|micro| micro.resources.len()),
        states: changes([0, 1].map(|side| by_state(&micros[side], durations[side])), rounding),
        nodes: changes(micros.each_ref().map(|micro| by_node(micro, union.node_depth())), rounding),
        blocks,
        aggregations: [first?, second?],
        partition,
    })
}

/// The resources and states of either trace.
struct Union {
    resources: Vec<Vec<String>>,
    states: Vec<String>,
    axis: Axis,
}

impl Union {
    fn of(micros: &[Micro; 2]) -> Self {
        let resources = BTreeSet::from_iter(micros.iter().flat_map(|micro| &micro.resources));
        let states = BTreeSet::from_iter(micros.iter().flat_map(|micro| &micro.states));
        let axis = &micros[0].axis;
        Self {
            resources: resources.into_iter().cloned().collect(),
            states: states.into_iter().cloned().collect(),
            axis: Axis { start: 0.0, end: axis.end - axis.start, ..axis.clone() },
        }
    }

    /// A model with zeros for what it lacks.
    fn spread(&self, micro: &Micro, options: Options) -> Result<Micro, Error> {
        let Self { resources, states, axis } = self;
        let mut spread =
            Micro::zeros(resources.clone(), states.clone(), axis.clone(), options.limit_bytes)?;
        let columns = Vec::from_iter(
            micro.states.iter().map(|name| states.partition_point(|other| other < name)),
        );
        for (resource, path) in micro.resources.iter().enumerate() {
            let row = resources.partition_point(|other| other < path);
            let cells = spread.values.chunks_mut(states.len()).skip(row * axis.slices);
            for (cell, values) in
                cells.zip(micro.row(resource, &(0..axis.slices)).chunks(columns.len()))
            {
                columns.iter().zip(values).for_each(|(&state, &value)| cell[state] = value);
            }
        }
        Ok(spread)
    }

    /// The names of a path that say which node it is of: up to the first in which paths differ.
    fn node_depth(&self) -> usize {
        let (first, last) = (&self.resources[0], &self.resources[self.resources.len() - 1]);
        1 + first.iter().zip(last).take_while(|(a, b)| a == b).count()
    }
}

fn by_state(micro: &Micro, duration: f64) -> BTreeMap<String, f64> {
    let per_worker = micro.totals().into_iter().map(|total| total / micro.resources.len() as f64);
    let mut times = BTreeMap::from_iter(micro.states.iter().cloned().zip(per_worker));
    times.insert(IDLE.to_owned(), duration - times.values().sum::<f64>());
    times
}

fn by_node(micro: &Micro, depth: usize) -> BTreeMap<String, f64> {
    let is_work = Vec::from_iter(micro.states.iter().map(|state| !is_idle(state)));
    let mut workers = BTreeMap::<String, Vec<f64>>::new();
    for (resource, path) in micro.resources.iter().enumerate() {
        let times = micro.row(resource, &(0..micro.axis.slices)).iter().zip(is_work.iter().cycle());
        let busy = times.filter(|(_, is_work)| **is_work).map(|(time, _)| time).sum();
        workers.entry(path[..depth.min(path.len())].join("/")).or_default().push(busy);
    }
    workers.into_iter().map(|(node, times)| (node, mean(times.into_iter()))).collect()
}

fn changes(sides: [BTreeMap<String, f64>; 2], rounding: f64) -> Vec<Change> {
    let clean = |time: f64| if time.abs() > rounding { time } else { 0.0 };
    let change = |name: &String| {
        let times = sides.each_ref().map(|side| side.get(name).copied().map_or(0.0, clean));
        Change { name: name.clone(), times, difference: clean(times[1] - times[0]) }
    };
    let names = BTreeSet::from_iter(sides.iter().flat_map(BTreeMap::keys));
    let mut all = Vec::from_iter(names.into_iter().map(change));
    all.sort_by(|a, b| b.difference.abs().total_cmp(&a.difference.abs()));
    all
}

/// `both` has the first trace's states, and then the second's.
fn changed_blocks(both: &Aggregation, partition: &Partition, rounding: f64) -> Vec<BlockChange> {
    let Micro { states, axis, .. } = &both.micro;
    let mut all = Vec::new();
    for block in &partition.blocks {
        let totals = both.totals_of(block);
        let (first, second) = totals.split_at(states.len() / 2);
        let differences = first.iter().zip(second).map(|(first, second)| second - first);
        let largest = states.iter().zip(differences).max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
        all.extend(largest.filter(|(_, difference)| difference.abs() > rounding).map(
            |(state, difference)| BlockChange {
                node: both.path(block).to_owned(),
                start: axis.time(block.first as usize),
                end: axis.time(block.last as usize + 1),
                state: state.clone(),
                difference,
            },
        ));
    }
    all.sort_by(|a, b| b.difference.abs().total_cmp(&a.difference.abs()));
    all.truncate(MAX_BLOCKS);
    all
}
