//! What is known of one iteration.

use smart_core::statistics::mean;
use smart_core::{Error, LinkClass, Nanos, STATS};

/// One iteration that every rank has finished.
#[derive(Clone, Debug)]
pub struct Iteration {
    number: u32,
    durations_ns: Vec<Nanos>,
    lags_ns: Vec<Nanos>,
    mean_ns: Nanos,
    level: f64,
    end_ns: Nanos,
}

impl Iteration {
    /// Both lists are by rank. Every duration must be above zero.
    pub fn new(number: u32, durations_ns: Vec<Nanos>, ends_ns: &[Nanos]) -> Result<Self, Error> {
        if durations_ns.is_empty() || durations_ns.len() != ends_ns.len() {
            let expected = ends_ns.len().max(1);
            return Err(other_ranks(number, durations_ns.len(), expected));
        }
        if let Some(rank) = durations_ns.iter().position(|&ns| !(ns > 0.0 && ns.is_finite())) {
            let duration_ns = durations_ns[rank];
            return Err(Error::unfit(format!(
                "iteration {number} of rank {rank} takes {duration_ns} ns, so its relative error \
                 has no meaning"
            )));
        }
        let mean_end = mean(ends_ns.iter().copied());
        let mean_ns = mean(durations_ns.iter().copied());
        Ok(Self {
            number,
            mean_ns,
            level: mean_ns.ln(),
            lags_ns: ends_ns.iter().map(|end| end - mean_end).collect(),
            end_ns: ends_ns.iter().copied().fold(0.0, f64::max),
            durations_ns,
        })
    }

    /// Its number in the marks.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// By rank.
    pub fn durations_ns(&self) -> &[Nanos] {
        &self.durations_ns
    }

    /// By rank, how long after the mean of the ranks it finished.
    pub fn lags_ns(&self) -> &[Nanos] {
        &self.lags_ns
    }

    /// The ranks' mean duration.
    pub fn mean_ns(&self) -> Nanos {
        self.mean_ns
    }

    /// The log of the ranks' mean duration.
    pub fn level(&self) -> f64 {
        self.level
    }

    /// The log of a rank's duration over the ranks' mean.
    pub fn deviation(&self, rank: usize) -> f64 {
        self.durations_ns[rank].ln() - self.level
    }

    /// When the last rank finished it.
    pub fn end_ns(&self) -> Nanos {
        self.end_ns
    }
}

pub(crate) fn other_ranks(iteration: u32, found: usize, expected: usize) -> Error {
    Error::unfit(format!("iteration {iteration} has {found} ranks, not {expected}"))
}

/// The network during one iteration: each counter's statistics, averaged over each class of links.
#[derive(Clone, Debug)]
pub struct RollUps {
    /// `[class][counter][statistic]`; NaN where sampling did not reach.
    pub values: Vec<f32>,
}

impl RollUps {
    /// The roll-ups of an iteration that sampling did not reach.
    pub fn missing(counters: usize) -> Self {
        Self { values: vec![f32::NAN; LinkClass::ALL.len() * counters * STATS.len()] }
    }

    /// The roll-ups of some of its counters, which are given by position.
    pub fn select(&self, counters: &[usize]) -> Self {
        let of_class = |class| {
            let of_counter = move |&at| (0..STATS.len()).map(move |stat| self.get(class, at, stat));
            counters.iter().flat_map(of_counter)
        };
        Self { values: LinkClass::ALL.into_iter().flat_map(of_class).collect() }
    }

    /// `[counter][statistic]`.
    pub fn of_class_mut(&mut self, class: LinkClass) -> &mut [f32] {
        let width = self.values.len() / LinkClass::ALL.len();
        &mut self.values[class as usize * width..][..width]
    }

    pub(crate) fn counters(&self) -> usize {
        self.values.len() / (LinkClass::ALL.len() * STATS.len())
    }

    pub(crate) fn get(&self, class: LinkClass, counter: usize, statistic: usize) -> f32 {
        let width = self.values.len() / LinkClass::ALL.len();
        self.values[class as usize * width + counter * STATS.len() + statistic]
    }
}
