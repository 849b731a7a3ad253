//! A differential dataflow that stays alive while a simulation is written.
//!
//! Each [`Live::poll`] puts in the marks and samples that are new, and takes back those of a tail
//! that was rewritten. Complete iterations, their windows and the windows' roll-ups follow, at the
//! cost of the change.
//!
//! ```
//! use smart_ingest::RunOptions;
//! use smart_watch::Live;
//!
//! # let path = "../../tests/fixtures/format1/run".to_owned();
//! let mut live = Live::new(RunOptions { path, ..RunOptions::default() }, 1);
//! assert!(live.poll()?.has_changed);
//! assert!(!live.poll()?.has_changed);
//!
//! let (_, job) = live.jobs().next().expect("the run has a job");
//! assert_eq!(job.finished.len() * job.finished[0].ends_ns.len(), 160);
//! # Ok::<(), smart_core::Error>(())
//! ```

mod dataflow;
mod files;
mod job;
mod live;
mod marks;
mod samples;

pub use job::LiveJob;
pub use live::{Live, Poll};
