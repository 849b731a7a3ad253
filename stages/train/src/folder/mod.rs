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

/// Whether a format's networks have an earlier design and training, and other defaults.
pub(crate) fn has_earlier_networks(format: u32) -> bool {
    format < 3
}
