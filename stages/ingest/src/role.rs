//! What one file of a run is, by its content.
//!
//! CODES's own names count too, the other way round: a file that has such a name and not the
//! content is an error later on, and is never just overlooked.

use smart_core::Error;

use crate::codes::{link_stats, network, workloads};
use crate::fields::MAX_LINE;
use crate::files::{Chunk, InputFile};
use crate::link_table;
use crate::marks::MarkFile;
use crate::recorded::{Naming, SampleColumns, StepLog};
use crate::samples::SampleKind;

/// On standard output the first mark may come this late.
pub(crate) const MARK_SEARCH: usize = 4 << 20;
/// The columns of the three tables that the name of a folder may give. Counters are none of them.
pub(crate) const KEYS: [&str; 13] = [
    "job",
    "rank",
    "iteration",
    "end_ns",
    "node",
    "terminal",
    "router",
    "port",
    "time_ns",
    "qos_level",
    "kind",
    "peer_router",
    "peer_port",
];
/// Files that may quote a table's header, and are never a table that is read.
const NO_DATA: [&str; 9] = ["arrow", "feather", "ipynb", "jl", "md", "py", "r", "sbatch", "sh"];

pub(crate) enum Role {
    Marks(Box<MarkFile>),
    /// A real application's step times, as a table or as a text log.
    Steps,
    Samples(SampleKind),
    Network,
    Links,
    Workloads,
    /// A table of routers and ports that has neither times nor kinds.
    AlmostSamples,
    Other,
}

impl Role {
    /// The file must have been recognised.
    pub(crate) fn of(file: &InputFile, naming: &Naming) -> Result<Self, Error> {
        if NO_DATA.contains(&file.extension().as_str()) {
            return Ok(Self::Other);
        }
        let head = file.head(MAX_LINE)?;
        let text = head.bytes();
        let is_text = !text.contains(&0);
        let marks = |marks| Self::Marks(Box::new(marks));
        if let Some(kind) = SampleKind::recognise(&head) {
            return Ok(Self::Samples(kind));
        }
        if let Some(kind) = sample_kind_by_name(file) {
            return file.check_format().map(|()| Self::Samples(kind));
        }
        Ok(
            if let Some(found) = MarkFile::recognise(file, &head, is_mark_log(file))
                .filter(|_| !naming.is_for_steps())
            {
                marks(found)
            } else if !is_text {
                Self::Other
            } else if network::recognises(file, text) {
                Self::Network
            } else if link_stats::has_ports(text).is_some()
                || link_table::header(&head, naming).is_some()
            {
                Self::Links
            } else if SampleColumns::of(&head, naming).is_some() {
                Self::Samples(SampleKind::Table)
            } else if has_steps(file, &head, naming)? {
                Self::Steps
            } else if workloads::recognises(text) {
                Self::Workloads
            } else if head.header(&["router", "port"]).is_some() {
                Self::AlmostSamples
            } else if text.len() == MAX_LINE {
                MarkFile::recognise(file, &file.head(MARK_SEARCH)?, false)
                    .map_or(Self::Other, marks)
            } else {
                Self::Other
            },
        )
    }
}

fn has_steps(file: &InputFile, head: &Chunk, naming: &Naming) -> Result<bool, Error> {
    // A text log may have its first step far down.
    let is_long_log = naming.pattern.is_some() && head.bytes().len() == MAX_LINE;
    let longer = is_long_log.then(|| file.head(MARK_SEARCH)).transpose()?;
    Ok(StepLog::of(longer.as_ref().unwrap_or(head), naming, false)?.is_some())
}

pub(crate) fn is_mark_log(file: &InputFile) -> bool {
    file.plain_name().split('/').any(|part| part == "iteration-logs")
}

pub(crate) fn sample_kind_by_name(file: &InputFile) -> Option<SampleKind> {
    match file.base_name() {
        name if name.ends_with("analysis-lps.bin") => Some(SampleKind::Binary),
        name if name.starts_with("router-bw-tracker") => Some(SampleKind::SparseLog),
        "samples.csv" | "samples.parquet" => Some(SampleKind::Table),
        _ => None,
    }
}
