//! A micro model that is ready to be partitioned at any p.

use std::ops::Range;

use rayon::prelude::*;
use smart_core::Error;

use crate::micro::{by_state, entropy_term, fit, gain_and_loss};
use crate::solve::{Prices, solve};
use crate::tables::{LANES, Table};
use crate::{Likeness, Micro, Tree, similar};

/// Ties go to the higher gain, then the lower loss, then fewer blocks. Moving p and charging for
/// blocks by this much decides them so, and costs the objective less than 3e-10.
const TIE: f64 = 1e-10;

/// How to set a model up.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// What to regroup the tree by; none keeps the model's own.
    pub likeness: Option<Likeness>,
    /// Spans of time that each get their own tree.
    pub phases: usize,
    /// The memory that may be used.
    pub limit_bytes: usize,
}

impl Options {
    /// Refuses a model of that size if its leaves alone would exceed the memory.
    pub fn check(&self, resources: usize, slices: usize, states: usize) -> Result<(), Error> {
        if !(1..=slices).contains(&self.phases) {
            return Err(Error::bad_input(format!("--phases cannot exceed the {slices} slices")));
        }
        let micro_bytes = 8.0 * resources as f64 * slices as f64 * states as f64;
        let tables = self.phases as f64 * table_bytes(resources, slices / self.phases);
        fit(micro_bytes + 2.5 * tables, self.limit_bytes, resources, slices)
    }
}

/// The tables of some nodes, and the most segments that solving can keep.
fn table_bytes(nodes: usize, slices: usize) -> f64 {
    nodes as f64 * (Table::length(slices) * LANES * 16 + 64 * slices) as f64
}

/// A span of time with its own tree. No block crosses into another.
pub struct Phase {
    /// Its slices.
    pub slices: Range<usize>,
    /// Its tree.
    pub tree: Tree,
    table: Table,
}

/// A node over a range of slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Block {
    /// Its first slice, which also tells its phase.
    pub first: u32,
    /// Its node in the tree of that phase.
    pub node: u32,
    /// Its last slice.
    pub last: u32,
}

/// Blocks that tile the model, and are optimal at `p`.
#[derive(Clone, Debug)]
pub struct Partition {
    /// The weight of gain against loss.
    pub p: f64,
    /// As a share of a single block's.
    pub gain: f64,
    /// As a share of a single block's.
    pub loss: f64,
    /// In order.
    pub blocks: Vec<Block>,
}

/// A model with the gain and the loss of all its blocks.
pub struct Aggregation {
    /// The model.
    pub micro: Micro,
    /// In order.
    pub phases: Vec<Phase>,
    /// What normalises gains and losses. It is 0 where there are none, as for constant data.
    factors: [f64; 2],
    /// Values of p that memory allows to solve at once.
    side_by_side: usize,
    /// The memory that is left for partitions.
    pub(crate) list_bytes: usize,
}

impl Aggregation {
    /// Refuses a model that would exceed the memory, before it takes any.
    pub fn new(micro: Micro, options: Options) -> Result<Self, Error> {
        let resources = micro.resources.len();
        let slices = micro.axis.slices;
        options.check(resources, slices, micro.states.len())?;

        let given = Tree::new(&micro.resources);
        let mut trees = Vec::new();
        let mut tables = 0.0;
        for slices in similar::phases(&micro, options.phases) {
            let regroup = |likeness| similar::regrouped(&micro, &given, &slices, likeness);
            let tree = options.likeness.map_or_else(|| Ok(given.clone()), regroup)?;
            let nodes = tree.nodes.iter().filter(|node| node.children.len() != 1).count();
            tables += table_bytes(nodes, slices.len());
            trees.push((slices, tree));
        }
        let micro_bytes = 8.0 * micro.values.len() as f64;
        fit(micro_bytes + 2.5 * tables, options.limit_bytes, resources, slices)?;
        let phase = |(slices, tree): (Range<usize>, Tree)| Phase {
            table: Table::new(&micro, &tree, &slices),
            slices,
            tree,
        };

        let totals = micro.totals();
        let terms = |values: &[f64]| values.iter().copied().map(entropy_term).sum::<f64>();
        // A sum of sums rounds less than one long sum.
        let apart = micro.values.chunks(256).map(terms).sum();
        let log_cells = ((resources * slices) as f64).log2();
        let (gain, loss) = gain_and_loss(totals.iter().sum(), log_cells, terms(&totals), apart);
        let factor = |total: f64| {
            if total > (1e-11 * (gain + loss)).max(1e-300) { total.recip() } else { 0.0 }
        };

        let spare = options.limit_bytes as f64 - micro_bytes - tables;
        let side_by_side = ((spare / 2.0 / tables) as usize).clamp(1, rayon::current_num_threads());
        Ok(Self {
            phases: trees.into_iter().map(phase).collect(),
            factors: [gain, loss].map(factor),
            side_by_side,
            list_bytes: (spare - side_by_side as f64 * 1.5 * tables) as usize,
            micro,
        })
    }

    /// The optimum for each p, which must be from 0 to 1. Threads take one each.
    pub fn solve(&self, ps: &[f64]) -> Vec<Partition> {
        let at_once = match self.side_by_side >= rayon::current_num_threads() {
            true => ps.len(),
            false => self.side_by_side,
        };
        let batches = ps.chunks(at_once.max(1));
        batches.flat_map(|ps| ps.par_iter().map(|&p| self.optimum(p)).collect::<Vec<_>>()).collect()
    }

    fn optimum(&self, p: f64) -> Partition {
        let tilted = (p + TIE).min(1.0 - TIE);
        let [per_gain, per_loss] = self.factors;
        let prices = Prices {
            gain: tilted * per_gain,
            loss: (1.0 - tilted) * per_loss,
            block: TIE / (self.micro.resources.len() * self.micro.axis.slices) as f64,
        };

        let mut best = Partition { p, gain: 0.0, loss: 0.0, blocks: Vec::new() };
        for Phase { slices, table, .. } in &self.phases {
            solve(table, slices.len(), prices, &mut |table, first, last| {
                let [gain, loss] = table.gain_and_loss(first, last);
                best.gain += gain * per_gain;
                best.loss += loss * per_loss;
                let [first, last] = [first, last].map(|slice| (slices.start + slice) as u32);
                best.blocks.push(Block { first, node: table.node as u32, last });
            });
        }

        best.gain = best.gain.min(1.0);
        best.loss = best.loss.min(1.0);
        best.blocks.sort_unstable();
        best.blocks.shrink_to_fit();
        best
    }

    /// The number of a block's phase.
    pub(crate) fn phase_of(&self, block: &Block) -> usize {
        self.phases.partition_point(|phase| phase.slices.end <= block.first as usize)
    }

    /// Each state's sum over a block.
    pub fn totals_of(&self, block: &Block) -> Vec<f64> {
        let resources = self.phases[self.phase_of(block)].tree.resources_of(block.node as usize);
        let slices = block.first as usize..block.last as usize + 1;
        by_state(&self.micro.sum(resources, &slices), self.micro.states.len())
    }

    /// The path of a block's node.
    pub fn path(&self, block: &Block) -> &str {
        self.phases[self.phase_of(block)].tree.path(block.node as usize)
    }
}

impl Phase {
    /// The loss of a block of this phase, in bits times the model's values.
    pub(crate) fn loss(&self, block: &Block) -> f64 {
        let mut table = &self.table;
        while table.node != block.node as usize {
            let after = table.children.partition_point(|child| child.node <= block.node as usize);
            table = &table.children[after - 1];
        }
        let [first, last] = [block.first, block.last].map(|at| at as usize - self.slices.start);
        table.gain_and_loss(first, last)[1]
    }
}
