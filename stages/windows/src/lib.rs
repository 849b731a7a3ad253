//! The dataflow from marks and samples to per-window port features.
//!
//! Every worker of every process runs the same steps on its share: [`update`] starts them. Marks
//! are sharded by rank and samples by router. Window bounds and the roll-up over link classes are
//! differential collections. [`slice()`] shards a trace of states in the same way, by resource.

mod bounds;
mod error;
mod gather;
mod marks;
mod network;
mod parts;
mod pass;
mod plan;
mod report;
mod request;
mod router;
mod run;
mod samples;
mod scan;
mod shard;
mod slice;
mod stats;
mod target;
mod update;

pub use error::Error;
pub use network::Network;
pub use report::{Outcome, Report, RunReport};
pub use request::{Progress, Request};
pub use slice::{Sliced, Slicing, slice};
pub use update::update;
