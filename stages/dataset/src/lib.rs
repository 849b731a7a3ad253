//! What the stages store: table schemas, manifests and the object store.
//!
//! A dataset is a set of immutable Parquet parts and numbered manifests that name them. Writers
//! put their parts first and [`commit`] last, so a reader sees one whole version or none. Models are
//! committed in the same way, through a [`Claim`]. Whatever is read is checked against its checksum.
//!
//! ```
//! use smart_dataset::tables::iterations;
//! use smart_dataset::{Dataset, Store};
//!
//! # let folder = "../../tests/fixtures/format1/dataset";
//! let dataset = Dataset::open(&Store::open(folder)?)?;
//! let job = &dataset.manifest.runs[0].jobs[0];
//! let stored = iterations::read(&dataset.store, job)?;
//! assert_eq!(stored.iter().count(), job.iterations);
//! # Ok::<(), smart_core::Error>(())
//! ```

mod backends;
mod certificates;
mod checksum;
mod contents;
mod damage;
mod draft;
mod error;
mod guard;
mod json;
mod ledger;
mod location;
mod manifest;
mod outputs;
pub mod ownership;
mod prune;
mod results;
mod s3;
mod shared;
mod store;
pub mod tables;
mod upload;
mod verified;
mod versions;
mod xml;

pub use checksum::{Sealed, seal};
pub use damage::{drop_damaged_versions, is_sound, lost_runs, verify_dataset};
pub use draft::Draft;
pub use error::{no_dataset, optional};
pub use guard::guarded;
pub use location::Location;
pub use manifest::{
    Block, Clock, Counter, FORMAT_VERSION, InputRecord, JobEntry, Manifest, Part, Quantity,
    RunEntry, Sampling,
};
pub use outputs::{Foreign, Outputs};
pub use prune::{Pruned, prune};
pub use results::Claim;
pub use s3::check_key;
pub use store::{Object, Store};
pub use upload::Upload;
pub use verified::{Damage, Verified};
pub use versions::{Additions, Dataset, commit, forget_version};
