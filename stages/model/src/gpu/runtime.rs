//! What CUDA and Vulkan share: cubecl's settings, the probe, and a learner's size.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;
use std::sync::{Mutex, Once, PoisonError};

use burn::tensor::DType;
use burn::tensor::backend::Backend;
use cubecl::config::autotune::AutotuneLevel;
use cubecl::config::cache::CacheConfig;
use cubecl::config::{CubeClRuntimeConfig, RuntimeConfig};

use super::Gpu;
use super::guard::{Guard, Guarded, attempt};
use crate::batching::Batching;
use crate::engine::Engine;
use crate::weights::{matrix, values};
use crate::{Error, Learner, Precision, Spec};

/// For a GPU that does not tell how much it has.
const ASSUMED_MEMORY_MB: usize = 4000;
/// The side of the probe's matrices, which is large enough for tensor cores.
const SIDE: usize = 64;

/// Tries a GPU once, and remembers the result: after a failure, cubecl is in no state to try again.
pub(super) fn probe<B: Backend>(gpu: &Gpu, device: &B::Device) -> Result<(), String> {
    static TRIED: Mutex<BTreeMap<usize, Result<(), String>>> = Mutex::new(BTreeMap::new());
    let multiply = || {
        configure(gpu);
        // Every entry of the product is 1, in any precision.
        let factor = |value: f32| matrix::<B>(vec![value; SIDE * SIDE], SIDE, device);
        let product = attempt(|| values(factor(1.0).matmul(factor(1.0 / SIDE as f32))));
        match product {
            Ok(product) if product.iter().all(|&entry| entry == 1.0) => Ok(()),
            Ok(_) => Err(format!("{gpu} multiplies wrongly")),
            Err(cause) => Err(format!("{gpu} cannot multiply: {cause}")),
        }
    };
    let mut tried = TRIED.lock().unwrap_or_else(PoisonError::into_inner);
    tried.entry(gpu.index).or_insert_with(multiply).clone()
}

pub(super) fn learner<B: Backend>(
    gpu: &Gpu,
    device: B::Device,
    spec: Spec,
    seed: u64,
) -> Result<Box<dyn Learner>, Error> {
    let config = &spec.config;
    let wants_bf16 = config.uses_gpt2() && config.llm_precision == Precision::Bf16;
    if wants_bf16 && !B::supports_dtype(&device, DType::BF16) {
        return Err(Error::Setting(format!("model.llm_precision is bf16, which {gpu} lacks")));
    }

    // The rest is for the weights, the backward pass, and what the allocator's pages waste.
    let quarter = gpu.memory_mb.unwrap_or(ASSUMED_MEMORY_MB) / 4;
    let pass_mb = if config.pass_mb > 0 { config.pass_mb } else { quarter };
    let batching = Batching::Device { bytes: pass_mb.saturating_mul(1_000_000) };
    let guard = Guard { gpu: gpu.clone(), pass_mb };
    let engine = guard.run(|| Engine::<B>::new(spec, seed, device, batching, 1))?;
    Ok(Box::new(Guarded { guard, learner: Box::new(engine) }))
}

/// cubecl takes its settings once, before its first use.
fn configure(gpu: &Gpu) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let mut config = CubeClRuntimeConfig::default();
        config.streaming.max_streams = 1;
        // Tuning compiles every candidate, so sizes that are near each other share a result.
        config.autotune.level = AutotuneLevel::Minimal;
        let folder = kernel_cache(gpu);
        match std::fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder)) {
            Ok(_) => config.compilation.cache = Some(CacheConfig::File(folder.clone())),
            Err(error) => log::warn!(
                "{}: {error}. Every command will compile its kernels again; set SMART_KERNEL_CACHE",
                folder.display()
            ),
        }
        config.autotune.cache = CacheConfig::File(folder);
        CubeClRuntimeConfig::set(config.override_from_env());
    });
}

/// cubecl's own keys leave out the GPU and the compiler, and a cluster's nodes share one home.
fn kernel_cache(gpu: &Gpu) -> PathBuf {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let caches = variable("XDG_CACHE_HOME").or(env::home_dir().map(|home| home.join(".cache")));
    let usual = caches.unwrap_or_else(env::temp_dir).join("smart/kernels");
    let words = format!("{} {}", gpu.name, gpu.software);
    let words = words.split(|c: char| !(c.is_ascii_alphanumeric() || c == '.'));
    let name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    variable("SMART_KERNEL_CACHE").unwrap_or(usual).join(name)
}
