//! The device that is checked.

use smart_core::Error;
use smart_learner::{Config, Design, Learner, RegionUse, Spec};
use tempfile::TempDir;

use super::job::SyntheticJob;
use super::{SEED, stand_in};
use crate::batching::Batching;
use crate::device::on_the_cpu;
use crate::{Gpu, Hardware};

/// All of GPT-2's.
pub(super) const LLM_LAYERS: usize = 12;

/// A device, and seeded random weights in the shape of GPT-2.
pub struct Bench {
    /// None where the CPU stands in for one.
    pub gpu: Option<Gpu>,
    pub(super) threads: usize,
    llm: TempDir,
}

impl Bench {
    /// Writes those weights to a temporary folder, where they take 350 MB.
    pub fn new(hardware: Hardware) -> Result<Self, Error> {
        Self::with_layers(hardware, LLM_LAYERS)
    }

    pub(super) fn with_layers(hardware: Hardware, layers: usize) -> Result<Self, Error> {
        let gpu = hardware.gpu.map(Gpu::at).transpose()?;
        Ok(Self { gpu, threads: hardware.threads, llm: stand_in::write(layers)? })
    }

    pub(super) fn spec(&self, config: Config, regions: RegionUse) -> Spec {
        Spec {
            config: Config { llm: self.llm.path().display().to_string(), ..config },
            features: SyntheticJob::FEATURES,
            workload: None,
            communication: None,
            regions,
            spread: 0.05,
            design: Design::Current,
        }
    }

    /// `otherwise` shapes the passes of a CPU that stands in.
    pub(super) fn learner(
        &self,
        spec: Spec,
        otherwise: Batching,
    ) -> Result<Box<dyn Learner>, Error> {
        match &self.gpu {
            Some(gpu) => gpu.learner(spec, SEED),
            None => on_the_cpu(spec, SEED, otherwise, self.threads),
        }
    }
}
