//! When a run will end: [`Pipeline::finish`](crate::Pipeline::finish) says it once,
//! [`Pipeline::watch`](crate::Pipeline::watch) whenever the run has moved on, and
//! [`Pipeline::backtest`](crate::Pipeline::backtest) how early it could have been said.

mod backtest;
mod finish;
pub(crate) mod lenders;
mod status;
pub(crate) mod stored;
mod watch;

pub use backtest::JobBacktest;
pub use finish::EndsRequest;
pub use lenders::Lending;
pub use status::{JobStatus, NetworkStatus, Status};
pub use watch::{Watched, Watching};
