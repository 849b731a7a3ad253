//! A run's marks as complete iterations, without a dataset.

use std::collections::BTreeMap;
use std::rc::Rc;

use smart_core::iterations::Finished;
use smart_core::marks::RankMarks;
use smart_core::{Error, JobId};
use smart_ingest::Run;

use crate::bounds;
use crate::marks::{Marks, blame_mark};
use crate::network::Network;

/// By job, the iterations that every rank has finished, in order. The marks are checked as for a
/// dataset, and a job without a complete iteration is left out.
pub fn finished(run: Run) -> Result<BTreeMap<JobId, Vec<Finished>>, Error> {
    Network::alone(1).execute(move |worker| {
        let run = Rc::new(run.clone());
        let marks = Marks::read(worker, &run, 1)?;
        let mut jobs = BTreeMap::new();
        // Its warnings are of cut lines and open iterations, which a running job always has.
        for job in bounds::jobs(worker, &run, &marks, &mut Vec::new())? {
            let ranks: Vec<&RankMarks> = marks.of_job(job.id).map(|(_, series)| series).collect();
            let finished = smart_core::iterations::finished(&ranks, 0, &run.predicted);
            jobs.insert(
                job.id,
                finished.map_err(|(rank, bad)| blame_mark(&run, job.id, rank, &bad))?,
            );
        }
        Ok(jobs)
    })?
}
