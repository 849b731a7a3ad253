//! Each rank's marks, held by one worker and checked there.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use smart_core::marks::{BadMark, Mark, RankMarks};
use smart_core::{Error, ErrorKind, JobId, Rank};
use smart_ingest::{Chunk, Framing, Run};
use timely::worker::Worker;

use crate::scan::{Order, Source, scan};

/// The memory is checked from this many marks on.
const MANY_MARKS: usize = 1 << 12;
/// What a worker needs for one of its marks, one of its ranks, and any job's iteration, until the
/// windows are known.
const MARK_BYTES: usize = 32;
const RANK_BYTES: usize = 512;
const ITERATION_BYTES: usize = 512;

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
    pub(crate) series: BTreeMap<(JobId, Rank), RankMarks>,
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
            series.check().map_err(|bad| blame_mark(run, job, rank, &bad))?;
        }
        Ok(marks)
    }

    /// This worker's ranks of a job, in order.
    pub(crate) fn of_job(&self, job: JobId) -> impl Iterator<Item = (Rank, &RankMarks)> + Clone {
        self.series
            .range((job, Rank(0))..=(job, Rank(u32::MAX)))
            .map(|(key, series)| (key.1, series))
    }

    fn add(&mut self, mark: Mark, run: &Run) -> Result<(), Error> {
        let series = self.series.entry((mark.job, mark.rank)).or_insert_with(|| {
            let terminal = run.placement.terminal(mark.node).expect("the parser checks nodes");
            RankMarks::new(mark.node, terminal)
        });
        self.count += 1;
        let is_it = |other: &Mark| *other == mark;
        series.push(&mark).map_err(|bad| blame(run, mark.job, mark.rank, is_it, &bad.cause))
    }

    fn check_size(&self, budget_bytes: usize) -> Result<(), Error> {
        let mut longest = BTreeMap::<JobId, usize>::new();
        for (&(job, _), series) in &self.series {
            let length = longest.entry(job).or_default();
            *length = series.count().max(*length);
        }
        let needed = self.count * MARK_BYTES
            + self.series.len() * RANK_BYTES
            + longest.values().sum::<usize>() * ITERATION_BYTES;
        if needed <= budget_bytes {
            return Ok(());
        }
        Err(Error::bad_input(format!(
            "has too many marks: the first {} of one thread need over the {} MB that it has. Give \
             the job more memory, or spread it over more nodes",
            self.count,
            budget_bytes >> 20
        )))
    }
}

/// An error at the line of a mark that breaks a rule.
pub(crate) fn blame_mark(run: &Run, job: JobId, rank: Rank, bad: &BadMark) -> Error {
    let is_it = |mark: &Mark| (mark.iteration, mark.end_ns) == (bad.iteration, bad.end_ns);
    blame(run, job, rank, is_it, &bad.cause)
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
    let error = found.unwrap_or_else(|| Error::bad_input(cause).at(&run.source));
    error.with_kind(ErrorKind::IrregularMarks)
}
