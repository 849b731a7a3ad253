//! From every worker's ranks to the jobs' windows.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use differential_dataflow::input::Input;
use smart_core::iterations::{Progress, Tally, Window, Windows, missing_rank, tally};
use smart_core::{Error, JobId, Rank, TerminalId};
use smart_ingest::Run;
use timely::dataflow::operators::vec::Broadcast;
use timely::dataflow::operators::{Inspect, Probe};
use timely::worker::Worker;

use crate::gather::all_gather;
use crate::marks::{Marks, blame, blame_mark};

/// An application, as every worker knows it.
pub(crate) struct JobWindows {
    pub(crate) id: JobId,
    /// By rank.
    pub(crate) terminals: Vec<TerminalId>,
    pub(crate) windows: Vec<Window>,
    /// The last iteration that every rank finished, predicted or not.
    pub(crate) finished: u32,
}

type Tallies = Vec<((JobId, u32), Tally)>;

/// The jobs that finished an iteration. A gap in a rank's marks is an error on its worker alone.
pub(crate) fn jobs(
    worker: &mut Worker,
    run: &Run,
    marks: &Marks,
    warnings: &mut Vec<String>,
) -> Result<Vec<JobWindows>, Error> {
    let placed_here: Vec<_> =
        marks.series.iter().map(|(&key, series)| (key, series.terminal())).collect();
    let placed: BTreeMap<_, _> = all_gather(worker, placed_here).into_iter().flatten().collect();
    let tallies = tallies(worker, run, marks);
    run.check_placed(BTreeSet::from_iter(placed.keys().map(|&(job, _)| job)).len())?;
    let empty = run.marks.iter().filter(|marks| marks.is_empty);
    warnings.extend(
        empty.map(|marks| format!("{}: the file is empty; ranks may be missing", marks.file)),
    );
    let mut jobs = Vec::new();
    for tallies in tallies.chunk_by(|a, b| a.0.0 == b.0.0) {
        let id = tallies[0].0.0;
        let ranks = || placed.range((id, Rank(0))..=(id, Rank(u32::MAX)));
        let note = |text: String| format!("{}: job {id} {text}", run.source);
        if let Some(missing) = missing_rank(ranks().map(|(key, _)| key.1)) {
            if tallies.len() > 1 {
                let cause = "has no marks, though higher ranks do; is a file missing or empty?";
                return Err(blame(run, id, missing, |_| false, cause));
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

        let of_job = tallies.iter().map(|&((_, iteration), tally)| (iteration, tally));
        let Progress { complete, gaps, unfinished_from } = Progress::of(of_job, terminals.len());
        if let Some(first) = unfinished_from {
            warnings.push(note(format!("is unfinished from iteration {first} on; dropped")));
        }
        for gap in gaps {
            for (rank, series) in marks.of_job(id) {
                series.check_has(gap).map_err(|bad| blame_mark(run, id, rank, &bad))?;
            }
        }

        let finished = complete.last().map_or(0, |&(iteration, _)| iteration);
        let cut = Windows::of(complete);
        run.check_regular(&cut)?;
        let Windows { windows, predicted, startless } = cut;
        if predicted > 0 {
            warnings.push(note(format!("has {predicted} predicted iterations; left out")));
        }
        if startless > 0 {
            let text = format!("has {startless} iterations that follow no mark; left out");
            warnings.push(note(text));
        }
        jobs.extend((!windows.is_empty()).then_some(JobWindows {
            id,
            terminals,
            windows,
            finished,
        }));
    }
    Ok(jobs)
}

/// Joins what the workers' ranks say of each iteration, and tells every worker.
fn tallies(worker: &mut Worker, run: &Run, marks: &Marks) -> Tallies {
    let mut here = Vec::new();
    for job in BTreeSet::from_iter(marks.series.keys().map(|&(job, _)| job)) {
        let tallies = tally(marks.of_job(job).map(|(_, series)| series), 0, &run.predicted);
        here.extend(tallies.into_iter().map(|(iteration, own)| ((job, iteration), own)));
    }

    let all = Rc::new(RefCell::new(Tallies::new()));
    let inbox = Rc::clone(&all);
    let (mut input, probe) = worker.dataflow::<u32, _, _>(|scope| {
        let (input, shares) = scope.new_collection::<((JobId, u32), Tally), isize>();
        let joined = shares.reduce(|_, shares, joined| {
            let each = shares.iter().flat_map(|&(&share, n)| (0..n).map(move |_| share));
            joined.push((each.fold(Tally::default(), Tally::join), 1isize));
        });
        let told =
            joined.inner.broadcast().inspect(move |update| inbox.borrow_mut().push(update.0));
        (input, told.probe().0)
    });
    for share in here {
        input.insert(share);
    }
    drop(input);
    worker.step_or_park_while(None, || !probe.done());
    let mut all = all.take();
    all.sort_unstable();
    all
}
