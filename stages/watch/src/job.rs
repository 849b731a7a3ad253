//! One job, as the dataflow has it now.

use std::collections::BTreeMap;

use smart_dataset::tables::iterations::Finished;
use smart_dataset::{JobId, TerminalId};
use smart_ingest::{Error, Run};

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
            Error::new(&run.source, format!("job {job} rank {rank} has conflicting marks {what}"))
        };
        if let Some(pair) = self.ranks.windows(2).find(|pair| pair[0].rank == pair[1].rank) {
            return Err(conflict(pair[0].rank, "on two nodes".to_owned()));
        }
        let has_all_ranks =
            self.ranks.last().is_some_and(|last| last.rank.index() + 1 == self.ranks.len());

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
                    return Err(Error::new(&run.source, cause));
                }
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
