//! The files in a model's folder.

pub(crate) mod card;
pub(crate) mod checkpoint;
pub(crate) mod errors;
pub(crate) mod latest;
pub(crate) mod metrics;
pub(crate) mod model;
pub(crate) mod occupied;
pub(crate) mod results;
pub(crate) mod tuned;
pub(crate) mod verify;

/// The version of the stored format that this program writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 3;
