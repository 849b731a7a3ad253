//! The kinds of forecaster. A [`Start`] or a [`Network`] becomes one inside
//! [`Blended`](crate::Blended).

mod ensemble;
mod lags;
mod last;
mod mean;
mod network;
mod recent;
mod start;
mod steady;

pub use ensemble::{Ensemble, Excerpt, Member, Regressor, TrainingSet};
pub use lags::{Coefficients, LagRidge, TrainingJob};
pub use last::Last;
pub use mean::Mean;
pub use network::{Batcher, Network, Noise, Optimiser, Scaling, TrainingWindow};
pub use start::Start;
pub use steady::Steady;
