//! The released items of `smart-report`.

use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;
use smart_aggregate::{Aggregation, Partition};
use smart_dataset::Store;
use smart_patterns::Description;
use smart_report::{
    Entry, Leaderboard, Picture, Results, Status, aggregation_page, curves, matrices, models_page,
    space_time, sweep_page,
};
use smart_train::Error;

fields! { Leaderboard {
    format_version: u32, program_version: String, keys: Vec<String>, trials: Vec<Entry>,
    skipped: Vec<String>
} }
fields! { Entry {
    job: String, rank: Option<u32>, trial: String, values: Vec<String>, status: Status,
    validation_mape: Option<f64>, test_mape: Option<f64>, baseline_mape: Option<f64>,
    dataset_version: Option<u64>, runs: Vec<String>, error: Option<String>
} }
variants! { Status { Done, Failed, Skipped, Missing } }
fields! { Picture { svg: String, .. } }

const _: fn(&[Partition]) -> Picture = curves;
const _: fn(&str, &Aggregation, &[Partition]) -> String = aggregation_page;
const _: fn(&Description) -> Picture = matrices;
const _: fn(Status) -> &'static str = Status::name;
const _: u32 = Leaderboard::FORMAT_VERSION;
const _: fn(&Store, &[Store]) -> Result<Results, Error> = Results::open;
const _: fn(&[Results]) -> String = models_page;
const _: fn(&Picture) -> Vec<u8> = Picture::png;
const _: fn(&Aggregation, &Partition) -> Picture = space_time;
const _: fn(&Leaderboard) -> String = sweep_page;

implements! { [Clone + Debug + Serialize + DeserializeOwned] for Leaderboard, Entry }
implements! { [Copy + Debug + Eq + Serialize + DeserializeOwned] for Status }
