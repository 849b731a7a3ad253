//! Ids and units.

use serde::{Deserialize, Serialize};

/// Simulated time or duration, in nanoseconds.
pub type Nanos = f64;

/// Pictures and options have times in milliseconds.
pub const NANOS_PER_MILLI: Nanos = 1e6;

/// One hour.
pub const HOUR_NS: Nanos = 3600e9;

/// A wall-clock time for a sentence, in the unit that suits it.
pub fn spelt_seconds(seconds: f64) -> String {
    match seconds {
        ..10.0 => format!("{seconds:.1} s"),
        ..180.0 => format!("{seconds:.0} s"),
        ..7200.0 => format!("{:.0} minutes", seconds / 60.0),
        ..172_800.0 => format!("{:.1} hours", seconds / 3600.0),
        _ => format!("{:.1} days", seconds / 86_400.0),
    }
}

macro_rules! id {
    ($(#[$doc:meta] $name:ident),*) => {$(
        #[$doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub u32);

        impl $name {
            /// The id as a position in a list.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

id! {
    /// An application's number within one run.
    JobId,
    /// A rank of the simulated application, never one of this program's processes.
    Rank,
    /// A router's number in the whole machine.
    RouterId,
    /// A compute node's place on the network.
    TerminalId
}

impl JobId {
    /// What sentences call the job, such as "job 0 (milc)".
    pub fn name(self, workload: Option<&str>) -> String {
        match workload {
            Some(workload) => format!("job {self} ({workload})"),
            None => format!("job {self}"),
        }
    }
}
