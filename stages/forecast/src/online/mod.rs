//! Online tuning: weighing a model's additions, and learning from the iterations as they end.

mod blend;
mod blended;

pub use blend::Blend;
pub use blended::{Blended, Online};
