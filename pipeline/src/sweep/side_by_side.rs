//! Running a sweep's trials on all cores. A training's steps are small, so whole trials side by side use
//! the cores better than one trial on all of them.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use smart_cluster::Processes;
use smart_core::Error;
use smart_model::Device;

use super::trials::Trials;
use crate::pipeline::Pipeline;
use crate::signals;

/// About what a trial needs for its network and its passes.
const TRIAL_BYTES: usize = 1 << 30;
/// About what it needs for each iteration of each rank: the duration, and the forecasts of it.
const ITERATION_BYTES: usize = 128;
/// All twelve layers.
const GPT2_BYTES: usize = 600 << 20;
/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;

/// How the names of the threads that run trials begin. The log shows them, to tell the trials apart.
pub const WORKER_NAME: &str = "worker ";

pub(super) fn run_all(trials: &Trials<'_>) -> Result<(), Error> {
    let count = trials.grid.trials.len();
    let queue = Queue { next: AtomicUsize::new(0), shares: Mutex::new(vec![0.0; count]) };
    let workers = workers(trials)?;
    if workers > 1 {
        return signals::deferred(|| on_threads(&queue, trials, workers));
    }
    while let Some(index) = queue.take() {
        queue.run(trials, index)?;
    }
    Ok(())
}

/// Hands out the trials in their order.
struct Queue {
    next: AtomicUsize,
    /// How much of each trial is done.
    shares: Mutex<Vec<f64>>,
}

impl Queue {
    fn take(&self) -> Option<usize> {
        let index = self.next.fetch_add(1, Ordering::SeqCst);
        (index < self.shares().len()).then_some(index)
    }

    fn run(&self, trials: &Trials<'_>, index: usize) -> Result<(), Error> {
        let all = &trials.grid.trials;
        log::info!("trial {} of {}: {}", index + 1, all.len(), all[index].name);
        let report = |step: &str, done: f64| {
            let mut shares = self.shares();
            shares[index] = done;
            (trials.pipeline.progress)(step, shares.iter().sum::<f64>() / all.len() as f64);
        };
        if let Err(error) = trials.run(&all[index], &report) {
            // Such an error ends the command, so no further trial starts.
            self.next.store(all.len(), Ordering::SeqCst);
            return Err(error);
        }
        self.shares()[index] = 1.0;
        Ok(())
    }

    fn shares(&self) -> MutexGuard<'_, Vec<f64>> {
        self.shares.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn on_threads(queue: &Queue, trials: &Trials<'_>, workers: usize) -> Result<(), Error> {
    let Pipeline { config, processes, progress } = trials.pipeline;
    let (grid, shared, threads) = (trials.grid, &trials.shared, processes.threads());
    let work = || {
        while let Some(index) = queue.take() {
            // Trials differ in length, so the last ones get twice their share, for the cores that fall
            // idle. A number that followed the load would change the order of sums, and the results.
            let is_among_last = index + workers >= grid.trials.len();
            let shared_out = if is_among_last { 2 * threads } else { threads };
            let alone = Processes::alone(shared_out.div_ceil(workers));
            let pipeline = Pipeline { config, processes: &alone, progress };
            queue.run(&Trials { grid, shared: shared.clone(), pipeline }, index)?;
        }
        Ok::<_, Error>(())
    };
    std::thread::scope(|scope| {
        let mut running = Vec::new();
        for worker in 1..=workers {
            let name = format!("{WORKER_NAME}{worker}");
            let thread = std::thread::Builder::new().name(name).stack_size(STACK_BYTES);
            running.push(thread.spawn_scoped(scope, work).map_err(Error::machine)?);
        }
        for thread in running {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        }
        Ok(())
    })
}

/// Several processes share each trial, and so do a GPU's many cores.
fn workers(trials: &Trials<'_>) -> Result<usize, Error> {
    let (all, processes) = (&trials.grid.trials, trials.pipeline.processes);
    let may_use_gpu = all.iter().any(|trial| trial.config.settings().train.device != Device::Cpu);
    if processes.count() > 1 || may_use_gpu && smart_model::gpus().is_ok() {
        return Ok(1);
    }
    // Finished trials take no time, so the cores go to the others.
    let due = trials.pending(false)?.len();
    Ok(processes.threads().min(due).min(fitting(trials)).max(1))
}

/// How many trials the memory holds at once.
fn fitting(trials: &Trials<'_>) -> usize {
    let mut copies = BTreeSet::new();
    let mut copy_bytes = 0;
    for trial in &trials.grid.trials {
        let settings = trial.config.settings();
        let (model, cache_mb) = (settings.model, settings.train.memory_mb);
        copies.insert((model.llm, model.llm_layers, model.llm_precision as u8, cache_mb));
        copy_bytes = copy_bytes.max(cache_mb.saturating_mul(1 << 20).saturating_add(GPT2_BYTES));
    }
    let own_bytes = TRIAL_BYTES + ITERATION_BYTES * trials.most_rank_iterations();
    let usable = smart_core::usable_bytes();
    // Trials share GPT-2 and the port features only while they agree on the settings of those.
    if copies.len() == 1 {
        usable.saturating_sub(copy_bytes) / own_bytes
    } else {
        usable / own_bytes.saturating_add(copy_bytes)
    }
}
