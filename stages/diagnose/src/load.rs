//! What each class of links carried while a job ran.

use std::collections::BTreeSet;

use serde::Serialize;
use smart_core::statistics::mean;
use smart_core::{Error, LinkClass, LinkTotal, NANOS_PER_MILLI, STATS};
use smart_dataset::tables::aggregates;

use crate::run::{Series, StoredRun};

pub(crate) const TRAFFIC: &str = "traffic_bytes";
pub(crate) const STALLS: &str = "stalled_chunks";
pub(crate) const BUSY: &str = "busy_ns";

/// The mean port of a class, over a job's time. What the run did not sample is none.
#[derive(Clone, Debug, Serialize)]
pub struct ClassLoad {
    /// As in the `aggregates` table.
    pub class: &'static str,
    /// Whether it is of the whole run, as the link statistics are, and not of the job's time alone.
    pub is_of_whole_run: bool,
    /// What it sent, which is also in GB/s.
    pub bytes_per_ns: Option<f64>,
    /// A port's traffic as a share of its bandwidth.
    pub utilisation: Option<f64>,
    /// The chunks that found its buffers full.
    pub stalls_per_ms: Option<f64>,
    /// The share of the time that they were full.
    pub stalled_share: Option<f64>,
    /// Its traffic over that in the first run.
    pub traffic_ratio: Option<f64>,
    /// Likewise its stalled chunks, or else its stalled time.
    pub stall_ratio: Option<f64>,
}

impl ClassLoad {
    pub(crate) fn set_against(&mut self, first: &Self) {
        let ratio =
            |of: fn(&Self) -> Option<f64>| Some(of(self)? / of(first).filter(|&base| base > 0.0)?);
        let traffic_ratio = ratio(|load| load.bytes_per_ns);
        self.stall_ratio = ratio(|load| load.stalls_per_ms).or(ratio(|load| load.stalled_share));
        self.traffic_ratio = traffic_ratio;
    }
}

/// The loads of the classes that have ports and samples.
pub(crate) fn loads(run: &StoredRun, job: &Series) -> Result<Vec<ClassLoad>, Error> {
    let Some(sampling) = &run.entry.sampling else { return Ok(over_whole_run(run, job)) };
    let mut counters = sampling.counters.clone();
    counters.retain(|counter| [TRAFFIC, STALLS, BUSY].contains(&counter.name.as_str()));
    if counters.is_empty() {
        return Ok(Vec::new());
    }

    // A long window counts for more than a short one.
    let mut weights = [0.0; LinkClass::ALL.len()];
    let mut sums = LinkClass::ALL.map(|_| vec![0.0; counters.len()]);
    let files = Vec::from_iter(job.entry.parts.iter().flat_map(|part| &part.aggregates).cloned());
    aggregates::read(&run.store, &files, &counters, |iteration, class, features| {
        let Some(at) = job.position(iteration).filter(|_| !features[0].is_nan()) else { return };
        let weight = job.durations_ns[at];
        weights[class as usize] += weight;
        for (sum, &mean) in
            sums[class as usize].iter_mut().zip(features.iter().step_by(STATS.len()))
        {
            *sum += weight * f64::from(mean);
        }
    })?;

    let load = |class: LinkClass| {
        let per_ns = |name: &str| {
            let at = counters.iter().position(|counter| counter.name == name)?;
            Some(sums[class as usize][at] / weights[class as usize] / sampling.interval_ns)
        };
        let bandwidth = sampling.bandwidths.map(|by_kind| by_kind[class.kind() as usize]);
        ClassLoad {
            class: class.name(),
            is_of_whole_run: false,
            bytes_per_ns: per_ns(TRAFFIC),
            utilisation: per_ns(TRAFFIC).zip(bandwidth).map(|(sent, most)| sent / most),
            stalls_per_ms: per_ns(STALLS).map(|stalls| stalls * NANOS_PER_MILLI),
            stalled_share: per_ns(BUSY),
            traffic_ratio: None,
            stall_ratio: None,
        }
    };
    Ok(LinkClass::ALL
        .into_iter()
        .filter(|&class| weights[class as usize] > 0.0)
        .map(load)
        .collect())
}

/// The loads by the link statistics, which know only the whole run.
fn over_whole_run(run: &StoredRun, job: &Series) -> Vec<ClassLoad> {
    let own = BTreeSet::from_iter(job.terminals.iter().map(|terminal| terminal.0));
    let mut loads = Vec::new();
    for class in LinkClass::ALL {
        let is_in = |it: &&LinkTotal| LinkClass::of(it.kind, own.contains(&it.target)) == class;
        // Only the job's own terminals are known to be idle once it has ended.
        let is_of_whole_run = class != LinkClass::JobTerminals;
        let time_ns = if is_of_whole_run { run.end_ns() } else { job.end_ns() };
        let per_ns =
            |of: fn(&LinkTotal) -> f64| mean(run.totals.iter().filter(is_in).map(of)) / time_ns;
        let bytes_per_ns = per_ns(|link| link.bytes);
        if bytes_per_ns.is_finite() {
            loads.push(ClassLoad {
                class: class.name(),
                is_of_whole_run,
                bytes_per_ns: Some(bytes_per_ns),
                utilisation: run.setup.bandwidth(class.kind()).map(|most| bytes_per_ns / most),
                stalls_per_ms: Some(per_ns(|link| link.stalls) * NANOS_PER_MILLI),
                stalled_share: Some(per_ns(|link| link.stalled_ns)),
                traffic_ratio: None,
                stall_ratio: None,
            });
        }
    }
    loads
}
