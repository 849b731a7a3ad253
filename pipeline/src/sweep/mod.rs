//! The parts of `smart sweep`: its trials, their leaderboard, and their Slurm jobs.

pub(crate) mod grid;
pub(crate) mod leaderboard;
pub(crate) mod slurm;
pub(crate) mod trials;
