//! Training, scoring and using one job's model.

use serde::Serialize;
use smart_core::Error;
use smart_dataset::Store;
use smart_ingest::{Case, RunOptions};
use smart_train::{Context, JobChoice, Metrics, Model, Prediction, Scorable, Selection};

use crate::jobs::Task;
use crate::pipeline::Pipeline;
use crate::{choice, runs, signals};

/// What is said of a model that is [outdated](Metrics::is_outdated).
pub(crate) const OUTDATED: &str = "an earlier release trained it; --overwrite trains it anew";

/// A model's scores.
pub struct Trained {
    /// The folder that has them.
    pub out: Store,
    /// How good it is.
    pub metrics: Metrics,
}

/// A stored model's scores.
pub struct Evaluated {
    /// The model's scores on the runs that it can be scored on.
    pub scores: Trained,
    /// Why each of the other runs was left out.
    pub skipped: Vec<String>,
}

/// A forecast of a run's job.
#[derive(Serialize)]
pub struct Predicted {
    /// Its next iterations.
    #[serde(flatten)]
    pub prediction: Prediction,
    /// Whether the job has done its plan or the simulation is over, so that they will not come.
    pub finished: bool,
}

impl Pipeline<'_> {
    /// Trains and scores a model. A signal stops it with a checkpoint.
    pub fn train(&self, dataset: &str, selection: &Selection, out: &str) -> Result<Trained, Error> {
        let dataset = self.open_dataset(dataset)?;
        let out = Store::open(out)?;
        let selection = &choice::selection(&dataset, selection)?;
        let settings = self.config.settings();
        let context = self.prepare()?;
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
    ) -> Result<Evaluated, Error> {
        let out = Store::open(out)?;
        self.check_table(&out)?;
        let evaluated = self.score(&Store::open(model)?, dataset, selection, out)?;
        let out = &evaluated.scores.out;
        self.tabulate(std::slice::from_ref(out), out)?;
        Ok(evaluated)
    }

    pub(crate) fn score(
        &self,
        model: &Store,
        dataset: &str,
        selection: &Selection,
        out: Store,
    ) -> Result<Evaluated, Error> {
        let model = Model::open(model)?;
        let dataset = self.open_dataset(dataset)?;
        let settings = self.config.settings_for(&model.card.settings);
        let context = self.prepare_for(&settings.model)?;

        let job = Some(selection.job.clone().unwrap_or_else(|| model.job()));
        let chosen = choice::selection(&dataset, &Selection { job, ..selection.clone() })?;
        let Scorable { selection, skipped } = smart_train::scorable(&model, &dataset, &chosen)?;
        skipped.iter().for_each(|cause| log::warn!("not scored: {cause}"));
        let metrics =
            smart_train::evaluate(&model, &dataset, &selection, &settings, &out, context)?;
        Ok(Evaluated { scores: Trained { out, metrics }, skipped })
    }

    /// Forecasts the next iteration of a run's job: by default, of the model's workload.
    pub fn predict(
        &self,
        model: &str,
        run: &str,
        job: Option<JobChoice>,
    ) -> Result<Predicted, Error> {
        self.check_alone("predict is one forward pass; start it")?;
        let model = Model::open(&Store::open(model)?)?;
        let settings = self.config.settings_for(&model.card.settings);
        let selection = Selection { job, runs: Vec::new() };

        // Only what the model reads is read.
        let mut run = runs::single(self.config, run)?;
        if model.card.counters.is_empty() {
            run.samples = Some(Vec::new());
        } else {
            let wanted = RunOptions { counters: Some(model.card.counters.clone()), ..run.clone() };
            // The linear predictor does with those that the run has.
            if !settings.model.kind.reads_roll_ups_alone()
                || smart_ingest::Run::open(&wanted).is_ok()
            {
                run = wanted;
            }
        }
        let mut dataset = self.read_in_memory(run.clone(), model.memory())?;
        let needed = smart_train::windows_needed(&model, &dataset, &selection, &settings)?;
        if needed > model.memory() && !model.card.counters.is_empty() {
            dataset = self.read_in_memory(run.clone(), needed)?;
        }
        dataset.manifest.runs[0].warnings.iter().for_each(|warning| log::warn!("{warning}"));

        let context = self.context(&settings.model)?;
        let prediction = smart_train::predict(&model, &dataset, &selection, &settings, context)?;
        if !prediction.covered {
            log::warn!(
                "the samples do not reach the last iteration, so the forecast rests on history alone"
            );
        }
        let finished = has_finished(&run, &prediction);
        if finished {
            log::warn!("job {} is finished; this is what would have come next", prediction.job);
        }
        Ok(Predicted { prediction, finished })
    }

    /// Trains a task's model, unless its folder has the results already.
    pub(crate) fn train_once(
        &self,
        task: &Task<'_>,
        context: Context<'_>,
    ) -> Result<Trained, Error> {
        let Task { dataset, selection, folder, share, .. } = task;
        let settings = self.config.settings();
        let mut finished = smart_train::finished(dataset, selection, &settings, folder)?;
        if finished.is_some() && self.config.overwrite && self.processes.is_first() {
            folder.finish_commit()?;
            finished = finished
                .filter(|_| folder.verify_results().is_ok_and(|all| all.damaged.is_empty()));
        }
        if self.config.overwrite {
            finished = finished.filter(|old| !old.is_outdated());
        }
        // Once all have looked, the first may write.
        let [is_due, is_stopped] = context.anywhere([finished.is_none(), signals::has_come()]);
        if let Some(metrics) = finished.filter(|_| !is_due) {
            log::info!("{folder} is up to date");
            if metrics.is_outdated() {
                log::info!("{OUTDATED}");
            }
            if self.processes.is_first() {
                folder.finish_commit()?;
            }
            return Ok(Trained { out: folder.clone(), metrics });
        }
        if is_stopped {
            return Err(smart_core::Error::stopped(format!("before {folder}")));
        }

        log::info!("training {folder}");
        // All trainings of a command share one bar, which so tells when the command ends.
        let progress = |step: &str, done: f64| match step {
            smart_train::TRAINING => {
                (context.progress)(step, share.end - (1.0 - done) * (share.end - share.start))
            }
            _ => (context.progress)(step, done),
        };
        let context = Context { progress: &progress, ..context };
        let train = || smart_train::train(dataset, selection, &settings, folder, context);
        Ok(Trained { metrics: signals::deferred(train)?, out: folder.clone() })
    }
}

fn has_finished(run: &RunOptions, prediction: &Prediction) -> bool {
    let planned = Case::read(run).ok().and_then(|case| case.setup.job(prediction.job)?.iterations);
    // CODES writes its links' statistics when the simulation is over.
    let files = smart_ingest::list(&run.path).unwrap_or_default();
    planned.is_some_and(|planned| prediction.iteration >= planned)
        || files.iter().any(|file| file.size > 0 && file.name.contains("dragonfly-link-stats"))
}
