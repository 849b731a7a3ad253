//! From all routers' windows of a part to its files: the ports, and their means by class and area.

use serde::{Deserialize, Serialize};
use smart_aggregate::port_groups;
use smart_core::{Error, JobId, Link, LinkClass, STATS, vectorised};
use smart_dataset::Counter;
use smart_dataset::tables::aggregates;
use smart_dataset::tables::{areas, windows};
use smart_ingest::Topology;

use crate::pass::{Pass, sampled};
use crate::plan::Cut;
use crate::rows::{Rows, columns};
use crate::target::Target;

/// A part's files.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Written {
    pub(crate) windows: String,
    pub(crate) aggregates: String,
    pub(crate) areas: Areas,
    /// How many of its windows have a port that sampling does not cover.
    pub(crate) uncovered: usize,
}

/// A part's share of the tables `groups` and `routers`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Areas {
    Files([String; 2]),
    /// They are yet to be written, together with those of the run's other jobs.
    Rows(Box<[areas::Batch; 2]>),
}

/// Writes the rows of some parts into one file of each table, which is named after `part`: its job and
/// its first iteration.
pub(crate) fn put_areas(
    target: &Target<'_>,
    (job, first): (JobId, u32),
    counters: &[Counter],
    rows: Vec<[areas::Batch; 2]>,
) -> Result<[String; 2], Error> {
    let mut rows = rows.into_iter();
    let [mut groups, mut routers] = rows.next().unwrap_or_default();
    for [of_groups, of_routers] in rows {
        groups.append(of_groups);
        routers.append(of_routers);
    }
    let put = |table, rows| {
        let encode = |store: &_, path: &_| areas::encode(store, path, target.run, counters, rows);
        target.put(&target.path(table, job, first), encode)
    };
    Ok([put(areas::GROUPS, &groups)?, put(areas::ROUTERS, &routers)?])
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

    #[inline(always)]
    fn add_port(&mut self, row: &[f32]) {
        self.ports += 1;
        if !row[0].is_nan() {
            self.covered += 1;
            self.values.iter_mut().zip(row).for_each(|(sum, &value)| *sum += f64::from(value));
        }
    }

    #[inline(always)]
    fn add(&mut self, other: &Self) {
        self.values.iter_mut().zip(&other.values).for_each(|(sum, value)| *sum += value);
        self.covered += other.covered;
        self.ports += other.ports;
    }

    /// Adds a row of means to a table, and starts anew.
    #[inline(always)]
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
        let Pass { target, jobs, spans, cut, .. } = self.pass;
        let iterations: Vec<u32> =
            spans[part].windows(jobs).iter().map(|one| one.iteration).collect();
        let ports = self.ports(&summaries, &iterations);
        let RollUps { classes, groups, routers, uncovered } = vectorised(
            #[inline(always)]
            || self.roll_up(part, &summaries, &iterations),
        );
        drop(pieces);

        let (job, counters) = ((target.run, jobs[spans[part].job].id), self.counters);
        let path = |table| target.path(table, job.1, iterations[0]);
        let rows = [groups, routers];
        let areas = match cut {
            Cut::Parts => {
                Areas::Files(put_areas(target, (job.1, iterations[0]), counters, vec![rows])?)
            }
            Cut::Jobs => Areas::Rows(Box::new(rows)),
        };
        Ok(Written {
            windows: target.put(&path("windows"), |store, path| {
                windows::encode(store, path, job, counters, ports)
            })?,
            aggregates: target.put(&path("aggregates"), |store, path| {
                aggregates::encode(store, path, job, counters, classes)
            })?,
            areas,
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

    #[inline(always)]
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
        let mut all = RollUps {
            classes: Default::default(),
            groups: Default::default(),
            routers: Default::default(),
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
                rows.router.push(summary.links[0].router.0);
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
        for rows in [&mut all.groups, &mut all.routers] {
            rows.job = vec![self.pass.jobs[self.pass.spans[part].job].id.0; rows.iteration.len()];
        }
        all
    }
}
