//! A trained model in a store.

use serde::{Deserialize, Serialize};
use smart_dataset::{Dataset, Store};
use smart_model::{Learner, RegionUse, Spec};

use crate::evaluate::FILES;
use crate::forecaster::{Forecaster, Job};
use crate::linear::Linear;
use crate::ports::{self, Cache};
use crate::regions::{JobRegions, RegionSource};
use crate::scaler::Scaler;
use crate::select::Chosen;
use crate::series::Series;
use crate::{Context, Error, JobChoice, Latest, Provenance, Selection, Settings};

/// The version of the stored format that this program writes, and the newest that it reads.
pub(crate) const FORMAT_VERSION: u32 = 1;
pub(crate) const CARD: &str = "model.json";
const FITTED: &str = "linear.json";

const WEIGHTS: &str = "model.safetensors";

/// `model.json`: what a model is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Card {
    /// The version of the model's files.
    pub format_version: u32,
    /// What it was trained on.
    pub provenance: Provenance,
    /// How.
    pub settings: Settings,
    /// The port counters that it reads.
    pub counters: Vec<String>,
    /// The network's trained numbers.
    pub parameters: usize,
    /// The weight of the roll-ups in a forecast, and then of each branch.
    pub blend: Vec<f64>,
    /// The linear predictor's mean relative error in training: the unit of the network's output.
    pub spread: f64,
    /// By step of the horizon, the log ratio that 90 % of the validation errors stay within.
    pub margins: Vec<f64>,
    /// The same for the linear predictor's training errors: the margins until there are others.
    pub first_margins: Vec<f64>,
}

/// `linear.json`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Fitted {
    pub(crate) format_version: u32,
    pub(crate) scaler: Option<Scaler>,
    pub(crate) linear: Linear,
    /// Empty for a model that reads no regions.
    #[serde(default)]
    pub(crate) regions: Vec<JobRegions>,
}

/// A trained model, as it was before any online tuning.
pub struct Model {
    /// Its description.
    pub card: Card,
    pub(crate) fitted: Fitted,
    pub(crate) store: Store,
}

impl Model {
    /// Opens the folder that `train` wrote, or one that points to it.
    pub fn open(store: &Store) -> Result<Self, Error> {
        let store = &Latest::follow(store)?;
        let card: Card =
            store.get_versioned(CARD, FORMAT_VERSION).map_err(|error| match error {
                smart_dataset::Error::NotFound { .. } => Error::Request(format!(
                    "{store}: no model here (no {CARD}); make one with `smart train`"
                )),
                other => other.into(),
            })?;
        card.settings.check().map_err(|error| store.damaged(CARD, error))?;
        let fitted: Fitted = store.get_versioned(FITTED, FORMAT_VERSION)?;
        let (config, scaler) = (&card.settings.model, fitted.scaler.as_ref());
        let agree = fitted.linear.fits(config, scaler.map(|scaler| scaler.counters.len()))
            && scaler.map_or(!config.kind.needs_ports(), Scaler::is_whole)
            && fitted.regions.iter().all(JobRegions::is_whole)
            && card.blend.len() == 1 + config.kind.branches().len()
            && [card.margins.len(), card.first_margins.len()] == [config.horizon; 2];
        if !agree {
            return Err(store.damaged(FITTED, format!("it does not belong to this {CARD}")).into());
        }
        Ok(Self { card, fitted, store: store.clone() })
    }

    /// Whether its folder holds a model already.
    pub(crate) fn would_replace(&self) -> bool {
        self.store.get(CARD).is_ok()
    }

    /// Writes it with its results, if any. The card comes last, so a folder with one is whole.
    pub(crate) fn save(
        &self,
        learner: Option<&dyn Learner>,
        results: Option<[Vec<u8>; 3]>,
    ) -> Result<(), Error> {
        let fitted = serde_json::to_vec(&self.fitted).map_err(|e| self.store.damaged(FITTED, e))?;
        let own = [
            (WEIGHTS, learner.map(|learner| learner.weights().to_bytes())),
            (FITTED, Some(fitted)),
            (CARD, Some(self.store.json(CARD, &self.card)?)),
        ];
        let results =
            FILES.into_iter().zip(results.map_or_else(Default::default, |all| all.map(Some)));
        Ok(self.store.replace(results.chain(own).collect())?)
    }

    /// The network with fresh weights; none for a kind that has no network.
    pub(crate) fn learner(
        &self,
        settings: &Settings,
        context: Context<'_>,
    ) -> Result<Option<Box<dyn Learner>>, Error> {
        let spec = Spec {
            config: settings.model.clone(),
            features: self.fitted.scaler.as_ref().map_or(0, ports::features),
            workload: self.card.provenance.workload.clone(),
            communication: self.card.provenance.communication.clone(),
            regions: match (self.fitted.regions.is_empty(), settings.aggregate.coarsen) {
                (true, _) => RegionUse::None,
                (false, false) => RegionUse::Features,
                (false, true) => RegionUse::Coarsened,
            },
            spread: self.card.spread as f32,
        };
        let has_network = !settings.model.kind.branches().is_empty();
        Ok(has_network
            .then(|| smart_model::learner(spec, settings.train.seed, context.hardware))
            .transpose()?)
    }

    /// Puts the model to work on a dataset, with its stored weights.
    pub(crate) fn restore<'a>(
        &'a self,
        dataset: &Dataset,
        settings: &'a Settings,
        context: Context<'a>,
    ) -> Result<Forecaster<'a>, Error> {
        let mut learner = self.learner(settings, context)?;
        if let Some(learner) = &mut learner {
            let mut weights = learner.weights();
            weights
                .read(&self.store.get(WEIGHTS)?)
                .map_err(|cause| self.store.damaged(WEIGHTS, cause))?;
            learner.restore(&weights);
        }
        Ok(self.forecaster(dataset, settings, context, learner))
    }

    pub(crate) fn forecaster<'a>(
        &'a self,
        dataset: &Dataset,
        settings: &'a Settings,
        context: Context<'a>,
        learner: Option<Box<dyn Learner>>,
    ) -> Forecaster<'a> {
        let (scaler, linear) = (self.fitted.scaler.as_ref(), self.fitted.linear.clone());
        let cache = Cache::new(&dataset.store, settings.train.memory_mb);
        Forecaster { settings, context, scaler, linear, learner, cache }
    }

    /// The jobs to use it on: the chosen ones, or else those of its own workload or number.
    ///
    /// `first_origin` gives the position of a job's first forecast from its length.
    pub(crate) fn jobs<'a>(
        &self,
        dataset: &'a Dataset,
        selection: &Selection,
        settings: &Settings,
        first_origin: impl Fn(usize) -> usize,
    ) -> Result<Vec<Job<'a>>, Error> {
        let Provenance { job: number, workload, .. } = &self.card.provenance;
        let own = JobChoice::Like(*number, workload.clone());
        let selection =
            Selection { job: selection.job.clone().or(Some(own)), runs: selection.runs.clone() };
        let load = |chosen: Chosen<'a>| {
            let has = Scaler::shared_counters(&[chosen]);
            let lacking =
                self.card.counters.iter().filter(|name| has.iter().all(|own| own.name != **name));
            let lacking: Vec<&str> = lacking.map(String::as_str).collect();
            if !lacking.is_empty() {
                return Err(Error::Request(format!(
                    "run {} lacks counters that the model in {} reads: {}. Train a model on the \
                     counters that both have (dataset.counters), or one of model.kind=llm",
                    chosen.0.name,
                    self.store,
                    lacking.join(", ")
                )));
            }
            let series = Series::load(&dataset.store, chosen)?;
            let (known, until) = (&self.fitted.regions[..], first_origin(series.len()));
            let regions = (!known.is_empty()).then_some(RegionSource {
                known,
                p: settings.aggregate.p,
                until,
            });
            Job::load(&dataset.store, series, &settings.model, self.fitted.scaler.as_ref(), regions)
        };
        selection.resolve(dataset)?.into_iter().map(load).collect()
    }
}
