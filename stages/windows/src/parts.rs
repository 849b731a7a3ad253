//! Collecting closed windows into Parquet files, and rolling them up by link class.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use differential_dataflow::input::{Input, InputSession};
use serde::{Deserialize, Serialize};
use smart_dataset::tables::aggregates::{self, LinkClass};
use smart_dataset::tables::{Features, STATS, windows};
use smart_dataset::{Counter, Link, TerminalId};
use timely::dataflow::ProbeHandle;
use timely::worker::Worker;

use crate::Error;
use crate::bounds::Job;
use crate::pass::Pass;
use crate::plan::Span;
use crate::target::Target;

/// What one worker may hold of unfinished parts.
const BUDGET_BYTES: usize = 96 << 20;
/// Sums cross workers in fixed point, where the order of additions does not matter.
const UNIT: f64 = (1u64 << 50) as f64;
const CLASSES: usize = LinkClass::ALL.len();

/// What one worker wrote of a part.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Written {
    pub(crate) windows: Vec<String>,
    pub(crate) aggregates: Vec<String>,
    pub(crate) uncovered: usize,
}

/// Where a window belongs.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    /// The part's position in the pass.
    pub(crate) part: usize,
    /// The window's position in the part.
    pub(crate) window: usize,
}

/// Rows that are not written yet.
struct Open {
    rows: windows::Batch,
    /// `[window][class][stat][counter]`, each class followed by its covered ports and all its ports.
    sums: Vec<f64>,
}

/// A part's sums over all workers.
type Total = (usize, Vec<i128>);

/// One worker's output of a pass over the samples.
pub(crate) struct PartWriter<'a> {
    target: &'a Target<'a>,
    jobs: &'a [Job],
    spans: &'a [Span],
    counters: &'a [Counter],
    /// How many ports this worker has.
    ports: usize,
    /// By job.
    terminals: Vec<HashSet<TerminalId>>,
    open: BTreeMap<usize, Open>,
    /// By part, the rows that are still to come.
    missing: Vec<usize>,
    unfinished: BTreeSet<usize>,
    /// A part's number is both the key and the time of its sums.
    sums: InputSession<usize, usize, Vec<i128>>,
    totals: Rc<RefCell<Vec<Total>>>,
    probe: ProbeHandle<usize>,
    written: Vec<Written>,
}

impl<'a> PartWriter<'a> {
    pub(crate) fn new(
        worker: &mut Worker,
        pass: &'a Pass<'a>,
        counters: &'a [Counter],
        ports: usize,
    ) -> Self {
        let &Pass { target, jobs, spans, .. } = pass;

        let totals = Rc::new(RefCell::new(Vec::new()));
        let probe = ProbeHandle::new();
        let inbox = Rc::clone(&totals);
        let sums = worker.dataflow(|scope| {
            let (input, shares) = scope.new_collection::<usize, Vec<i128>>();
            let keep = move |(part, _, sums): &(usize, usize, Vec<i128>)| {
                inbox.borrow_mut().push((*part, sums.clone()));
            };
            shares.consolidate().inspect(keep).probe_with(&probe);
            input
        });

        let mut writer = Self {
            terminals: jobs.iter().map(|job| job.terminals.iter().copied().collect()).collect(),
            open: BTreeMap::new(),
            missing: spans.iter().map(|span| span.range.len() * ports).collect(),
            unfinished: (0..spans.len()).filter(|_| ports > 0).collect(),
            written: vec![Written::default(); spans.len()],
            target,
            jobs,
            spans,
            counters,
            ports,
            sums,
            totals,
            probe,
        };
        writer.advance();
        writer
    }

    /// Adds a router's window: `stats` as `[stat][port][counter]`, and each port's samples.
    pub(crate) fn add(
        &mut self,
        Place { part, window }: Place,
        links: &[Link],
        stats: &[f32],
        counts: &[u32],
    ) -> Result<(), Error> {
        let span = &self.spans[part];
        let counters = self.counters.len();
        let features = STATS.len() * counters;
        if !self.open.contains_key(&part) {
            self.start(part)?;
        }
        let Open { rows, sums } = self.open.get_mut(&part).expect("it was just opened");

        let iteration = span.windows(self.jobs)[window].iteration;
        rows.iteration.extend(links.iter().map(|_| iteration));
        rows.router.extend(links.iter().map(|link| link.router.0));
        rows.port.extend(links.iter().map(|link| link.port));
        rows.samples.extend_from_slice(counts);
        let by_stat = || stats.chunks_exact(links.len() * counters).enumerate();
        for (stat, values) in by_stat() {
            for counter in 0..counters {
                let column = &mut rows.features.0[counter * STATS.len() + stat];
                column.extend((0..links.len()).map(|port| values[port * counters + counter]));
            }
        }

        for (port, link) in links.iter().enumerate() {
            let is_jobs_terminal =
                link.terminal.is_some_and(|id| self.terminals[span.job].contains(&id));
            let class = LinkClass::of(link.kind, is_jobs_terminal) as usize;
            let sums = &mut sums[(window * CLASSES + class) * (features + 2)..][..features + 2];
            sums[features + 1] += 1.0;
            if !stats[port * counters].is_nan() {
                sums[features] += 1.0;
                for (sums, (_, values)) in sums.chunks_exact_mut(counters).zip(by_stat()) {
                    let values = &values[port * counters..][..counters];
                    sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += f64::from(value));
                }
            }
        }

        self.missing[part] -= links.len();
        if self.missing[part] == 0 {
            self.flush(part)?;
            self.unfinished.remove(&part);
            self.advance();
        }
        Ok(())
    }

    /// Writes the roll-ups that are complete and came to this worker.
    pub(crate) fn write_totals(&mut self) -> Result<(), Error> {
        let totals = self.totals.take();
        totals.into_iter().try_for_each(|(part, sums)| self.write_total(part, &sums))
    }

    /// Waits for the other workers' sums. Returns what this one wrote, by part.
    pub(crate) fn finish(mut self, worker: &mut Worker) -> Result<Vec<Written>, Error> {
        self.unfinished.clear();
        self.advance();
        worker.step_or_park_while(None, || self.probe.less_than(&self.spans.len()));
        self.write_totals()?;
        Ok(self.written)
    }

    fn advance(&mut self) {
        self.sums.advance_to(self.unfinished.first().copied().unwrap_or(self.spans.len()));
        self.sums.flush();
    }

    /// Opens a part. Routers that are far apart in time keep many open: then the fullest go early.
    fn start(&mut self, part: usize) -> Result<(), Error> {
        let windows = self.spans[part].range.len();
        let features = STATS.len() * self.counters.len();
        let bytes = |open: &Open| 4 * features * open.rows.port.capacity() + 8 * open.sums.len();
        while self.open.values().map(bytes).sum::<usize>() > BUDGET_BYTES {
            let fullest = self.open.iter().max_by_key(|(_, open)| open.rows.port.len());
            self.flush(*fullest.expect("the budget is not negative").0)?;
        }

        let capacity = self.missing[part].min(windows * self.ports);
        let rows = windows::Batch {
            port: Vec::with_capacity(capacity),
            features: Features((0..features).map(|_| Vec::with_capacity(capacity)).collect()),
            ..windows::Batch::default()
        };
        self.open.insert(part, Open { rows, sums: vec![0.0; windows * CLASSES * (features + 2)] });
        Ok(())
    }

    fn flush(&mut self, part: usize) -> Result<(), Error> {
        let Some(Open { rows, sums }) = self.open.remove(&part) else { return Ok(()) };
        self.sums.update_at(part, part, sums.iter().map(|sum| (sum * UNIT) as i128).collect());
        let path = self.path("windows", part, self.written[part].windows.len());
        let job = (self.target.run, self.jobs[self.spans[part].job].id);
        let encode = |store: &_, path: &_| windows::encode(store, path, job, self.counters, rows);
        self.written[part].windows.push(self.target.put(&path, encode)?);
        Ok(())
    }

    fn write_total(&mut self, part: usize, sums: &[i128]) -> Result<(), Error> {
        let span = &self.spans[part];
        let counters = self.counters.len();
        let features = STATS.len() * counters;
        let mut rows = aggregates::Batch::default();
        rows.features.0.resize(features, Vec::new());
        let by_window = sums.chunks(CLASSES * (features + 2));
        for (window, sums) in span.windows(self.jobs).iter().zip(by_window) {
            let classes = || LinkClass::ALL.into_iter().zip(sums.chunks(features + 2));
            let has_gap = classes().any(|(_, sums)| sums[features] < sums[features + 1]);
            self.written[part].uncovered += usize::from(has_gap);
            for (class, sums) in classes().filter(|(_, sums)| sums[features + 1] > 0) {
                rows.iteration.push(window.iteration);
                rows.class.push(class);
                let covered = sums[features] as f64;
                rows.ports.push((covered / UNIT) as u32);
                for (at, &sum) in sums[..features].iter().enumerate() {
                    let column = at % counters * STATS.len() + at / counters;
                    rows.features.0[column].push((sum as f64 / covered) as f32);
                }
            }
        }

        let path = self.path("aggregates", part, 0);
        let job = (self.target.run, self.jobs[span.job].id);
        let encode =
            |store: &_, path: &_| aggregates::encode(store, path, job, self.counters, rows);
        self.written[part].aggregates.push(self.target.put(&path, encode)?);
        Ok(())
    }

    fn path(&self, table: &str, part: usize, piece: usize) -> String {
        let span = &self.spans[part];
        let first = span.windows(self.jobs)[0].iteration;
        self.target.path(table, self.jobs[span.job].id, first, piece)
    }
}
