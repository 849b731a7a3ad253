//! The seeds of a training.

use rand::SeedableRng;

/// A seed for one purpose, by SplitMix64's mixing.
pub(super) fn derive(seed: u64, path: [usize; 3]) -> u64 {
    let mix = |state: u64| rand::Rng::next_u64(&mut rand_xoshiro::SplitMix64::seed_from_u64(state));
    path.into_iter().fold(mix(seed), |state, part| mix(state ^ part as u64))
}
