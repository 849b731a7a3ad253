//! Tables of accuracy that a paper can print: each model on each job, over its seeds, and whether
//! it is significantly worse than the best.

mod latex;
mod measures;
mod sheet;
mod significance;
mod table;

pub use measures::Estimate;
pub use sheet::csv;
pub use table::{Row, Scored, Table};
