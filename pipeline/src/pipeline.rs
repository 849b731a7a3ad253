//! What every command works with: a config, and the processes that share the work.

use smart_cluster::Processes;
use smart_core::Error;
use smart_dataset::{Foreign, Outputs, Store};
use smart_ingest::RunOptions;
use smart_learner::Branch;
use smart_model::{Device, Hardware};
use smart_train::Context;

use crate::config::Config;
use crate::{runs, signals};

/// The product. Every process makes the same calls, and the first one writes the results.
#[derive(Clone, Copy)]
pub struct Pipeline<'a> {
    /// The settings.
    pub config: &'a Config,
    /// Who works.
    pub processes: &'a Processes,
    /// Is told a step's name and the share of it that is done.
    pub progress: &'static (dyn Fn(&str, f64) + Send + Sync),
}

/// A config's `out`, and its runs.
pub(crate) struct Project {
    pub(crate) out: Store,
    pub(crate) runs: Vec<RunOptions>,
}

impl<'a> Pipeline<'a> {
    /// One that reports no progress.
    pub fn new(config: &'a Config, processes: &'a Processes) -> Self {
        Self { config, processes, progress: &|_, _| {} }
    }

    pub(crate) fn project(&self) -> Result<Project, Error> {
        let out = self.config.check_is_project()?;
        Ok(Project { runs: runs::resolve(self.config, &[])?, out: Store::open(out)? })
    }

    /// What to do about another program's file in a folder of results.
    pub(crate) fn foreign(&self) -> Foreign {
        Foreign::with_overwrite(self.config.overwrite)
    }

    /// Refuses, before long work, a folder in which another program's file has one of the `names`
    /// of some outputs.
    pub(crate) fn check_outputs(
        &self,
        folder: &Store,
        outputs: &Outputs,
        names: &[&str],
    ) -> Result<(), Error> {
        if self.config.overwrite {
            return Ok(());
        }
        self.processes.decide(|| outputs.check(folder, names))
    }

    /// What this process runs a model with.
    pub(crate) fn context(&self, model: &smart_learner::Config) -> Result<Context<'a>, Error> {
        let processes = self.processes;
        let device = match self.config.settings().train.device {
            // Waking a GPU takes longer than these take to train.
            Device::Auto if model.network().iter().all(|&branch| branch == Branch::Mlp) => {
                Device::Cpu
            }
            device => device,
        };
        Ok(Context {
            processes: processes.collective(),
            hardware: Hardware::choose(device, processes.threads(), processes.local_index())?,
            progress: self.progress,
            is_stopped: &signals::has_come,
            overwrite: self.config.overwrite,
        })
    }

    /// The context for a command of many steps, which should fail for the lack of a GPU or of
    /// GPT-2 at once, and not hours in. What one process lacks is an error on all.
    pub(crate) fn prepare(&self) -> Result<Context<'a>, Error> {
        self.prepare_for(&self.config.settings().model)
    }

    /// Looks for the GPU and the GPT-2 that a given model needs.
    pub(crate) fn prepare_for(&self, model: &smart_learner::Config) -> Result<Context<'a>, Error> {
        let context = self.processes.agree(self.context(model))?;
        self.warn_of_mixed_devices(context.hardware);
        if model.uses_gpt2() {
            let fetch = || smart_model::fetch(&model.llm).map(drop);
            // The first downloads it, and then the others look.
            self.processes.decide(fetch)?;
            self.processes.agree(fetch())?;
        }
        Ok(context)
    }

    /// Only the first process logs its own choice.
    fn warn_of_mixed_devices(&self, hardware: Hardware) {
        let has_gpu = self.processes.all_gather(&hardware.gpu.is_some());
        let without = self.processes.names().into_iter().zip(&has_gpu).filter(|(_, has)| !**has);
        let without = Vec::from_iter(without.map(|(name, _)| name));
        if has_gpu.contains(&true) && !without.is_empty() {
            log::warn!(
                "every step will wait for the CPU of {}; `smart doctor` there says why no GPU works",
                without.join(", ")
            );
        }
    }

    /// Refuses a launcher for a command that one process does. `reason` says why.
    pub(crate) fn check_alone(&self, reason: &str) -> Result<(), Error> {
        if self.processes.count() > 1 {
            return Err(Error::bad_input(format!("{reason} as one process")));
        }
        Ok(())
    }
}
