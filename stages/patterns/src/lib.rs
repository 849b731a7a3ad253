//! Communication patterns, after AChax (Roth et al.): recognise, parameterise, subtract.
//!
//! [`describe`] searches for the patterns that give the shortest description of the traffic. A
//! pattern is paid for in bits, and so is every entry that it leaves unexplained.
//!
//! ```
//! use smart_core::traffic::{Pair, Traffic};
//!
//! // Each of 32 ranks sends to the next, in a ring.
//! let pairs = (0..32).map(|from| Pair { from, to: (from + 1) % 32, bytes: 4096.0 });
//! let description = smart_patterns::describe(&Traffic::new(32, pairs.collect(), Vec::new()), None);
//! assert_eq!((description.patterns.len(), description.explained), (1, 1.0));
//! ```

mod belief;
mod description;
mod features;
mod fit;
mod found;
mod guide;
mod heat;
mod library;
mod messages;
mod mixture;
mod probe;
mod recorded;
mod residual;
mod search;
mod shape;
mod skeleton;

pub use belief::Belief;
pub use description::{Description, describe, describe_counted};
pub use found::Found;
pub use guide::Guide;
pub use heat::Heat;
pub use messages::MessageSizes;
pub use search::Visit;
pub use shape::{Groups, Kind};
pub use skeleton::Workload;
