//! Files to typed records: simulator runs, [`traces`] of states, and recorded communication.
//!
//! [`Run::open`] finds a run's files and reads the small ones. Marks and samples are the bulk:
//! they are cut into [`Chunk`]s, which any thread of any process can parse on its own.
//!
//! ```
//! use smart_ingest::{Framing, Run, RunOptions};
//!
//! # let path = "../../tests/fixtures/format1/run".to_owned();
//! let run = Run::open(&RunOptions { path, ..RunOptions::default() })?;
//! let mut marks = Vec::new();
//! for chunk in run.marks[0].file.chunks(Framing::Lines, 0)? {
//!     run.marks[0].parse(&chunk?, &run.placement, |mark, _| marks.push(mark))?;
//! }
//! assert_eq!(marks.len(), 160);
//! # Ok::<(), smart_core::Error>(())
//! ```

mod campaign;
mod codes;
mod communication;
mod decimals;
mod discover;
mod error;
mod fields;
mod files;
mod header;
mod labels;
mod link_table;
mod marks;
mod options;
mod placement;
mod reading;
mod recorded;
mod records;
mod role;
mod run;
mod run_labels;
mod samples;
mod table;

mod topology;
pub mod traces;
mod wiring;

pub use campaign::runs_within;
pub use codes::background::{Background, Rates, SILENT_NS};
pub use codes::case::{Case, HybridCase};
pub use codes::command::CommandLine;
pub use codes::invocation::Invocation;
pub use codes::link_stats::link_totals;
pub use codes::output::ends_in_output;
pub use codes::runnable::{Application, RunnableCase};
pub use codes::short_run::{ShortRun, Variant};
pub use codes::skeletons::{long_iterations, packets_of_iteration};
pub use communication::{Communication, read_communication, read_traffic_of};
pub use files::{Chunk, Chunks, Framing, InputFile, Tail, list};
pub use marks::MarkFile;
pub use options::RunOptions;
pub use placement::Placement;
pub use reading::Reading;
pub use recorded::{JITTER, LoggedSteps};
pub use records::read_records;
pub use run::{Run, Workload};
pub use run_labels::{RunLabels, read_labels};
pub use samples::{Parsed, PortSpan, SampleBatch, SampleFile, SampleKind, Samples};
pub use topology::Topology;

/// A label as the header of a table has it: in lower case, and with `_` between its words.
pub fn label_name(label: &str) -> String {
    fields::normalised(label.as_bytes())
}
