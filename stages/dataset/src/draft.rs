//! The files of a version that is not committed yet, and whether their writer is still at work.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::manifest::Manifest;

pub(crate) const PARTS: &str = "parts";
/// A writer on another machine is taken for dead once it has written nothing for so long.
const PATIENCE: Duration = Duration::from_secs(3600);

/// A version that is being written. Its files lie in a folder of their own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Draft {
    pub(crate) version: u64,
    token: u32,
    /// The writer's machine and process.
    #[serde(default)]
    writer: String,
}

impl Draft {
    /// The version after `base`, or the first.
    pub fn after(base: Option<&Manifest>) -> Self {
        Self::of(base.map_or(1, |manifest| manifest.version + 1))
    }

    pub(crate) fn of(version: u64) -> Self {
        let process = std::process::id();
        Self {
            version,
            token: getrandom::u32().unwrap_or(process),
            writer: machine().map(|machine| format!("-{machine}-{process}")).unwrap_or_default(),
        }
    }

    /// The path of a part. `label` must be unique within the table and the draft.
    pub fn path(&self, table: &str, label: &str) -> String {
        let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        format!("{}/{table}/{}.parquet", self.parts(), label.chars().map(safe).collect::<String>())
    }

    /// The folder of its parts.
    pub(crate) fn parts(&self) -> String {
        format!("{PARTS}/{}", self.name())
    }

    /// `<version>-<token>-<machine>-<process>`.
    pub(crate) fn name(&self) -> String {
        format!("{}-{:08x}{}", self.version, self.token, self.writer)
    }
}

/// The version that the draft of that name is for.
pub(crate) fn version_of(name: &str) -> Option<u64> {
    let mut fields = name.split('-');
    let version = fields.next()?.parse().ok();
    // Whatever else lies in the folder is the user's.
    let token = fields.next()?;
    version.filter(|_| token.len() == 8 && u32::from_str_radix(token, 16).is_ok())
}

/// Whether a draft's name ends in a machine and a process.
pub(crate) fn names_writer(name: &str) -> bool {
    matches!(name.split('-').collect::<Vec<_>>()[..], [_, _, _, process] if process.parse::<u32>().is_ok())
}

/// The name that a put was to give a file. On a file system it writes `<name>#<n>` first.
pub(crate) fn unfinished(name: &str) -> Option<&str> {
    name.rsplit_once('#').filter(|(_, number)| number.parse::<u64>().is_ok()).map(|(name, _)| name)
}

/// Whether the draft of that name has no writer any more.
pub(crate) fn is_abandoned(name: &str, last_written: SystemTime) -> bool {
    match name.split('-').collect::<Vec<_>>()[..] {
        [_, _, writers, process] if machine().is_some_and(|this| this == writers) => {
            let status = std::fs::read_to_string(format!("/proc/{process}/status"));
            status.map_or(true, |status| status.contains("(zombie)"))
        }
        _ => last_written.elapsed().is_ok_and(|age| age > PATIENCE),
    }
}

/// A name that all processes share if they can see each other in `/proc`.
fn machine() -> Option<String> {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let namespace = std::fs::metadata("/proc/self/ns/pid").ok()?.ino();
    let user = std::fs::metadata("/proc/self").ok()?.uid();
    let hash = xxhash_rust::xxh3::xxh3_64(format!("{boot} {namespace} {user}").as_bytes());
    Some(format!("{:08x}", hash as u32))
}
