//! From all routers' windows of a part to its files: the ports, and their means by class and area.

use serde::{Deserialize, Serialize};
use smart_aggregate::port_groups;
use smart_core::{Error, Link, LinkClass, RouterId, STATS};
use smart_dataset::Counter;
use smart_dataset::tables::aggregates;
use smart_dataset::tables::{Features, areas, windows};
use smart_ingest::Topology;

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

/// Rows are turned into columns so many at a time, which the cache holds.
const BLOCK_ROWS: usize = 64;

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

impl Summary<'_> {
    /// Adds it to the words in which rows travel and wait.
    pub(crate) fn append_to(&self, words: &mut Vec<u32>) {
        words.extend([self.window as u32, self.links[0].router.0]);
        words.extend_from_slice(self.counts);
        let stats: &[u32] = bytemuck::cast_slice(self.stats);
        let of_stat = stats.len() / STATS.len();
        let counters = of_stat / self.links.len();
        for port in 0..self.links.len() {
            for stat in 0..STATS.len() {
                words.extend_from_slice(&stats[stat * of_stat + port * counters..][..counters]);
            }
        }
    }
}

/// A [`Summary`] as it arrives.
struct Rows<'a> {
    window: usize,
    links: &'a [Link],
    counts: &'a [u32],
    /// `[port][stat][counter]`.
    values: &'a [f32],
}

impl<'a> Rows<'a> {
    /// Takes the first from `words`.
    fn split_off(words: &mut &'a [u32], topology: &'a Topology, features: usize) -> Option<Self> {
        let head = words.split_off(..2)?;
        let links = topology.ports(RouterId(head[1]));
        let counts = words.split_off(..links.len())?;
        let values = bytemuck::cast_slice(words.split_off(..links.len() * features)?);
        Some(Self { window: head[0] as usize, links, counts, values })
    }
}

/// The columns of rows that are `[stat][counter]`.
fn columns(rows: &[&[f32]], counters: usize) -> Features {
    let mut columns =
        Vec::from_iter((0..counters * STATS.len()).map(|_| Vec::with_capacity(rows.len())));
    for block in rows.chunks(BLOCK_ROWS) {
        for (at, column) in columns.iter_mut().enumerate() {
            let feature = at % STATS.len() * counters + at / STATS.len();
            column.extend(block.iter().map(|row| row[feature]));
        }
    }
    Features(columns)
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

    fn add_port(&mut self, row: &[f32]) {
        self.ports += 1;
        if !row[0].is_nan() {
            self.covered += 1;
            self.values.iter_mut().zip(row).for_each(|(sum, &value)| *sum += f64::from(value));
        }
    }

    fn add(&mut self, other: &Self) {
        self.values.iter_mut().zip(&other.values).for_each(|(sum, value)| *sum += value);
        self.covered += other.covered;
        self.ports += other.ports;
    }

    /// Adds a row of means to a table, and starts anew.
    fn move_to(&mut self, ports: &mut Vec<u32>, means: &mut Vec<f32>) {
        ports.push(self.covered);
        means.extend(self.values.iter().map(|sum| (sum / f64::from(self.covered)) as f32));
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
            let next = || Rows::split_off(&mut words, self.topology, self.features());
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

    fn ports(&self, summaries: &[Rows<'_>], iterations: &[u32]) -> windows::Batch {
        let mut batch = windows::Batch::default();
        let mut rows = Vec::with_capacity(iterations.len() * self.groups.len());
        for &Rows { window, links, counts, values } in summaries {
            batch.iteration.extend(links.iter().map(|_| iterations[window]));
            batch.router.extend(links.iter().map(|link| link.router.0));
            batch.port.extend(links.iter().map(|link| link.port));
            batch.samples.extend_from_slice(counts);
            rows.extend(values.chunks_exact(self.features()));
        }
        windows::Batch { features: columns(&rows, self.counters.len()), ..batch }
    }

    fn roll_up(&self, part: usize, summaries: &[Rows<'_>], iterations: &[u32]) -> RollUps {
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
        let [mut class_means, mut group_means, mut router_means] = [const { Vec::new() }; 3];
        for (window, &iteration) in summaries.chunk_by(|a, b| a.window == b.window).zip(iterations)
        {
            let mut first_port = 0;
            for summary in window {
                for (row, &class) in
                    summary.values.chunks_exact(self.features()).zip(&classes[first_port..])
                {
                    by_class[class].add_port(row);
                    of_router.add_port(row);
                }
                let group = self.groups[first_port];
                first_port += summary.links.len();
                by_group[group].add(&of_router);
                let rows = &mut all.routers;
                rows.iteration.push(iteration);
                rows.group.push(group as u32);
                rows.router.get_or_insert_default().push(summary.links[0].router.0);
                of_router.move_to(&mut rows.ports, &mut router_means);
            }

            for (group, sums) in (0..).zip(&mut by_group) {
                let rows = &mut all.groups;
                rows.iteration.push(iteration);
                rows.group.push(group);
                sums.move_to(&mut rows.ports, &mut group_means);
            }
            let lacking: u32 = by_class.iter().map(|sums| sums.ports - sums.covered).sum();
            all.uncovered += usize::from(lacking as usize > self.pass.run.unsampled.len());
            for (class, sums) in LinkClass::ALL.into_iter().zip(&mut by_class) {
                if sums.ports > 0 {
                    let rows = &mut all.classes;
                    rows.iteration.push(iteration);
                    rows.class.push(class);
                    sums.move_to(&mut rows.ports, &mut class_means);
                }
            }
        }
        let features = |means: Vec<f32>| {
            columns(&Vec::from_iter(means.chunks_exact(self.features())), self.counters.len())
        };
        all.classes.features = features(class_means);
        all.groups.features = features(group_means);
        all.routers.features = features(router_means);
        all
    }
}
