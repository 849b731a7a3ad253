//! One job, as the dataflow has it now.

use std::collections::BTreeMap;
use std::ops::Range;

use smart_core::iterations::Finished;
use smart_core::{Error, JobId, TerminalId};
use smart_ingest::Run;

use crate::dataflow::{RankMark, Window};

/// A job that has written marks.
#[derive(Default)]
pub struct LiveJob {
    /// The iterations that every rank has finished, in order.
    pub finished: Vec<Finished>,
    /// Counts how often some of those were taken back.
    pub rewrites: usize,
    /// By iteration, the roll-ups of its newest windows, as `[class][counter][statistic]`.
    pub roll_ups: BTreeMap<u32, Vec<f32>>,
    /// The ranks that have been heard of.
    ranks: Vec<RankMark>,
    /// By iteration, what they say of it.
    marks: BTreeMap<u32, Vec<RankMark>>,
    /// The first iteration that has changed since `finished` was made.
    stale_from: Option<u32>,
}

impl LiveJob {
    /// Sets what the ranks say of an iteration, or of themselves.
    pub(crate) fn set(&mut self, iteration: Option<u32>, marks: Vec<RankMark>) {
        self.invalidate(iteration.unwrap_or(0));
        match iteration {
            None => self.ranks = marks,
            Some(iteration) if marks.is_empty() => drop(self.marks.remove(&iteration)),
            Some(iteration) => drop(self.marks.insert(iteration, marks)),
        }
    }

    pub(crate) fn invalidate(&mut self, from: u32) {
        self.stale_from = Some(self.stale_from.map_or(from, |stale| stale.min(from)));
    }

    /// Brings `finished` up to date, and says whether that changed it.
    pub(crate) fn refresh(&mut self, job: JobId, run: &Run) -> Result<bool, Error> {
        let Some(from) = self.stale_from else { return Ok(false) };
        let conflict = |rank, what: String| {
            Error::bad_input(format!("job {job} rank {rank} has conflicting marks {what}"))
                .at(&run.source)
        };
        if let Some(pair) = self.ranks.windows(2).find(|pair| pair[0].rank == pair[1].rank) {
            return Err(conflict(pair[0].rank, "on two nodes".to_owned()));
        }
        let has_all_ranks = self.missing_rank().is_none();

        let kept = self.finished.partition_point(|finished| finished.iteration < from);
        let mut fresh: Vec<Finished> = Vec::new();
        for (&iteration, marks) in self.marks.range(from..) {
            if let Some(pair) = marks.windows(2).find(|pair| pair[0].rank == pair[1].rank) {
                return Err(conflict(pair[0].rank, format!("for iteration {iteration}")));
            }
            if has_all_ranks && marks.len() == self.ranks.len() {
                let before = fresh.last().or(self.finished[..kept].last());
                let is_earlier =
                    |at: &usize| before.is_some_and(|b| marks[*at].end_ns() < b.ends_ns[*at]);
                if let Some(rank) = (0..marks.len()).find(is_earlier) {
                    let cause = format!(
                        "job {job} rank {rank} has its time running backwards at iteration {iteration}"
                    );
                    return Err(Error::bad_input(cause).at(&run.source));
                }
                let since = before.map_or(0, |before| before.iteration + 1);
                self.check_no_gap(job, run, since..iteration)?;
                fresh.push(finished(run, iteration, marks, before));
            }
        }

        self.stale_from = None;
        let replaced = &self.finished[kept..];
        self.rewrites += usize::from(!fresh.starts_with(replaced));
        let has_changed = fresh != replaced;
        self.finished.splice(kept.., fresh);
        Ok(has_changed)
    }

    pub(crate) fn has_marks(&self) -> bool {
        !self.ranks.is_empty()
    }

    /// Takes back all its iterations, as when the run's marks are removed.
    pub(crate) fn clear(&mut self) {
        self.rewrites += usize::from(!self.finished.is_empty());
        self.finished.clear();
        self.invalidate(0);
    }

    /// The lowest rank that has no marks, though a higher one has.
    fn missing_rank(&self) -> Option<usize> {
        (0..self.ranks.len()).find(|&at| self.ranks[at].rank.index() != at)
    }

    /// Why nothing can be said of it yet. A simulator's process writes its marks in blocks, so its
    /// ranks can be missing for long.
    pub(crate) fn obstacle(&self, job: JobId, run: &Run) -> Option<Error> {
        let declared = run.workloads.get(&job).and_then(|workload| workload.ranks);
        let is_short = !self.ranks.is_empty() && declared > Some(self.ranks.len());
        let missing = match self.missing_rank() {
            Some(rank) if self.marks.len() > 1 => rank,
            None if is_short && run.marks.iter().any(|marks| marks.is_empty) => self.ranks.len(),
            _ => return None,
        };
        let cause = format!("job {job} rank {missing} has no marks; is a file missing or empty?");
        Some(Error::bad_input(cause).at(&run.source))
    }

    /// Fails if a rank lacks one of some `iterations` that others have, though all have gone past
    /// them, and no surrogate jumped over it.
    fn check_no_gap(&self, job: JobId, run: &Run, iterations: Range<u32>) -> Result<(), Error> {
        for (&iteration, marks) in self.marks.range(iterations) {
            let is_predicted = |mark: &RankMark| {
                mark.skipped || run.predicted.touches(iteration, mark.end_ns(), mark.end_ns())
            };
            if marks.iter().any(is_predicted) {
                continue;
            }
            for &RankMark { rank, .. } in &self.ranks {
                let mut later = self.marks.range(iteration..);
                let next = later.find_map(|(&at, marks)| {
                    Some((at, marks[marks.binary_search_by_key(&rank, |mark| mark.rank).ok()?]))
                });
                if next.is_some_and(|(at, mark)| at > iteration && !mark.skipped) {
                    let cause =
                        format!("job {job} rank {rank} has no mark for iteration {iteration}");
                    return Err(Error::bad_input(cause).at(&run.source));
                }
            }
        }
        Ok(())
    }

    /// The windows of its newest simulated iterations.
    pub(crate) fn newest_windows(&self, job: JobId, run: &Run, count: usize) -> Vec<Window> {
        let mut terminals: Vec<TerminalId> =
            self.ranks.iter().filter_map(|mark| run.placement.terminal(mark.node)).collect();
        terminals.sort();
        let window = |at: usize| {
            let this = Some(&self.finished[at]).filter(|this| !this.predicted)?;
            let start_ns = match this.iteration.checked_sub(1) {
                None => 0.0,
                Some(before) => {
                    self.finished[..at].last().filter(|b| b.iteration == before)?.end_ns()
                }
            };
            Some(Window::new(job, this.iteration, start_ns..this.end_ns(), terminals.clone()))
        };
        (0..self.finished.len()).rev().take(count).filter_map(window).collect()
    }
}

fn finished(run: &Run, iteration: u32, marks: &[RankMark], before: Option<&Finished>) -> Finished {
    let before = before.filter(|before| before.iteration + 1 == iteration);
    let is_predicted = |(rank, mark): (usize, &RankMark)| {
        let unknown_ns = if iteration == 0 { 0.0 } else { mark.end_ns() };
        let start_ns = before.map_or(unknown_ns, |before| before.ends_ns[rank]);
        mark.skipped || run.predicted.touches(iteration, start_ns, mark.end_ns())
    };
    Finished {
        iteration,
        ends_ns: marks.iter().map(|mark| mark.end_ns()).collect(),
        predicted: marks.iter().enumerate().any(is_predicted),
    }
}
