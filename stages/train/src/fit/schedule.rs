//! What changes during a training, and when it ends. All of it follows from the step and
//! from the validation errors of the epochs so far, so a checkpoint needs nothing else.

use smart_forecast::kinds::Noise;
use smart_learner::StartFrom;

use crate::folder::card::ModelCard;
use crate::folder::metrics::Epoch;
use crate::settings::{Config, Patience};

const WARM_UP_STEPS: f64 = 8.0;
/// [`Patience::Auto`] waits for so many epochs, and at least so many steps. A plain network has all
/// to learn, and its validation error swings more on the way.
const PATIENCE_EPOCHS: usize = 3;
const PLAIN_PATIENCE_EPOCHS: usize = 5;
const PATIENCE_STEPS: usize = 40;
/// To [`Patience::Auto`], a smaller share of the validation error is no improvement.
const LEAST_GAIN: f64 = 0.005;
/// A plain network gets worse before it has found a rule. A short validation span may well prefer
/// the untrained one, so [`Patience::Auto`] keeps no epoch that ends before this step.
const SETTLING_STEPS: usize = 60;
/// A long campaign keeps at least this share of its learning rate, before the cosine.
const LEAST_DECAY: f64 = 0.2;
/// The squared errors fade out over so many steps.
const SQUARED_STEPS: f32 = 120.0;
/// With at most so many training windows, the link classes get their noise in full.
const FEW_WINDOWS: f64 = 50.0;
/// The running average weighs a step by its number to this power (Shamir and Zhang, 2013).
const AVERAGING_POWER: f64 = 6.0;

pub(super) struct Schedule {
    config: Config,
    /// The training windows.
    windows: usize,
    /// The steps of an epoch.
    pub(super) steps: usize,
    /// Whether the network does without the ridge.
    is_plain: bool,
    /// Whether the training was begun in format 1 or 2. It then ends as it would have.
    is_earlier: bool,
    /// The relative error that is usual without a network.
    spread: f64,
}

impl Schedule {
    pub(super) fn new(card: &ModelCard, windows: usize, batch: usize) -> Self {
        Self {
            config: card.settings.train.clone(),
            windows,
            steps: windows.div_ceil(batch),
            is_plain: card.settings.model.start == StartFrom::None,
            is_earlier: card.unit.is_none(),
            spread: card.spread,
        }
    }

    /// The number of the epoch whose weights are kept, or 0.
    pub(super) fn best_epoch(&self, epochs: &[Epoch]) -> usize {
        self.last_gain(epochs, 0.0)
    }

    /// The epoch that training ends with, unless validation improves after `epochs`.
    pub(super) fn last_epoch(&self, epochs: &[Epoch]) -> usize {
        let last = match self.config.patience {
            Patience::Auto => {
                let gained = self.last_gain(epochs, LEAST_GAIN).max(self.first_kept());
                let waited = if self.is_plain { PLAIN_PATIENCE_EPOCHS } else { PATIENCE_EPOCHS };
                gained + waited.max(PATIENCE_STEPS.div_ceil(self.steps))
            }
            Patience::Epochs(0) => usize::MAX,
            Patience::Epochs(waited) => self.best_epoch(epochs).saturating_add(waited),
        };
        last.min(self.config.epochs)
    }

    /// The last epoch that was better by that share than the last such epoch before it.
    fn last_gain(&self, epochs: &[Epoch], share: f64) -> usize {
        let (mut number, mut least) = (0, f64::INFINITY);
        for epoch in epochs {
            if epoch.epoch <= self.first_kept() || epoch.validation_mape < (1.0 - share) * least {
                number = epoch.epoch;
                least = epoch.validation_mape;
            }
        }
        number
    }

    /// An epoch before this one is kept only until there is a later one.
    fn first_kept(&self) -> usize {
        if self.is_plain && self.config.patience == Patience::Auto {
            SETTLING_STEPS.div_ceil(self.steps)
        } else {
            1
        }
    }

    /// After so many steps: a warm-up, and then a cosine down to a tenth of the peak. Most trainings
    /// stop long before the cosine ends, so the rate also falls with the root of the steps.
    pub(super) fn learning_rate(&self, done: usize) -> f64 {
        let warm_up = ((done as f64 + 1.0) / WARM_UP_STEPS).min(1.0);
        let share = done as f64 / (self.config.epochs * self.steps) as f64;
        let cosine = 0.55 + 0.45 * (std::f64::consts::PI * share).cos();
        let mut decay = 1.0;
        if done > SETTLING_STEPS && !self.is_earlier {
            decay = (SETTLING_STEPS as f64 / done as f64).sqrt().max(LEAST_DECAY);
        }
        self.config.learning_rate * warm_up * cosine * decay
    }

    /// The share of the running average that the step after so many others gets.
    pub(super) fn averaging(&self, done: usize) -> f32 {
        if self.is_earlier {
            return 1.0;
        }
        ((AVERAGING_POWER + 1.0) / (AVERAGING_POWER + 1.0 + done as f64)) as f32
    }

    /// The noise of the epoch after `epochs`, without its seed.
    ///
    /// On the history it shrinks with the error, so it hides no rule that is exact. On the ridge
    /// there is none, since the network has to see the very history that the ridge has read. On
    /// the link classes it shrinks as the windows grow too many to learn by heart.
    pub(super) fn noise(&self, epochs: &[Epoch]) -> Noise {
        if self.is_earlier {
            return Noise::default();
        }
        let errors = epochs.iter().map(|epoch| epoch.validation_mape / 100.0);
        let error = errors.reduce(f64::min).unwrap_or(self.spread);
        let history = if self.is_plain { self.config.noise * error } else { 0.0 };
        let links = self.config.noise * (FEW_WINDOWS / self.windows as f64).min(1.0);
        Noise { history, links, seed: 0 }
    }

    /// The weight of the squared errors after so many steps. The absolute error pulls no harder at
    /// a missed spike than at noise, so a plain network would find rare spikes only slowly.
    pub(super) fn squared(&self, done: usize) -> f32 {
        if self.is_earlier || !self.is_plain {
            return 0.0;
        }
        (1.0 - done as f32 / SQUARED_STEPS).max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schedule(patience: Patience, steps: usize, is_plain: bool) -> Schedule {
        let config = Config { patience, ..Config::default() };
        Schedule { config, windows: 16 * steps, steps, is_plain, is_earlier: false, spread: 0.05 }
    }

    /// The epoch that is kept and the last one, where validation gives these errors and then the
    /// last again.
    fn outcome(schedule: &Schedule, errors: &[f64]) -> (usize, usize) {
        let mut epochs = Vec::new();
        while epochs.len() < schedule.last_epoch(&epochs) {
            let validation_mape = errors[epochs.len().min(errors.len() - 1)];
            let epoch = epochs.len() + 1;
            epochs.push(Epoch {
                epoch,
                train_loss: 0.0,
                validation_mape,
                windows: 0,
                seconds: 0.0,
            });
        }
        (schedule.best_epoch(&epochs), epochs.len())
    }

    #[test]
    fn a_short_job_is_waited_for_in_steps_and_a_long_one_in_epochs() {
        let errors = [5.0, 4.0, 4.5];
        assert_eq!(outcome(&schedule(Patience::Auto, 100, false), &errors), (2, 5));
        assert_eq!(outcome(&schedule(Patience::Auto, 5, false), &errors), (2, 10));
        assert_eq!(outcome(&schedule(Patience::Epochs(1), 5, true), &errors), (2, 3));
        assert_eq!(outcome(&schedule(Patience::Epochs(0), 5, true), &errors), (2, 60));
    }

    #[test]
    fn a_plain_network_is_not_kept_untrained() {
        assert_eq!(
            outcome(&schedule(Patience::Auto, 20, true), &[4.0, 6.0, 5.0, 4.5, 4.7]),
            (4, 9)
        );
    }

    #[test]
    fn a_tiny_gain_is_kept_but_not_waited_for() {
        let errors = [4.0, 3.999, 3.998, 3.997, 3.0];
        assert_eq!(outcome(&schedule(Patience::Auto, 100, false), &errors), (4, 4));
    }
}
