//! The regions of a job's machine: fitted to its early windows, or known from training.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smart_aggregate::{RegionFit, Regions, port_paths};
use smart_dataset::tables::{STATS, windows};
use smart_dataset::{Counter, Link, Store};

use crate::Error;
use crate::ports::Machine;
use crate::series::Series;

/// At most so many parts are read, spread over the windows.
const MAX_PARTS: usize = 32;
/// The iterations by which a simulation is known again, under any name and at any length.
const SIGNED_ITERATIONS: usize = 4;

/// One job's regions, as a model stores them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct JobRegions {
    pub(crate) run: String,
    signature: String,
    #[serde(flatten)]
    pub(crate) regions: Regions,
}

impl JobRegions {
    pub(crate) fn is_whole(&self) -> bool {
        let used = std::collections::BTreeSet::from_iter(self.regions.of_port.iter().copied());
        used.into_iter().eq(0..self.regions.names.len())
    }
}

/// How a job comes by its regions.
pub(crate) struct RegionSource<'a> {
    pub(crate) known: &'a [JobRegions],
    pub(crate) p: f64,
    /// The position before which windows may be seen.
    pub(crate) until: usize,
}

impl RegionSource<'_> {
    pub(crate) fn regions(
        &self,
        store: &Store,
        (series, machine): (&Series<'_>, &Machine),
        counters: &[Counter],
    ) -> Result<JobRegions, Error> {
        let early = (0..SIGNED_ITERATIONS.min(series.len())).map(|at| series.durations(at));
        let signature = crate::provenance::digest(&(&series.terminals, Vec::from_iter(early)));
        let ports = machine.links.len();
        let is_same =
            |own: &&JobRegions| (&own.signature, own.regions.of_port.len()) == (&signature, ports);
        if let Some(known) = self.known.iter().find(is_same) {
            return Ok(known.clone());
        }
        let paths = port_paths(&machine.links).into_iter().zip(&machine.classes);
        let paths = paths.map(|(path, class)| {
            ["machine", class.name()].map(str::to_owned).into_iter().chain(path).collect()
        });
        let mut fit = RegionFit::new(&paths.collect::<Vec<_>>(), counters.len());
        // Iteration 0 holds the start-up.
        let seen = series.iterations.get(1..self.until).unwrap_or_default();
        let is_seen = |iteration: &u32| seen.binary_search(iteration).is_ok();
        let parts = series.job.parts.iter();
        let parts = Vec::from_iter(
            parts.filter(|part| seen.last().is_some_and(|last| part.first <= *last)),
        );
        for part in parts.iter().step_by(parts.len().div_ceil(MAX_PARTS).max(1)) {
            let mut all: BTreeMap<u32, Vec<f32>> = BTreeMap::new();
            windows::read(store, &part.windows, counters, |iteration, router, port, row| {
                let Some(port) = Link::find(&machine.links, router, port) else { return false };
                let window =
                    all.entry(iteration).or_insert_with(|| vec![0.0; ports * counters.len()]);
                let means = row.iter().step_by(STATS.len());
                window[port * counters.len()..]
                    .iter_mut()
                    .zip(means)
                    .for_each(|(to, mean)| *to = *mean);
                true
            })?;
            all.iter().filter(|(at, _)| is_seen(at)).for_each(|(_, window)| fit.observe(window));
        }
        let regions = fit.regions(self.p);
        let (run, count) = (series.run.name.clone(), regions.names.len());
        log::info!("run {run}: {ports} ports make {count} regions");
        Ok(JobRegions { run, signature, regions })
    }
}
