//! Adding the network to a job's history: the roll-ups, and for some models the single ports.

use std::sync::Arc;

use smart_core::{Error, STATS};
use smart_dataset::tables::aggregates;
use smart_dataset::{Counter, Store};
use smart_forecast::{Machine, RollUps};
use xxhash_rust::xxh3::xxh3_64;

use super::job::LoadedJob;
use super::ports::{Cache, Ports, StoredWindows};
use super::regions::JobRegions;
use super::scaler::Scaler;
use crate::settings::Settings;

/// By position, a job's roll-ups as they are stored. A counter that its run lacks is missing.
pub(crate) fn read_roll_ups(
    store: &Store,
    job: &LoadedJob<'_>,
    counters: &[Counter],
) -> Result<Vec<RollUps>, Error> {
    let mut all = vec![RollUps::missing(counters.len()); job.past().len()];
    let names = job.run.counter_names();
    let sampled = counters.iter().cloned().enumerate().filter(|(_, c)| names.contains(&&*c.name));
    let (places, sampled): (Vec<usize>, Vec<Counter>) = sampled.unzip();
    for part in &job.entry.parts {
        aggregates::read(store, &part.aggregates, &sampled, |iteration, class, values| {
            let Some(position) = job.position(iteration) else { return };
            let of_class = all[position].of_class_mut(class);
            for (place, statistics) in places.iter().zip(values.chunks(STATS.len())) {
                of_class[place * STATS.len()..][..STATS.len()].copy_from_slice(statistics);
            }
        })?;
    }
    Ok(all)
}

/// How a job comes by its regions.
#[derive(Clone, Copy)]
pub(crate) struct RegionSource<'a> {
    /// The regions of the simulations that the model was trained on.
    pub(crate) known: &'a [JobRegions],
    /// On any other, they are fitted to the windows before this position.
    pub(crate) until: usize,
}

/// Reads the network as one model sees it. Its jobs share one memory budget.
pub(crate) struct NetworkReader<'a> {
    store: &'a Store,
    scaler: Scaler,
    settings: &'a Settings,
    cache: Arc<Cache>,
}

impl<'a> NetworkReader<'a> {
    pub(crate) fn new(store: &'a Store, scaler: Scaler, settings: &'a Settings) -> Self {
        Self { store, scaler, settings, cache: Cache::shared(settings.train.memory_mb) }
    }

    /// Reads a job's roll-ups, and adds the network to it.
    pub(crate) fn read_into(
        &self,
        job: &mut LoadedJob<'_>,
        source: Option<RegionSource<'_>>,
    ) -> Result<(), Error> {
        let roll_ups = read_roll_ups(self.store, job, &self.scaler.counters)?;
        self.add_to(job, roll_ups, source).map(drop)
    }

    /// Adds the network to a job, whose stored `roll_ups` have been read. Returns its regions.
    pub(crate) fn add_to(
        &self,
        job: &mut LoadedJob<'_>,
        roll_ups: Vec<RollUps>,
        source: Option<RegionSource<'_>>,
    ) -> Result<Option<JobRegions>, Error> {
        let scale = self.scaler.for_run(job.run);
        for stored in roll_ups {
            job.history.push_roll_ups(scale.standardised(stored));
        }
        if !self.settings.model.kind.needs_ports() {
            return Ok(None);
        }

        let ports = Ports::read(self.store, job)?;
        let regions = source.map(|source| self.regions(job, &ports, source)).transpose()?;
        let region_of_port = regions.as_ref().map(|found| found.regions.of_port.clone());
        let graph = ports.graph();
        let of_rank = ports.of_rank.clone();
        let windows = StoredWindows {
            store: self.store.clone(),
            parts: job.entry.parts.clone(),
            ports,
            scale,
            cache: Arc::clone(&self.cache),
            scaler_hash: xxh3_64(&serde_json::to_vec(&self.scaler).expect("it is plain")),
        };
        job.history.set_machine(Machine::new(graph, of_rank, region_of_port, Box::new(windows)));
        Ok(regions)
    }

    fn regions(
        &self,
        job: &LoadedJob<'_>,
        ports: &Ports,
        source: RegionSource<'_>,
    ) -> Result<JobRegions, Error> {
        // Runs that start alike may have gone on differently.
        let alike = source.known.iter().filter(|known| known.are_of(job, ports));
        if let Some(known) = alike.min_by_key(|known| known.run != job.run.name) {
            return Ok(known.clone());
        }
        let counters = &self.scaler.counters;
        JobRegions::fit(self.store, job, ports, counters, source.until, self.settings.aggregate.p)
    }
}
