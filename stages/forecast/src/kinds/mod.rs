//! The kinds of forecaster. [`Ridge`] and [`Network`] become one inside [`Blended`](crate::Blended).

mod last;
mod mean;
mod network;
mod ridge;
mod steady;

pub use last::Last;
pub use mean::Mean;
pub use network::{Network, Optimiser, TrainingWindow};
pub use ridge::{Coefficients, Ridge, Shape, TrainingJob};
pub use steady::Steady;
