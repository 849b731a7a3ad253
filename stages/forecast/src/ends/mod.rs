//! When jobs end: sums of many iterations, for all the jobs of a run together.
//!
//! A [`Job`] has a [`Course`], which is what it has done so far. An [`Outlook`] measures each job's
//! pace in company and alone, and rolls them all forward, since one speeds up when another ends.

mod backtest;
mod change;
mod company;
mod course;
mod job;
mod outlook;
mod pace;
mod roll;

pub use backtest::{Backtest, Cut, Recorded, backtest};
pub use change::Change;
pub use company::{Measured, phases};
pub use course::Course;
pub use job::{Job, Lent};
pub use outlook::{Estimate, MAX_JOBS, Outlook};
