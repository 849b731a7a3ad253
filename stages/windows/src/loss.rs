//! Refusing an update that would leave a run with less than is stored. Simulations only grow, so
//! less means that a file has gone missing, or that another run has taken the folder.

use smart_core::Error;
use smart_dataset::{InputRecord, JobEntry, Location, RunEntry, Sampling};

/// What can be told before the samples are read.
pub(crate) fn check_marks(old: &RunEntry, new: &RunEntry, has_samples: bool) -> Result<(), Error> {
    if let Some(sampling) = old.sampling.as_ref().filter(|_| !has_samples) {
        let first = sampling.inputs.first().map_or("", |input| &input.name);
        return refuse(new, &format!("its samples, which were in {first}"));
    }
    let is_same = |job: &JobEntry| old.jobs.iter().any(|old| old.fingerprint == job.fingerprint);
    if is_still_elsewhere(old, new) && !new.jobs.iter().any(is_same) {
        return refuse(new, &format!("the simulation from {}", old.source));
    }
    for JobEntry { job, iterations, ranks, .. } in &old.jobs {
        match new.jobs.iter().find(|entry| entry.job == *job) {
            None => return refuse(new, &format!("job {job}")),
            Some(entry) if entry.iterations < *iterations => {
                let lost = iterations - entry.iterations;
                return refuse(new, &format!("{lost} of job {job}'s {iterations} iterations"));
            }
            Some(entry) if entry.ranks < *ranks => {
                let lost = ranks - entry.ranks;
                return refuse(new, &format!("{lost} of job {job}'s {ranks} ranks"));
            }
            Some(_) => {}
        }
    }
    Ok(())
}

/// Whether the stored run's folder is still on disk, and is not the new run's.
fn is_still_elsewhere(old: &RunEntry, new: &RunEntry) -> bool {
    let folder = |run: &RunEntry| Location::parse(&run.source).ok()?.path()?.canonicalize().ok();
    folder(old).zip(folder(new)).is_some_and(|(old, new)| old != new)
}

/// `are_chosen` says whether the config names the counters.
pub(crate) fn check_samples(old: &RunEntry, new: &RunEntry, are_chosen: bool) -> Result<(), Error> {
    let Some((before, now)) = old.sampling.as_ref().zip(new.sampling.as_ref()) else {
        return Ok(());
    };
    // Where other files have come or changed, they may hold what the missing one did.
    let is_in = |all: &Sampling, input: &InputRecord| {
        all.inputs.iter().any(|other| (&other.name, other.size) == (&input.name, input.size))
    };
    if let Some(gone) = before.inputs.iter().find(|input| !is_in(now, input))
        && now.inputs.iter().all(|input| is_in(before, input))
    {
        return refuse(new, &format!("the samples of {}", gone.name));
    }
    let covered = |run: &RunEntry| -> usize {
        run.jobs.iter().map(|job| job.iterations - job.uncovered()).sum()
    };
    if covered(new) < covered(old) {
        return refuse(new, &format!("the samples of {} windows", covered(old) - covered(new)));
    }
    // In a log that leaves idle ports out, a router whose file is gone passes for idle.
    let heard = |sampling: &Sampling| sampling.clocks.iter().flatten().count();
    if !now.clocks.is_empty() && heard(now) < heard(before) {
        return refuse(new, &format!("the samples of {} routers", heard(before) - heard(now)));
    }
    let lost = before.counters.iter().find(|counter| !now.counters.contains(counter));
    if let Some(counter) = lost.filter(|_| !are_chosen) {
        return refuse(new, &format!("the counter {}", counter.name));
    }
    Ok(())
}

fn refuse(run: &RunEntry, lost: &str) -> Result<(), Error> {
    let cause = format!(
        "updating the stored run {} would drop {lost}; restore the files, or pass --overwrite",
        run.name
    );
    Err(Error::bad_input(cause).at(&run.source))
}
