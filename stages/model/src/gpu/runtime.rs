//! What CUDA and Vulkan share: the probe, and the size of a learner's passes.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use burn::tensor::DType;
use burn::tensor::backend::Backend;
use smart_core::Error;
use smart_learner::{Learner, Precision, Spec};

use super::guard::{Guard, Guarded, attempt, is_out_of_memory};
use super::{Gpu, kernels};
use crate::batching::Batching;
use crate::engine::Engine;
use crate::tensors::{matrix, values};

/// For a GPU that does not tell how much it has.
const ASSUMED_MEMORY_MB: usize = 4000;
/// The side of the probe's matrices, which is large enough for tensor cores.
const SIDE: usize = 64;

/// Tries a GPU once, and remembers the result: after a failure, cubecl is in no state to try again.
pub(super) fn probe<B: Backend>(gpu: &Gpu, device: &B::Device) -> Result<(), Error> {
    static TRIED: Mutex<BTreeMap<usize, Result<(), Error>>> = Mutex::new(BTreeMap::new());
    let multiply = || {
        let _copied = kernels::configure(gpu);
        // Every entry of the product is 1, in any precision.
        let factor = |value: f32| matrix::<B>(vec![value; SIDE * SIDE], SIDE, device);
        let product = attempt(|| values(factor(1.0).matmul(factor(1.0 / SIDE as f32))));
        match product {
            Ok(product) if product.iter().all(|&entry| entry == 1.0) => Ok(()),
            Ok(_) => Err(Error::unfit(format!("{gpu} multiplies wrongly"))),
            Err(cause) if is_out_of_memory(&cause) => {
                Err(Error::unfit(format!("{gpu} has no memory left")))
            }
            Err(cause) => Err(Error::unfit(format!("{gpu} cannot multiply: {cause}"))),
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
        return Err(Error::unfit(format!("model.llm_precision is bf16, which {gpu} lacks")));
    }

    // The rest is for the weights, the backward pass, and what the allocator's pages waste.
    let quarter = gpu.memory_mb.unwrap_or(ASSUMED_MEMORY_MB) / 4;
    let pass_mb = if config.pass_mb > 0 { config.pass_mb } else { quarter };
    let batching = Batching::Device { bytes: pass_mb.saturating_mul(1_000_000) };
    let guard = Guard { gpu: gpu.clone(), pass_mb };
    let engine = guard.run(|| Engine::<B>::new(spec, seed, device, batching, 1))?;
    Ok(Box::new(Guarded { guard, learner: Box::new(engine) }))
}
