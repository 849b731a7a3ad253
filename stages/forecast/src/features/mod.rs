//! What the ridge, the trees and the networks read of a job.
//!
//! A [`Series`] gains a [`Point`] with each iteration, from what is known when that ends, and never
//! revises one. A [`View`] of the points up to some origin gives the inputs of a forecast.

mod co_runners;
mod leads;
mod links;
mod point;
mod regimes;
mod seasons;
mod series;
mod view;

pub use co_runners::{CoRunner, MAX_CO_RUNNERS};
pub(crate) use links::link_offsets;
pub(crate) use point::Point;
pub(crate) use series::Series;
pub use view::Shape;
pub(crate) use view::{Inputs, View, offsets};
