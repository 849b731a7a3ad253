//! Any maker's GPUs, through wgpu and Vulkan. They run the same kernels as CUDA does.

use std::sync::LazyLock;

use burn_wgpu::WgpuDevice;
use smart_core::Error;
use wgpu::{AdapterInfo, Backends, DeviceType, Instance, InstanceDescriptor};

use super::{Api, Gpu};

/// The adapters of the best type that this machine has.
static ADAPTERS: LazyLock<Vec<AdapterInfo>> = LazyLock::new(|| {
    let backends = Backends::VULKAN;
    let instance = Instance::new(InstanceDescriptor {
        backends,
        ..InstanceDescriptor::new_without_display_handle()
    });
    let adapters = cubecl::future::block_on(instance.enumerate_adapters(backends));
    let all = Vec::from_iter(adapters.iter().map(wgpu::Adapter::get_info));
    let types = [
        DeviceType::DiscreteGpu,
        DeviceType::IntegratedGpu,
        DeviceType::VirtualGpu,
        DeviceType::Cpu,
    ];
    let best = types.into_iter().find(|&kind| all.iter().any(|one| one.device_type == kind));
    all.into_iter().filter(|one| Some(one.device_type) == best).collect()
});

pub(super) fn list() -> Result<Vec<Gpu>, Error> {
    if ADAPTERS.is_empty() {
        return Err(Error::unfit("Vulkan has no device"));
    }
    let describe = |(index, adapter): (usize, &AdapterInfo)| Gpu {
        index,
        name: adapter.name.clone(),
        api: Api::Vulkan,
        software: format!("Vulkan driver {}", adapter.driver_info),
        memory_mb: None,
        is_emulated: adapter.device_type == DeviceType::Cpu,
    };
    Ok(ADAPTERS.iter().enumerate().map(describe).collect())
}

pub(super) fn device(gpu: &Gpu) -> WgpuDevice {
    match ADAPTERS[gpu.index].device_type {
        DeviceType::DiscreteGpu => WgpuDevice::DiscreteGpu(gpu.index),
        DeviceType::IntegratedGpu => WgpuDevice::IntegratedGpu(gpu.index),
        DeviceType::VirtualGpu => WgpuDevice::VirtualGpu(gpu.index),
        _ => WgpuDevice::Cpu,
    }
}
