//! A run's marks as whole iterations, without a dataset.

use std::collections::BTreeMap;
use std::rc::Rc;

use smart_core::iterations::Finished;
use smart_core::{Error, JobId};
use smart_ingest::Run;

use crate::bounds;
use crate::marks::{Marks, Series};
use crate::network::Network;

/// By job, the iterations that every rank has finished, in order. The marks are checked as for a
/// dataset, and a job without a whole iteration is left out.
pub fn finished(run: Run) -> Result<BTreeMap<JobId, Vec<Finished>>, Error> {
    Network::alone(1).execute(move |worker| {
        let run = Rc::new(run.clone());
        let marks = Marks::read(worker, &run, 1)?;
        let mut jobs = BTreeMap::new();
        // Its warnings are of cut lines and open iterations, which a running job always has.
        for job in bounds::jobs(worker, &run, &marks, &mut Vec::new())? {
            let ranks: Vec<&Series> = marks.of_job(job.id).map(|(_, series)| series).collect();
            let whole =
                ranks[0].iterations.iter().filter_map(|&iteration| of_all(&run, &ranks, iteration));
            jobs.insert(job.id, whole.collect());
        }
        Ok(jobs)
    })?
}

fn of_all(run: &Run, ranks: &[&Series], iteration: u32) -> Option<Finished> {
    let mut finished =
        Finished { iteration, ends_ns: Vec::with_capacity(ranks.len()), predicted: false };
    for series in ranks {
        let at = series.iterations.binary_search(&iteration).ok()?;
        finished.ends_ns.push(series.ends[at]);
        finished.predicted |= series.is_predicted(run, at);
    }
    Some(finished)
}
