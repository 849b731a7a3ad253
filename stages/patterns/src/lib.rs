//! Communication patterns, after AChax (Roth et al.): recognise, parameterise, subtract.
//!
//! [`describe`] searches for the patterns that give the shortest description of the traffic. A
//! pattern is paid for in bits, and so is every entry that it leaves unexplained.

mod belief;
mod description;
mod features;
mod fit;
mod found;
mod guide;
mod heat;
mod library;
mod mixture;
mod probe;
mod recorded;
mod residual;
mod search;
mod shape;

pub use belief::Belief;
pub use description::{Description, describe};
pub use found::Found;
pub use guide::Guide;
pub use heat::Heat;
pub use search::Visit;
pub use shape::{Groups, Kind};
