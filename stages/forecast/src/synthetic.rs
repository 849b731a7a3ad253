//! Made-up jobs, on which a network can be trained before it meets a real one.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use smart_core::Error;

use crate::features::CoRunner;
use crate::history::History;
use crate::iteration::Iteration;

const ITERATIONS: u32 = 128;
const RANKS: usize = 4;
const USUAL_NS: f64 = 1e6;

/// A job with some of: a periodic spike, bursts, a shift of level, and a co-runner that slows it
/// while it sends and that may end. All sizes are logs of durations.
pub fn synthetic(seed: u64) -> Result<History, Error> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut sometimes =
        |largest: f64| f64::from(random.random_bool(0.5)) * random.random_range(0.0..largest);
    let [memory, spike, burst, shift, harm] = [0.9, 1.2, 0.8, 1.0, 0.5].map(&mut sometimes);
    let noise = random.random_range(-5.5..-2.0f64).exp();
    let period = random.random_range(2..24);
    let shift_at = random.random_range(8..2 * ITERATIONS);
    let other_ns = USUAL_NS * random.random_range(0.7..6.0);
    let other_end_ns = USUAL_NS * random.random_range(0.4..3.0) * f64::from(ITERATIONS);

    let mut history = History::new(format!("synthetic job {seed}"));
    let marks = (1..).map(|done| f64::from(done) * other_ns).take_while(|&ns| ns < other_end_ns);
    history.set_co_runners(vec![CoRunner { ends_ns: marks.collect() }]);
    let mut ends_ns = [0.0; RANKS];
    let (mut now_ns, mut drift, mut is_bursting) = (0.0, 0.0, false);
    for number in 0..ITERATIONS {
        drift = memory * drift + noise * (random.random::<f64>() - random.random::<f64>()) * 2.4;
        is_bursting = random.random_bool(if is_bursting { 0.6 } else { 0.03 });
        let is_disturbed = now_ns < other_end_ns && (now_ns / other_ns).fract() > 0.6;
        let level =
            drift + spike * f64::from(number % period == 0) + burst * f64::from(is_bursting)
                - shift * f64::from(number >= shift_at)
                + harm * f64::from(is_disturbed);
        now_ns += USUAL_NS * level.exp();

        let earlier_ns = ends_ns;
        ends_ns = ends_ns.map(|_| now_ns + noise * USUAL_NS * random.random_range(-0.5..0.5));
        let durations_ns = ends_ns.iter().zip(earlier_ns).map(|(end, earlier)| end - earlier);
        history.push(Iteration::new(number, durations_ns.collect(), &ends_ns)?)?;
    }
    Ok(history)
}
