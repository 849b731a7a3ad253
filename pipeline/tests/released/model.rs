//! The released items of `smart-model`.

use std::convert::identity;
use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use smart_model::{
    Backbone, Checkpoint, Config, Device, Dropout, Error, Example, Forecast, Graph, Group,
    Hardware, Kind, Learner, Moments, RankGroups, RegionGraph, RegionUse, Spec, Step, Tagged,
    Tagger, View, Weights, cached, fetch, learner,
};

fields! { Checkpoint { weights: Weights, best: Weights, moments: Option<Moments> } }
// Kinds and settings are the config's values and keys, which a release may add to.
const _: [Kind; 8] = {
    use Kind::{Dcrnn, Gnn, Last, Llm, Lstm, Mean, Ridge, Smart};
    [Smart, Gnn, Llm, Dcrnn, Lstm, Ridge, Mean, Last]
};
variants! { Backbone { Gpt2, Attention } }
variants! { RankGroups { Auto, Count(inner: usize), Each } }
fields! { Config {
    kind: Kind, t_in_gnn: usize, t_in_llm: usize, patch_len: usize, horizon: usize,
    llm: String, llm_layers: usize, backbone: Backbone, rank_groups: RankGroups, ..
} }
variants! { Device { Auto, Cpu, Cuda } }
fields! { Hardware { threads: usize, gpu: Option<usize> } }
variants! { Error {
    Download { name: String, cache: String, cause: String },
    File { path: String, cause: String }, Setting(inner: String)
} }
fields! { Example {
    view: Option<Arc<View>>, ports: Vec<Arc<[f32]>>, history: Vec<f32>, groups: Vec<Group>,
    group_of: Vec<usize>, targets: Vec<(f32, f32)>, dropout: Option<Dropout>, ..
} }
fields! { Group { series: Vec<f32>, statistics: [u32; 3] } }
fields! { Dropout { rate: f32, seed: u64 } }
fields! { Step {
    rate: f64, decay: f32, clip: f32, all_reduce: Option<&dyn Fn(&mut [f32])>
} }
fields! { Spec {
    config: Config, features: usize, workload: Option<String>, communication: Option<String>,
    regions: RegionUse, spread: f32
} }
variants! { RegionUse { None, Features, Coarsened } }
fields! { Tagger { weights: Weights, .. } }

const _: fn(&Checkpoint, String) -> Vec<u8> = Checkpoint::to_bytes;
const _: fn(&[u8]) -> Result<String, String> = Checkpoint::progress;
const _: fn(&[u8], &Weights) -> Result<Checkpoint, String> = Checkpoint::read;
const _: fn(Kind) -> &'static str = Kind::name;
const _: fn(Kind) -> bool = Kind::needs_ports;
const _: fn(Kind) -> bool = Kind::has_language;
const _: fn(Kind) -> &'static [&'static str] = Kind::branches;
const _: fn(&Config) -> Result<(), Error> = Config::check;
const _: fn(&Config) -> bool = Config::uses_gpt2;
const _: fn(Device, usize, usize) -> Result<Hardware, Error> = Hardware::choose;
const _: fn(Spec, u64, Hardware) -> Result<Box<dyn Learner>, Error> = learner;
const _: fn(&Error) -> bool = Error::is_bad_input;
const _: fn(&[(u32, Option<usize>)]) -> Graph = Graph::new;
const _: fn(Arc<Graph>, Vec<usize>) -> View = View::new;
const _: fn(View, Option<Arc<RegionGraph>>) -> View = View::with_regions;
const _: fn(&str) -> Result<PathBuf, Error> = fetch;
const _: fn(&str) -> Result<Option<PathBuf>, Error> = cached;
const _: fn(Forecast) -> Vec<Vec<f32>> = identity;
const _: fn(&Graph, Vec<usize>) -> RegionGraph = RegionGraph::new;
const _: fn(Tagged) -> (Vec<f32>, Vec<Option<f32>>) = identity;
const _: fn(usize, usize) -> Tagger = Tagger::new;
const _: fn(&mut Tagger, &[Tagged]) = Tagger::fit;
const _: fn(&Tagger, &[f32]) -> Vec<(f32, f32)> = Tagger::predict;
const _: fn(&Weights) -> usize = Weights::count;
const _: fn(&Weights) -> Vec<u8> = Weights::to_bytes;
const _: fn(&mut Weights, &[u8]) -> Result<(), String> = Weights::read;

implements! { [Clone + Debug] for Moments, Checkpoint, Spec }
implements! { [Clone + Debug + Default] for Example }
implements! { [Clone + Debug + Default + PartialEq] for Weights }
implements! { [Clone + Debug + PartialEq] for Group }
implements! { [Clone + Debug + PartialEq + Serialize + DeserializeOwned] for Config }
implements! { [Copy + Debug] for Dropout }
implements! { [Copy + Debug + Default + Eq + Serialize + DeserializeOwned] for Device }
implements! { [Copy + Debug + Eq] for Hardware, RegionUse }
implements! { [Copy + Debug + Eq + Serialize + DeserializeOwned] for Kind, Backbone, RankGroups }
implements! { [Debug] for Graph, View, RegionGraph }
implements! { [Debug + std::error::Error + Send + Sync] for Error }
implements! { [Default] for Config }
implements! { [TryFrom<serde_json::Value> + Into<serde_json::Value>] for RankGroups }

const _: fn(&mut Idle, &Weights) = <Idle as Learner>::restore;
const _: &dyn Learner = &Idle;

/// It has the required methods alone, so that a new one is noticed.
struct Idle;

impl Learner for Idle {
    fn predict(&mut self, _: &[Example]) -> Vec<Forecast> {
        Vec::new()
    }

    fn step(&mut self, _: &[Example], _: &Step<'_>) -> f32 {
        0.0
    }

    fn weights(&self) -> Weights {
        Weights::default()
    }

    fn moments(&self) -> Option<Moments> {
        None
    }

    fn resume(&mut self, _: &Weights, _: Option<Moments>) {}
}

#[test]
fn kinds_name_their_branches() {
    assert_eq!(Kind::Smart.branches(), ["graph", "language"]);
    assert!(Kind::Ridge.branches().is_empty());
}
