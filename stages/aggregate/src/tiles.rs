//! What a picture of a partition shows.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::micro::{Micro, by_state};
use crate::{Aggregation, Partition};

/// A block hides variation if merging it loses more bits than this, for each unit of its values.
const VARIED_BITS: f64 = 0.25;
const SECOND_SHARE: f64 = 0.2;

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
    /// The next state and its share, if that is a fifth or more.
    pub second: Option<(usize, f64)>,
    /// The mean of its cells, summed over the states.
    pub load: f64,
    /// Whether its cells differ much from each other.
    pub hides_variation: bool,
}

impl Tile {
    /// The states that it shows.
    pub fn states(&self) -> impl Iterator<Item = usize> {
        [self.state].into_iter().chain(self.second.map(|(state, _)| state))
    }
}

/// The bits that are lost where some resources are drawn as one during some slices.
fn pooling_loss(micro: &Micro, resources: &[usize], slices: &Range<usize>) -> f64 {
    let sums = by_state(&micro.sum(resources, slices), micro.states.len());
    let cells = (resources.len() * slices.len()) as f64;
    let mut loss = 0.0;
    for &resource in resources {
        for (&value, sum) in micro.row(resource, slices).iter().zip(sums.iter().cycle()) {
            if value > 0.0 {
                loss += value * (value * cells / sum).log2();
            }
        }
    }
    loss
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
        let next = (0..sums.len())
            .filter(|&other| other != state)
            .max_by(|&a, &b| sums[a].total_cmp(&sums[b]));
        let second =
            next.map(|other| (other, sums[other] / mass)).filter(|it| it.1 >= SECOND_SHARE);
        (mass > 0.0).then_some(Tile { phase, rows, slices, state, second, load, hides_variation })
    };
    let mut thick = Vec::new();
    // By phase and band, the slices of its thin blocks.
    let mut pooled = BTreeMap::<(usize, usize), Vec<Range<usize>>>::new();
    for block in &partition.blocks {
        let number = aggregation.phase_of(block);
        let phase = &aggregation.phases[number];
        let rows = phase.tree.rows(block.node as usize);
        let slices = block.first as usize..block.last as usize + 1;
        if rows.len() >= band {
            thick.extend(tile(number, rows, slices, phase.loss(block)));
        } else {
            for row in rows.start / band..rows.end.div_ceil(band) {
                pooled.entry((number, row)).or_default().push(slices.clone());
            }
        }
    }
    let mut bands = Vec::new();
    for ((phase, row), blocks) in pooled {
        let rows = row * band..((row + 1) * band).min(micro.resources.len());
        let resources = &aggregation.phases[phase].tree.resources[rows.clone()];
        let cuts = BTreeSet::from_iter(blocks.iter().flat_map(|it| [it.start, it.end]));
        for (&start, &end) in cuts.iter().zip(cuts.iter().skip(1)) {
            if blocks.iter().any(|slices| slices.contains(&start)) {
                let loss = pooling_loss(micro, resources, &(start..end));
                bands.extend(tile(phase, rows.clone(), start..end, loss));
            }
        }
    }
    bands.extend(thick);
    bands
}
