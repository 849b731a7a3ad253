//! Pictures and self-contained HTML pages.
//!
//! Pages have no scripts and load nothing. Every name that comes from a user is escaped, by
//! `maud` in HTML and by `plotters` in SVG.
//!
//! ```
//! use smart_dataset::Store;
//! use smart_report::{Results, models_page};
//!
//! # let folder = "../../tests/fixtures/format1/model";
//! let results = Results::read(&Store::open(folder)?, |_| Vec::new())?;
//! assert!(models_page(&[results]).contains("by an LSTM"));
//! # Ok::<(), smart_core::Error>(())
//! ```

mod aggregation;
mod chart;
mod colours;
mod diagnosis;
mod ends;
mod findings;
mod groups;
mod heat;
mod leaderboard;
mod machine;
mod models;
mod network;
mod page;
mod picture;
mod results;
mod sampled;
mod space_time;
mod summary;
mod sweep;
mod timeline;

pub use aggregation::{aggregation_page, curves};
pub use diagnosis::{ExplainedJob, RunPictures, comparison_page, explanation_page, traces_page};
pub use ends::EndBacktest;
pub use findings::{Findings, KeyEffect};
pub use groups::{groups_figure, groups_page};
pub use heat::matrices;
pub use leaderboard::{Entry, Leaderboard, Setting, Status};
pub use models::models_page;
pub use network::network_view;
pub use picture::Picture;
pub use results::Results;
pub use sampled::{sampled_page, sampled_timeline};
pub use space_time::space_time;
pub use summary::test_errors;
pub use sweep::sweep_page;
