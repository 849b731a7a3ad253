//! Looking for good placements: the best so far are changed a little, again and again.

use std::collections::{BTreeMap, BTreeSet};

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;
use smart_core::TerminalId;

use crate::features::Placement;
use crate::predictor::{Predicted, Predictor};

const ROUNDS: usize = 20;
/// The placements that the next round starts from.
const KEPT: usize = 24;

/// Scores about so many `candidates`, and returns the best that it found, the best first, with their paces.
///
/// It starts from some placements, and keeps to the terminals of the first. A placement is the better,
/// the lower the product of the upper bounds of the paces that `counts` picks. So it does not stray to
/// where the predictor is merely wrong.
pub fn search(
    predictor: &Predictor,
    starts: &[Placement],
    candidates: usize,
    counts: impl Fn(usize) -> bool,
) -> Vec<(Placement, Vec<Predicted>)> {
    let pool = BTreeSet::from_iter(starts[0].iter().flatten().copied());
    let moves = Moves::within(predictor, &pool);
    let mut random = Random::seed_from_u64(0);
    let mut next = starts.to_vec();
    next.retain(|start| start.iter().flatten().all(|terminal| pool.contains(terminal)));
    let mut tried = BTreeSet::new();
    let mut best = Vec::<(f64, Placement, Vec<Predicted>)>::new();
    for _ in 0..=ROUNDS {
        next.retain(|placement| tried.insert(placement.clone()));
        for (paces, placement) in predictor.predict(&next).into_iter().zip(next) {
            let Some(paces) = paces else { continue };
            let bounds = paces.iter().enumerate().filter(|(job, _)| counts(*job));
            best.push((bounds.map(|(_, pace)| pace.high_ns.ln()).sum(), placement, paces));
        }
        best.sort_by(|a, b| a.0.total_cmp(&b.0));
        // Swapping two ranks of one router changes nothing.
        best.dedup_by(|a, b| (a.0 - b.0).abs() < 1e-12);
        best.truncate(KEPT);

        next = Vec::new();
        for _ in 0..candidates.div_ceil(ROUNDS) {
            let mut placement = best.choose(&mut random).map_or(&starts[0], |it| &it.1).clone();
            for _ in 0..random.random_range(1..=3) {
                moves.make_one(&mut placement, &mut random);
            }
            next.push(placement);
        }
    }
    best.into_iter().map(|(_, placement, paces)| (placement, paces)).collect()
}

/// What can change places: terminals, routers, and groups. Each is a list of terminals.
struct Moves([Vec<Vec<TerminalId>>; 3]);

impl Moves {
    fn within(predictor: &Predictor, pool: &BTreeSet<TerminalId>) -> Self {
        let machine = &predictor.machine;
        let mut units = [(); 3].map(|()| BTreeMap::<usize, Vec<TerminalId>>::new());
        for &terminal in pool {
            let router = machine.router_of(terminal).unwrap_or_default();
            for (units, key) in
                units.iter_mut().zip([terminal.index(), router, machine.group_of(router)])
            {
                units.entry(key).or_default().push(terminal);
            }
        }
        Self(units.map(|units| units.into_values().collect()))
    }

    /// Swaps two terminals, routers or groups, or shuffles a few in a circle.
    fn make_one(&self, placement: &mut Placement, random: &mut Random) {
        let units = &self.0[random.random_range(0..self.0.len())];
        let count = if random.random_bool(0.8) { 2 } else { random.random_range(3..=6) };
        let mut chosen = Vec::from_iter(units.sample(random, count));
        chosen.shuffle(random);
        let size = chosen.iter().map(|unit| unit.len()).min().unwrap_or(0);
        let mut moved = BTreeMap::new();
        for (at, unit) in chosen.iter().enumerate() {
            moved.extend(unit[..size].iter().zip(chosen[(at + 1) % chosen.len()]));
        }
        for terminal in placement.iter_mut().flatten() {
            *terminal = moved.get(terminal).map_or(*terminal, |&&to| to);
        }
    }
}
