//! The solvers against brute force, on small seeded models.

use std::collections::HashMap;
use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::{
    Aggregation, Axis, Listing, Micro, Options, Partition, RegionFit, Tree, best, similar,
};

const PLAIN: Options = Options { likeness: None, phases: 1, limit_bytes: 1 << 30 };

/// Leaves at unequal depths, with many zeros and ties.
fn model(seed: u64, leaves: usize, slices: usize) -> Micro {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut path = |leaf: usize| {
        let inner = (0..random.random_range(0..3)).map(|_| random.random_range(0..2).to_string());
        ["root".to_owned()].into_iter().chain(inner).chain([format!("leaf{leaf}")]).collect()
    };
    let resources: Vec<Vec<String>> = (0..leaves).map(&mut path).collect();
    let value = |_| match random.random_range(0..4) {
        0 => random.random(),
        choice => f64::from(choice - 1),
    };
    let axis = Axis { start: 0.0, end: 1.0, slices, unit: String::new() };
    let values = (0..leaves * slices * 2).map(value).collect();
    Micro { resources, states: vec!["a".into(), "b".into()], axis, values }
}

/// Gain and loss by their definitions: an entropy, and a divergence from the even spread.
fn measure(micro: &Micro, resources: &[usize], slices: Range<usize>) -> [f64; 2] {
    let (mut gain, mut loss) = (0.0, 0.0);
    for state in 0..micro.states.len() {
        let rows = resources.iter().map(|&resource| micro.row(resource, &slices));
        let cells: Vec<f64> =
            rows.flat_map(|row| row[state..].iter().step_by(micro.states.len())).copied().collect();
        let sum: f64 = cells.iter().sum();
        for cell in cells.iter().filter(|&&cell| cell > 0.0) {
            gain += cell * (sum / cell).log2();
            loss += cell * (cell * cells.len() as f64 / sum).log2();
        }
    }
    [gain, loss]
}

fn score(micro: &Micro, p: f64, [gain, loss]: [f64; 2]) -> f64 {
    let all: Vec<usize> = (0..micro.resources.len()).collect();
    let [gains, losses] = measure(micro, &all, 0..micro.axis.slices);
    let share = |part: f64, whole: f64| if whole > 1e-12 { part / whole } else { 0.0 };
    p * share(gain, gains) - (1.0 - p) * share(loss, losses)
}

/// The best of all tilings: it covers the first free cell with every block that fits there.
fn brute_force(
    micro: &Micro,
    tree: &Tree,
    p: f64,
    free: u32,
    known: &mut HashMap<u32, f64>,
) -> f64 {
    if free == 0 {
        return 0.0;
    }
    if let Some(&best) = known.get(&free) {
        return best;
    }
    let (cell, slices) = (free.trailing_zeros() as usize, micro.axis.slices);
    let mut best = f64::NEG_INFINITY;
    for node in (0..tree.nodes.len()).filter(|&node| tree.rows(node).start == cell / slices) {
        for span in (cell % slices + 1..=slices).map(|end| cell % slices..end) {
            let cells =
                tree.rows(node).flat_map(|row| span.clone().map(move |at| row * slices + at));
            let mask: u32 = cells.map(|cell| 1 << cell).sum();
            if mask & free == mask {
                let block = score(micro, p, measure(micro, tree.resources_of(node), span));
                best = best.max(block + brute_force(micro, tree, p, free & !mask, known));
            }
        }
    }
    known.insert(free, best);
    best
}

/// The plain recurrence, for models that span several columns.
fn recurrence(micro: &Micro, tree: &Tree, p: f64, node: usize) -> Vec<Vec<f64>> {
    let slices = micro.axis.slices;
    let children = tree.nodes[node].children.iter();
    let children: Vec<_> = children.map(|&child| recurrence(micro, tree, p, child)).collect();
    let mut best = vec![vec![0.0; slices]; slices];
    for (i, j) in (0..slices).rev().flat_map(|i| (i..slices).map(move |j| (i, j))) {
        let kept = score(micro, p, measure(micro, tree.resources_of(node), i..j + 1));
        let split = children.iter().map(|child| child[i][j]).reduce(|a, b| a + b);
        best[i][j] = (i..j).map(|m| best[i][m] + best[m + 1][j]).chain(split).fold(kept, f64::max);
    }
    best
}

fn objective(partition: &Partition, p: f64) -> f64 {
    p * partition.gain - (1.0 - p) * partition.loss
}

/// Checks that the blocks tile the model, and that they have the gain and loss that are claimed.
fn check_blocks(aggregation: &Aggregation, partition: &Partition) {
    let micro = &aggregation.micro;
    let (mut cells, mut total) = (Vec::new(), 0.0);
    for block in &partition.blocks {
        let tree = &aggregation.phases[aggregation.phase_of(block)].tree;
        let (resources, slices) =
            (tree.resources_of(block.node as usize), block.first as usize..block.last as usize + 1);
        cells.extend(resources.iter().flat_map(|&at| slices.clone().map(move |slice| (at, slice))));
        total += score(micro, partition.p, measure(micro, resources, slices));
    }
    let count = cells.len();
    cells.sort_unstable();
    cells.dedup();
    assert_eq!([count, cells.len()], [micro.resources.len() * micro.axis.slices; 2]);
    assert!((total - objective(partition, partition.p)).abs() < 1e-9);
}

#[test]
fn the_optimum_is_the_best_of_all_tilings() {
    for seed in 0..150 {
        let (leaves, slices) = (1 + seed as usize % 5, 1 + seed as usize / 5 % 4);
        let aggregation = Aggregation::new(model(seed, leaves, slices), PLAIN).unwrap();
        let (micro, tree) = (&aggregation.micro, &aggregation.phases[0].tree);
        for found in aggregation.solve(&[0.0, 0.1, 0.3, 0.5, 0.8, 1.0]) {
            let all = (1 << (leaves * slices)) - 1;
            let wanted = brute_force(micro, tree, found.p, all, &mut HashMap::new());
            assert!((objective(&found, found.p) - wanted).abs() < 1e-9, "seed {seed}");
            check_blocks(&aggregation, &found);
        }
    }
}

#[test]
fn long_models_agree_with_the_plain_recurrence() {
    for (seed, slices) in (0..).zip([15, 16, 17, 32, 33, 50]) {
        let aggregation = Aggregation::new(model(seed, 4, slices), PLAIN).unwrap();
        for found in aggregation.solve(&[0.15, 0.35, 0.5]) {
            let wanted = recurrence(&aggregation.micro, &aggregation.phases[0].tree, found.p, 0);
            assert!((objective(&found, found.p) - wanted[0][slices - 1]).abs() < 1e-9);
            check_blocks(&aggregation, &found);
        }
    }
}

#[test]
fn the_complete_list_holds_the_optimum_of_every_p() {
    for seed in 0..10 {
        let aggregation = Aggregation::new(model(seed, 5, 12), PLAIN).unwrap();
        let list = aggregation.list(&Listing::Complete).unwrap();
        assert!(list.is_sorted_by(|a, b| a.gain < b.gain));
        for wanted in
            aggregation.solve(&(0..=200).map(|n| f64::from(n) / 200.0).collect::<Vec<_>>())
        {
            let found = &list[list.partition_point(|listed| listed.p <= wanted.p) - 1];
            assert!((objective(found, wanted.p) - objective(&wanted, wanted.p)).abs() < 1e-9);
        }
    }
}

#[test]
fn constant_data_and_zeros_are_one_block() {
    for value in [0.0, 0.1, 7e9] {
        let micro = Micro { values: vec![value; 6 * 37 * 2], ..model(0, 6, 37) };
        let list =
            Aggregation::new(micro, PLAIN).unwrap().list(&Listing::Threshold(0.001)).unwrap();
        assert_eq!((list.len(), list[0].blocks.len(), list[0].loss), (1, 1, 0.0));
    }
}

#[test]
fn regrouped_phases_tile_the_model() {
    let options = Options { likeness: Some(similar::Likeness::Profile), phases: 3, ..PLAIN };
    for seed in 0..20 {
        let aggregation = Aggregation::new(model(seed, 9, 11), options).unwrap();
        check_blocks(&aggregation, &aggregation.solve(&[0.4])[0]);
    }
}

#[test]
fn phases_end_where_the_behaviour_changes() {
    let value =
        |at: usize| f64::from(u8::from((4..9).contains(&(at / 2 % 12)) == at.is_multiple_of(2)));
    let micro = Micro { values: (0..3 * 12 * 2).map(value).collect(), ..model(0, 3, 12) };
    assert_eq!(similar::phases(&micro, 3), [0..4, 4..9, 9..12]);
}

#[test]
fn regions_are_the_optimum_of_one_slice_with_a_state_for_each_window_and_counter() {
    for seed in 0..30 {
        let mut micro = model(seed, 9, 5);
        micro.values.iter_mut().for_each(|value| *value = f64::from(*value as f32));
        let mut fit = RegionFit::new(&micro.resources, 2);
        for slice in 0..5 {
            let cells = (0..9).flat_map(|port| micro.row(port, &(slice..slice + 1)).to_vec());
            // The second counter is in another unit.
            fit.observe(
                &cells
                    .zip([1.0, 1024.0].repeat(9))
                    .map(|(a, b)| (a * b) as f32)
                    .collect::<Vec<_>>(),
            );
        }
        let totals = micro.totals();
        micro.values.iter_mut().zip(totals.iter().cycle()).for_each(|(a, b)| *a /= b);
        (micro.states, micro.axis.slices) = (vec![String::new(); 10], 1);
        let aggregation = Aggregation::new(micro, PLAIN).unwrap();
        for wanted in aggregation.solve(&[0.2, 0.45, 0.7]) {
            let names: Vec<&str> = wanted.blocks.iter().map(|b| aggregation.path(b)).collect();
            assert_eq!(fit.regions(wanted.p).names, names, "seed {seed}");
        }
    }
}

/// The table of Schnorr and Assis's slides, which mark 0.5.
#[test]
fn the_best_trade_off_of_the_slides_is_one_half() {
    let table = [
        (0.0, 0.041196, 0.0),
        (0.0625, 0.173656, 0.001577),
        (0.125, 0.382827, 0.024900),
        (0.1875, 0.603344, 0.064430),
        (0.25, 0.615363, 0.067704),
        (0.3125, 0.627709, 0.072465),
        (0.375, 0.648087, 0.082870),
        (0.4375, 0.686312, 0.108094),
        (0.5, 0.927291, 0.305838),
        (0.5625, 0.929054, 0.307991),
        (0.625, 0.930929, 0.311047),
        (0.6875, 0.948104, 0.342731),
        (0.8125, 0.949306, 0.346714),
        (0.875, 0.953750, 0.374182),
        (0.9375, 0.992238, 0.859583),
        (1.0, 1.0, 1.0),
    ];
    let list = table.map(|(p, gain, loss)| Partition { p, gain, loss, blocks: Vec::new() });
    assert_eq!(list[best(&list)].p, 0.5);
}
