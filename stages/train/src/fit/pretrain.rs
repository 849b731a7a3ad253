//! Training a network on synthetic jobs, before it meets real ones.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use smart_core::{Error, share};
use smart_forecast::kinds::{Network, TrainingWindow};
use smart_forecast::{History, synthetic};

use super::seeds::derive;
use crate::context::Context;
use crate::folder::card::ModelCard;

/// The jobs whose windows are mixed.
const JOBS_AT_ONCE: usize = 16;

/// One pass over `model.pretrain` jobs, while the learning rate falls to nothing.
pub(super) fn pretrain(
    network: &mut Network<'_>,
    card: &ModelCard,
    context: Context<'_>,
) -> Result<(), Error> {
    let (count, config) = (card.settings.model.pretrain, &card.settings.train);
    for first in (0..count).step_by(JOBS_AT_ONCE) {
        let seeds = (first..count).take(JOBS_AT_ONCE).map(|job| derive(config.seed, [2, job, 0]));
        let jobs: Vec<History> = seeds.map(synthetic).collect::<Result<_, _>>()?;
        let mut windows = Vec::new();
        for known in jobs.iter().map(History::past) {
            windows.extend((2..known.len()).map(|origin| {
                let start = network.without_branches(known.until(origin));
                TrainingWindow::new(known, start)
            }));
        }
        windows.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(derive(config.seed, [3, first, 0])));

        let done = first as f64 / count as f64;
        for batch in windows.chunks(config.batch) {
            let shared = &batch[share(context.processes, batch.len())];
            let rate = config.learning_rate * (1.0 - done);
            if !network.step(shared, batch.len(), 0.0, rate)?.is_finite() {
                return Err(Error::diverged("in pretraining"));
            }
        }
        network.learner.update_average(1.0);
        (context.progress)("pretraining", (first + jobs.len()) as f64 / count as f64);
        if context.anywhere([(context.is_stopped)()]) == [true] {
            return Err(Error::stopped("in pretraining, which will start anew"));
        }
    }
    Ok(())
}
