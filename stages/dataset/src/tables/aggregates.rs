//! `aggregates`: each window feature's mean over the ports of a link class.

use std::collections::BTreeMap;

use smart_core::{Error, JobId, LinkClass, Nanos};

use super::columns;
use super::features::{self, Features};
use super::pages::Values;
use crate::{Counter, Store};

/// Rows of the table, column by column.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The window's iteration.
    pub iteration: Vec<u32>,
    /// The class.
    pub class: Vec<LinkClass>,
    /// How many of its ports sampling covers in that window.
    pub ports: Vec<u32>,
    /// The means over those ports.
    pub features: Features,
}

/// The network beside the newest iterations of a job that is in no dataset.
pub struct Sampled<'a> {
    /// The counters in a roll-up.
    pub counters: &'a [Counter],
    /// The time between two samples of a port.
    pub interval_ns: Nanos,
    /// Bytes per nanosecond of local, global and terminal links.
    pub bandwidths: Option<[f64; 3]>,
    /// By iteration, its roll-up, as `[class][counter][statistic]`.
    pub roll_ups: &'a BTreeMap<u32, Vec<f32>>,
}

/// The content of one file, which is to be stored at `path`.
pub fn encode(
    store: &Store,
    path: &str,
    (run, job): (&str, JobId),
    counters: &[Counter],
    batch: Batch,
) -> Result<Vec<u8>, Error> {
    let names = LinkClass::ALL.map(LinkClass::name);
    let keys = vec![
        ("run", Values::Text(run)),
        ("job", Values::Id(job.0)),
        ("iteration", Values::Ids(&batch.iteration)),
        ("class", Values::Texts(&names, batch.class.iter().map(|&class| class as u16).collect())),
        ("ports", Values::Ids(&batch.ports)),
    ];
    batch.features.encode(store, path, keys, counters)
}

/// Calls `visit` with each row's iteration, class and the features of `counters`.
pub fn read(
    store: &Store,
    paths: &[String],
    counters: &[Counter],
    mut visit: impl FnMut(u32, LinkClass, &[f32]),
) -> Result<(), Error> {
    columns::read(store, paths, |rows| {
        let (iteration, names) = (rows.ids("iteration")?, rows.text("class")?);
        features::for_each_row(rows, counters, |i, values| {
            let name = names.value(i);
            let class = LinkClass::ALL.into_iter().find(|class| class.name() == name);
            visit(
                iteration[i],
                class.ok_or_else(|| rows.damaged(format!("unknown class {name:?}")))?,
                values,
            );
            Ok(())
        })
    })
}
