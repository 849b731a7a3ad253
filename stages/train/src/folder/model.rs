//! A trained model in a store, and the forecaster that it makes.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use smart_core::{Alone, Collective, Error};
use smart_dataset::{Dataset, Store, optional};
use smart_forecast::kinds::{
    Coefficients, Ensemble, LagRidge, Last, Mean, Network, Optimiser, Scaling, Start, TrainingSet,
};
use smart_forecast::{Additive, Blended, Forecaster, History, Shape};
use smart_learner::{Design, Kind, RegionUse, Spec, StartFrom};

use super::FORMAT_VERSION;
use super::card::{CARD, ModelCard};
use super::latest::Latest;
use super::results::Files;
use super::tuned::{self, Tuned};
use crate::context::Context;
use crate::data::job::LoadedJob;
use crate::data::jobs::Jobs;
use crate::data::network::{NetworkReader, RegionSource};
use crate::data::ports;
use crate::data::regions::JobRegions;
use crate::data::scaler::Scaler;
use crate::data::select::{Chosen, JobChoice, Selection, warn_of_lacking};
use crate::settings::Settings;

const LINEAR: &str = "linear.json";
const WEIGHTS: &str = "model.safetensors";
/// Every file that a model may have besides its scores.
pub(crate) const NAMES: [&str; 5] = [CARD, LINEAR, WEIGHTS, tuned::TUNED, tuned::WEIGHTS];

#[derive(Serialize, Deserialize)]
struct LinearFile {
    format_version: u32,
    scaler: Option<Scaler>,
    /// Format 1 has this in place of the training set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    linear: Option<Coefficients>,
    #[serde(default)]
    #[serde(rename = "experience")]
    training_set: Option<TrainingSet>,
    #[serde(default)]
    signatures: Vec<String>,
    #[serde(default)]
    regions: Vec<JobRegions>,
}

/// A trained model.
pub struct Model {
    /// Its description.
    pub card: ModelCard,
    /// None for a model that reads no counters.
    pub(crate) scaler: Option<Scaler>,
    /// What it forecasts without a network.
    pub(crate) start: Start,
    /// The ridge alone, whatever the kind.
    pub(crate) ridge: Start,
    /// The signatures of the jobs that it was trained on. Format 1 has none.
    pub(crate) signatures: Vec<String>,
    /// Empty for a model that reads no regions.
    pub(crate) regions: Vec<JobRegions>,
    /// The network's weights, as they are stored. They are read at once, since a writer may replace
    /// them later.
    pub(crate) weights: Option<Vec<u8>>,
    pub(crate) tuned: Option<Tuned>,
    pub(crate) store: Store,
}

impl Model {
    /// Opens the folder that `train` wrote, or one that points to it.
    pub fn open(store: &Store) -> Result<Self, Error> {
        Self::find(store)?.ok_or_else(|| {
            Error::unfit(format!("{store}: no model here (no {CARD}); make one with `smart train`"))
        })
    }

    /// As [`Self::open`], but none where there is no model.
    pub fn find(store: &Store) -> Result<Option<Self>, Error> {
        let model = Latest::follow(store)?.read_results(Self::read)?;
        if model.is_none() {
            Latest::check_not_lost(store)?;
        }
        Ok(model)
    }

    /// The description alone of the model that a folder stands for.
    pub fn find_card(store: &Store) -> Result<Option<ModelCard>, Error> {
        let read = |commit: &Store| optional(commit.get_versioned(CARD, FORMAT_VERSION));
        Latest::follow(store)?.read_results(read)
    }

    fn read(store: &Store) -> Result<Option<Self>, Error> {
        let Some(card) = optional(store.get_versioned::<ModelCard>(CARD, FORMAT_VERSION))? else {
            return Ok(None);
        };
        card.settings.check().map_err(|error| store.damaged(CARD, error))?;
        let LinearFile { scaler, linear, training_set, signatures, regions, .. } =
            optional(store.get_versioned(LINEAR, FORMAT_VERSION))?
                .ok_or_else(|| store.missing(LINEAR))?;

        let config = &card.settings.model;
        let counters = scaler.as_ref().map_or(0, |scaler| scaler.counters.len());
        let agree = scaler.as_ref().map_or(!config.kind.needs_ports(), Scaler::is_valid)
            && card.unit.is_none_or(|unit| unit > 0.0)
            && regions.iter().all(JobRegions::is_valid)
            && (card.blend.len() == 1 + config.network().len()
                || card.blend.len() == 1 && config.kind == Kind::Auto)
            && [card.margins.len(), card.first_margins.len()] == [config.horizon; 2];
        let shape = Shape::of(config, counters);
        let members = |known| Start::Ensemble(Ensemble::new(config.kind, shape, known));
        let start = (training_set.filter(TrainingSet::is_valid).map(members))
            .or_else(|| LagRidge::new(shape, linear?).map(Start::Lags));
        let foreign = || store.damaged(LINEAR, format!("it does not belong to this {CARD}"));
        let start = start.filter(|_| agree).ok_or_else(foreign)?;
        let has_network = card.has_network();
        Ok(Some(Self {
            weights: has_network.then(|| store.get_needed(WEIGHTS)).transpose()?.map(Vec::from),
            tuned: Tuned::find(store)?,
            ridge: start.of_kind(Kind::Ridge),
            start,
            signatures,
            card,
            scaler,
            regions,
            store: store.clone(),
        }))
    }

    /// Fails if the file of its weights is cut.
    pub(crate) fn check_weights(&self) -> Result<(), Error> {
        let checked = self.weights.as_deref().map_or(Ok(()), smart_learner::check_safetensors);
        checked.map_err(|cause| self.store.damaged(WEIGHTS, cause))
    }

    /// Whether its folder holds a model already.
    pub(crate) fn would_replace(&self) -> bool {
        Self::open(&self.store).is_ok()
    }

    /// The card comes last, for scripts that wait for it.
    pub(crate) fn files(
        &self,
        weights: Option<Vec<u8>>,
        tuned: Option<Tuned>,
    ) -> Result<Files, Error> {
        let linear = serde_json::to_vec(&LinearFile {
            format_version: FORMAT_VERSION,
            scaler: self.scaler.clone(),
            linear: self.start.lags().map(|ridge| ridge.coefficients().clone()),
            training_set: self.start.members().map(|members| members.training_set().clone()),
            signatures: self.signatures.clone(),
            regions: self.regions.clone(),
        });
        let mut files = Tuned::files(tuned, &self.store)?;
        files.extend([
            (WEIGHTS, weights),
            (LINEAR, Some(linear.map_err(|error| self.store.damaged(LINEAR, error))?)),
            (CARD, Some(self.store.json(CARD, &self.card)?)),
        ]);
        Ok(files)
    }

    /// The chosen jobs of a dataset, with all that this model reads of the network.
    ///
    /// Where it reads regions, those of a job that it has not seen are found on all of that job.
    pub fn histories(
        &self,
        dataset: &Dataset,
        selection: &Selection,
    ) -> Result<Vec<History>, Error> {
        let jobs =
            self.jobs(dataset, selection, &self.card.settings, &Alone, |job| job.past().len())?;
        Ok(jobs.own.into_values().map(|job| job.history).collect())
    }

    /// The forecaster as it was trained, before any online tuning. It is to be shown
    /// [`Self::histories`]: on marks alone, a network of ports adds nothing to the linear predictor.
    ///
    /// `settings` are the model's, but for where GPT-2 is, rank groups, the device and online tuning.
    pub fn forecaster<'a>(
        &self,
        settings: &Settings,
        context: Context<'a>,
    ) -> Result<Box<dyn Forecaster + 'a>, Error> {
        let Some(mut network) = self.untrained_network(settings, context)? else {
            return Ok(self.without_network(settings.model.kind, &self.start, settings));
        };
        let mut weights = network.learner.weights();
        let stored = self.weights.as_deref().unwrap_or_default();
        weights.read(stored).map_err(|cause| self.store.damaged(WEIGHTS, cause))?;
        network.learner.restore(&weights);
        Ok(self.with_network(network, settings))
    }

    /// What online tuning had learnt by the end of training, unless `settings` turn it off.
    pub(crate) fn tuned(&self, settings: &Settings) -> Option<&Tuned> {
        self.tuned.as_ref().filter(|_| settings.online.every > 0)
    }

    /// Its start, as a forecaster has it once tuning has begun.
    pub(crate) fn start_for(&self, settings: &Settings) -> Start {
        let mut start = self.start.clone();
        start.follow(settings.online.every);
        start
    }

    /// With fresh weights; none for a kind that has no network.
    pub(crate) fn untrained_network<'a>(
        &self,
        settings: &Settings,
        context: Context<'a>,
    ) -> Result<Option<Network<'a>>, Error> {
        let Settings { model: config, train, aggregate, .. } = settings;
        if !self.card.has_network() {
            return Ok(None);
        }
        let (design, scaling) = match self.card.unit {
            Some(unit) => (Design::Current, Scaling::Centred { unit }),
            None => (Design::Format2, Scaling::Format2 { spread: self.start.spread() }),
        };
        // The output's unit is the size of what is left to explain.
        let spread = match (self.card.unit, config.start) {
            (Some(unit), StartFrom::None) => unit,
            _ => self.card.spread,
        };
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
            spread: spread as f32,
            design,
        };
        Ok(Some(Network {
            start: self.start.clone(),
            learner: smart_model::learner(spec, train.seed, context.hardware)?,
            config: config.clone(),
            scaling,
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

    /// LAST, MEAN, or for any other kind `start`.
    pub(crate) fn without_network(
        &self,
        kind: Kind,
        start: &Start,
        settings: &Settings,
    ) -> Box<dyn Forecaster> {
        let ModelCard { blend, spread, .. } = &self.card;
        let horizon = settings.model.horizon;
        let online = settings.online.clone();
        match kind {
            Kind::Last => Box::new(Last { horizon }),
            Kind::Mean => Box::new(Mean { horizon }),
            _ => Box::new(Blended::new(start.clone(), blend[..1].to_vec(), *spread, online)),
        }
    }

    /// Whether it was trained on that simulation, under any name.
    pub(crate) fn has_seen(&self, run: &String, signature: &String) -> bool {
        if self.signatures.is_empty() {
            return self.card.provenance.runs.contains(run);
        }
        self.signatures.contains(signature)
    }

    /// The names of the runs in a dataset that it was trained on. Another simulation that has one
    /// of their names is not among them.
    pub fn runs_in(&self, dataset: &Dataset) -> Result<BTreeSet<String>, Error> {
        let trained = &self.card.provenance;
        let mut names = BTreeSet::new();
        if trained.is_from(dataset) {
            names.extend(trained.runs.iter().cloned());
            return Ok(names);
        }
        // The runs may have grown since.
        for run in trained.runs.iter().filter_map(|name| dataset.manifest.run(name)) {
            for job in &run.jobs {
                let split = self.card.settings.split();
                let read = LoadedJob::read_any(&dataset.store, Chosen { run, job }, split)?;
                if self.signatures.contains(&read.signature()) {
                    names.insert(run.name.clone());
                }
            }
        }
        Ok(names)
    }

    /// The jobs to use it on: the chosen ones, or else those of its workload or number.
    ///
    /// `first_origin` gives the position of a job's first forecast.
    pub(crate) fn jobs<'a, 'p>(
        &self,
        dataset: &'a Dataset,
        selection: &Selection,
        settings: &Settings,
        processes: &'p dyn Collective,
        first_origin: impl Fn(&LoadedJob<'_>) -> usize,
    ) -> Result<Jobs<'a, 'p>, Error> {
        let store = &dataset.store;
        let network = self.scaler.clone().map(|scaler| NetworkReader::new(store, scaler, settings));
        let all = self.choose(dataset, selection)?;
        all.iter().try_for_each(|&chosen| self.check_counters(chosen))?;
        warn_of_lacking(&all, &self.card.counters);
        Jobs::read(all, processes, |chosen| {
            let mut job = LoadedJob::read(store, chosen, self.card.settings.split())?;
            job.read_co_runners(store)?;
            let has_test_runs = !self.card.settings.split.test_runs.is_empty();
            if settings.holds_out(&job.run.name)
                || has_test_runs && !self.has_seen(&job.run.name, &job.signature())
            {
                job.hold_out(settings.model.horizon);
            }
            if let Some(network) = &network {
                let source = RegionSource { known: &self.regions, until: first_origin(&job) };
                network.read_into(&mut job, (!self.regions.is_empty()).then_some(source))?;
            }
            Ok(job)
        })
    }

    pub(crate) fn choose<'a>(
        &self,
        dataset: &'a Dataset,
        selection: &Selection,
    ) -> Result<Vec<Chosen<'a>>, Error> {
        let job = selection.job.clone().unwrap_or_else(|| self.job());
        Selection { job: Some(job), runs: selection.runs.clone() }.resolve(dataset)
    }

    /// The jobs that are like those it was trained on.
    pub fn job(&self) -> JobChoice {
        JobChoice::Like(self.card.provenance.job, self.card.provenance.workload.clone())
    }

    /// A network of ports needs every counter that it was trained on.
    pub(crate) fn check_counters(&self, chosen: Chosen<'_>) -> Result<(), Error> {
        let needs_all = self.card.settings.model.kind.needs_ports();
        let Some(lacking) = chosen.lacking(self.card.counters.iter()).filter(|_| needs_all) else {
            return Ok(());
        };
        Err(Error::unfit(format!(
            "run {} lacks counters that the model in {} reads: {lacking}. Train a model on the counters \
             that both have (dataset.counters), or one of model.kind=llm",
            chosen.run.name, self.store
        )))
    }
}
