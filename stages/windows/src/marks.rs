//! Each rank's marks, held by one worker and checked there.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use smart_core::iterations::RankIteration;
use smart_core::{Error, JobId, Nanos, Rank, TerminalId};
use smart_ingest::{Chunk, Framing, Mark, Run};
use timely::worker::Worker;

use crate::scan::{Order, Source, scan};

/// A rank's marks are checked for repeats at every power of two from this many on.
const MANY_MARKS: usize = 1 << 12;
/// How often its marks may be there on average. Rollbacks and joined logs repeat far less.
const MAX_REPEATS: usize = 16;
/// What a worker needs for one of its marks, one of its ranks, and any job's iteration, until the
/// windows are known.
const MARK_BYTES: usize = 32;
const RANK_BYTES: usize = 512;
const ITERATION_BYTES: usize = 512;

/// One rank's marks. Once checked, they are sorted by iteration, without repeats.
pub(crate) struct Series {
    pub(crate) node: u32,
    pub(crate) terminal: TerminalId,
    pub(crate) iterations: Vec<u32>,
    pub(crate) ends: Vec<Nanos>,
    /// The iterations that a surrogate jumped to.
    pub(crate) skipped: Vec<u32>,
}

impl Series {
    /// When the iteration at position `at` began, if the mark before it is there.
    pub(crate) fn start(&self, at: usize) -> Option<Nanos> {
        match self.iterations[at].checked_sub(1) {
            None => Some(0.0),
            Some(before) => {
                (at > 0 && self.iterations[at - 1] == before).then(|| self.ends[at - 1])
            }
        }
    }

    /// Whether a surrogate predicted any of the iteration at position `at`.
    pub(crate) fn is_predicted(&self, run: &Run, at: usize) -> bool {
        let (iteration, end) = (self.iterations[at], self.ends[at]);
        self.skipped.contains(&iteration)
            || run.predicted.touches(iteration, self.start(at).unwrap_or(end), end)
    }

    /// The table's row for an iteration whose start and end are known.
    pub(crate) fn row(&self, rank: Rank, iteration: u32) -> Option<RankIteration> {
        let guess = iteration.wrapping_sub(*self.iterations.first()?) as usize;
        let at = match self.iterations.get(guess) {
            Some(&found) if found == iteration => guess,
            _ => self.iterations.binary_search(&iteration).ok()?,
        };
        let (node, terminal, end_ns) = (self.node, self.terminal, self.ends[at]);
        Some(RankIteration {
            rank,
            node,
            terminal,
            iteration,
            end_ns,
            duration_ns: end_ns - self.start(at)?,
        })
    }

    /// Whether a mark agrees with these. One that is cut within a number does not: its time runs
    /// backwards, or it repeats another's rank or iteration.
    fn admits(&self, mark: &Mark) -> bool {
        let agrees = |(&iteration, &end_ns): (&u32, &Nanos)| match iteration.cmp(&mark.iteration) {
            Ordering::Less => end_ns <= mark.end_ns,
            Ordering::Equal => end_ns == mark.end_ns,
            Ordering::Greater => end_ns >= mark.end_ns,
        };
        self.node == mark.node && self.iterations.iter().zip(&self.ends).all(agrees)
    }

    fn is_mostly_repeats(&self) -> bool {
        let count = self.iterations.len();
        if count < MANY_MARKS
            || !count.is_power_of_two()
            || self.iterations.is_sorted_by(|a, b| a < b)
        {
            return false;
        }
        HashSet::<&u32>::from_iter(&self.iterations).len() * MAX_REPEATS < count
    }

    /// Sorts the marks. An error holds the iteration and the time of the mark to blame.
    fn check(&mut self) -> Result<(), (u32, Nanos, String)> {
        if !self.iterations.is_sorted_by(|a, b| a < b) {
            let mut marks: Vec<_> =
                self.iterations.iter().copied().zip(self.ends.clone()).collect();
            marks.sort_by_key(|mark| mark.0);
            marks.dedup();
            (self.iterations, self.ends) = marks.into_iter().unzip();
        }
        for at in 1..self.ends.len() {
            let (earlier, before) = (self.iterations[at - 1], self.ends[at - 1]);
            let (iteration, end) = (self.iterations[at], self.ends[at]);
            let cause = if earlier == iteration {
                format!(
                    "has conflicting marks for iteration {iteration}, at {before} and at {end} ns; \
                     a workload that repeats a number does not mark iterations, and several runs \
                     need their own folders to be named"
                )
            } else if end < before {
                format!(
                    "has its time running backwards: iteration {iteration} ends at {end} ns, \
                     before iteration {earlier} at {before} ns"
                )
            } else {
                continue;
            };
            return Err((iteration, end, cause));
        }
        Ok(())
    }
}

/// What one chunk has for one worker.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Share {
    marks: Vec<Mark>,
    /// The marks of a last line that has no end, and may be cut, with its offset.
    open: Vec<(Mark, u64)>,
    /// The offset of a last line that is surely cut.
    cut: Option<u64>,
}

fn cut_line(run: &Run, file: usize, offset: u64) -> String {
    run.marks[file].file.error_in_line(offset, "the last line is cut; dropped").to_string()
}

/// One worker's ranks.
#[derive(Default)]
pub(crate) struct Marks {
    pub(crate) series: BTreeMap<(JobId, Rank), Series>,
    pub(crate) warnings: Vec<String>,
    count: usize,
}

impl Marks {
    /// Reads the run's marks. Only some workers may see an error. So many `workers`, of any process,
    /// share this node's memory.
    pub(crate) fn read(worker: &mut Worker, run: &Rc<Run>, workers: usize) -> Result<Self, Error> {
        let source = |file| Source { file, framing: Framing::Lines, wanted: None };
        let sources = run.marks.iter().map(|marks| source(marks.file.clone())).collect();
        let (peers, shared) = (worker.peers(), Rc::clone(run));
        let parse = move |file: usize, chunk: &Chunk| {
            let mut shares = vec![Share::default(); peers];
            let open_line = chunk.open_line();
            shares[0].cut =
                shared.marks[file].parse(chunk, &shared.placement, |mark, offset| {
                    let share = &mut shares[(mark.job.index() + mark.rank.index()) % peers];
                    if open_line.is_some_and(|start| offset >= start) {
                        share.open.push((mark, offset));
                    } else {
                        share.marks.push(mark);
                    }
                })?;
            Ok(shares.into_iter().enumerate().collect())
        };
        let budget_bytes = smart_core::usable_bytes() / workers;
        let mut marks = Self::default();
        let mut next_check = MANY_MARKS;
        let mut open = Vec::new();
        scan(worker, sources, Order::SideBySide, parse, |file, share: Share| {
            marks.warnings.extend(share.cut.map(|offset| cut_line(run, file, offset)));
            open.extend(share.open.into_iter().map(|(mark, offset)| (file, mark, offset)));
            share.marks.into_iter().try_for_each(|mark| marks.add(mark, run))?;
            if marks.count < next_check {
                return Ok(());
            }
            next_check = marks.count + marks.count / 8;
            marks.check_size(budget_bytes).map_err(|cause| run.marks[file].file.error(cause))
        })?;
        // Nothing can show that a rank's only mark is not cut.
        for (file, mark, offset) in open {
            if marks.series.get(&(mark.job, mark.rank)).is_some_and(|series| series.admits(&mark)) {
                marks.add(mark, run)?;
            } else {
                marks.warnings.push(cut_line(run, file, offset));
            }
        }
        for (&(job, rank), series) in &mut marks.series {
            series.check().map_err(|(iteration, end, cause)| {
                let is_it = |mark: &Mark| (mark.iteration, mark.end_ns) == (iteration, end);
                blame(run, job, rank, is_it, &cause)
            })?;
        }
        Ok(marks)
    }

    /// This worker's ranks of a job, in order.
    pub(crate) fn of_job(&self, job: JobId) -> impl Iterator<Item = (Rank, &Series)> + Clone {
        self.series
            .range((job, Rank(0))..=(job, Rank(u32::MAX)))
            .map(|(key, series)| (key.1, series))
    }

    fn add(&mut self, mark: Mark, run: &Run) -> Result<(), Error> {
        let Mark { job, rank, node, iteration, end_ns, skipped } = mark;
        let series = self.series.entry((job, rank)).or_insert_with(|| Series {
            node,
            terminal: run.placement.terminal(node).expect("the parser checks nodes"),
            iterations: Vec::new(),
            ends: Vec::new(),
            skipped: Vec::new(),
        });
        if series.node != node {
            let cause =
                format!("has conflicting marks, on node {} and on node {node}", series.node);
            return Err(blame(run, job, rank, |other| *other == mark, &cause));
        }
        series.iterations.push(iteration);
        series.ends.push(end_ns);
        series.skipped.extend(skipped.then_some(iteration));
        self.count += 1;
        if series.is_mostly_repeats() {
            let cause = format!("repeats its marks over {MAX_REPEATS} times, the limit");
            return Err(blame(run, job, rank, |other| *other == mark, &cause));
        }
        Ok(())
    }

    fn check_size(&self, budget_bytes: usize) -> Result<(), String> {
        let mut longest = BTreeMap::<JobId, usize>::new();
        for (&(job, _), series) in &self.series {
            let length = longest.entry(job).or_default();
            *length = series.iterations.len().max(*length);
        }
        let needed = self.count * MARK_BYTES
            + self.series.len() * RANK_BYTES
            + longest.values().sum::<usize>() * ITERATION_BYTES;
        if needed <= budget_bytes {
            return Ok(());
        }
        Err(format!(
            "has too many marks: the first {} of one thread need over the {} MB that it has. Give \
             the job more memory, or spread it over more nodes",
            self.count,
            budget_bytes >> 20
        ))
    }
}

/// An error about a rank, placed at its first mark that `is_it` picks.
pub(crate) fn blame(
    run: &Run,
    job: JobId,
    rank: Rank,
    is_it: impl Fn(&Mark) -> bool,
    cause: &str,
) -> Error {
    let cause = format!("job {job} rank {rank} {cause}");
    let wanted = |mark: &Mark| (mark.job, mark.rank) == (job, rank) && is_it(mark);
    let found = run.marks.iter().find_map(|marks| {
        let offset = marks.find_first(&run.placement, wanted)?;
        Some(marks.file.error_in_line(offset, &cause))
    });
    found.unwrap_or_else(|| Error::bad_input(cause).at(&run.source))
}
