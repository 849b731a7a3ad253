//! When jobs end: sums of many iterations, for all the jobs of a run together.
//!
//! A [`RunningJob`] has a [`Timeline`], which is what it has done so far. An [`Outlook`] measures
//! each job's pace under contention and alone, and rolls them all forward, since one speeds up when
//! another ends.

mod backtest;
mod change;
mod job;
mod measured;
mod outlook;
mod pace;
mod roll;
mod timeline;

pub use backtest::{Backtest, Cut, Recorded, backtest};
pub use change::Change;
pub use job::{Prior, RunningJob};
pub use measured::{Measured, phases};
pub use outlook::{Estimate, MAX_JOBS, Outlook};
pub use roll::{Position, Roll};
pub use timeline::Timeline;
