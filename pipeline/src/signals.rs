//! SIGUSR1 and SIGTERM. They end the process at once, except while a dataset is updated or a
//! training can checkpoint, and once a server listens or a case is sampled.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1};
use signal_hook::flag;

static IS_HANDLED: AtomicBool = AtomicBool::new(false);
static IS_FATAL: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(true.into()));
static HAS_COME: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Lets these signals stop an update, a training or a server in good order. Without it, the library
/// leaves them alone.
pub fn handle() {
    IS_HANDLED.store(true, Ordering::SeqCst);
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
    // Within other such work, that decides when they are fatal again.
    let was_fatal = IS_FATAL.swap(false, Ordering::SeqCst);
    let result = work();
    IS_FATAL.store(was_fatal, Ordering::SeqCst);
    result
}

/// From now on they, Ctrl-C and a closed terminal only set [`has_come`]. A server often gets two,
/// from Slurm and from its script, and the second must not cost the summary.
pub(crate) fn defer_for_good() {
    if IS_HANDLED.load(Ordering::SeqCst) {
        IS_FATAL.store(false, Ordering::SeqCst);
        register(SIGINT);
        // `nohup` must keep its effect.
        if !is_ignored(SIGHUP) {
            register(SIGHUP);
        }
    }
}

fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|digits| u64::from_str_radix(digits.trim(), 16).ok());
    mask.is_none_or(|mask| mask >> (signal - 1) & 1 == 1)
}

pub(crate) fn has_come() -> bool {
    HAS_COME.load(Ordering::SeqCst)
}
