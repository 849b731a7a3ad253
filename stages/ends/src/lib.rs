//! When a run's jobs will end.
//!
//! An [`Inquiry`] names a run and its [`References`]: earlier runs and trained models.
//! [`Inquiry::finish`] says the ends once, [`Inquiry::watch`] whenever the run has moved on, and
//! [`Inquiry::backtest`] how early they could have been said. [`smart_forecast::ends`] has the
//! method, which the director's server uses too.

mod backtest;
mod finish;
mod placements;
mod references;
mod setting;
mod skipped;
mod status;
mod wall;
mod watch;

pub use backtest::JobBacktest;
pub use finish::Inquiry;
pub use references::{Identity, References, TrainedModel};
pub use status::{JobStatus, NetworkStatus, Status};
pub use wall::WallClock;
pub use watch::{Watched, Watching};
