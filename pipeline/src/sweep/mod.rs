//! A sweep: the dataset once, then every trial that has no result yet, then the leaderboard.

mod actions;
mod grid;
mod leaderboard;
mod slurm;
mod trials;

pub use actions::{Action, Outcome, Plan, Ranking, perform};
pub use grid::{Grid, Trial};
pub use slurm::Scripts;
