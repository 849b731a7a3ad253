//! Running a sweep's trials on all cores. A training's steps are small, so whole trials side by side use
//! the cores better than one trial on all of them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use smart_cluster::Processes;
use smart_core::Error;
use smart_model::Device;

use super::trials::Trials;
use crate::pipeline::Pipeline;
use crate::signals;

/// About what a trial needs besides GPT-2 and the port features, which the trials share.
const TRIAL_BYTES: usize = 1 << 30;
/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;

pub(super) fn run_all(trials: &Trials<'_>) -> Result<(), Error> {
    let Pipeline { config, processes, progress } = trials.pipeline;
    let (all, shared) = (&trials.grid.trials, &trials.shared);
    let shares = Mutex::new(vec![0.0; all.len()]);
    let run = |trials: &Trials<'_>, index: usize| {
        log::info!("trial {} of {}: {}", index + 1, all.len(), all[index].name);
        let report = |step: &str, done: f64| {
            let mut shares = shares.lock().unwrap_or_else(PoisonError::into_inner);
            shares[index] = done;
            progress(step, shares.iter().sum::<f64>() / all.len() as f64);
        };
        trials.run(&all[index], &report)?;
        shares.lock().unwrap_or_else(PoisonError::into_inner)[index] = 1.0;
        Ok(())
    };
    let workers = workers(trials);
    if workers == 1 {
        return (0..all.len()).try_for_each(|index| run(trials, index));
    }

    let (grid, threads, next) = (trials.grid, processes.threads(), &AtomicUsize::new(0));
    let work = |worker: usize| {
        let alone = Processes::alone((threads + worker) / workers);
        let own = Trials {
            grid,
            shared: shared.clone(),
            pipeline: Pipeline { config, processes: &alone, progress },
        };
        loop {
            let index = next.fetch_add(1, Ordering::SeqCst);
            if index >= all.len() {
                return Ok(());
            }
            // After an error that ends the command, no further trial starts.
            run(&own, index).inspect_err(|_| next.store(all.len(), Ordering::SeqCst))?;
        }
    };
    signals::deferred(|| {
        std::thread::scope(|scope| {
            let mut running = Vec::new();
            for worker in 0..workers {
                let name = format!("{WORKER_NAME}{}", worker + 1);
                let thread = std::thread::Builder::new().name(name).stack_size(STACK_BYTES);
                let started = thread.spawn_scoped(scope, move || work(worker));
                running.push(started.map_err(Error::machine)?);
            }
            running.into_iter().try_for_each(|thread| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        })
    })
}

/// How the names of the threads that run trials begin. The log shows them, to tell the trials apart.
pub const WORKER_NAME: &str = "worker ";

/// Several processes share each trial, and so do a GPU's many cores.
fn workers(trials: &Trials<'_>) -> usize {
    let (all, processes) = (&trials.grid.trials, trials.pipeline.processes);
    let may_use_gpu = all.iter().any(|trial| trial.config.settings().train.device != Device::Cpu);
    if processes.count() > 1 || may_use_gpu && smart_model::gpus().is_ok() {
        return 1;
    }
    let fitting = (smart_core::usable_bytes() / TRIAL_BYTES).saturating_sub(2);
    processes.threads().min(all.len()).min(fitting).max(1)
}
