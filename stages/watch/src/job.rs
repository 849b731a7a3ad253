//! One job, as the dataflow has it now.

use std::collections::BTreeMap;

use smart_core::iterations::{Finished, Tally, Windows, finished, missing_rank};
use smart_core::marks::{BadMark, RankMarks};
use smart_core::{Error, ErrorKind, JobId, Rank, TerminalId};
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
    /// The marks by rank, as far as they have been checked.
    checked: BTreeMap<Rank, RankMarks>,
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
        let kept = self.finished.partition_point(|finished| finished.iteration < from);
        let blame = |(rank, bad): (Rank, BadMark)| {
            let cause = format!("job {job} rank {rank} {}", bad.cause);
            Error::new(ErrorKind::IrregularMarks, cause).at(&run.source)
        };
        self.check_from(from, job, run).map_err(blame)?;

        // While some ranks lag, the others' marks pile up, and most updates complete nothing.
        let mut fresh = Vec::new();
        let is_any_complete =
            self.marks.range(from..).any(|(_, all)| all.len() >= self.checked.len());
        if is_any_complete && self.missing_rank().is_none() {
            // An iteration that was only unfinished may have become a gap.
            let first = self.finished[..kept].last().map_or(0, |last| last.iteration + 1);
            let ranks = Vec::from_iter(self.checked.values());
            fresh = finished(&ranks, first, &run.predicted).map_err(blame)?;
        }

        // A table's first iterations show how it counts, and its newest whether it has left any out.
        let earlier = &self.finished[if kept > 2 { kept - 1 } else { 0 }..kept];
        let mut windows = Windows::of(earlier.iter().chain(&fresh).map(tally));
        windows.startless = windows.startless.saturating_sub(usize::from(kept > 2));
        run.check_regular(&windows)?;
        if self.checked.len() == 1 && self.missing_rank().is_some() && run.is_measured() {
            let bad = BadMark { iteration: 0, end_ns: 0.0, cause: "has no marks".to_owned() };
            return Err(blame((Rank(0), bad)));
        }

        self.stale_from = None;
        let replaced = &self.finished[kept..];
        self.rewrites += usize::from(!fresh.starts_with(replaced));
        let has_changed = fresh != replaced;
        self.finished.splice(kept.., fresh);
        Ok(has_changed)
    }

    /// Sorts the marks from iteration `first` on by rank, and checks them.
    fn check_from(&mut self, first: u32, job: JobId, run: &Run) -> Result<(), (Rank, BadMark)> {
        if first == 0 {
            self.checked.clear();
        }
        for marks in self.checked.values_mut() {
            marks.truncate(first);
        }
        for (&iteration, marks) in self.marks.range(first..) {
            for mark in marks {
                let of_rank = self.checked.entry(mark.rank).or_insert_with(|| {
                    // A slot that a changed config has lost is refused when its file is read again.
                    RankMarks::new(
                        mark.node,
                        run.placement.terminal(mark.node).unwrap_or(TerminalId(0)),
                    )
                });
                of_rank.push(&mark.of(job, iteration)).map_err(|bad| (mark.rank, bad))?;
            }
        }
        for (&rank, marks) in &mut self.checked {
            marks.check().map_err(|bad| (rank, bad))?;
        }
        Ok(())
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

    fn missing_rank(&self) -> Option<Rank> {
        missing_rank(self.checked.keys().copied())
    }

    /// Why nothing can be said of it yet. A simulator's process writes its marks in blocks, so its
    /// ranks can be missing for long.
    pub(crate) fn obstacle(&self, job: JobId, run: &Run) -> Option<Error> {
        let declared = run.workloads.get(&job).and_then(|workload| workload.ranks);
        let is_short = !self.ranks.is_empty() && declared > Some(self.ranks.len());
        let missing = match self.missing_rank() {
            Some(rank) if self.marks.len() > 1 => rank.index(),
            None if is_short && run.marks.iter().any(|marks| marks.is_empty) => self.ranks.len(),
            _ => return None,
        };
        let cause = format!("job {job} rank {missing} has no marks; is a file missing or empty?");
        Some(Error::bad_input(cause).at(&run.source))
    }

    /// The windows of its newest simulated iterations.
    pub(crate) fn newest_windows(&self, job: JobId, run: &Run, count: usize) -> Vec<Window> {
        let mut terminals: Vec<TerminalId> =
            self.ranks.iter().filter_map(|mark| run.placement.terminal(mark.node)).collect();
        terminals.sort();
        // The iteration before them gives the first its start.
        let newest = &self.finished[self.finished.len().saturating_sub(count + 1)..];
        let mut windows = Vec::new();
        for window in Windows::of(newest.iter().map(tally)).windows.into_iter().rev().take(count) {
            let time = window.start..window.end;
            windows.push(Window::new(job, window.iteration, time, terminals.clone()));
        }
        windows
    }
}

fn tally(done: &Finished) -> (u32, Tally) {
    (done.iteration, Tally::of_one(done.end_ns(), done.predicted))
}
