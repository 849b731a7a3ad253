//! How early a finished run's ends could have been told.

use serde::Serialize;
use smart_core::{Error, JobId};
use smart_forecast::ends::{Backtest, Recorded, backtest};

use crate::finish::{Inquiry, RunMarks};

/// The work grows with the cube of the number of jobs.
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
                prior,
                forecaster: forecaster.map(|boxed| boxed as _),
            });
            names.push((identity, finished[finished.len() - 1].iteration + 1, lent_by));
        }
        let tests = names.into_iter().zip(backtest(&mut recorded)?);
        let named = tests.map(|((identity, done, lent_by), backtest)| JobBacktest {
            job: identity.job,
            workload: identity.workload,
            done,
            lent_by,
            backtest,
        });
        Ok(named.collect())
    }
}
