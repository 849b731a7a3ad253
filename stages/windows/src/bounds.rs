//! From every worker's ranks to the jobs' windows.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use differential_dataflow::input::Input;
use serde::{Deserialize, Serialize};
use smart_core::{Error, JobId, Nanos, Rank, TerminalId};
use smart_ingest::Run;
use timely::dataflow::operators::vec::Broadcast;
use timely::dataflow::operators::{Inspect, Probe};
use timely::worker::Worker;

use crate::gather::all_gather;
use crate::marks::{Marks, blame};

/// The span (start, end] of an iteration that every rank finished and no surrogate predicted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Window {
    pub(crate) iteration: u32,
    pub(crate) start: Nanos,
    pub(crate) end: Nanos,
}

/// An application, as every worker knows it.
pub(crate) struct Job {
    pub(crate) id: JobId,
    /// By rank.
    pub(crate) terminals: Vec<TerminalId>,
    pub(crate) windows: Vec<Window>,
    /// The last iteration that every rank finished, predicted or not.
    pub(crate) finished: u32,
}

/// What some ranks say of one iteration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Finish {
    ranks: usize,
    /// The bits of the latest end, which order as non-negative times do.
    end: u64,
    predicted: bool,
}

impl Finish {
    fn join(self, other: Self) -> Self {
        Self {
            ranks: self.ranks + other.ranks,
            end: self.end.max(other.end),
            predicted: self.predicted || other.predicted,
        }
    }
}

type Finishes = Vec<((JobId, u32), Finish)>;

/// The jobs that finished an iteration. A gap in a rank's marks is an error on its worker alone.
pub(crate) fn jobs(
    worker: &mut Worker,
    run: &Run,
    marks: &Marks,
    warnings: &mut Vec<String>,
) -> Result<Vec<Job>, Error> {
    let placed_here: Vec<_> =
        marks.series.iter().map(|(&key, series)| (key, series.terminal)).collect();
    let placed: BTreeMap<_, _> = all_gather(worker, placed_here).into_iter().flatten().collect();
    let finishes = finishes(worker, run, marks);
    run.check_placed(BTreeSet::from_iter(placed.keys().map(|&(job, _)| job)).len())?;
    let empty = run.marks.iter().filter(|marks| marks.is_empty);
    warnings.extend(
        empty.map(|marks| format!("{}: the file is empty; ranks may be missing", marks.file)),
    );
    let mut jobs = Vec::new();
    for finishes in finishes.chunk_by(|a, b| a.0.0 == b.0.0) {
        let id = finishes[0].0.0;
        let ranks = || placed.range((id, Rank(0))..=(id, Rank(u32::MAX)));
        let note = |text: String| format!("{}: job {id} {text}", run.source);
        if let Some((missing, _)) = (0..).zip(ranks()).find(|(at, (key, _))| key.1.0 != *at) {
            if finishes.len() > 1 {
                let cause = "has no marks, though higher ranks do; is a file missing or empty?";
                return Err(blame(run, id, Rank(missing), |_| false, cause));
            }
            warnings.push(note("has not finished its first iteration; dropped".to_owned()));
            continue;
        }

        let terminals: Vec<TerminalId> = ranks().map(|(_, &terminal)| terminal).collect();
        let declared = run.workloads.get(&id).and_then(|workload| workload.ranks);
        if let Some(declared) = declared.filter(|&declared| declared != terminals.len()) {
            let seen = terminals.len();
            if let Some(empty) = run.marks.iter().find(|marks| marks.is_empty && seen < declared) {
                let cause = format!(
                    "the file is empty, and job {id} lacks ranks {seen} to {}",
                    declared - 1
                );
                return Err(empty.file.error(cause));
            }
            warnings.push(note(format!("has marks of {seen} ranks; its workload has {declared}")));
        }

        let is_whole = |entry: &(_, Finish)| entry.1.ranks == terminals.len();
        let (finished, unfinished) =
            finishes.split_at(finishes.iter().rposition(is_whole).map_or(0, |at| at + 1));
        if let Some(((_, first), _)) = unfinished.first() {
            warnings.push(note(format!("is unfinished from iteration {first} on; dropped")));
        }
        for &((_, gap), _) in finished.iter().filter(|e| !is_whole(e) && !e.1.predicted) {
            check_gap(run, marks, id, gap)?;
        }

        let whole: Vec<_> = finished.iter().filter(|entry| is_whole(entry)).collect();
        let Cut { windows, predicted, startless } = cut(&whole);
        if predicted > 0 {
            warnings.push(note(format!("has {predicted} predicted iterations; left out")));
        }
        if startless > 0 {
            let text = format!("has {startless} iterations that follow no mark; left out");
            warnings.push(note(text));
        }
        let finished = whole.last().map_or(0, |entry| entry.0.1);
        jobs.extend((!windows.is_empty()).then_some(Job { id, terminals, windows, finished }));
    }
    Ok(jobs)
}

/// A job's finished iterations, cut into windows.
struct Cut {
    windows: Vec<Window>,
    /// How many were left out because a surrogate predicted them.
    predicted: usize,
    /// How many were left out because their start is unknown.
    startless: usize,
}

fn cut(whole: &[&((JobId, u32), Finish)]) -> Cut {
    let mut windows = Vec::new();
    let mut predicted = 0;
    let mut startless = 0;

    let mut expected = 0;
    let mut start = 0.0;
    for &&((_, iteration), finish) in whole {
        let end = f64::from_bits(finish.end);
        if finish.predicted {
            predicted += 1;
        } else if iteration == expected {
            windows.push(Window { iteration, start, end });
        } else {
            startless += 1;
        }
        expected = iteration + 1;
        start = end;
    }
    Cut { windows, predicted, startless }
}

/// Fails if one of this worker's ranks lacks `iteration`, and no surrogate jumped over it.
fn check_gap(run: &Run, marks: &Marks, job: JobId, iteration: u32) -> Result<(), Error> {
    for (&(_, rank), series) in marks.series.iter().filter(|(key, _)| key.0 == job) {
        if let Err(at) = series.iterations.binary_search(&iteration)
            && let Some(&next) = series.iterations.get(at)
            && !series.skipped.contains(&next)
        {
            let cause = format!("has no mark for iteration {iteration}, which other ranks have");
            return Err(blame(run, job, rank, |mark| mark.iteration == next, &cause));
        }
    }
    Ok(())
}

/// Joins what the workers' ranks say of each iteration, and tells every worker.
fn finishes(worker: &mut Worker, run: &Run, marks: &Marks) -> Finishes {
    let mut finished_here: BTreeMap<(JobId, u32), Finish> = BTreeMap::new();
    for (&(job, _), series) in &marks.series {
        for (at, (&iteration, &end)) in series.iterations.iter().zip(&series.ends).enumerate() {
            let predicted = series.is_predicted(run, at);
            let finish = finished_here.entry((job, iteration)).or_default();
            *finish = finish.join(Finish { ranks: 1, end: end.abs().to_bits(), predicted });
        }
    }

    let all = Rc::new(RefCell::new(Finishes::new()));
    let inbox = Rc::clone(&all);
    let (mut input, probe) = worker.dataflow::<u32, _, _>(|scope| {
        let (input, shares) = scope.new_collection::<((JobId, u32), Finish), isize>();
        let joined = shares.reduce(|_, shares, joined| {
            let each = shares.iter().flat_map(|&(&share, n)| (0..n).map(move |_| share));
            joined.push((each.fold(Finish::default(), Finish::join), 1isize));
        });
        let told =
            joined.inner.broadcast().inspect(move |update| inbox.borrow_mut().push(update.0));
        (input, told.probe().0)
    });
    for share in finished_here {
        input.insert(share);
    }
    drop(input);
    worker.step_or_park_while(None, || !probe.done());
    let mut all = all.take();
    all.sort_unstable();
    all
}
