//! One window's roll-up, from samples that are at hand.

use std::ops::Range;

use smart_core::iterations::Window;
use smart_core::{Link, LinkClass, Nanos, RouterId, STATS, TerminalId};
use smart_ingest::{SampleBatch, Samples, Topology};

use crate::router::{REACH, Router, unsampled_among};
use crate::stats::Stats;

/// The times of the samples that a window may rest on.
pub fn sampled_times(window: Range<Nanos>, interval_ns: Nanos) -> Range<Nanos> {
    window.start.min(window.end - REACH * interval_ns).max(0.0)..window.end
}

/// A window's row of the `aggregates` table for each class, as `[class][counter][statistic]`, and
/// NaN where sampling does not reach. `batches` are in file order, and `terminals` is sorted.
pub fn roll_up<'a>(
    window: Range<Nanos>,
    batches: impl Iterator<Item = &'a SampleBatch>,
    terminals: &[TerminalId],
    samples: &Samples,
    topology: &Topology,
    unsampled: &[Link],
) -> Vec<f32> {
    let counters = samples.counters.len();
    let ids = || (0..topology.routers()).map(RouterId);
    let mut routers: Vec<Router> =
        ids().map(|id| Router::new(topology.ports(id).len(), None)).collect();
    for batch in batches {
        for (span, values) in batch.iter(counters) {
            routers[span.router.index()].add(0, span, values, samples);
        }
    }
    let until = routers.iter().map(|router| router.newest).fold(0.0, f64::max);

    let window = Window { iteration: 0, start: window.start, end: window.end };
    let mut classes = LinkClass::ALL.map(|_| (vec![0.0; counters * STATS.len()], 0.0));
    let (mut stats, mut counts) = (Stats::default(), Vec::new());
    for (router, links) in routers.iter().zip(ids().map(|id| topology.ports(id))) {
        if links.is_empty() {
            continue;
        }
        router.summarise(&window, until, samples, &mut stats, &mut counts);
        stats.blank_ports(unsampled_among(links, unsampled), links.len());
        let by_statistic: Vec<&[f32]> = stats.values.chunks(links.len() * counters).collect();
        for (port, link) in links.iter().enumerate() {
            if by_statistic[0][port * counters].is_nan() {
                continue;
            }
            let has_rank = link.terminal.is_some_and(|id| terminals.binary_search(&id).is_ok());
            let (sums, ports) = &mut classes[LinkClass::of(link.kind, has_rank) as usize];
            *ports += 1.0;
            for (counter, sums) in sums.chunks_mut(STATS.len()).enumerate() {
                for (sum, values) in sums.iter_mut().zip(&by_statistic) {
                    *sum += f64::from(values[port * counters + counter]);
                }
            }
        }
    }
    classes
        .iter()
        .flat_map(|(sums, ports)| sums.iter().map(move |sum: &f64| (sum / ports) as f32))
        .collect()
}
