//! What is known of a GPU.

use std::fmt;

use serde::Serialize;

/// What a GPU is programmed through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Api {
    /// NVIDIA's, with the feature `cuda`.
    Cuda,
    /// Any maker's, with the feature `wgpu`.
    Vulkan,
}

/// One of this machine's.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Gpu {
    /// Its place among [`gpus`](crate::gpus).
    pub index: usize,
    /// As its driver has it.
    pub name: String,
    /// See [`Api`].
    pub api: Api,
    /// The versions of what compiles and runs its kernels.
    pub software: String,
    /// Vulkan does not tell it.
    pub memory_mb: Option<usize>,
    /// Whether it is a program on the CPU, which serves for tests alone.
    pub is_emulated: bool,
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let memory = self.memory_mb.map(|mb| format!("{mb} MB, ")).unwrap_or_default();
        write!(f, "GPU {} ({}, {memory}{})", self.index, self.name, self.software)
    }
}
