//! Training, scoring and using one job's model.

use smart_dataset::Store;
use smart_train::{Context, JobChoice, Metrics, Model, Prediction, Selection};

use crate::error::Error;
use crate::jobs::Task;
use crate::pipeline::Pipeline;
use crate::{runs, signals};

/// A model's scores.
pub struct Trained {
    /// The folder that has them.
    pub out: Store,
    /// How good it is.
    pub metrics: Metrics,
}

impl Pipeline<'_> {
    /// Trains and scores a model. A signal stops it with a checkpoint.
    pub fn train(&self, dataset: &str, selection: &Selection, out: &str) -> Result<Trained, Error> {
        let dataset = self.open_dataset(dataset)?;
        let out = Store::open(out)?;
        let settings = self.config.settings();
        let context = self.context()?;
        let train = || smart_train::train(&dataset, selection, &settings, &out, context);
        Ok(Trained { metrics: signals::deferred(train)?, out })
    }

    /// Scores a stored model on a dataset.
    pub fn evaluate(
        &self,
        model: &str,
        dataset: &str,
        selection: &Selection,
        out: &str,
    ) -> Result<Trained, Error> {
        let model = Model::open(&Store::open(model)?)?;
        let dataset = self.open_dataset(dataset)?;
        let out = Store::open(out)?;
        let settings = self.config.settings_for(&model.card.settings);
        let context = self.context()?;
        let metrics = smart_train::evaluate(&model, &dataset, selection, &settings, &out, context)?;
        Ok(Trained { out, metrics })
    }

    /// Forecasts the next iteration of a run's job: by default, of the model's workload.
    pub fn predict(
        &self,
        model: &str,
        run: &str,
        job: Option<JobChoice>,
    ) -> Result<Prediction, Error> {
        self.check_alone("predict is one forward pass; start it")?;
        let model = Model::open(&Store::open(model)?)?;
        let settings = self.config.settings_for(&model.card.settings);
        let selection = Selection { job, runs: Vec::new() };

        // Only what the model reads is read.
        let mut run = runs::single(self.config, run)?;
        if model.card.counters.is_empty() {
            run.samples = Some(Vec::new());
        } else {
            run.counters = Some(model.card.counters.clone());
        }
        let mut dataset = self.read_in_memory(run.clone(), model.memory())?;
        let needed = smart_train::windows_needed(&model, &dataset, &selection, &settings)?;
        if needed > model.memory() && !model.card.counters.is_empty() {
            dataset = self.read_in_memory(run, needed)?;
        }
        dataset.manifest.runs[0].warnings.iter().for_each(|warning| log::warn!("{warning}"));

        let context = self.context()?;
        let prediction = smart_train::predict(&model, &dataset, &selection, &settings, context)?;
        if !prediction.covered {
            log::warn!(
                "the samples do not reach the last iteration, so the forecast rests on history alone"
            );
        }
        Ok(prediction)
    }

    /// Trains a task's model, unless its folder has the results already.
    pub(crate) fn train_once(
        &self,
        task: &Task<'_>,
        context: Context<'_>,
    ) -> Result<Trained, Error> {
        let Task { dataset, selection, folder, .. } = task;
        let settings = self.config.settings();
        let finished = smart_train::finished(dataset, selection, &settings, folder)?;
        // Once all have looked, the first may write.
        let [is_due, is_stopped] = context.anywhere([finished.is_none(), signals::has_come()]);
        if let Some(metrics) = finished.filter(|_| !is_due) {
            log::info!("{folder} is up to date");
            return Ok(Trained { out: folder.clone(), metrics });
        }
        if is_stopped {
            return Err(smart_train::Error::Stopped(format!("before {folder}")).into());
        }

        log::info!("training {folder}");
        let train = || smart_train::train(dataset, selection, &settings, folder, context);
        Ok(Trained { metrics: signals::deferred(train)?, out: folder.clone() })
    }
}
