//! The server that CODES's director asks how long the iterations take that it skips.
//!
//! [`Server::reply`] turns one request into one reply, and a [`Socket`] is the thin loop around it.
//! What the server learns goes to a journal in its folder, from which a new one goes on.
//!
//! ```
//! use smart_serve::{Caller, Description, Server};
//!
//! # let folder = tempfile::tempdir()?;
//! let mut server = Server::open(folder.path(), false, Box::new(Description::default))?;
//! let request = |operation: &str, payload: &str| {
//!     let head = r#""cmd": "director-request", "args": ["7", "1"]"#;
//!     format!("{{{head}, \"operation\": \"{operation}\"}}\0{payload}").into_bytes()
//! };
//! server.reply(&request("send-records", "900 1000 1000 1000 1000"), Caller::Unknown);
//! let reply = server.reply(&request("inference", ""), Caller::Unknown);
//! assert!(reply.contains(r#""predictions":"1000""#));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod admission;
mod caller;
mod connection;
mod description;
mod folder;
mod journal;
mod memory;
mod pool;
mod protocol;
mod schedule;
mod server;
mod simulation;
mod simulator;
mod socket;
mod summary;

pub use admission::Admission;
pub use caller::Caller;
pub use description::{Describe, DescribedJob, Description};
pub use journal::{JOURNAL, answers};
pub use server::Server;
pub use simulator::Simulator;
pub use socket::Socket;
pub use summary::{JobSummary, Summary};
