//! What the stages share: ids, table schemas, manifests and the object store.
//!
//! A dataset is a set of immutable Parquet parts and numbered manifests that name them. Writers
//! put their parts first and [`commit`] last, so a reader sees one whole version or none.
//!
//! ```
//! use smart_dataset::tables::iterations;
//! use smart_dataset::{Dataset, Store};
//!
//! # let folder = "../../tests/fixtures/format1/dataset";
//! let dataset = Dataset::open(&Store::open(folder)?)?;
//! let job = &dataset.manifest.runs[0].jobs[0];
//! let marks = iterations::read(&dataset.store, &job.files)?;
//! assert_eq!(marks.len(), job.ranks * job.iterations);
//! # Ok::<(), smart_dataset::Error>(())
//! ```

mod backends;
mod error;
mod ids;
mod json;
mod location;
mod manifest;
mod store;
pub mod tables;
mod topology;
pub mod traffic;
mod versions;

pub use backends::choose_tls_provider;
pub use error::{Error, ErrorKind, optional};
pub use ids::{JobId, NANOS_PER_MILLI, Nanos, Rank, RouterId, TerminalId};
pub use location::Location;
pub use manifest::{
    Block, Clock, Counter, FORMAT_VERSION, InputRecord, JobEntry, Manifest, Part, Quantity,
    RunEntry, Sampling,
};
pub use store::{Object, Store};
pub use topology::{Link, LinkKind};
pub use versions::{Dataset, Draft, Pruned, commit, lost_runs, prune};
