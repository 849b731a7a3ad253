//! GPUs: finding them, trying them, and running a network on one.

#[cfg(feature = "cuda")]
mod cuda;
mod description;
#[cfg(feature = "gpu")]
mod guard;
#[cfg(feature = "gpu")]
mod kernels;
#[cfg(feature = "gpu")]
mod runtime;
#[cfg(feature = "wgpu")]
mod vulkan;

use std::path::PathBuf;

use smart_core::Error;
use smart_learner::{Learner, Spec};

pub use description::{Api, Gpu};

/// The GPUs, of which there is at least one, or else why there is none.
pub fn gpus() -> Result<Vec<Gpu>, Error> {
    let mut causes = Vec::new();
    for list in [
        #[cfg(feature = "cuda")]
        cuda::list,
        #[cfg(feature = "wgpu")]
        vulkan::list,
        #[cfg(not(feature = "gpu"))]
        || Err(Error::unfit("this binary was built without `--features smart/cuda`")),
    ] {
        match list() {
            Err(error) => causes.push(error.cause),
            found => return found,
        }
    }
    Err(Error::unfit(causes.join(", and ")))
}

/// What a program should set `CUDA_PATH` to, before it starts a thread. The back end looks for the
/// toolkit's headers there, but sites name the toolkit in other ways.
pub fn cuda_path_to_set() -> Option<PathBuf> {
    #[cfg(feature = "cuda")]
    return cuda::toolkit();
    #[cfg(not(feature = "cuda"))]
    None
}

impl Gpu {
    /// The one at that place, if it works.
    pub(crate) fn at(index: usize) -> Result<Self, Error> {
        let gpu = gpus()?
            .into_iter()
            .nth(index)
            .ok_or_else(|| Error::unfit(format!("there is no GPU {index}")))?;
        gpu.probe().map(|()| gpu)
    }

    /// Has it multiply two matrices, which takes a compiler, headers and a driver that go together.
    pub fn probe(&self) -> Result<(), Error> {
        match self.api {
            #[cfg(feature = "cuda")]
            Api::Cuda => cuda::probe(self),
            #[cfg(feature = "wgpu")]
            Api::Vulkan => runtime::probe::<burn_wgpu::Wgpu>(self, &vulkan::device(self)),
            #[cfg(not(all(feature = "cuda", feature = "wgpu")))]
            api => unreachable!("this build lists no GPU of {api:?}"),
        }
    }

    #[cfg_attr(not(feature = "gpu"), expect(unused_variables, reason = "there is no back end"))]
    pub(crate) fn learner(&self, spec: Spec, seed: u64) -> Result<Box<dyn Learner>, Error> {
        match self.api {
            #[cfg(feature = "cuda")]
            Api::Cuda => runtime::learner::<burn_cuda::Cuda>(self, cuda::device(self), spec, seed),
            #[cfg(feature = "wgpu")]
            Api::Vulkan => {
                runtime::learner::<burn_wgpu::Wgpu>(self, vulkan::device(self), spec, seed)
            }
            #[cfg(not(all(feature = "cuda", feature = "wgpu")))]
            api => unreachable!("this build lists no GPU of {api:?}"),
        }
    }
}
