//! `groups` and `routers`: each window feature's mean over the ports of an area of the machine.

use super::columns::Columns;
use super::features::Features;
pub use crate::manifest::{GROUPS, ROUTERS};
use smart_core::{Error, JobId};

use crate::{Counter, Store};

/// Rows of either table, column by column.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The window's iteration.
    pub iteration: Vec<u32>,
    /// The group: routers that local links join.
    pub group: Vec<u32>,
    /// The router; none in [`GROUPS`].
    pub router: Option<Vec<u32>>,
    /// How many of its ports sampling covers in that window.
    pub ports: Vec<u32>,
    /// The means over those ports.
    pub features: Features,
}

/// The content of one file, which is to be stored at `path`.
pub fn encode(
    store: &Store,
    path: &str,
    (run, job): (&str, JobId),
    counters: &[Counter],
    batch: Batch,
) -> Result<Vec<u8>, Error> {
    let mut keys = Columns::of_run(run, batch.iteration.len())
        .ids("job", batch.iteration.iter().map(|_| job.0))
        .ids("iteration", batch.iteration.into_iter())
        .ids("group", batch.group.into_iter());
    if let Some(routers) = batch.router {
        keys = keys.ids("router", routers.into_iter());
    }
    let keys = keys.ids("ports", batch.ports.into_iter());
    batch.features.append_to(keys, counters).bytes([], store, path)
}
