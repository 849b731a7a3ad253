//! Fitting a model: the linear predictor, and then the network on what that leaves.

mod epochs;
mod pretrain;
mod schedule;
mod seeds;
mod start;
pub(crate) mod train;
mod windows;
