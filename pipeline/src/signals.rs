//! SIGUSR1 and SIGTERM. They end the process at once, except while a training can checkpoint.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGTERM, SIGUSR1};
use signal_hook::flag;

struct Flags {
    is_fatal: Arc<AtomicBool>,
    has_come: Arc<AtomicBool>,
}

static FLAGS: LazyLock<Flags> = LazyLock::new(|| {
    let flags = Flags { is_fatal: Arc::new(true.into()), has_come: Arc::default() };
    for signal in [SIGUSR1, SIGTERM] {
        flag::register_conditional_default(signal, Arc::clone(&flags.is_fatal))
            .and_then(|_| flag::register(signal, Arc::clone(&flags.has_come)))
            .expect("these signals can be handled");
    }
    flags
});

/// Runs `work`, which is to watch [`has_come`] and stop in good order.
pub(crate) fn deferred<T>(work: impl FnOnce() -> T) -> T {
    FLAGS.is_fatal.store(false, Ordering::SeqCst);
    let result = work();
    FLAGS.is_fatal.store(true, Ordering::SeqCst);
    result
}

pub(crate) fn has_come() -> bool {
    FLAGS.has_come.load(Ordering::SeqCst)
}
