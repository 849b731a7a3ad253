//! Choosing between the CPU and a GPU.

use burn::backend::Flex;
use serde::{Deserialize, Serialize};
use smart_core::Error;
use smart_learner::{Learner, Spec};

use crate::batching::Batching;
use crate::engine::Engine;
use crate::{Gpu, gpus};

/// One thread queues operations, one fuses them and one launches them. They wait by spinning.
const GPU_CORES: usize = 3;

/// The value of `train.device`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Device {
    /// A GPU if there is one, and else the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// A GPU, or an error. In a build with `wgpu`, it need not be NVIDIA's.
    #[serde(alias = "gpu")]
    Cuda,
}

/// What one process computes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hardware {
    /// Its threads.
    pub threads: usize,
    /// Its GPU, among those that `CUDA_VISIBLE_DEVICES` leaves.
    pub gpu: Option<usize>,
}

impl Hardware {
    /// `local_index` is the process's number on its node; the node's GPUs are dealt out by it.
    /// A GPU is chosen only once it has multiplied two matrices rightly.
    pub fn choose(device: Device, threads: usize, local_index: usize) -> Result<Self, Error> {
        let working = || {
            let mut all = gpus()?;
            let gpu = all.swap_remove(local_index % all.len());
            if device == Device::Auto && gpu.is_emulated {
                return Err(Error::unfit(format!("{gpu} is emulated")));
            }
            gpu.probe().map(|()| gpu)
        };
        let gpu = match (device != Device::Cpu).then(working) {
            None => None,
            Some(Ok(gpu)) => {
                log::info!("using {gpu}");
                let cores = std::thread::available_parallelism().map_or(GPU_CORES, usize::from);
                if cores < GPU_CORES {
                    log::warn!(
                        "{GPU_CORES} threads keep a GPU busy, but this process may use {cores} cores"
                    );
                }
                Some(gpu.index)
            }
            Some(Err(cause)) if device == Device::Cuda => {
                let value = if cfg!(feature = "wgpu") { "gpu" } else { "cuda" };
                return Err(Error::unfit(format!("train.device is {value}, but {cause}")));
            }
            Some(Err(cause)) => {
                log::info!("using the CPU, since {cause}; threads per process: {threads}");
                None
            }
        };
        Ok(Self { threads, gpu })
    }
}

/// A network with weights drawn from `seed`, the same on every process and device.
pub fn learner(spec: Spec, seed: u64, hardware: Hardware) -> Result<Box<dyn Learner>, Error> {
    match hardware.gpu {
        Some(index) => Gpu::at(index)?.learner(spec, seed),
        None => on_the_cpu(spec, seed, Batching::Cache, hardware.threads),
    }
}

pub(crate) fn on_the_cpu(
    spec: Spec,
    seed: u64,
    batching: Batching,
    threads: usize,
) -> Result<Box<dyn Learner>, Error> {
    Ok(Box::new(Engine::<Flex>::new(spec, seed, Default::default(), batching, threads)?))
}
