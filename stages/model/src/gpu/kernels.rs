//! cubecl's settings, and where it keeps compiled kernels.

use std::env;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Once, OnceLock};

use cubecl::config::autotune::AutotuneLevel;
use cubecl::config::cache::CacheConfig;
use cubecl::config::{CubeClRuntimeConfig, RuntimeConfig};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::Gpu;

/// cubecl's names for its files.
const KERNELS: &str = "chunk0.cbor";
const INDEX: &str = "toc.json.log";

/// cubecl takes its settings once, before its first use. What is returned must outlive that use.
pub(super) fn configure(gpu: &Gpu) -> Option<TempDir> {
    static ONCE: Once = Once::new();
    let mut copy = None;
    ONCE.call_once(|| {
        let mut config = CubeClRuntimeConfig::default();
        config.streaming.max_streams = 1;
        // Tuning compiles every candidate, so sizes that are near each other share a result.
        config.autotune.level = AutotuneLevel::Minimal;
        let folder = kernel_cache(gpu);
        let kernels = is_owner(&folder).and_then(|is_owner| {
            if is_owner {
                return Ok(Some(folder.clone()));
            }
            copy = copy_of(&folder)?;
            Ok(copy.as_ref().map(|copy| copy.path().to_owned()))
        });
        match kernels {
            Ok(kernels) => config.compilation.cache = kernels.map(CacheConfig::File),
            Err(error) => log::warn!(
                "{}: {error}. Every command will compile its kernels again; set SMART_KERNEL_CACHE",
                folder.display()
            ),
        }
        config.autotune.cache = CacheConfig::File(folder);
        CubeClRuntimeConfig::set(config.override_from_env());
    });
    copy
}

/// Each process would append its own copy of every kernel, so one at a time owns the cache.
fn is_owner(folder: &Path) -> io::Result<bool> {
    static OWNED: OnceLock<File> = OnceLock::new();
    fs::create_dir_all(folder)?;
    let lock = File::create(folder.join("owner"))?;
    // On a file system without locks, every process is an owner.
    let is_taken = matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
    OWNED.get_or_init(|| lock);
    Ok(!is_taken)
}

/// The kernels so far, if there are any. cubecl reads them at its start, and then the copy may go.
fn copy_of(folder: &Path) -> io::Result<Option<TempDir>> {
    let mut files = WalkDir::new(folder).into_iter().flatten();
    let Some(kernels) = files.find(|file| file.file_name() == KERNELS) else { return Ok(None) };
    let copy = tempfile::tempdir()?;
    let to = copy.path().join(kernels.path().strip_prefix(folder).map_err(io::Error::other)?);
    fs::create_dir_all(to.with_file_name(""))?;
    fs::copy(kernels.path(), &to)?;
    // cubecl does without an index that it cannot create, but waits for one that has gone.
    std::os::unix::fs::symlink("nowhere/index", to.with_file_name(INDEX))?;
    Ok(Some(copy))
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
