//! Noise on a training window's inputs. A job has few windows, which a network would otherwise
//! learn by heart before it has learnt their rule.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use smart_learner::Example;

use super::scaling::Scaling;

/// Standard deviations of uniform noise. The default adds none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Noise {
    /// On the log of each duration.
    pub history: f64,
    /// On the means of the link classes, which are standard scores.
    pub links: f64,
    /// Decides the draws.
    pub seed: u64,
}

impl Noise {
    /// All ranks get the same draws, in every block of a window: they are too alike for separate
    /// draws to hide anything. `steps` is the length of a rank's history.
    pub(super) fn add_to(self, example: &mut Example, scaling: Scaling, steps: usize) {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(self.seed);
        let mut draw = |deviation: f64| deviation * 3f64.sqrt() * random.random_range(-1.0..1.0);

        let shifts = Vec::from_iter((0..steps).map(|_| scaling.input(draw(self.history))));
        let of_groups = example.groups.iter_mut().map(|group| &mut group.series[..]);
        for series in example.history.chunks_mut(steps).chain(of_groups) {
            for (value, shift) in series.iter_mut().zip(&shifts) {
                *value += shift;
            }
        }
        for value in &mut example.links {
            let shift = draw(self.links) as f32;
            // Padding and counters that never move stay at zero.
            if *value != 0.0 {
                *value += shift;
            }
        }
    }
}
