//! Noticing that a GPU has failed.
//!
//! cubecl panics on most failures, and on running out of memory too. It does so on threads of its
//! own, which catch the panic and go on with the next kernel. Only a panic hook sees that.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::sync::{Mutex, Once, PoisonError};

use smart_core::{Collective, Error};
use smart_learner::{Example, Forecast, Learner, Moments, Step, Weights};

use super::Gpu;

/// How cubecl's names for its threads start.
const DEVICE_THREADS: [&str; 2] = ["DSU-", "DSD-"];
/// How CUDA, cubecl and wgpu say it.
const OUT_OF_MEMORY: [&str; 4] =
    ["out_of_memory", "out of memory", "outofmemory", "can't allocate buffer"];
/// A compiler's error ends with the whole source of the kernel.
const MAX_CAUSE: usize = 400;

/// The message of the first panic. Later ones only follow from it.
static FIRST: Mutex<Option<String>> = Mutex::new(None);

thread_local! {
    static IS_ATTEMPTING: Cell<bool> = const { Cell::new(false) };
}

/// What `work` returns, or the cause of a panic in it or on a device's threads.
pub(super) fn attempt<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    let first = || FIRST.lock().unwrap_or_else(PoisonError::into_inner);
    HOOK.call_once(|| {
        let other_panics = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let thread = std::thread::current();
            let name = thread.name().unwrap_or_default();
            if IS_ATTEMPTING.get() || DEVICE_THREADS.iter().any(|start| name.starts_with(start)) {
                first().get_or_insert_with(|| in_brief(panic));
            } else {
                other_panics(panic);
            }
        }));
    });

    let before = IS_ATTEMPTING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_ATTEMPTING.set(before);
    match (result, first().take()) {
        (Ok(value), None) => Ok(value),
        (_, cause) => Err(cause.unwrap_or_default()),
    }
}

/// One line, which ends with the place that raised it.
fn in_brief(panic: &PanicHookInfo<'_>) -> String {
    let message = panic.payload_as_str().unwrap_or_default().replace("No backtrace available", "");
    let line = Vec::from_iter(message.split_whitespace()).join(" ");
    let place = panic.location().map(|place| {
        let file = Vec::from_iter(place.file().rsplit('/').take(2));
        format!(" (at {}/{}:{})", file[file.len() - 1], file[0], place.line())
    });
    String::from_iter(line.chars().take(MAX_CAUSE)) + &place.unwrap_or_default()
}

pub(super) fn is_out_of_memory(cause: &str) -> bool {
    let lowercase = cause.to_lowercase();
    OUT_OF_MEMORY.iter().any(|words| lowercase.contains(words))
}

/// Turns a failure into a panic with an [`Error`], which ends every process.
pub(super) struct Guard {
    pub(super) gpu: Gpu,
    pub(super) pass_mb: usize,
}

impl Guard {
    pub(super) fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        attempt(work).unwrap_or_else(|cause| panic::panic_any(self.fault(&cause)))
    }

    fn fault(&self, cause: &str) -> Error {
        let Self { gpu, pass_mb } = self;
        Error::machine(if is_out_of_memory(cause) {
            format!(
                "{gpu} is out of memory. Lower model.pass_mb, which comes to {pass_mb}, and if \
                 that is not enough, model.llm_layers. Give each process a GPU of its own"
            )
        } else if cause.contains("Failed to write to chunk") {
            format!("the cache of kernels cannot be written: {cause}. Set SMART_KERNEL_CACHE")
        } else {
            format!("{gpu} has failed: {cause}. train.device=cpu does without it")
        })
    }
}

/// A learner whose results are never those of a device that has failed.
pub(super) struct Guarded {
    pub(super) guard: Guard,
    pub(super) learner: Box<dyn Learner>,
}

impl Learner for Guarded {
    fn predict(&mut self, examples: &[Example]) -> Vec<Forecast> {
        self.guard.run(|| self.learner.predict(examples))
    }

    fn step(&mut self, examples: &[Example], step: &Step<'_>) -> f32 {
        self.guard.run(|| self.learner.step(examples, step))
    }

    fn step_sharded(
        &mut self,
        examples: &[Example],
        step: &Step<'_>,
        shards: &dyn Collective,
    ) -> f32 {
        self.guard.run(|| self.learner.step_sharded(examples, step, shards))
    }

    fn join_moments(&mut self, shards: &dyn Collective) {
        self.guard.run(|| self.learner.join_moments(shards));
    }

    fn update_average(&mut self, share: f32) {
        self.guard.run(|| self.learner.update_average(share));
    }

    fn swap_average(&mut self) {
        self.learner.swap_average();
    }

    fn weights(&self) -> Weights {
        self.guard.run(|| self.learner.weights())
    }

    fn moments(&self) -> Option<Moments> {
        self.guard.run(|| self.learner.moments())
    }

    fn resume(&mut self, weights: &Weights, moments: Option<Moments>) {
        self.guard.run(|| self.learner.resume(weights, moments));
    }
}
