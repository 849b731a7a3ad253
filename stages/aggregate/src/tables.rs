//! The gain and the loss of every block, computed once for all values of p.

use std::ops::Range;

use rayon::prelude::*;

use crate::micro::{entropy_term, gain_and_loss};
use crate::{Micro, Tree};

/// Last slices that are handled at once. Sixteen fill four AVX2 registers.
pub(crate) const LANES: usize = 16;

/// One value for each last slice of a column.
pub(crate) type Lanes = [f64; LANES];

/// The blocks of one node, and of those below it. An only child is the same blocks, and has none.
pub(crate) struct Table {
    pub(crate) node: usize,
    pub(crate) children: Vec<Table>,
    /// Gains and losses, as `[column][first slice]`.
    cells: Vec<[Lanes; 2]>,
}

impl Table {
    /// Costs O(slices² · states) for each node. Slices count from the start of `slices`.
    pub(crate) fn new(micro: &Micro, tree: &Tree, slices: &Range<usize>) -> Self {
        Self::of_node(micro, tree, slices, 0).0
    }

    /// Also returns, by slice, the sum of [`entropy_term`] over the node's cells.
    fn of_node(micro: &Micro, tree: &Tree, slices: &Range<usize>, node: usize) -> (Self, Vec<f64>) {
        let states = micro.states.len();
        let resources = tree.resources_of(node);
        let (children, below): (Vec<Self>, Vec<Vec<f64>>) =
            tree.parts(node).par_iter().map(|&at| Self::of_node(micro, tree, slices, at)).unzip();
        let sums = micro.sum(resources, slices);
        let apart = |(slice, cell): (usize, &[f64])| match children.is_empty() {
            true => cell.iter().copied().map(entropy_term).sum(),
            false => below.iter().map(|child| child[slice]).sum(),
        };
        let apart: Vec<f64> = sums.chunks(states).enumerate().map(apart).collect();
        let log_cells: Vec<f64> =
            (1..=slices.len()).map(|length| ((length * resources.len()) as f64).log2()).collect();

        let mut cells = vec![[[0.0; LANES]; 2]; Self::length(slices.len())];
        for first in 0..slices.len() {
            // By state, the running sum and its term.
            let mut running = vec![(0.0, 0.0); states];
            let mut mass = 0.0;
            let mut unmerged = 0.0;
            for (last, cell) in sums.chunks(states).enumerate().skip(first) {
                for (state, value) in running.iter_mut().zip(cell).filter(|pair| *pair.1 > 0.0) {
                    *state = (state.0 + value, entropy_term(state.0 + value));
                    mass += value;
                }
                unmerged += apart[last];
                let merged = running.iter().map(|state| state.1).sum();
                let [gains, losses] = &mut cells[column_start(last / LANES) + first];
                (gains[last % LANES], losses[last % LANES]) =
                    gain_and_loss(mass, log_cells[last - first], merged, unmerged);
            }
        }
        (Self { node, children, cells }, apart)
    }

    /// How many [`Lanes`] of gains a node has.
    pub(crate) fn length(slices: usize) -> usize {
        column_start((slices - 1) / LANES) + slices
    }

    /// By first slice, the gains and losses of the blocks that end in a column.
    pub(crate) fn column(&self, column: usize) -> &[[Lanes; 2]] {
        &self.cells[column_start(column)..column_start(column + 1).min(self.cells.len())]
    }

    pub(crate) fn gain_and_loss(&self, first: usize, last: usize) -> [f64; 2] {
        self.column(last / LANES)[first].each_ref().map(|lanes| lanes[last % LANES])
    }
}

fn column_start(column: usize) -> usize {
    LANES * column * (column + 1) / 2
}
