//! Pictures and self-contained HTML pages.
//!
//! Pages have no scripts and load nothing. Every name that comes from a user is escaped, by
//! `maud` in HTML and by `plotters` in SVG.

mod aggregation;
mod chart;
mod forecasts;
mod heat;
mod leaderboard;
mod models;
mod page;
mod picture;
mod space_time;
mod sweep;

pub use aggregation::{aggregation_page, curves};
pub use heat::matrices;
pub use leaderboard::{Entry, Leaderboard, Status};
pub use models::{Results, models_page};
pub use picture::Picture;
pub use space_time::space_time;
pub use sweep::sweep_page;
