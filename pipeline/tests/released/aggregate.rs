//! The released items of `smart-aggregate`.

use std::fmt::Debug;
use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;
use smart_aggregate::{
    Aggregation, Axis, Block, Error, Likeness, Listing, Micro, Options, Partition, Phase,
    PortMicro, RegionFit, Regions, Tile, Tree, best, main_tradeoffs, port_paths, tiles,
};
use smart_dataset::{JobEntry, Link, RunEntry, Store};

fields! { Options { likeness: Option<Likeness>, phases: usize, limit_bytes: usize } }
fields! { Phase { slices: Range<usize>, tree: Tree, .. } }
fields! { Block { first: u32, node: u32, last: u32 } }
fields! { Partition { p: f64, gain: f64, loss: f64, blocks: Vec<Block> } }
fields! { Aggregation { micro: Micro, phases: Vec<Phase>, .. } }
variants! { Error {
    Store(inner: smart_dataset::Error), Request(inner: String),
    TooLarge { resources: usize, slices: usize, needed_mb: f64, limit_mb: f64 }
} }
fields! { Axis { start: f64, end: f64, slices: usize, unit: String } }
fields! { Micro {
    resources: Vec<Vec<String>>, states: Vec<String>, axis: Axis, values: Vec<f64>
} }
fields! { PortMicro {
    run: &RunEntry, job: &JobEntry, counters: Option<&[String]>, span: [Option<f64>; 2],
    slices: usize, limit_bytes: usize
} }
fields! { Regions { names: Vec<String>, of_port: Vec<usize> } }
variants! { Likeness { Progression, Profile } }
fields! { Tile {
    phase: usize, rows: Range<usize>, slices: Range<usize>, state: usize, load: f64,
    hides_variation: bool
} }
variants! { Listing { At(inner: Vec<f64>), Threshold(inner: f64), Complete } }

const _: fn(Micro, Options) -> Result<Aggregation, Error> = Aggregation::new;
const _: fn(&Aggregation, &[f64]) -> Vec<Partition> = Aggregation::solve;
const _: for<'a> fn(&'a Aggregation, &Block) -> &'a str = Aggregation::path;
const _: fn(&Error) -> bool = Error::is_bad_input;
const _: fn(&Axis, usize) -> f64 = Axis::time;
const _: fn(&Axis, f64, f64) -> Vec<(usize, f64)> =
    |axis, start, end| axis.shares(start, end).collect();
const _: fn(Vec<Vec<String>>, Vec<String>, Axis, usize) -> Result<Micro, Error> = Micro::zeros;
const _: for<'a> fn(&'a Micro, usize, &Range<usize>) -> &'a [f64] = Micro::row;
const _: fn(&Micro) -> Vec<f64> = Micro::totals;
const _: fn(&[Link]) -> Vec<[String; 3]> = port_paths;
const _: fn(&PortMicro<'static>, &Store) -> Result<Micro, Error> = PortMicro::read;
const _: fn(&[Vec<String>], usize) -> RegionFit = RegionFit::new;
const _: fn(&mut RegionFit, &[f32]) = RegionFit::observe;
const _: fn(&RegionFit, f64) -> Regions = RegionFit::regions;
const _: fn(&Aggregation, &Partition, usize) -> Vec<Tile> = tiles;
const _: fn(&Aggregation, &Listing) -> Result<Vec<Partition>, Error> = Aggregation::list;
const _: fn(&[Partition]) -> usize = best;
const _: fn(&[Partition], usize) -> Vec<usize> = main_tradeoffs;
const _: fn(&Tree, usize) -> &str = Tree::path;
const _: fn(&Tree, usize) -> Range<usize> = Tree::rows;
const _: fn(&Tree) -> Vec<&str> = |tree| tree.leaves().collect();
const _: fn(&Tree, usize) -> Vec<usize> = Tree::labelled;

implements! { [Clone + Debug] for Partition, Micro, Listing, Tree }
implements! { [Clone + Debug + Eq + Serialize + DeserializeOwned] for Regions }
implements! { [Clone + Debug + PartialEq] for Tile }
implements! { [Clone + Debug + PartialEq + Serialize + DeserializeOwned] for Axis }
implements! { [Copy + Debug] for Options }
implements! { [Copy + Debug + Eq] for Likeness }
implements! { [Copy + Debug + Ord] for Block }
implements! { [Debug + std::error::Error + Send + Sync] for Error }
implements! { [From<smart_dataset::Error>] for Error }
