//! When a run will end: [`Pipeline::finish`] says it once, [`Pipeline::watch`] whenever the run has
//! moved on, and [`Pipeline::backtest`] how early it could have been said.

use std::ops::ControlFlow;
use std::time::Duration;

use smart_core::{Error, JobId, Nanos};
use smart_dataset::tables::aggregates::Sampled;
use smart_dataset::{Dataset, RunEntry, Store};
use smart_ends::{Inquiry, References, TrainedModel};
pub use smart_ends::{JobBacktest, JobStatus, NetworkStatus, Status, WallClock, Watched, Watching};
use smart_forecast::{Forecaster, Past};
use smart_train::Model;

use crate::layout::{datasets_of, setup_in_folder};
use crate::pipeline::Pipeline;
use crate::runs;

/// What `smart finish` and `smart watch` are asked.
#[derive(Clone, Debug, Default)]
pub struct EndsRequest {
    /// The run's folder.
    pub run: String,
    /// By a job's number or workload, its iterations, in place of those in its parameters.
    pub iterations: Vec<(String, u32)>,
    /// Earlier runs and models.
    pub references: ReferenceSources,
    /// Whether to show the network during each job's newest iteration.
    pub network: bool,
}

/// Where to learn from, besides the run itself.
#[derive(Clone, Debug, Default)]
pub struct ReferenceSources {
    /// Datasets of earlier runs.
    pub past: Vec<String>,
    /// Trained models. Each also brings the runs that it was trained on.
    pub models: Vec<String>,
}

impl Pipeline<'_> {
    /// When each job of a run will end.
    pub fn finish(&self, request: &EndsRequest) -> Result<Status, Error> {
        self.inquiry(request)?.finish()
    }

    /// Passes `update` the run's status, and the time that it took, whenever the run has been written.
    pub fn watch(
        &self,
        request: &EndsRequest,
        watching: Watching,
        update: impl FnMut(&Status, Duration) -> ControlFlow<()>,
    ) -> Result<Watched, Error> {
        self.inquiry(request)?.watch(watching, update)
    }

    /// Takes each job's last mark for its end, and forecasts that from each share of the run.
    pub fn backtest(&self, request: &EndsRequest) -> Result<Vec<JobBacktest>, Error> {
        self.inquiry(request)?.backtest()
    }

    fn inquiry(&self, request: &EndsRequest) -> Result<Inquiry, Error> {
        self.check_alone("the ends of a run take a moment to forecast; start it")?;
        let options = runs::single(self.config, &request.run)?;
        let references = request.references.open()?;
        Ok(Inquiry::new(options, references, request.iterations.clone(), request.network))
    }
}

impl ReferenceSources {
    pub(crate) fn open(&self) -> Result<References, Error> {
        let mut references = References::default();
        for url in &self.past {
            add_runs(&mut references, &Dataset::open(&Store::open(url)?)?, |_| true)?;
        }
        for url in &self.models {
            let store = Store::open(url)?;
            let model = Model::open(&store)?;
            add_runs_of(&mut references, &model, &store)?;
            references.add_model(Box::new(LinearPart(model)));
        }
        Ok(references)
    }
}

/// Adds the runs that a model in `folder` was trained on.
fn add_runs_of(references: &mut References, model: &Model, folder: &Store) -> Result<(), Error> {
    let recorded = &model.card.provenance.dataset;
    for place in datasets_of(folder, recorded) {
        let Ok(dataset) = Dataset::open(&place) else { continue };
        let runs = model.runs_in(&dataset)?;
        if !runs.is_empty() {
            return add_runs(references, &dataset, |run| runs.contains(&run.name));
        }
    }
    log::warn!(
        "the runs that the model in {folder} was trained on are not used, since its dataset is not at \
         {recorded}; name that with --past"
    );
    Ok(())
}

fn add_runs(
    references: &mut References,
    dataset: &Dataset,
    is_wanted: impl Fn(&RunEntry) -> bool,
) -> Result<(), Error> {
    let mut setups = dataset.setups()?;
    for run in dataset.manifest.runs.iter().filter(|run| is_wanted(run)) {
        let setup = setups.remove(&run.name).or_else(|| setup_in_folder(&dataset.store, run));
        references.add_run(&dataset.store, run, &setup.unwrap_or_default())?;
    }
    Ok(())
}

/// A model without its neural network, which would be too slow for every update.
struct LinearPart(Model);

impl TrainedModel for LinearPart {
    fn job(&self) -> (JobId, Option<&str>) {
        let provenance = &self.0.card.provenance;
        (provenance.job, provenance.workload.as_deref())
    }

    fn sampled_iterations(&self) -> Option<usize> {
        (!self.0.card.counters.is_empty()).then(|| self.0.memory())
    }

    fn forecaster(&self) -> Box<dyn Forecaster> {
        self.0.linear()
    }

    fn next_ns(&self, past: Past<'_>, sampled: Option<&Sampled<'_>>) -> Result<Vec<Nanos>, Error> {
        let history = match sampled {
            Some(sampled) => self.0.with_roll_ups(past, sampled)?,
            None => None,
        };
        let past = history.as_ref().map_or(past, |history| history.past());
        Ok(self.0.linear().forecast(past)?.means_ns())
    }
}
