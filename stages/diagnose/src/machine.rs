//! The machine by groups: who runs where, and which links are hot.

use std::collections::BTreeMap;

use smart_aggregate::{Scale, port_groups};
use smart_core::statistics::mean;
use smart_core::{Error, Link, LinkKind};

use crate::ports::{Bins, link_name};
use crate::run::{Series, StoredRun};

const HOT_LINKS: usize = 6;
/// More groups than this make no picture.
const MAX_GROUPS: usize = 160;

/// The machine while one job ran.
pub struct MachineMap {
    /// What that job is called.
    pub job: String,
    /// `[from][to]`, the highest mean of a link between two groups, or within one. None where there
    /// is no link.
    pub cells: Vec<Vec<Option<f64>>>,
    /// What the cells are in.
    pub unit: String,
    /// By group, its terminals.
    pub terminals: Vec<usize>,
    /// The jobs.
    pub tenants: Vec<Tenant>,
    /// The links with the highest means, in order.
    pub hot: Vec<HotLink>,
}

/// A job's placement.
pub struct Tenant {
    /// What it is called.
    pub name: String,
    /// By group, the terminals that it has there.
    pub terminals: Vec<usize>,
}

/// One link.
pub struct HotLink {
    /// As in `router 34 → 32, local`.
    pub name: String,
    /// The groups of its two ends.
    pub groups: [usize; 2],
    /// Its mean.
    pub value: f64,
}

impl MachineMap {
    /// None for a run without samples, or of too many groups.
    pub fn of(run: &StoredRun, job: &Series) -> Result<Option<Self>, Error> {
        let Some(sampling) = &run.entry.sampling else { return Ok(None) };
        let groups = port_groups(&run.links);
        let count = groups.iter().max().map_or(0, |last| last + 1);
        if count > MAX_GROUPS {
            return Ok(None);
        }
        let (counter, Scale { unit, per_value }) = Scale::of_congestion(sampling);
        let mut bins = Bins::of(job, run.links.len());
        let ports = bins.read(run, job, std::slice::from_ref(counter))?.remove(0);
        if bins.len() == 0 {
            return Ok(None);
        }

        let mut cells = vec![vec![None::<f64>; count]; count];
        let mut hot = Vec::new();
        for ((link, &from), series) in run.links.iter().zip(&groups).zip(&ports) {
            let peer = link.peer.and_then(|(router, port)| Link::find(&run.links, router, port));
            if peer.is_none() && link.kind == LinkKind::Global {
                continue;
            }
            let to = peer.map_or(from, |peer| groups[peer]);
            let value = per_value * mean(series.iter().map(|value| value.abs().into()));
            cells[from][to] = Some(value.max(cells[from][to].unwrap_or(0.0)));
            hot.push(HotLink {
                name: link_name(link, &run.entry.names),
                groups: [from, to],
                value,
            });
        }
        hot.retain(|link| link.value > 0.0);
        hot.sort_by(|a, b| b.value.total_cmp(&a.value));
        hot.truncate(HOT_LINKS);

        let ports = run.links.iter().zip(&groups);
        let group_of =
            BTreeMap::from_iter(ports.filter_map(|(link, &at)| Some((link.terminal?, at))));
        let tally = |groups: &mut dyn Iterator<Item = &usize>| {
            let mut counts = vec![0; count];
            groups.for_each(|&group| counts[group] += 1);
            counts
        };
        let mut tenants = Vec::new();
        for allocation in run.allocations() {
            let mut terminals = allocation.terminals.to_vec();
            terminals.sort_unstable();
            terminals.dedup();
            tenants.push(Tenant {
                name: allocation.job.name(allocation.workload),
                terminals: tally(&mut terminals.iter().filter_map(|at| group_of.get(at))),
            });
        }
        let job = job.entry.job.name(job.entry.workload.as_deref());
        Ok(Some(Self { job, cells, unit, terminals: tally(&mut group_of.values()), tenants, hot }))
    }
}
