//! The kinds of forecaster. A [`Start`] or a [`Network`] becomes one inside
//! [`Blended`](crate::Blended).

mod lags;
mod last;
mod mean;
mod members;
mod network;
mod recent;
mod start;
mod steady;

pub use lags::{Coefficients, LagRidge, TrainingJob};
pub use last::Last;
pub use mean::Mean;
pub use members::{Excerpt, Experience, Member, Members};
pub use network::{Batcher, Network, Noise, Optimiser, Scaling, TrainingWindow};
pub use start::Start;
pub use steady::Steady;
