//! The regions of a job's machine, fitted to its early windows.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use smart_aggregate::{RegionFit, Regions, port_paths};
use smart_core::{Error, Link, STATS};
use smart_dataset::tables::windows;
use smart_dataset::{Counter, Part, Store};

use super::job::LoadedJob;
use super::ports::Ports;

/// At most so many parts are read, spread over the windows.
const MAX_PARTS: usize = 32;

/// One job's regions, as a model stores them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct JobRegions {
    pub(super) run: String,
    signature: String,
    #[serde(flatten)]
    pub(crate) regions: Regions,
}

impl JobRegions {
    /// Fits them to the windows before position `until`, with the weight `p` of gain against loss.
    pub(crate) fn fit(
        store: &Store,
        job: &LoadedJob<'_>,
        ports: &Ports,
        counters: &[Counter],
        until: usize,
        p: f64,
    ) -> Result<Self, Error> {
        let mut paths = Vec::new();
        for (path, class) in
            port_paths(&ports.links, &job.run.names).into_iter().zip(&ports.classes)
        {
            let above = ["machine", class.name()].map(str::to_owned);
            paths.push(above.into_iter().chain(path).collect());
        }
        let mut fit = RegionFit::new(&paths, counters.len());

        // Iteration 0 holds the start-up.
        let seen = job.past().until(until).iterations().iter().skip(1);
        let seen: BTreeSet<u32> = seen.map(|iteration| iteration.number()).collect();
        let is_early = |part: &&Part| seen.last().is_some_and(|last| part.first <= *last);
        let parts: Vec<&Part> = job.entry.parts.iter().filter(is_early).collect();
        for part in parts.iter().step_by(parts.len().div_ceil(MAX_PARTS).max(1)) {
            for (iteration, window) in means(store, part, &ports.links, counters)? {
                if seen.contains(&iteration) {
                    fit.observe(&window);
                }
            }
        }

        let regions = fit.regions(p);
        let run = job.run.name.clone();
        log::info!("run {run}: {} ports make {} regions", ports.links.len(), regions.names.len());
        Ok(Self { run, signature: job.signature(), regions })
    }

    /// Whether they were fitted to this very simulation.
    pub(crate) fn are_of(&self, job: &LoadedJob<'_>, ports: &Ports) -> bool {
        self.signature == job.signature() && self.regions.of_port.len() == ports.links.len()
    }

    pub(crate) fn is_valid(&self) -> bool {
        let used = BTreeSet::from_iter(self.regions.of_port.iter().copied());
        used.into_iter().eq(0..self.regions.names.len())
    }
}

/// By iteration, the counters' means as `[port][counter]`.
fn means(
    store: &Store,
    part: &Part,
    links: &[Link],
    counters: &[Counter],
) -> Result<BTreeMap<u32, Vec<f32>>, Error> {
    let mut all: BTreeMap<u32, Vec<f32>> = BTreeMap::new();
    windows::read(store, &part.windows, counters, |iteration, router, port, row| {
        let Some(port) = Link::find(links, router, port) else { return false };
        let window =
            all.entry(iteration).or_insert_with(|| vec![0.0; links.len() * counters.len()]);
        let means = row.iter().step_by(STATS.len());
        window[port * counters.len()..].iter_mut().zip(means).for_each(|(to, mean)| *to = *mean);
        true
    })?;
    Ok(all)
}
