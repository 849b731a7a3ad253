//! A sweep: the dataset once, then every trial that has no result yet, then the leaderboard.

mod actions;
mod grid;
mod leaderboard;
mod side_by_side;
mod slurm;
mod trials;

pub use actions::{Action, Outcome, Plan, Ranking, perform};
pub use grid::{Grid, Trial};
pub use side_by_side::WORKER_NAME;
pub use slurm::Scripts;
pub(crate) use slurm::site_for_this_binary;
