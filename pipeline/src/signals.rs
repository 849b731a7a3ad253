//! SIGUSR1 and SIGTERM. They end the process at once, except while a training can checkpoint.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1};
use signal_hook::flag;

static IS_FATAL: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(true.into()));
static HAS_COME: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Lets these signals stop a training in good order. Without it, the library leaves them alone.
pub fn handle() {
    register(SIGUSR1);
    register(SIGTERM);
}

fn register(signal: i32) {
    flag::register_conditional_default(signal, Arc::clone(&IS_FATAL))
        .and_then(|_| flag::register(signal, Arc::clone(&HAS_COME)))
        .expect("these signals can be handled");
}

/// Runs `work`, which is to watch [`has_come`] and stop in good order.
pub(crate) fn deferred<T>(work: impl FnOnce() -> T) -> T {
    IS_FATAL.store(false, Ordering::SeqCst);
    let result = work();
    IS_FATAL.store(true, Ordering::SeqCst);
    result
}

/// The same, for work that Ctrl-C is the usual way to end.
pub(crate) fn deferred_with_interrupt<T>(work: impl FnOnce() -> T) -> T {
    register(SIGINT);
    deferred(work)
}

pub(crate) fn has_come() -> bool {
    HAS_COME.load(Ordering::SeqCst)
}
