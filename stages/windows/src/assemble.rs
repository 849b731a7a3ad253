//! From all routers' windows of a part to its files: the ports, and their means by class and area.

use serde::{Deserialize, Serialize};
use smart_aggregate::port_groups;
use smart_dataset::tables::aggregates::{self, LinkClass};
use smart_dataset::tables::{Features, STATS, areas, windows};
use smart_dataset::{Counter, Link, RouterId};
use smart_ingest::Topology;

use crate::Error;
use crate::pass::{Pass, sampled};

/// A part's files.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Written {
    pub(crate) windows: String,
    pub(crate) aggregates: String,
    pub(crate) areas: [String; 2],
    /// How many of its windows have a port that sampling does not cover.
    pub(crate) uncovered: usize,
}

/// One router in one window.
pub(crate) struct Summary<'a> {
    /// The window's position in its part.
    pub(crate) window: usize,
    pub(crate) links: &'a [Link],
    /// By port, its samples in the window.
    pub(crate) counts: &'a [u32],
    /// `[stat][port][counter]`.
    pub(crate) stats: &'a [f32],
}

impl<'a> Summary<'a> {
    /// Adds it to the words in which summaries travel and wait.
    pub(crate) fn append_to(&self, words: &mut Vec<u32>) {
        words.extend([self.window as u32, self.links[0].router.0]);
        words.extend_from_slice(self.counts);
        words.extend_from_slice(bytemuck::cast_slice(self.stats));
    }

    /// Takes the first from `words`.
    fn split_off(words: &mut &'a [u32], topology: &'a Topology, features: usize) -> Option<Self> {
        let head = words.split_off(..2)?;
        let links = topology.ports(RouterId(head[1]));
        let counts = words.split_off(..links.len())?;
        let stats = bytemuck::cast_slice(words.split_off(..links.len() * features)?);
        Some(Self { window: head[0] as usize, links, counts, stats })
    }
}

/// Features added up over some ports.
#[derive(Clone)]
struct Sums {
    /// `[stat][counter]`, of the ports that sampling covers.
    values: Vec<f64>,
    covered: u32,
    ports: u32,
}

impl Sums {
    fn new(features: usize) -> Self {
        Self { values: vec![0.0; features], covered: 0, ports: 0 }
    }

    fn add_port(&mut self, summary: &Summary<'_>, port: usize) {
        let counters = self.values.len() / STATS.len();
        self.ports += 1;
        if summary.stats[port * counters].is_nan() {
            return;
        }
        self.covered += 1;
        let by_stat = summary.stats.chunks_exact(summary.links.len() * counters);
        for (sums, values) in self.values.chunks_exact_mut(counters).zip(by_stat) {
            let values = &values[port * counters..][..counters];
            sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += f64::from(value));
        }
    }

    fn add(&mut self, other: &Self) {
        self.values.iter_mut().zip(&other.values).for_each(|(sum, value)| *sum += value);
        self.covered += other.covered;
        self.ports += other.ports;
    }

    /// Adds a row of means to a table's columns, and starts anew.
    fn move_to(&mut self, ports: &mut Vec<u32>, Features(columns): &mut Features) {
        let counters = self.values.len() / STATS.len();
        columns.resize(self.values.len(), Vec::new());
        ports.push(self.covered);
        for (stat, sums) in self.values.chunks_exact(counters).enumerate() {
            for (columns, sum) in columns.chunks_exact_mut(STATS.len()).zip(sums) {
                columns[stat].push((sum / f64::from(self.covered)) as f32);
            }
        }
        self.values.fill(0.0);
        (self.covered, self.ports) = (0, 0);
    }
}

/// Writes the parts of a pass.
pub(crate) struct Assembler<'a> {
    pass: &'a Pass<'a>,
    counters: &'a [Counter],
    topology: &'a Topology,
    /// By port of the machine.
    groups: Vec<usize>,
}

/// A part's means.
struct RollUps {
    classes: aggregates::Batch,
    groups: areas::Batch,
    routers: areas::Batch,
    uncovered: usize,
}

impl<'a> Assembler<'a> {
    pub(crate) fn new(pass: &'a Pass<'a>) -> Self {
        let (samples, topology) = sampled(pass.run).expect("a pass needs samples");
        Self { pass, counters: &samples.counters, topology, groups: port_groups(topology.links()) }
    }

    /// `pieces` have every router in every window of the part. Their order changes no byte.
    pub(crate) fn write(&self, part: usize, pieces: Vec<Vec<u32>>) -> Result<Written, Error> {
        let mut summaries = Vec::new();
        for mut words in pieces.iter().map(Vec::as_slice) {
            let next = || Summary::split_off(&mut words, self.topology, self.features());
            summaries.extend(std::iter::from_fn(next));
        }
        summaries.sort_unstable_by_key(|summary| (summary.window, summary.links[0].router));
        let Pass { target, jobs, spans, .. } = self.pass;
        let iterations: Vec<u32> =
            spans[part].windows(jobs).iter().map(|one| one.iteration).collect();
        let ports = self.ports(&summaries, &iterations);
        let RollUps { classes, groups, routers, uncovered } =
            self.roll_up(part, &summaries, &iterations);
        drop(pieces);

        let (job, counters) = ((target.run, jobs[spans[part].job].id), self.counters);
        let path = |table| target.path(table, job.1, iterations[0]);
        let of_area = |table, rows| {
            target.put(&path(table), |store, path| areas::encode(store, path, job, counters, rows))
        };
        Ok(Written {
            windows: target.put(&path("windows"), |store, path| {
                windows::encode(store, path, job, counters, ports)
            })?,
            aggregates: target.put(&path("aggregates"), |store, path| {
                aggregates::encode(store, path, job, counters, classes)
            })?,
            areas: [of_area(areas::GROUPS, groups)?, of_area(areas::ROUTERS, routers)?],
            uncovered,
        })
    }

    fn features(&self) -> usize {
        STATS.len() * self.counters.len()
    }

    fn ports(&self, summaries: &[Summary<'_>], iterations: &[u32]) -> windows::Batch {
        let counters = self.counters.len();
        let column = |_| Vec::with_capacity(iterations.len() * self.groups.len());
        let features = Features((0..self.features()).map(column).collect());
        let mut rows = windows::Batch { features, ..windows::Batch::default() };
        for &Summary { window, links, counts, stats } in summaries {
            rows.iteration.extend(links.iter().map(|_| iterations[window]));
            rows.router.extend(links.iter().map(|link| link.router.0));
            rows.port.extend(links.iter().map(|link| link.port));
            rows.samples.extend_from_slice(counts);
            for (stat, values) in stats.chunks_exact(links.len() * counters).enumerate() {
                for (counter, columns) in rows.features.0.chunks_exact_mut(STATS.len()).enumerate()
                {
                    columns[stat]
                        .extend((0..links.len()).map(|port| values[port * counters + counter]));
                }
            }
        }
        rows
    }

    fn roll_up(&self, part: usize, summaries: &[Summary<'_>], iterations: &[u32]) -> RollUps {
        let mut terminals = self.pass.jobs[self.pass.spans[part].job].terminals.clone();
        terminals.sort_unstable();
        let class_of = |link: &Link| {
            let has_rank = link.terminal.is_some_and(|id| terminals.binary_search(&id).is_ok());
            LinkClass::of(link.kind, has_rank) as usize
        };
        let classes: Vec<usize> = self.topology.links().iter().map(class_of).collect();

        let mut of_router = Sums::new(self.features());
        let mut by_class = LinkClass::ALL.map(|_| of_router.clone());
        let mut by_group =
            vec![of_router.clone(); self.groups.iter().max().map_or(0, |last| last + 1)];
        let routers = areas::Batch { router: Some(Vec::new()), ..areas::Batch::default() };
        let mut all = RollUps {
            classes: Default::default(),
            groups: Default::default(),
            routers,
            uncovered: 0,
        };
        for (window, &iteration) in summaries.chunk_by(|a, b| a.window == b.window).zip(iterations)
        {
            let mut first_port = 0;
            for summary in window {
                for (port, &class) in
                    classes[first_port..][..summary.links.len()].iter().enumerate()
                {
                    by_class[class].add_port(summary, port);
                    of_router.add_port(summary, port);
                }
                let group = self.groups[first_port];
                first_port += summary.links.len();
                by_group[group].add(&of_router);
                let rows = &mut all.routers;
                rows.iteration.push(iteration);
                rows.group.push(group as u32);
                rows.router.get_or_insert_default().push(summary.links[0].router.0);
                of_router.move_to(&mut rows.ports, &mut rows.features);
            }

            for (group, sums) in (0..).zip(&mut by_group) {
                let rows = &mut all.groups;
                rows.iteration.push(iteration);
                rows.group.push(group);
                sums.move_to(&mut rows.ports, &mut rows.features);
            }
            all.uncovered += usize::from(by_class.iter().any(|sums| sums.covered < sums.ports));
            for (class, sums) in LinkClass::ALL.into_iter().zip(&mut by_class) {
                if sums.ports > 0 {
                    let rows = &mut all.classes;
                    rows.iteration.push(iteration);
                    rows.class.push(class);
                    sums.move_to(&mut rows.ports, &mut rows.features);
                }
            }
        }
        all
    }
}
