//! What every stage shares: ids, units, the one [`Error`], a job's [`iterations`] and
//! [`statistics`]. It depends on no file format, store or tensor library.

mod error;
mod ids;
pub mod iterations;
mod memory;
mod processes;
mod setup;
pub mod statistics;
mod topology;
pub mod traffic;

pub use error::{Error, ErrorKind, exit_status};
pub use ids::{JobId, NANOS_PER_MILLI, Nanos, Rank, RouterId, TerminalId};
pub use memory::{capped_bytes, usable_bytes};
pub use processes::{Alone, Collective, share};
pub use setup::{JobSetup, Setup, Setups};
pub use topology::{Link, LinkClass, LinkKind, STATS};
