//! A CODES case's end times, from short simulations of its phases.
//!
//! A *phase* is a set of running applications beside one *level* of background traffic. A *sample* is
//! a simulation that is stopped early. The first is the case itself, the *real run*. Every other has
//! the jobs of one phase, and seeds of its own.
//!
//! Whenever a sample has written marks, [`simulate`] measures the phases' paces (`paces`), rolls the
//! jobs forward from where the real run stands (`forecast`), and works out which phases need how much
//! more simulation (`plan`). It starts and stops samples to suit (`driver`).

mod driver;
mod forecast;
mod levels;
mod outcome;
mod paces;
mod past;
mod plan;
mod running;
mod sample;
mod usage;

pub use driver::{Sampling, simulate};
pub use outcome::{JobEnd, Outcome, TimelinePhase};
pub use past::PastRun;
