//! What a picture of a partition shows.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::micro::by_state;
use crate::{Aggregation, Partition};

/// A block hides variation if merging it loses more bits than this, for each unit of its values.
const VARIED_BITS: f64 = 0.25;

/// A rectangle of the space/time view.
#[derive(Clone, Debug, PartialEq)]
pub struct Tile {
    /// The number of its phase.
    pub phase: usize,
    /// Its rows in the tree of that phase.
    pub rows: Range<usize>,
    /// Its slices.
    pub slices: Range<usize>,
    /// The state with the largest share.
    pub state: usize,
    /// The mean of its cells, summed over the states.
    pub load: f64,
    /// Whether its cells differ much from each other.
    pub hides_variation: bool,
}

/// The blocks that are not empty, in the order of drawing. Those of fewer than `band` rows are too
/// thin to see, and are pooled in bands of that height, beneath the others.
pub fn tiles(aggregation: &Aggregation, partition: &Partition, band: usize) -> Vec<Tile> {
    let micro = &aggregation.micro;
    let tile = |phase: usize, rows: Range<usize>, slices: Range<usize>, loss: f64| {
        let resources = &aggregation.phases[phase].tree.resources[rows.clone()];
        let sums = by_state(&micro.sum(resources, &slices), micro.states.len());
        let mass: f64 = sums.iter().sum();
        let state = (0..sums.len()).rev().max_by(|&a, &b| sums[a].total_cmp(&sums[b]))?;
        let (load, hides_variation) =
            (mass / (rows.len() * slices.len()) as f64, loss > VARIED_BITS * mass);
        (mass > 0.0).then_some(Tile { phase, rows, slices, state, load, hides_variation })
    };
    let mut thick = Vec::new();
    let mut pooled = BTreeSet::new();
    for block in &partition.blocks {
        let number = aggregation.phase_of(block);
        let phase = &aggregation.phases[number];
        let rows = phase.tree.rows(block.node as usize);
        let slices = block.first as usize..block.last as usize + 1;
        if rows.len() >= band {
            thick.extend(tile(number, rows, slices, phase.loss(block)));
        } else {
            for row in rows.start / band..rows.end.div_ceil(band) {
                pooled.extend(slices.clone().map(|slice| (number, row, slice)));
            }
        }
    }
    let bands = pooled.into_iter().filter_map(|(phase, row, slice)| {
        let rows = row * band..((row + 1) * band).min(micro.resources.len());
        tile(phase, rows, slice..slice + 1, 0.0)
    });
    bands.chain(thick).collect()
}
