//! One counter of every port, through a job's iterations.

use std::ops::Range;

use smart_core::statistics::mean;
use smart_core::{Error, Link, LinkKind, LinkTotal, Names, RouterId, STATS, TerminalId};
use smart_dataset::Counter;
use smart_dataset::tables::windows;

use crate::run::{Series, StoredRun};

/// Beyond so many values of a counter, neighbouring iterations are pooled.
const MAX_VALUES: usize = 8 << 20;

/// The spans of a job's iterations that are correlated: single ones, unless they are too many.
pub(crate) struct Bins(Vec<Range<usize>>);

/// `[port][bin]`.
pub(crate) type PortSeries = Vec<Vec<f32>>;

impl Bins {
    /// Iteration 0 holds the start-up, and is in none.
    pub(crate) fn of(job: &Series, ports: usize) -> Self {
        let positions = usize::from(job.numbers[0] == 0)..job.numbers.len();
        let width = (positions.len() * ports).div_ceil(MAX_VALUES).max(1);
        let end = positions.end;
        Self(positions.step_by(width).map(|start| start..end.min(start + width)).collect())
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// The mean of each, from a value for each of the job's positions.
    pub(crate) fn pool(&self, value: impl Fn(usize) -> f64) -> Vec<f64> {
        self.0.iter().map(|bin| mean(bin.clone().map(&value))).collect()
    }

    /// Reads each counter's window means, and drops the bins that sampling does not reach.
    pub(crate) fn read(
        &mut self,
        run: &StoredRun,
        job: &Series,
        counters: &[Counter],
    ) -> Result<Vec<PortSeries>, Error> {
        let zeros = vec![vec![0.0; self.len()]; run.links.len()];
        let mut counts = zeros.clone();
        let mut sums = vec![zeros; counters.len()];
        let files = Vec::from_iter(job.entry.parts.iter().flat_map(|part| &part.windows).cloned());
        windows::read(&run.store, &files, counters, |iteration, router, port, features| {
            let place = job.position(iteration).zip(Link::find(&run.links, router, port));
            let Some((position, port)) = place else { return false };
            let bin = self.0.partition_point(|bin| bin.end <= position);
            if self.0.get(bin).is_some_and(|bin| bin.contains(&position)) && !features[0].is_nan() {
                counts[port][bin] += 1.0;
                for (sums, mean) in sums.iter_mut().zip(features.iter().step_by(STATS.len())) {
                    sums[port][bin] += mean;
                }
            }
            true
        })?;

        let is_sampled = |&bin: &usize| counts.iter().any(|of_port| of_port[bin] > 0.0);
        let sampled = Vec::from_iter((0..self.len()).filter(is_sampled));
        self.0 = sampled.iter().map(|&bin| self.0[bin].clone()).collect();
        for (sums, counts) in sums.iter_mut().flat_map(|ports| ports.iter_mut().zip(&counts)) {
            // A port's own mean stands in where it alone has no sample.
            let usual = sums.iter().sum::<f32>() / counts.iter().sum::<f32>().max(1.0);
            let value =
                |&bin: &usize| if counts[bin] > 0.0 { sums[bin] / counts[bin] } else { usual };
            *sums = sampled.iter().map(value).collect();
        }
        Ok(sums)
    }
}

/// As in `router 34 → 32, local`.
pub(crate) fn link_name(link: &Link, names: &Names) -> String {
    let (router, kind) = (names.router(link.router), link.kind.name());
    match (link.peer, link.terminal) {
        (Some((peer, _)), _) => format!("router {router} → {}, {kind}", names.router(peer)),
        (None, Some(terminal)) => {
            format!("router {router} → terminal {}", names.terminal(terminal))
        }
        (None, None) => {
            format!("router {router}, port {}, {kind}", names.port(link.router, link.port))
        }
    }
}

/// The links of the link statistics, each with the share of the run for which its buffers were full.
pub(crate) fn stalled_links(run: &StoredRun) -> Vec<(Link, f64)> {
    let mut links = Vec::new();
    for &LinkTotal { router, kind, target, stalled_ns, .. } in &run.totals {
        let terminal = (kind == LinkKind::Terminal).then_some(TerminalId(target));
        let peer = terminal.is_none().then_some((RouterId(target), 0));
        links.push((Link { router, port: 0, kind, peer, terminal }, stalled_ns / run.end_ns()));
    }
    links
}
