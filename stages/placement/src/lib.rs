//! The paces of jobs in a placement that was never simulated.
//!
//! The jobs' traffic is routed over the machine's wiring (`dragonfly`, `routing`), which gives the loads
//! of the links. A [`Predictor`] learns from earlier runs how the paces follow from those loads and from
//! how the jobs are spread (`features`). [`search`] looks for the placements that it likes best.

mod dragonfly;
mod features;
mod predictor;
mod routing;
mod search;

pub use dragonfly::Dragonfly;
pub use features::Placement;
pub use predictor::{Example, Predicted, Prediction, Predictor};
pub use routing::{Flows, Routing};
pub use search::search;
