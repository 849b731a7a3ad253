//! The other jobs on the machine, as their marks show them.

use std::f64::consts::TAU;

use smart_core::Nanos;

/// Only so many of a job's co-runners are read.
pub const MAX_CO_RUNNERS: usize = 3;
const HARMONICS: usize = 3;
/// A phase and its harmonics.
pub(super) const PHASE_INPUTS: usize = 1 + 2 * HARMONICS;
/// After so many of its usual iterations without a mark, a job has ended. Its last mark does not
/// tell: in a run that goes on, the newest mark is always the last.
const SILENCE: f64 = 3.0;

/// Another job of the same run.
#[derive(Clone, Debug)]
pub struct CoRunner {
    /// When its last rank finished each iteration, in rising order.
    pub ends_ns: Vec<Nanos>,
}

/// How long a co-runner has been without a mark.
#[derive(Clone, Copy)]
pub(super) struct Silence {
    pub(super) since_ns: Nanos,
    /// In its usual iterations.
    phase: f64,
}

impl CoRunner {
    /// None before its first mark.
    pub(super) fn silence(&self, now_ns: Nanos) -> Option<Silence> {
        let done = self.ends_ns.partition_point(|&end| end <= now_ns);
        let since_ns = *self.ends_ns[..done].last().filter(|&&end| end > 0.0)?;
        Some(Silence { since_ns, phase: (now_ns - since_ns) * done as f64 / since_ns })
    }
}

impl Silence {
    pub(super) fn has_ended(self) -> bool {
        self.phase > SILENCE
    }
}

/// How far a co-runner is into its iteration, since that decides when it next sends.
pub(super) fn phase_inputs(silence: Option<Silence>) -> [f32; PHASE_INPUTS] {
    let mut inputs = [0.0; PHASE_INPUTS];
    if let Some(Silence { phase, .. }) = silence.filter(|silence| !silence.has_ended()) {
        inputs[0] = phase as f32;
        for (harmonic, pair) in (1..).zip(inputs[1..].chunks_mut(2)) {
            let (sine, cosine) = (TAU * phase.min(1.0) * f64::from(harmonic)).sin_cos();
            pair.copy_from_slice(&[sine as f32, cosine as f32]);
        }
    }
    inputs
}
