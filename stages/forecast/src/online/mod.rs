//! Online tuning: weighing a model's additions, and learning from each stretch that has ended.

mod blend;
mod blended;

pub use blend::Blend;
pub use blended::{Blended, Online};
