//! NVIDIA's GPUs. Their kernels are compiled at run time, by the toolkit's NVRTC.

use std::env;
use std::path::{Path, PathBuf};

use burn_cuda::{Cuda, CudaDevice};
use cudarc::driver::{CudaContext, DriverError, result, sys};
use smart_core::Error;

use super::{Api, Gpu, runtime};

/// Every kernel includes it.
const HEADER: &str = "include/cuda_runtime.h";

/// As CUDA counts: 13010 is 13.1.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Version(i32);

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.0 / 1000, self.0 % 1000 / 10)
    }
}

#[expect(unsafe_code, reason = "it loads and calls NVIDIA's libraries")]
pub(super) fn list() -> Result<Vec<Gpu>, Error> {
    // SAFETY: looking for a library runs its initialisers, and these are NVIDIA's.
    if !unsafe { sys::is_culib_present() } {
        return Err(Error::unfit("no NVIDIA driver (libcuda) was found"));
    }
    // SAFETY: as above.
    if !unsafe { cudarc::nvrtc::sys::is_culib_present() } {
        return Err(Error::unfit(
            "the CUDA toolkit's libnvrtc was not found; add its folder to LD_LIBRARY_PATH",
        ));
    }
    let count = match CudaContext::device_count() {
        Ok(0) | Err(DriverError(sys::CUresult::CUDA_ERROR_NO_DEVICE)) => {
            return Err(Error::unfit("no GPU is visible (see CUDA_VISIBLE_DEVICES)"));
        }
        other => other.map_err(refused)?,
    };

    let [driver, compiler] = versions();
    let describe = |index: i32| {
        let device = result::device::get(index)?;
        // SAFETY: the driver has just handed out this device.
        let bytes = unsafe { result::device::total_mem(device) }?;
        Ok(Gpu {
            index: index as usize,
            name: result::device::get_name(device)?,
            api: Api::Cuda,
            software: format!("CUDA driver {driver}, NVRTC {compiler}"),
            memory_mb: Some(bytes / 1_000_000),
            is_emulated: false,
        })
    };
    (0..count).map(describe).collect::<Result<_, _>>().map_err(refused)
}

fn refused(error: DriverError) -> Error {
    Error::unfit(format!("the NVIDIA driver answers {:?}", error.0))
}

/// The versions of the driver and of NVRTC, which must both be there.
#[expect(unsafe_code, reason = "it calls NVIDIA's libraries")]
fn versions() -> [Version; 2] {
    let (mut driver, mut major, mut minor) = (0, 0, 0);
    // SAFETY: they write one integer through each pointer, and fail only on a null one.
    unsafe {
        sys::cuDriverGetVersion(&raw mut driver);
        cudarc::nvrtc::sys::nvrtcVersion(&raw mut major, &raw mut minor);
    }
    [Version(driver), Version(1000 * major + 10 * minor)]
}

/// The first toolkit that has its headers.
pub(super) fn toolkit() -> Option<PathBuf> {
    let named = ["CUDA_PATH", "CUDA_HOME", "CUDA_ROOT", "CONDA_PREFIX"].map(env::var_os);
    let programs = env::var_os("PATH").unwrap_or_default();
    let of_nvcc = env::split_paths(&programs).filter(|folder| folder.join("nvcc").is_file());
    let roots = (named.into_iter().flatten().map(PathBuf::from))
        .chain(of_nvcc.flat_map(|folder| folder.parent().map(Path::to_owned)))
        .chain(["/usr/local/cuda", "/opt/cuda", "/usr"].map(PathBuf::from));
    // Conda keeps the headers apart by architecture.
    let of_target = format!("targets/{}-linux", env::consts::ARCH);
    roots
        .flat_map(|root| [root.clone(), root.join(&of_target)])
        .find(|root| root.join(HEADER).is_file())
}

pub(super) fn device(gpu: &Gpu) -> CudaDevice {
    CudaDevice::new(gpu.index)
}

pub(super) fn probe(gpu: &Gpu) -> Result<(), Error> {
    if !cubecl::cuda::install::cuda_path().is_some_and(|root| root.join(HEADER).is_file()) {
        return Err(Error::unfit(format!(
            "the CUDA toolkit's headers were not found; set CUDA_HOME to the folder that has {HEADER}"
        )));
    }
    runtime::probe::<Cuda>(gpu, &device(gpu)).map_err(|failure| match versions() {
        [driver, compiler] if compiler > driver => Error::unfit(format!(
            "NVRTC {compiler} is newer than the driver, which runs the code of CUDA {driver} at \
             most; load an older toolkit. {failure}"
        )),
        _ => failure,
    })
}
