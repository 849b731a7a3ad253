//! One pattern of a description.

use serde::Serialize;

use crate::shape::Shape;
use crate::{Groups, Heat, Kind};

/// A pattern in the traffic.
#[derive(Clone, Debug, Serialize)]
pub struct Found {
    /// Which of the library's.
    pub kind: Kind,
    /// Over all its edges.
    pub bytes: f64,
    /// Its grid, from the slowest-varying axis.
    pub dims: Option<Vec<u32>>,
    /// By axis, whether it wraps around.
    pub periodic: Option<Vec<bool>>,
    /// Its root or starting corner: a world rank, in the first group.
    pub root: Option<u32>,
    /// Whether a stencil also reaches the neighbours across edges and corners.
    pub diagonals: bool,
    /// A shift's distance.
    pub offset: Option<i32>,
    /// The sub-communicators that repeat it, if they are regular.
    pub groups: Option<Groups>,
    /// The ranks of a recorded communicator that is not.
    pub members: Option<Vec<u32>>,
    /// By strand, such as an axis, the least, the usual and the most bytes of an edge.
    pub volumes: Vec<[f64; 3]>,
    /// The standard deviation of its edges' bytes, over their mean.
    pub spread: f64,
    /// In words.
    pub text: String,
    /// Where its bytes go.
    #[serde(skip)]
    pub heat: Heat,
}

impl Found {
    pub(crate) fn of(shape: &Shape, ranks: u32) -> Self {
        Self {
            kind: shape.kind,
            bytes: 0.0,
            dims: Some(shape.dims.clone()).filter(|dims| !dims.is_empty()),
            periodic: Some(shape.shown_periodic()).filter(|axes| !axes.is_empty()),
            root: shape.root.map(|root| shape.groups.rank(0, root)),
            diagonals: shape.diagonals,
            offset: shape.offset,
            groups: Some(shape.groups),
            members: None,
            volumes: Vec::new(),
            spread: 0.0,
            text: shape.text(),
            heat: Heat::new(ranks),
        }
    }
}
