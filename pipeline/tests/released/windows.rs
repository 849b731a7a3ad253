//! The released items of `smart-windows`.

use std::collections::BTreeMap;
use std::convert::identity;
use std::fmt::Debug;
use std::net::TcpStream;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use smart_aggregate::Micro;
use smart_dataset::Store;
use smart_dataset::traffic::Summary;
use smart_ingest::RunOptions;
use smart_ingest::traces::Choice;
use smart_windows::{
    Error, Network, Outcome, Progress, Report, Request, RunReport, Sliced, Slicing, slice, update,
};

variants! { Error {
    Input(inner: smart_ingest::Error), Location(inner: String), Machine(inner: String)
} }
fields! { Network { threads: usize, sockets: Vec<Option<TcpStream>> } }
fields! { Report { version: Option<u64>, runs: Vec<RunReport> } }
fields! { RunReport {
    name: String, outcome: Outcome, computed: usize, reused: usize, samples_read: u64,
    warnings: Vec<String>, error: Option<String>
} }
variants! { Outcome { Built, Updated, Unchanged, Failed } }
fields! { Slicing {
    location: String, choice: Choice, span: [Option<f64>; 2], slices: Option<usize>,
    default_slices: usize, limit_bytes: usize
} }
fields! { Sliced { micro: Option<Micro>, notes: Vec<String> } }
fields! { Request {
    store: Store, runs: Vec<RunOptions>,
    communication: BTreeMap<String, BTreeMap<String, Summary>>, dry_run: bool,
    newest_windows: Option<usize>, progress: Progress
} }

const _: fn(&Error) -> bool = Error::is_bad_input;
const _: fn(usize) -> Network = Network::alone;
const _: fn(Outcome) -> bool = Outcome::changes;
const _: fn(Network, Slicing) -> Result<Sliced, Error> = slice;
const _: fn(Progress) -> Arc<dyn Fn(&str, f64) + Send + Sync> = identity;
const _: fn(Network, Request) -> Result<Report, Error> = update;

implements! { [Clone] for Request }
implements! { [Clone + Debug] for Slicing }
implements! { [Clone + Debug + Default + Serialize] for RunReport }
implements! { [Clone + Debug + Serialize] for Report }
implements! {
    [Clone + Debug + Serialize + DeserializeOwned + std::error::Error + Send + Sync]
    for Error
}
implements! { [Copy + Debug + Default + Eq + Serialize] for Outcome }
implements! { [Debug] for Network }
implements! { [From<smart_dataset::Error> + From<smart_ingest::Error>] for Error }
