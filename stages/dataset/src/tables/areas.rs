//! `groups` and `routers`: each window feature's mean over the ports of an area of the machine.

use serde::{Deserialize, Serialize};
use smart_core::Error;

use super::features::Features;
use super::pages::Values;
pub use crate::manifest::{GROUPS, ROUTERS};
use crate::{Counter, Store};

/// Rows of either table, column by column.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    /// The window's job.
    pub job: Vec<u32>,
    /// Its iteration.
    pub iteration: Vec<u32>,
    /// The group: routers that local links join.
    pub group: Vec<u32>,
    /// The router; empty in [`GROUPS`].
    pub router: Vec<u32>,
    /// How many of its ports sampling covers in that window.
    pub ports: Vec<u32>,
    /// The means over those ports.
    pub features: Features,
}

impl Batch {
    /// Adds the rows of another batch with the same counters.
    pub fn append(&mut self, other: Self) {
        self.job.extend(other.job);
        self.iteration.extend(other.iteration);
        self.group.extend(other.group);
        self.router.extend(other.router);
        self.ports.extend(other.ports);
        self.features.0.resize(other.features.0.len(), Vec::new());
        for (column, more) in self.features.0.iter_mut().zip(other.features.0) {
            column.extend(more);
        }
    }
}

/// The content of one file, which is to be stored at `path`.
pub fn encode(
    store: &Store,
    path: &str,
    run: &str,
    counters: &[Counter],
    batch: &Batch,
) -> Result<Vec<u8>, Error> {
    let mut keys = vec![
        ("run", Values::Text(run)),
        ("job", Values::Ids(&batch.job)),
        ("iteration", Values::Ids(&batch.iteration)),
        ("group", Values::Ids(&batch.group)),
    ];
    if !batch.router.is_empty() {
        keys.push(("router", Values::Ids(&batch.router)));
    }
    keys.push(("ports", Values::Ids(&batch.ports)));
    batch.features.encode(store, path, keys, counters)
}
