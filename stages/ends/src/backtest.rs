//! How early a finished run's ends could have been told.

use serde::Serialize;
use smart_core::{Error, JobId, Marking};
use smart_forecast::ends::{Backtest, Recorded, backtest};

use crate::finish::{Inquiry, RunMarks};
use crate::references::Identity;

/// Each job has 19 cuts, and each cut rolls all jobs forward.
const MAX_JOBS: usize = 64;

/// One job of a finished run.
#[derive(Clone, Debug, Serialize)]
pub struct JobBacktest {
    /// Its number.
    pub job: JobId,
    /// The application's name.
    pub workload: Option<String>,
    /// The iterations that it did.
    pub done: u32,
    /// The earlier runs whose paces were used for it.
    pub lent_by: Vec<String>,
    /// The forecasts of its end.
    #[serde(flatten)]
    pub backtest: Backtest,
}

impl JobBacktest {
    /// What sentences call it.
    pub fn name(&self) -> String {
        self.job.name(self.workload.as_deref())
    }
}

impl Inquiry {
    /// Takes each job's last mark for its end, and forecasts that from each share of the run.
    pub fn backtest(mut self) -> Result<Vec<JobBacktest>, Error> {
        self.options.samples = Some(Vec::new());
        let RunMarks { run, case, jobs } = self.read()?;
        if !(1..=MAX_JOBS).contains(&jobs.len()) {
            let cause = format!(
                "{} jobs have finished an iteration; a backtest takes 1 to {MAX_JOBS}",
                jobs.len()
            );
            return Err(Error::bad_input(cause).at(&run.source));
        }

        let setting = self.setting(&run, &case, None);
        let mut recorded = Vec::new();
        let mut names = Vec::new();
        for (&job, finished) in &jobs {
            let identity = setting.identity(job, finished[0].ends_ns.len());
            let (prior, lent_by) = self.references.prior(&identity, finished.first());
            let forecaster = self.references.model(&identity).map(|model| model.forecaster());
            recorded.push(Recorded {
                finished,
                restarts: run.restarts(job),
                prior,
                long_iterations: case.setup.job(job).and_then(smart_ingest::long_iterations),
                forecaster: forecaster.map(|boxed| boxed as _),
            });
            names.push((identity, finished[finished.len() - 1].iteration, lent_by));
        }
        let mut tests = Vec::new();
        for ((identity, last, lent_by), mut backtest) in
            names.into_iter().zip(backtest(&mut recorded)?)
        {
            let Identity { job, workload, .. } = identity;
            let numbering = run.numbering(job);
            for cut in &mut backtest.cuts {
                cut.done = numbering.steps_after(cut.done - 1);
            }
            // `finish` gives no end for iterations that are not alike.
            if setting.marking(job) == Marking::Growing {
                (backtest.cuts, backtest.skippable) = (Vec::new(), 0.0);
            }
            tests.push(JobBacktest {
                job,
                workload,
                done: numbering.steps_after(last),
                lent_by,
                backtest,
            });
        }
        Ok(tests)
    }
}
