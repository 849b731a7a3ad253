//! Spans of a job with one usual level.

use smart_core::statistics::{median, midmean, robust_spread};

use super::co_runners::Silence;
use crate::iteration::Iteration;

/// The iterations that give a regime's centre.
pub(super) const WINDOW: usize = 512;
/// The iterations whose distances from the centre give its spread.
const SPREAD_WINDOW: usize = 64;
/// A new level lies at least this far away, as a log, and so many spreads.
const JUMP: f64 = 0.4;
const SPREADS: f64 = 4.0;
/// A regime shorter than this was a burst.
const BURST: usize = 8;
/// How far below all earlier levels an iteration shows that a silent co-runner has ended.
const RELIEF: f64 = 0.1;

/// The regime that a job is in.
pub(super) struct Regime {
    /// Counts up from 0.
    pub(super) number: u32,
    /// Its first position.
    start: usize,
    /// The mean of the middle half of its levels.
    pub(super) centre: f64,
    spread: f64,
    /// How many iterations must agree on a new level. One alone could be a spike.
    patience: usize,
}

impl Default for Regime {
    fn default() -> Self {
        Self { number: 0, start: 0, centre: 0.0, spread: 0.0, patience: 2 }
    }
}

impl Regime {
    /// Takes in the last of `iterations`, and says whether that showed a new regime.
    pub(super) fn follow(&mut self, iterations: &[Iteration], silences: &[Silence]) -> bool {
        let change = match iterations.len() {
            1 => None,
            // Iteration 0 holds the start-up.
            2 => Some(1),
            _ => (silences.iter().find_map(|&silence| self.relief(iterations, silence)))
                .or_else(|| self.jump(iterations)),
        };
        if let Some(start) = change {
            let length = start - self.start;
            if self.start > 1 && length < BURST {
                self.patience = self.patience.max(length + 1);
            }
            self.number += 1;
            self.start = start;
        }

        let levels = levels(self.newest(iterations, WINDOW));
        self.centre = midmean(&levels);
        let recent = levels.iter().rev().take(SPREAD_WINDOW);
        self.spread = robust_spread(recent.map(|level| level - self.centre));
        change.is_some()
    }

    /// Where the last iterations began that agree on a level far from the centre.
    fn jump(&self, iterations: &[Iteration]) -> Option<usize> {
        let start = iterations.len().checked_sub(self.patience).filter(|&at| at > self.start)?;
        let levels = levels(&iterations[start..]);
        let now = median(&levels);
        let step = (now - self.centre).abs();
        let agree = levels.iter().all(|level| (level - now).abs() < step / 4.0);
        (agree && step > JUMP.max(SPREADS * self.spread)).then_some(start)
    }

    /// The first iteration after a co-runner's last mark, if the job has been quicker since then.
    fn relief(&self, iterations: &[Iteration], silence: Silence) -> Option<usize> {
        let start = 1 + iterations.partition_point(|done| done.end_ns() < silence.since_ns);
        let after = iterations.get(start..).filter(|after| (1..WINDOW).contains(&after.len()))?;
        // The iteration in which the mark fell belongs to neither side.
        let before = self.newest(iterations.get(..start - 1)?, WINDOW);
        if before.len() < BURST {
            return None;
        }

        let (before, after) = (levels(before), levels(after));
        let lowest = before.iter().copied().fold(f64::INFINITY, f64::min);
        let is_alone = silence.has_ended() || after.iter().all(|&level| level < lowest - RELIEF);
        let noise = self.spread / (after.len().min(before.len()) as f64).sqrt();
        (is_alone && median(&before) - median(&after) > SPREADS * noise).then_some(start)
    }

    /// At most `count` of its iterations.
    fn newest<'a>(&self, iterations: &'a [Iteration], count: usize) -> &'a [Iteration] {
        let first = iterations.len().saturating_sub(count).max(self.start);
        iterations.get(first..).unwrap_or_default()
    }
}

fn levels(iterations: &[Iteration]) -> Vec<f64> {
    iterations.iter().map(Iteration::level).collect()
}
