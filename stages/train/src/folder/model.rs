//! A trained model in a store, and the forecaster that it makes.

use serde::{Deserialize, Serialize};
use smart_dataset::{Dataset, Store, optional};
use smart_forecast::kinds::{Coefficients, Last, Mean, Network, Optimiser, Ridge, Shape};
use smart_forecast::{Blended, Forecaster};
use smart_model::{Kind, RegionUse, Spec};

use super::FORMAT_VERSION;
use super::card::{CARD, ModelCard};
use super::latest::Latest;
use super::results::Files;
use super::tuned::Tuned;
use crate::context::Context;
use crate::data::job::Job;
use crate::data::network::{NetworkReader, RegionSource, read_roll_ups};
use crate::data::ports;
use crate::data::regions::JobRegions;
use crate::data::scaler::Scaler;
use crate::data::select::{Chosen, JobChoice, Selection};
use crate::error::Error;
use crate::settings::Settings;

const LINEAR: &str = "linear.json";
const WEIGHTS: &str = "model.safetensors";

#[derive(Serialize, Deserialize)]
struct LinearFile {
    format_version: u32,
    scaler: Option<Scaler>,
    linear: Coefficients,
    #[serde(default)]
    regions: Vec<JobRegions>,
}

/// A trained model.
pub struct Model {
    /// Its description.
    pub card: ModelCard,
    /// None for a model that reads no counters.
    pub(crate) scaler: Option<Scaler>,
    pub(crate) ridge: Ridge,
    /// Empty for a model that reads no regions.
    pub(crate) regions: Vec<JobRegions>,
    pub(crate) store: Store,
}

impl Model {
    /// Opens the folder that `train` wrote, or one that points to it.
    pub fn open(store: &Store) -> Result<Self, Error> {
        let store = Latest::follow(store)?;
        Self::read(&store)?.ok_or_else(|| {
            Error::Request(format!(
                "{store}: no model here (no {CARD}); make one with `smart train`"
            ))
        })
    }

    /// As [`Self::open`], but none where there is no model.
    pub fn find(store: &Store) -> Result<Option<Self>, Error> {
        Self::read(&Latest::follow(store)?)
    }

    fn read(store: &Store) -> Result<Option<Self>, Error> {
        let Some(card) = optional(store.get_versioned::<ModelCard>(CARD, FORMAT_VERSION))? else {
            return Ok(None);
        };
        card.settings.check().map_err(|error| store.damaged(CARD, error))?;
        let LinearFile { scaler, linear, regions, .. } =
            store.get_versioned(LINEAR, FORMAT_VERSION)?;

        let config = &card.settings.model;
        let counters = scaler.as_ref().map_or(0, |scaler| scaler.counters.len());
        let agree = scaler.as_ref().map_or(!config.kind.needs_ports(), Scaler::is_whole)
            && regions.iter().all(JobRegions::is_whole)
            && card.blend.len() == 1 + config.kind.network().len()
            && [card.margins.len(), card.first_margins.len()] == [config.horizon; 2];
        let ridge = Ridge::new(Shape::of(config, counters), linear).filter(|_| agree);
        let foreign = || store.damaged(LINEAR, format!("it does not belong to this {CARD}"));
        Ok(Some(Self {
            ridge: ridge.ok_or_else(foreign)?,
            card,
            scaler,
            regions,
            store: store.clone(),
        }))
    }

    /// Whether its folder holds a model already.
    pub(crate) fn would_replace(&self) -> bool {
        self.store.get(CARD).is_ok()
    }

    /// Writes it beside its `results`. The card comes last, so a folder with one is whole.
    pub(crate) fn save(
        &self,
        weights: Option<Vec<u8>>,
        tuned: Option<Tuned>,
        mut results: Files,
    ) -> Result<(), Error> {
        let linear = serde_json::to_vec(&LinearFile {
            format_version: FORMAT_VERSION,
            scaler: self.scaler.clone(),
            linear: self.ridge.coefficients().clone(),
            regions: self.regions.clone(),
        });
        results.extend(Tuned::files(tuned, &self.store)?);
        results.extend([
            (WEIGHTS, weights),
            (LINEAR, Some(linear.map_err(|error| self.store.damaged(LINEAR, error))?)),
            (CARD, Some(self.store.json(CARD, &self.card)?)),
        ]);
        Ok(self.store.replace(results)?)
    }

    /// The forecaster as it was trained, before any online tuning.
    ///
    /// `settings` are the model's, but for where GPT-2 is, rank groups, the device and online tuning.
    pub fn forecaster<'a>(
        &self,
        settings: &Settings,
        context: Context<'a>,
    ) -> Result<Box<dyn Forecaster + 'a>, Error> {
        let Some(mut network) = self.untrained_network(settings, context)? else {
            return Ok(self.without_network(settings.model.kind, settings));
        };
        let mut weights = network.learner.weights();
        let stored = self.store.get(WEIGHTS)?;
        weights.read(&stored).map_err(|cause| self.store.damaged(WEIGHTS, cause))?;
        network.learner.restore(&weights);
        Ok(self.with_network(network, settings))
    }

    /// What online tuning had learnt by the end of training, unless `settings` turn it off.
    pub(crate) fn tuned(&self, settings: &Settings) -> Result<Option<Tuned>, Error> {
        Ok(Tuned::find(&self.store)?.filter(|_| settings.online.every > 0))
    }

    /// With fresh weights; none for a kind that has no network.
    pub(crate) fn untrained_network<'a>(
        &self,
        settings: &Settings,
        context: Context<'a>,
    ) -> Result<Option<Network<'a>>, Error> {
        let Settings { model: config, train, aggregate, .. } = settings;
        if config.kind.network().is_empty() {
            return Ok(None);
        }
        let spec = Spec {
            config: config.clone(),
            features: self.scaler.as_ref().map_or(0, ports::features),
            workload: self.card.provenance.workload.clone(),
            communication: self.card.provenance.communication.clone(),
            regions: match (self.regions.is_empty(), aggregate.coarsen) {
                (true, _) => RegionUse::None,
                (false, false) => RegionUse::Features,
                (false, true) => RegionUse::Coarsened,
            },
            spread: self.card.spread as f32,
        };
        Ok(Some(Network {
            ridge: self.ridge.clone(),
            learner: smart_model::learner(spec, train.seed, context.hardware)?,
            config: config.clone(),
            optimiser: Optimiser { weight_decay: train.weight_decay, clip: train.clip },
            processes: context.processes,
        }))
    }

    pub(crate) fn with_network<'a>(
        &self,
        network: Network<'a>,
        settings: &Settings,
    ) -> Box<dyn Forecaster + 'a> {
        let ModelCard { blend, spread, .. } = &self.card;
        Box::new(Blended::new(network, blend.clone(), *spread, settings.online.clone()))
    }

    /// LAST, MEAN, or for any other kind the linear predictor that it starts from.
    pub(crate) fn without_network(&self, kind: Kind, settings: &Settings) -> Box<dyn Forecaster> {
        let ModelCard { blend, spread, .. } = &self.card;
        let horizon = settings.model.horizon;
        match kind {
            Kind::Last => Box::new(Last { horizon }),
            Kind::Mean => Box::new(Mean { horizon }),
            _ => {
                let online = settings.online.clone();
                Box::new(Blended::new(self.ridge.clone(), blend[..1].to_vec(), *spread, online))
            }
        }
    }

    /// The jobs to use it on: the chosen ones, or else those of its workload or number.
    ///
    /// `first_origin` gives the position of a job's first forecast.
    pub(crate) fn jobs<'a>(
        &self,
        dataset: &'a Dataset,
        selection: &Selection,
        settings: &Settings,
        first_origin: impl Fn(&Job<'_>) -> usize,
    ) -> Result<Vec<Job<'a>>, Error> {
        let store = &dataset.store;
        let network =
            self.scaler.as_ref().map(|scaler| NetworkReader::new(store, scaler, settings));
        let mut jobs = Vec::new();
        for chosen in self.choose(dataset, selection)? {
            self.check_counters(chosen)?;
            let mut job = Job::read(store, chosen, settings.split())?;
            if let Some((network, scaler)) = network.as_ref().zip(self.scaler.as_ref()) {
                let source = RegionSource { known: &self.regions, until: first_origin(&job) };
                let roll_ups = read_roll_ups(store, &job, &scaler.counters)?;
                network.add_to(&mut job, roll_ups, (!self.regions.is_empty()).then_some(source))?;
            }
            jobs.push(job);
        }
        Ok(jobs)
    }

    pub(crate) fn choose<'a>(
        &self,
        dataset: &'a Dataset,
        selection: &Selection,
    ) -> Result<Vec<Chosen<'a>>, Error> {
        let trained = &self.card.provenance;
        let like_trained = JobChoice::Like(trained.job, trained.workload.clone());
        let job = selection.job.clone().unwrap_or(like_trained);
        Selection { job: Some(job), runs: selection.runs.clone() }.resolve(dataset)
    }

    fn check_counters(&self, chosen: Chosen<'_>) -> Result<(), Error> {
        let present = chosen.run.counter_names();
        let needed = self.card.counters.iter().map(String::as_str);
        let lacking: Vec<&str> = needed.filter(|name| !present.contains(name)).collect();
        if lacking.is_empty() {
            return Ok(());
        }
        Err(Error::Request(format!(
            "run {} lacks counters that the model in {} reads: {}. Train a model on the counters \
             that both have (dataset.counters), or one of model.kind=llm",
            chosen.run.name,
            self.store,
            lacking.join(", ")
        )))
    }
}
