//! A simulated network as a micro model: its ports are the resources, and its counters the states.

use smart_core::{Error, Link, LinkKind, NANOS_PER_MILLI, Names, STATS};
use smart_dataset::tables::{iterations, links, windows};
use smart_dataset::{Counter, JobEntry, RunEntry, Store};

use crate::{Axis, Micro};

/// By port, the names of its group, its router and itself. `links` are sorted by router.
pub fn port_paths(links: &[Link], names: &Names) -> Vec<[String; 3]> {
    let path = |(link, group): (&Link, usize)| {
        let (router, port) = (names.router(link.router), names.port(link.router, link.port));
        let router = if names.routers.is_empty() { format!("router{router}") } else { router };
        let port = if names.ports.is_empty() { format!("port{port}") } else { port };
        [format!("group{group}"), router, port]
    };
    links.iter().zip(port_groups(links)).map(path).collect()
}

/// By port, the number of its group: the routers that local links join.
pub fn port_groups(links: &[Link]) -> Vec<usize> {
    let routers: Vec<&[Link]> = links.chunk_by(|a, b| a.router == b.router).collect();
    let mut groups = vec![None; routers.len()];
    let mut count = 0;
    for start in 0..routers.len() {
        let mut pending = Vec::from_iter(groups[start].is_none().then_some(start));
        count += pending.len();
        while let Some(router) = pending.pop() {
            if groups[router].replace(count - 1).is_none() {
                let local = routers[router].iter().filter(|link| link.kind == LinkKind::Local);
                pending.extend(local.filter_map(|link| {
                    routers.binary_search_by_key(&link.peer?.0, |ports| ports[0].router).ok()
                }));
            }
        }
    }
    let of_router =
        |(ports, group): (&&[Link], Option<usize>)| vec![group.unwrap_or(0); ports.len()];
    routers.iter().zip(groups).flat_map(of_router).collect()
}

/// Which part of a dataset to slice.
pub struct PortMicro<'a> {
    /// The run.
    pub run: &'a RunEntry,
    /// The job whose windows give the counters' means.
    pub job: &'a JobEntry,
    /// The counters; none for all.
    pub counters: Option<&'a [String]>,
    /// The start and the end in milliseconds, in place of the job's.
    pub span: [Option<f64>; 2],
    /// How many slices.
    pub slices: usize,
    /// The memory that may be used.
    pub limit_bytes: usize,
}

impl PortMicro<'_> {
    /// Spreads each window's mean over its time, and scales each counter to a total of 1.
    pub fn read(&self, store: &Store) -> Result<Micro, Error> {
        let mut micro = self.read_unscaled(store)?;
        let totals = micro.totals();
        for (value, total) in micro.values.iter_mut().zip(totals.iter().cycle()) {
            *value /= total.max(f64::MIN_POSITIVE);
        }
        Ok(micro)
    }

    /// A cell is a counter's mean sample, times the slice's length.
    pub(crate) fn read_unscaled(&self, store: &Store) -> Result<Micro, Error> {
        let counters = self.counters()?;
        let links = links::read(store, self.run.links.as_deref().unwrap_or("manifest.json"))?;
        // By iteration, the window's start and end.
        let mut bounds = Vec::new();
        for stored in iterations::read(store, self.job)?.iter() {
            let [start, end] = [stored.start_ns(), stored.end_ns()].map(|ns| ns / NANOS_PER_MILLI);
            bounds.push((stored.number(), start, end));
        }
        let start = self.span[0].unwrap_or(bounds.first().map_or(0.0, |bound| bound.1));
        let end = self.span[1].unwrap_or(bounds.last().map_or(0.0, |bound| bound.2));
        if end <= start {
            return Err(Error::bad_input(format!("no time lies between {start} and {end} ms")));
        }
        let axis = Axis { start, end, slices: self.slices, unit: "ms".to_owned() };
        let rooted = |path: [String; 3]| ["machine".to_owned()].into_iter().chain(path).collect();
        let resources = port_paths(&links, &self.run.names).into_iter().map(rooted).collect();
        let names = counters.iter().map(|counter| counter.name.clone()).collect();
        let mut micro = Micro::zeros(resources, names, axis, self.limit_bytes)?;

        let files: Vec<String> = self.job.parts.iter().flat_map(|p| &p.windows).cloned().collect();
        windows::read(store, &files, &counters, |iteration, router, port, row| {
            let window = bounds.binary_search_by_key(&iteration, |bound| bound.0).ok();
            let Some((window, port)) = window.zip(Link::find(&links, router, port)) else {
                return false;
            };
            let (_, start, end) = bounds[window];
            for (slice, share) in micro.axis.shares(start, end) {
                let cell = &mut micro.values[(port * self.slices + slice) * counters.len()..];
                let means = cell.iter_mut().zip(row.iter().step_by(STATS.len()));
                for (value, mean) in means.filter(|(_, mean)| mean.is_finite()) {
                    *value += f64::from(mean.abs()) * (end - start) * share;
                }
            }
            true
        })?;
        Ok(micro)
    }

    fn counters(&self) -> Result<Vec<Counter>, Error> {
        let name = &self.run.name;
        let names = self.run.counter_names();
        let sampling = self.run.sampling.as_ref();
        let all =
            sampling.ok_or_else(|| Error::bad_input(format!("run {name} has no port samples")))?;
        let wanted = self.counters.unwrap_or_default();
        if let Some(unknown) = wanted.iter().find(|counter| !names.contains(&counter.as_str())) {
            let names = names.join(", ");
            return Err(Error::bad_input(format!(
                "run {name} has no counter {unknown}, but {names}"
            )));
        }
        let is_wanted = |counter: &&Counter| wanted.is_empty() || wanted.contains(&counter.name);
        Ok(all.counters.iter().filter(is_wanted).cloned().collect())
    }
}
