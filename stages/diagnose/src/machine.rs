//! The machine by groups: who runs where, and which links are hot.

use std::collections::BTreeMap;

use smart_aggregate::{Scale, port_groups};
use smart_core::statistics::mean;
use smart_core::{Error, Link, LinkKind};

use crate::explanation::SuspectLink;
use crate::ports::{Bins, link_name, stalled_links};
use crate::run::{Series, StoredRun, label};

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
    /// The highest of the cells.
    pub highest: f64,
    /// The links that get a number, in order.
    pub hot: Vec<HotLink>,
    /// Whether those are a job's suspects, and not the links with the highest means.
    pub are_suspects: bool,
}

/// A job's placement.
pub struct Tenant {
    /// What it is called.
    pub name: String,
    /// Its workload, or else its number.
    pub label: String,
    /// By group, the terminals that it has there.
    pub terminals: Vec<usize>,
}

/// One link.
#[derive(Clone)]
pub struct HotLink {
    /// Its number in the picture.
    pub number: usize,
    /// As in `router 34 → 32, local`.
    pub name: String,
    /// The groups of its two ends.
    pub groups: [usize; 2],
    /// Its mean.
    pub value: f64,
}

impl MachineMap {
    /// It numbers the `suspects`, or the hottest links if there are none. None for a run with neither
    /// samples nor link statistics, or of too many groups.
    pub fn of(
        run: &StoredRun,
        job: &Series,
        suspects: &[SuspectLink],
    ) -> Result<Option<Self>, Error> {
        let groups = port_groups(&run.links);
        let count = groups.iter().max().map_or(0, |last| last + 1);
        if !(1..=MAX_GROUPS).contains(&count) {
            return Ok(None);
        }
        let (unit, means) = congestion(run, job)?;
        let of_router =
            BTreeMap::from_iter(run.links.iter().map(|link| link.router).zip(groups.clone()));
        let mut cells = vec![vec![None::<f64>; count]; count];
        let mut links = Vec::new();
        for (link, value) in means {
            let far = link
                .peer
                .map(|(router, _)| router)
                .or((link.kind != LinkKind::Global).then_some(link.router));
            let ends =
                of_router.get(&link.router).zip(far.and_then(|router| of_router.get(&router)));
            let Some((&from, &to)) = ends else { continue };
            cells[from][to] = Some(value.max(cells[from][to].unwrap_or(0.0)));
            let name = link_name(&link, &run.entry.names);
            links.push((link, HotLink { name, groups: [from, to], value, number: 0 }));
        }
        if links.is_empty() {
            return Ok(None);
        }
        links.sort_by(|a, b| b.1.value.total_cmp(&a.1.value));
        let highest = links[0].1.value;
        let mut hot = Vec::new();
        for (number, suspect) in (1..).zip(suspects) {
            let found =
                links.iter().find(|it| (it.0.router, it.0.port) == (suspect.router, suspect.port));
            hot.extend(found.map(|(_, link)| HotLink { number, ..link.clone() }));
        }
        let are_suspects = !hot.is_empty();
        if !are_suspects {
            let busy = links.into_iter().take(HOT_LINKS).filter(|it| it.1.value > 0.0);
            hot.extend((1..).zip(busy).map(|(number, (_, link))| HotLink { number, ..link }));
        }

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
                label: label(allocation.job, allocation.workload),
                terminals: tally(&mut terminals.iter().filter_map(|at| group_of.get(at))),
            });
        }
        let job = job.entry.job.name(job.entry.workload.as_deref());
        let terminals = tally(&mut group_of.values());
        Ok(Some(Self { job, cells, unit, highest, terminals, tenants, hot, are_suspects }))
    }
}

/// The unit of congestion, and each link's mean while the job ran, or else over the whole run.
fn congestion(run: &StoredRun, job: &Series) -> Result<(String, Vec<(Link, f64)>), Error> {
    let Some(sampling) = &run.entry.sampling else {
        let percents = stalled_links(run).into_iter().map(|(link, share)| (link, 100.0 * share));
        return Ok(("% of the whole run stalled".to_owned(), percents.collect()));
    };
    let (counter, Scale { unit, per_value }) = Scale::of_congestion(sampling);
    let mut bins = Bins::of(job, run.links.len());
    let ports = bins.read(run, job, std::slice::from_ref(counter))?.remove(0);
    let mut means = Vec::new();
    for (link, series) in run.links.iter().zip(ports).filter(|(_, series)| !series.is_empty()) {
        means.push((*link, per_value * mean(series.iter().map(|value| value.abs().into()))));
    }
    Ok((unit, means))
}
