//! `smart` as a library: from a simulator's runs to trained models and a report.
//!
//! [`Pipeline::run`] is the whole job, and the other methods of [`Pipeline`] are the other
//! commands. They compute values and log; the binary parses arguments and prints.
//!
//! ```
//! use smart::{Config, Pipeline, Processes};
//!
//! # let folder = tempfile::tempdir()?;
//! # let folder = folder.path();
//! let example = smart::example::write(folder)?;
//! let config = Config::load(Some(&example.config), &["model.kind=mean".to_owned()], false)?;
//! let processes = Processes::alone(2);
//!
//! let results = Pipeline::new(&config, &processes).run()?;
//! assert_eq!(results.jobs.done.len(), 2);
//! assert!(folder.join("results/report.html").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod aggregate;
mod campaign;
mod choice;
mod comparisons;
mod config;
pub mod datasets;
pub mod device_check;
pub mod diagnosis;
pub mod doctor;
pub mod ends;
pub mod example;
pub mod jobs;
pub mod layout;
pub mod models;
pub mod nightly;
mod outputs;
pub mod patterns;
mod pipeline;
pub mod place;
pub mod reports;
mod runs;
pub mod serve;
pub mod signals;
pub mod simulate;
pub mod stored;
pub mod sweep;
pub mod tables;
pub mod verify;
mod warnings;

pub use config::Config;
pub use pipeline::Pipeline;
pub use smart_cluster::{Alarm, Processes};
pub use smart_core::{Error, ErrorKind, exit_status};
pub use smart_forecast as forecast;

use crate::jobs::Results;
use crate::models::Trained;

impl Pipeline<'_> {
    /// Takes the config's runs through every stage. Each stage does only what is new.
    pub fn run(&self) -> Result<Results<Trained>, Error> {
        let project = self.project()?;
        self.check_report(&project.out)?;
        let context = self.prepare()?;

        // Ingest and windows: the runs' files become a dataset.
        let store = project.out.within(layout::DATASET)?;
        let update = self.update_dataset(&store, project.runs, false)?;
        let dataset = self.find_dataset(&store)?;

        // Train: a scored model for each job.
        let models = project.out.within(layout::MODELS)?;
        let jobs = self.for_each_job(dataset.as_ref(), &update, &models, |task| {
            self.train_once(task, context)
        })?;

        // Report: one page on all of them.
        let folders = jobs.done.iter().map(|model| &model.out);
        let report = self.report(&project.out, folders)?;
        Ok(Results { update, jobs, report })
    }
}
