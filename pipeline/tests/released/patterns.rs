//! The released items of `smart-patterns`.

use std::fmt::Debug;
use std::hash::Hash;

use serde::Serialize;
use smart_dataset::Store;
use smart_dataset::traffic::{Summary, Traffic};
use smart_patterns::{Belief, Description, Found, Groups, Guide, Heat, Kind, Visit, describe};

fields! { Description {
    ranks: u32, bytes: f64, explained: f64, patterns: Vec<Found>, nodes: usize,
    guide: Option<Vec<Belief>>, tree: Vec<Visit>, residual: Heat
} }
fields! { Found {
    kind: Kind, bytes: f64, dims: Option<Vec<u32>>, periodic: Option<Vec<bool>>,
    root: Option<u32>, diagonals: bool, offset: Option<i32>, groups: Option<Groups>,
    members: Option<Vec<u32>>, volumes: Vec<[f64; 3]>, spread: f64, text: String, heat: Heat
} }
fields! { Heat { ranks: u32, cells: Vec<Vec<f64>> } }
fields! { Belief { kind: Kind, probability: f32, scale: f64 } }
fields! { Visit { parent: Option<usize>, pattern: String, bits: f64, chosen: bool } }
variants! { Kind {
    AllToAll, Broadcast, Reduce, Stencil, Sweep, Shift, Transpose, Butterfly
} }
fields! { Groups { count: u32, size: u32, stride: u32 } }

const _: fn(&Heat) -> u32 = Heat::pooled;
const _: fn(&Traffic, Option<&Guide>) -> Description = describe;
const _: fn(&Description) -> Summary = Description::summary;
const _: fn(u32, Option<&Store>) -> Guide = Guide::for_ranks;

implements! { [Clone + Debug] for Heat }
implements! { [Clone + Debug + Serialize] for Description, Found, Visit }
implements! { [Copy + Debug + Ord + Hash + Serialize] for Kind, Groups }
implements! { [Copy + Debug + Serialize] for Belief }
