//! Results as sentences and tables, which read the same in a terminal and on a page.

mod comparison;
mod explanation;
mod groups;
mod table;
mod traces;

pub(crate) use table::counted;
pub use table::{Table, Words};
