//! Refusing an update that would leave a run with less than is stored. Simulations only grow, so
//! less means that a file has gone missing, or that another run has taken the folder.

use smart_dataset::{JobEntry, RunEntry, Sampling};
use smart_ingest::Error;

/// What can be told before the samples are read.
pub(crate) fn check_marks(old: &RunEntry, new: &RunEntry, has_samples: bool) -> Result<(), Error> {
    if let Some(sampling) = old.sampling.as_ref().filter(|_| !has_samples) {
        let first = sampling.inputs.first().map_or("", |input| &input.name);
        return refuse(new, &format!("its samples, which were in {first}"));
    }
    for JobEntry { job, iterations, .. } in &old.jobs {
        match new.jobs.iter().find(|entry| entry.job == *job) {
            None => return refuse(new, &format!("job {job}")),
            Some(entry) if entry.iterations < *iterations => {
                let lost = iterations - entry.iterations;
                return refuse(new, &format!("{lost} of job {job}'s {iterations} iterations"));
            }
            Some(_) => {}
        }
    }
    Ok(())
}

pub(crate) fn check_samples(old: &RunEntry, new: &RunEntry) -> Result<(), Error> {
    let Some((before, now)) = old.sampling.as_ref().zip(new.sampling.as_ref()) else {
        return Ok(());
    };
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
    Ok(())
}

fn refuse(run: &RunEntry, lost: &str) -> Result<(), Error> {
    let cause = format!(
        "updating the stored run {} would drop {lost}; restore the files, or pass --overwrite",
        run.name
    );
    Err(Error::new(&run.source, cause))
}
