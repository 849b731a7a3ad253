//! The released items of `smart-train`.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};

use serde::Serialize;
use serde::de::DeserializeOwned;
use smart_dataset::{Dataset, JobEntry, JobId, Nanos, Store};
use smart_model::{Device, Hardware, Kind};
use smart_train::{
    Aggregate, Card, Collective, Config, Context, Epoch, Error, JobChoice, Latest, METRICS,
    Metrics, Model, Online, PREDICTIONS, Prediction, Provenance, Score, Selection, Settings,
    Tuning, check_folder, evaluate, finished, jobs, predict, train,
};

fields! { Config {
    epochs: usize, patience: usize, batch: usize, learning_rate: f64, weight_decay: f64,
    clip: f64, dropout: f64, seed: u64, device: Device, memory_mb: usize,
    checkpoint_seconds: f64
} }
fields! { Online { every: usize, learning_rate: f64 } }
fields! { Aggregate { p: f64, coarsen: bool } }
fields! { Settings {
    model: smart_model::Config, train: Config, online: Online, aggregate: Aggregate, ..
} }
fields! { Context {
    processes: &dyn Collective, hardware: Hardware, progress: &dyn Fn(&str, f64),
    is_stopped: &dyn Fn() -> bool, overwrite: bool
} }
variants! { Error {
    Store(inner: smart_dataset::Error), Model(inner: smart_model::Error),
    Request(inner: String), TooShort(inner: String), Occupied(inner: String),
    Stopped(inner: String), Diverged(inner: String)
} }
fields! { Latest { model: String, .. } }
fields! { Metrics {
    format_version: u32, kind: Kind, test: BTreeMap<String, Score>,
    validation: BTreeMap<String, Score>, interval_coverage: f64, online: Option<Tuning>,
    blend: BTreeMap<String, f64>, epochs: Vec<Epoch>, provenance: Provenance,
    settings: Settings
} }
fields! { Score {
    mape: f64, forecasts: usize, by_horizon: Vec<f64>, by_run: BTreeMap<String, f64>,
    by_sampling: BTreeMap<String, f64>
} }
fields! { Epoch {
    epoch: usize, train_loss: f64, validation_mape: f64, windows: usize, seconds: f64
} }
fields! { Tuning { updates: usize, seconds: f64 } }
fields! { Prediction {
    run: String, job: JobId, iteration: u32, predicted_ns: Vec<Nanos>, interval_factor: f64,
    later_ns: Vec<Vec<Nanos>>, sample_age_ns: Option<Nanos>, covered: bool, seconds: f64
} }
fields! { Provenance {
    program_version: String, dataset: String, dataset_version: u64, runs: Vec<String>,
    job: JobId, workload: Option<String>, communication: Option<String>, data: String,
    first_test: BTreeMap<String, u32>
} }
fields! { Card {
    format_version: u32, provenance: Provenance, settings: Settings, counters: Vec<String>,
    parameters: usize, blend: Vec<f64>, spread: f64, margins: Vec<f64>,
    first_margins: Vec<f64>
} }
fields! { Model { card: Card, .. } }
variants! { JobChoice {
    Number(inner: JobId), Workload(inner: String), Like(job: JobId, workload: Option<String>)
} }
fields! { Selection { job: Option<JobChoice>, runs: Vec<String> } }

const _: fn(&Settings) -> Result<(), Error> = Settings::check;
const _: fn(&Context<'static>, [bool; 2]) -> [bool; 2] = Context::anywhere::<2>;
const _: fn(&Error) -> bool = Error::is_bad_input;
const _: &str = PREDICTIONS;
const _: fn(
    &Model,
    &Dataset,
    &Selection,
    &Settings,
    &Store,
    Context<'_>,
) -> Result<Metrics, Error> = evaluate;
const _: fn(&Dataset, &Selection, &Settings, &Store, Context<'_>) -> Result<Metrics, Error> = train;
const _: fn(&Dataset, &Selection, &Settings, &Store) -> Result<Option<Metrics>, Error> = finished;
const _: fn(&Dataset, &Selection, &Settings, &Store) -> Result<(), Error> = check_folder;
const _: &str = Latest::FILE;
const _: fn(&Store) -> Result<Option<Latest>, Error> = Latest::find;
const _: fn(&Store, &str) -> Result<(), Error> = Latest::point;
const _: fn(&Store) -> Result<Store, Error> = Latest::follow;
const _: &str = METRICS;
const _: fn(&Store) -> Result<Metrics, Error> = Metrics::open;
const _: fn(&Metrics) -> [f64; 2] = Metrics::mapes;
const _: fn(&Model, &Dataset, &Selection, &Settings, Context<'_>) -> Result<Prediction, Error> =
    predict;
const _: fn(&Provenance, &Dataset) -> bool = Provenance::is_from;
const _: fn(&Provenance) -> String = Provenance::subject;
const _: fn(&Store) -> Result<Model, Error> = Model::open;
const _: for<'a> fn(&Selection, &'a Dataset) -> Vec<&'a JobEntry> = Selection::entries;
const _: fn(&Dataset, &[String]) -> Vec<Selection> = jobs;

implements! { [Clone + Debug + Default] for Selection }
implements! { [Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned] for Settings }
implements! { [Clone + Debug + Default + Serialize + DeserializeOwned] for Score }
implements! { [Clone + Debug + Ord] for JobChoice }
implements! {
    [Clone + Debug + PartialEq + Serialize + DeserializeOwned]
    for Config, Online, Aggregate
}
implements! { [Clone + Debug + Serialize] for Prediction }
implements! {
    [Clone + Debug + Serialize + DeserializeOwned]
    for Latest, Metrics, Epoch, Provenance, Card
}
implements! { [Copy] for Context<'static> }
implements! { [Copy + Debug + Default + Serialize + DeserializeOwned] for Tuning }
implements! { [Debug + std::error::Error + Send + Sync] for Error }
implements! { [Default] for Config, Online, Aggregate }
implements! { [From<String> + Display] for JobChoice }
implements! { [From<smart_dataset::Error> + From<smart_model::Error>] for Error }

/// It has the required methods alone, so that a new one is noticed.
struct OneProcess;

impl Collective for OneProcess {
    fn index(&self) -> usize {
        0
    }

    fn count(&self) -> usize {
        1
    }

    fn all_reduce(&self, _: &mut [f32]) {}
}

#[test]
fn a_released_caller_trains_a_model_and_scores_it_again() -> Result<(), Error> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/format1/dataset");
    let dataset = Dataset::open(&Store::open(folder)?)?;
    let selection = Selection::default();
    let mut settings = Settings::default();
    settings.model.kind = Kind::Ridge;
    let context = Context {
        processes: &OneProcess,
        hardware: Hardware { threads: 1, gpu: None },
        progress: &|_, _| {},
        is_stopped: &|| false,
        overwrite: false,
    };

    let folder = Store::in_memory();
    let trained = train(&dataset, &selection, &settings, &folder, context)?;
    let model = Model::open(&folder)?;
    let scored = evaluate(&model, &dataset, &selection, &settings, &Store::in_memory(), context)?;

    assert!(trained.test["ridge"].forecasts > 0);
    assert!((scored.test["ridge"].mape - trained.test["ridge"].mape).abs() < 1e-6);
    assert_eq!([METRICS, PREDICTIONS], ["metrics.json", "predictions.parquet"]);
    Ok(())
}
