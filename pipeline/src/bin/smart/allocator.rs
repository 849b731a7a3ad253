//! The allocator. Tensors and sample batches are large and short-lived, and memory that goes back
//! to the kernel must be mapped and zeroed again.

use libmimalloc_sys::{mi_option_set, mi_option_t};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay` of mimalloc.h, which the crate does not name.
const PURGE_DELAY: mi_option_t = 15;

/// Speeds a training step up. It must be called before any thread starts.
pub(crate) fn keep_freed_memory() {
    #[expect(unsafe_code, reason = "setting an option is unsafe only beside other threads")]
    unsafe {
        mi_option_set(PURGE_DELAY, -1);
    }
}
