//! `windows`: statistics of each port's counters over each iteration of a job.

use smart_core::{Error, JobId, RouterId};

use super::columns;
use super::features::{self, Features};
use super::pages::Values;
use crate::{Counter, Store};

/// Rows of the table, column by column.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The window's iteration.
    pub iteration: Vec<u32>,
    /// The port's router.
    pub router: Vec<u32>,
    /// The port's number on it.
    pub port: Vec<u32>,
    /// How many of the port's samples lie in the window.
    pub samples: Vec<u32>,
    /// The statistics.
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
    let keys = vec![
        ("run", Values::Text(run)),
        ("job", Values::Id(job.0)),
        ("iteration", Values::Ids(&batch.iteration)),
        ("router", Values::Ids(&batch.router)),
        ("port", Values::Ids(&batch.port)),
        ("samples", Values::Ids(&batch.samples)),
    ];
    batch.features.encode(store, path, keys, counters)
}

/// Calls `visit` with each row's iteration, router, port and the features of `counters`.
///
/// `visit` says whether it knows the iteration and the port.
pub fn read(
    store: &Store,
    paths: &[String],
    counters: &[Counter],
    mut visit: impl FnMut(u32, RouterId, u32, &[f32]) -> bool,
) -> Result<(), Error> {
    columns::read(store, paths, |rows| {
        let (iteration, router, port) =
            (rows.ids("iteration")?, rows.ids("router")?, rows.ids("port")?);
        features::for_each_row(rows, counters, |i, values| {
            visit(iteration[i], RouterId(router[i]), port[i], values).then_some(()).ok_or_else(
                || {
                    rows.damaged(format!(
                        "iteration {} of router {} port {} is not in the other tables",
                        iteration[i], router[i], port[i]
                    ))
                },
            )
        })
    })
}
