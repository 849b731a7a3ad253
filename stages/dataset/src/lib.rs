//! What the stages share: ids, table schemas, manifests and the object store.
//!
//! A dataset is a set of immutable Parquet parts and numbered manifests that name them. Writers
//! put their parts first and [`commit`] last, so a reader sees one whole version or none.

mod backends;
mod error;
mod ids;
mod json;
mod manifest;
mod store;
pub mod tables;
mod topology;
pub mod traffic;
mod versions;

pub use error::{Error, optional};
pub use ids::{JobId, NANOS_PER_MILLI, Nanos, Rank, RouterId, TerminalId};
pub use manifest::{
    Block, Clock, Counter, FORMAT_VERSION, InputRecord, JobEntry, Manifest, Part, Quantity,
    RunEntry, Sampling,
};
pub use store::{Object, Store};
pub use topology::{Link, LinkKind};
pub use versions::{Dataset, Draft, Pruned, commit, lost_runs, prune};
