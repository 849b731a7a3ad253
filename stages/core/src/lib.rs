//! What every stage shares: ids, units, the one [`Error`], [`statistics`], and the way from
//! [`marks`] to [`iterations`], [`phases`] and a [`Pace`]. It depends on no file format, store or
//! tensor library.

mod error;
mod ids;
pub mod iterations;
pub mod marks;
mod memory;
mod names;
mod numbering;
mod pace;
pub mod phases;
mod processes;
mod setup;
mod simd;
pub mod statistics;
mod stored;
mod topology;
pub mod traffic;

pub use error::{Error, ErrorKind, exit_status};
pub use ids::{HOUR_NS, JobId, NANOS_PER_MILLI, Nanos, Rank, RouterId, TerminalId, spelt_seconds};
pub use memory::{capped_bytes, usable_bytes};
pub use names::Names;
pub use numbering::Numbering;
pub use pace::{LongIterations, Pace, pace_beside_all};
pub use processes::{Alone, Collective, share};
pub use setup::{JobSetup, Marking, Setup, Setups};
pub use simd::vectorised;
pub use stored::{RankIteration, StoredIteration, StoredIterations};
pub use topology::{Link, LinkClass, LinkKind, LinkTotal, STATS};
