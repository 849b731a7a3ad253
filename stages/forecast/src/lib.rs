//! Forecasting a job's iteration times, in memory, as its iterations come.
//!
//! A [`History`] holds what is known of one job, and only grows. A [`Forecaster`] is shown a
//! [`Past`], which is a history cut off at some iteration, so it cannot look ahead. The
//! [`kinds`] range from repeating the last duration to SMART's network, and [`ends`] adds many
//! iterations up to the time at which a job ends.
//!
//! ```
//! use smart_forecast::kinds::Mean;
//! use smart_forecast::{Forecaster, History, Iteration};
//!
//! let mut history = History::new("a job of two ranks");
//! let mut forecaster = Mean { horizon: 1 };
//! history.push(Iteration::new(0, vec![10.0, 12.0], &[10.0, 12.0])?)?;
//! history.push(Iteration::new(1, vec![20.0, 18.0], &[30.0, 30.0])?)?;
//!
//! forecaster.observe(history.past())?;
//! assert_eq!(forecaster.forecast(history.past())?.steps, [[15.0, 15.0]]);
//! # Ok::<(), smart_core::Error>(())
//! ```

mod components;
pub mod ends;
mod features;
mod forecaster;
mod history;
pub mod intervals;
mod iteration;
pub mod kinds;
mod machine;
mod online;
mod replay;
mod synthetic;

pub use components::{Additive, Components, Update};
pub use features::{CoRunner, MAX_CO_RUNNERS, Shape};
pub use forecaster::{Forecast, Forecaster, State};
pub use history::{History, Past};
pub use iteration::{Iteration, RollUps};
pub use machine::{Machine, PortWindows};
pub use online::{Blend, Blended, Online};
pub use replay::{Replay, replay};
pub use synthetic::synthetic;
