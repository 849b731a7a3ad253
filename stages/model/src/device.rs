//! Choosing between the CPU and a GPU.

use burn::backend::Flex;
use serde::{Deserialize, Serialize};

use crate::lanes::Lanes;
use crate::learner::Engine;
use crate::{Error, Learner, Spec};

/// The value of `train.device`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Device {
    /// A GPU if there is one, and else the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// A GPU, or an error.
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
    pub fn choose(device: Device, threads: usize, local_index: usize) -> Result<Self, Error> {
        let gpu = match (device != Device::Cpu).then(gpus) {
            None => None,
            Some(Ok(count)) => Some(local_index % count),
            Some(Err(cause)) if device == Device::Cuda => {
                return Err(Error::Setting(format!("train.device is cuda, but {cause}")));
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
    let threads = hardware.threads;
    #[cfg(feature = "cuda")]
    if let Some(index) = hardware.gpu {
        let device = burn::backend::cuda::CudaDevice::new(index);
        let engine =
            Engine::<burn::backend::Cuda>::new(spec, seed, device, Lanes::new(threads, 1))?;
        return Ok(Box::new(engine));
    }
    Ok(Box::new(Engine::<Flex>::new(spec, seed, Default::default(), Lanes::new(threads, threads))?))
}

/// How many GPUs there are, or why there is none.
#[cfg(feature = "cuda")]
pub fn gpus() -> Result<usize, String> {
    // The back end panics without these libraries.
    #[expect(unsafe_code, reason = "looking for a library loads it, which runs its initialisers")]
    let (driver, compiler) = unsafe {
        (cudarc::driver::sys::is_culib_present(), cudarc::nvrtc::sys::is_culib_present())
    };
    if !driver {
        return Err("no NVIDIA driver (libcuda) was found".to_owned());
    }
    if !compiler {
        return Err("the CUDA toolkit's libnvrtc was not found".to_owned());
    }
    match cudarc::driver::CudaContext::device_count() {
        Ok(count @ 1..) => Ok(count as usize),
        _ => Err("no GPU is visible (see CUDA_VISIBLE_DEVICES)".to_owned()),
    }
}

/// How many GPUs there are, or why there is none.
#[cfg(not(feature = "cuda"))]
pub fn gpus() -> Result<usize, String> {
    Err("this binary was built without `--features cuda`".to_owned())
}
