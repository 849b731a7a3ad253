//! The parts of `smart sweep`: its trials, their leaderboard, and their Slurm jobs.

pub(crate) mod grid;
pub(crate) mod leaderboard;
pub(crate) mod slurm;

/// Within `out`.
pub(crate) const FOLDER: &str = "sweep";
pub(crate) const LEADERBOARD: &str = "leaderboard.json";
