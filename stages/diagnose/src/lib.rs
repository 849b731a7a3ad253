//! Which run is slower, when a job was slow, and what went with it.
//!
//! Everything starts from a [`StoredRun`]. [`compare`] sets runs side by side, and [`explain`]
//! looks into one job. Their results are values, which also give their own sentences and tables.
//!
//! ```
//! use smart_dataset::{Dataset, Store};
//! use smart_diagnose::{RunSummary, StoredRun, compare};
//!
//! # let folder = "../../tests/fixtures/format1/dataset";
//! let dataset = Dataset::open(&Store::open(folder)?)?;
//! let run = StoredRun::read(&dataset.store, &dataset.manifest.runs[0], None)?;
//! let twice = [RunSummary::of(&run)?, RunSummary::of(&run)?];
//! assert_eq!(compare(&twice).workloads[0].runs[1].slowdown.ratio, 1.0);
//! # Ok::<(), smart_core::Error>(())
//! ```

mod association;
mod baseline;
mod co_runners;
mod comparison;
mod differences;
mod episodes;
mod explanation;
mod groups;
mod load;
mod machine;
mod period;
mod ports;
mod ratio;
mod run;
mod traces;
mod words;

pub use co_runners::CoRunners;
pub use comparison::{Compared, Comparison, RunLabels, RunSummary, Workload, compare};
pub use differences::Difference;
pub use episodes::Episode;
pub use explanation::{Explanation, StalledLink, SuspectJob, SuspectLink, explain};
pub use groups::{Group, Grouping, Labels, NO_VALUE, Standing};
pub use load::ClassLoad;
pub use machine::{HotLink, MachineMap, Tenant};
pub use period::Period;
pub use ratio::Slowdown;
pub use run::{Series, StoredRun};
pub use traces::{BlockChange, Change, TraceComparison, compare_traces};
pub use words::{Table, Words};
