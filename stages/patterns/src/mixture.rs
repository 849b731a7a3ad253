//! Generated traffic, for training the guide and for tests.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use smart_core::traffic::{Pair, Traffic};

use crate::library::Random;
use crate::shape::Shape;
use crate::{Groups, Kind};

const MAX_PATTERNS: usize = 4;
/// A shape with more edges than this is drawn again.
const MAX_EDGES: usize = 1 << 18;
/// Smaller groups have few patterns that differ from each other.
const LEAST_GROUP: u32 = 6;

/// One to four patterns, each with its volume, and noise. It takes at least three ranks.
pub(crate) fn mixture(ranks: u32, seed: u64) -> (Traffic, Vec<(Shape, f64)>) {
    let random = &mut Random::seed_from_u64(seed);
    let all = Groups::all(ranks);
    let splits = Vec::from_iter(all[1..].iter().filter(|groups| groups.size >= LEAST_GROUP));

    let mut patterns: Vec<(Shape, f64)> = Vec::new();
    let mut pairs = Vec::new();
    for _ in 0..random.random_range(1..=MAX_PATTERNS) {
        let drawn = std::iter::repeat_with(|| {
            let split = splits.choose(random).filter(|_| random.random_bool(0.25));
            Kind::ALL
                .choose(random)?
                .pattern()
                .draw(split.map_or(all[0], |groups| **groups), random)
        });
        let is_new = |shape: &Shape| patterns.iter().all(|(known, _)| known != shape);
        let mut fitting =
            drawn.take(100).flatten().filter(|shape| shape.edges().nth(MAX_EDGES).is_none());
        let Some(shape) = fitting.find(is_new) else { continue };
        let bytes = 2f64.powf(random.random_range(10.0..20.0)).round();
        pairs.extend(shape.edges().map(|(_, from, to)| Pair { from, to, bytes }));
        patterns.push((shape, bytes));
    }
    let least = patterns.iter().map(|(_, bytes)| *bytes).fold(1e6, f64::min);
    let count = if random.random_bool(0.8) { random.random_range(0..=ranks) } else { 0 };
    pairs.extend(noise(ranks, count, least / 4.0, random));
    (Traffic::new(ranks, pairs, Vec::new()), patterns)
}

/// Whole volumes up to `most` between `count` random pairs: what AChax calls garbage.
pub(crate) fn noise(ranks: u32, count: u32, most: f64, random: &mut Random) -> Vec<Pair> {
    let pair = |_| Pair {
        from: random.random_range(0..ranks),
        to: random.random_range(0..ranks),
        bytes: (random.random::<f64>() * most).ceil(),
    };
    (0..count).map(pair).collect()
}
