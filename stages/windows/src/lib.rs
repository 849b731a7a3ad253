//! The dataflow from marks and samples to per-window port features.
//!
//! Every worker of every process runs the same steps on its share: [`update`] starts them. A small
//! run is one worker's, whole. Of a large one, marks are sharded by rank, and samples by time or by
//! router. Window bounds are a differential collection. [`slice()`] shards a trace of states in the
//! same way, by resource.
//!
//! ```
//! use smart_dataset::Store;
//! use smart_ingest::RunOptions;
//! use smart_windows::{Network, Outcome, Request, update};
//!
//! # let path = "../../tests/fixtures/format1/run".to_owned();
//! let request = Request::new(Store::in_memory(), vec![RunOptions { path, ..Default::default() }]);
//! for expected in [Outcome::Built, Outcome::Unchanged] {
//!     let report = update(Network::alone(2), request.clone(), Default::default())?;
//!     assert_eq!(report.runs[0].outcome, expected);
//! }
//! # Ok::<(), smart_core::Error>(())
//! ```

mod assemble;
mod bounds;
mod finished;
mod gather;
mod innermost;
mod loss;
mod manifest_writer;
mod marks;
mod network;
mod one_run;
mod parts;
mod pass;
mod plan;
mod report;
mod request;
mod roll_up;
mod router;
mod rows;
mod run;
mod samples;
mod scan;
mod schedule;
mod shard;
mod slice;
mod spill;
mod stats;
mod stealing;
mod target;
mod time_shards;
mod update;

pub use finished::finished;
pub use network::Network;
pub use report::{Outcome, Report, RunReport};
pub use request::{Progress, Request, UpdateOptions, UpdatePolicy};
pub use roll_up::{roll_up, sampled_times};
pub use slice::{Sliced, Slicing, slice, slice_to_aggregate};
pub use update::update;
