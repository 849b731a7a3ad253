//! What the guide tells the search.

use serde::Serialize;

use crate::Kind;

/// What the guide expects of one kind.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Belief {
    /// The kind.
    pub kind: Kind,
    /// The probability that it is there, whatever else is.
    pub probability: f32,
    /// Its bytes on each edge, if it is.
    pub scale: f64,
}
