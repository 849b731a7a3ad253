//! Communication patterns, after AChax (Roth et al.): recognise, parameterise, subtract.
//!
//! [`describe`] searches for the patterns that give the shortest description of the traffic. A
//! pattern is paid for in bits, and so is every entry that it leaves unexplained.

mod description;
mod features;
mod fit;
mod guide;
mod library;
mod mixture;
mod probe;
mod recorded;
mod residual;
mod search;
mod shape;

pub use description::{Description, Found, Heat, describe};
pub use guide::{Belief, Guide};
pub use search::Visit;
pub use shape::{Groups, Kind};
