//! Tables of accuracy that a paper can print: each model on each job, over its seeds, and whether
//! it is significantly different from a reference.

mod latex;
mod measures;
mod sheet;
mod significance;
mod summary;
mod table;

pub use measures::Estimate;
pub use sheet::csv;
pub use significance::holm;
pub use summary::{Cell, Summary, SummaryRow};
pub use table::{Row, Scored, Table, p_value};
