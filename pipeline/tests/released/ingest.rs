//! The released items of `smart-ingest`.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};

use serde::Serialize;
use serde::de::DeserializeOwned;
use smart_dataset::traffic::Traffic;
use smart_dataset::{Counter, JobId, Link, Nanos, Rank, RouterId, TerminalId};
use smart_ingest::{
    Chunk, Chunks, Error, Framing, InputFile, Mark, MarkFile, Parsed, Place, Placement, PortSpan,
    Predicted, Run, RunOptions, SampleBatch, SampleFile, SampleKind, Samples, Topology, Workload,
    read_traffic,
};

variants! { Place { File, Line(inner: u64), Byte(inner: u64) } }
fields! { Error { path: String, place: Place, cause: String } }
variants! { Framing { Lines, Records } }
fields! { Chunk { index: u32, offset: u64, .. } }
fields! { InputFile { name: String, size: u64, stamp: String, .. } }
fields! { Mark {
    job: JobId, rank: Rank, node: u32, iteration: u32, end_ns: Nanos, skipped: bool
} }
fields! { MarkFile { file: InputFile, is_empty: bool, .. } }
fields! { RunOptions {
    path: String, name: Option<String>, labels: BTreeMap<String, String>,
    marks: Option<Vec<String>>, samples: Option<Vec<String>>, network: Option<String>,
    links: Option<String>, workload_file: Option<String>,
    workloads: BTreeMap<String, String>, communication: BTreeMap<String, String>,
    counters: Option<Vec<String>>, interval_ns: Option<f64>,
    predicted_iterations: Option<Vec<(u32, u32)>>, predicted_ns: Option<Vec<(f64, f64)>>
} }
fields! { Run {
    name: String, source: String, labels: BTreeMap<String, String>, marks: Vec<MarkFile>,
    samples: Option<Samples>, topology: Option<Topology>, placement: Placement,
    bandwidths: Option<[f64; 3]>, workloads: BTreeMap<JobId, Workload>, predicted: Predicted,
    warnings: Vec<String>
} }
fields! { Workload { name: String, ranks: Option<usize> } }
variants! { SampleKind { Binary, Log, SparseLog, Table } }
fields! { Samples {
    kind: SampleKind, files: Vec<SampleFile>, counters: Vec<Counter>, interval_ns: Nanos
} }
fields! { SampleFile { file: InputFile, .. } }
fields! { PortSpan {
    router: RouterId, first: u16, ports: u16, level: u16, time_ns: Nanos, offset: u64
} }
fields! { SampleBatch { spans: Vec<PortSpan>, values: Vec<f32> } }
fields! { Parsed { span: Option<(Nanos, Nanos)>, cut: Option<u64> } }

const _: fn(&str) -> Result<(Traffic, Vec<String>), Error> = read_traffic;
const _: fn(String, String) -> Error = Error::new;
const _: fn(&Chunk) -> u64 = Chunk::hash;
const _: fn(&InputFile, Framing) -> Option<u32> = InputFile::chunk_count;
const _: fn(&InputFile, u32) -> Result<Chunk, Error> = InputFile::chunk;
const _: fn(&InputFile, Framing, u64) -> Result<Chunks, Error> = InputFile::chunks;
const _: fn(&InputFile, String) -> Error = InputFile::error;
const _: fn(&InputFile, u64, String) -> Error = InputFile::error_in_line;
const _: fn(&MarkFile, &Chunk, &Placement, fn(Mark, u64)) -> Result<Option<u64>, Error> =
    MarkFile::parse;
const _: fn(&MarkFile, &Placement, fn(&Mark) -> bool) -> Vec<(Mark, u64)> = MarkFile::find;
const _: fn(RunOptions, RunOptions) -> RunOptions = RunOptions::overridden_by;
const _: fn(&RunOptions) -> String = RunOptions::run_name;
const _: fn(&Predicted, u32, Nanos, Nanos) -> bool = Predicted::touches;
const _: fn(&RunOptions) -> Result<Run, Error> = Run::open;
const _: fn(&SampleFile) -> Framing = SampleFile::framing;
const _: fn(&SampleFile) -> serde_json::Result<String> =
    |file| serde_json::to_string(&file.layout());
const _: fn(&SampleFile, &Chunk, &Topology, &mut [SampleBatch]) -> Result<Parsed, Error> =
    SampleFile::parse;
const _: fn(&SampleFile, u64, String) -> Error = SampleFile::error_at;
const _: fn(&Topology) -> &[Link] = Topology::links;
const _: fn(&Topology) -> u32 = Topology::routers;
const _: fn(&Topology, RouterId) -> &[Link] = Topology::ports;
const _: fn(&Placement, u32) -> Option<TerminalId> = Placement::terminal;

implements! {
    [Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned]
    for RunOptions, SampleBatch
}
implements! { [Clone + Debug + Default + Serialize + DeserializeOwned] for Predicted }
implements! {
    [Clone + Debug + Eq + Serialize + DeserializeOwned + std::error::Error + Send + Sync]
    for Error
}
implements! {
    [Clone + Debug + Serialize + DeserializeOwned]
    for Chunk, InputFile, MarkFile, Run, Workload, Samples, SampleFile, Topology, Placement
}
implements! { [Copy + Debug + Default + PartialEq + Serialize + DeserializeOwned] for Parsed }
implements! { [Copy + Debug + Eq + Serialize + DeserializeOwned] for Place, Framing }
implements! { [Copy + Debug + Ord + Serialize + DeserializeOwned] for SampleKind }
implements! { [Copy + Debug + PartialEq + Serialize + DeserializeOwned] for Mark, PortSpan }
implements! { [Display] for Place, InputFile }
implements! { [Iterator<Item = Result<Chunk, Error>>] for Chunks }

mod traces {
    use std::fmt::Debug;

    use serde::Serialize;
    use serde::de::DeserializeOwned;
    use smart_ingest::traces::{Choice, Record, Selection, Survey, Trace};
    use smart_ingest::{Chunk, Error, InputFile};

    fields! { Trace { file: InputFile, .. } }
    fields! { Choice {
        kind: Option<String>, states: Option<Vec<String>>, depth: Option<u32>, keep_idle: bool
    } }
    fields! { Selection {
        resources: Vec<Vec<String>>, states: Vec<String>, span: [f64; 2], notes: Vec<String>, ..
    } }
    fields! { Record { resource: u32, state: u32, start: f64, end: f64, amount: f64 } }

    const _: fn(&str) -> Result<Trace, Error> = Trace::open;
    const _: fn(&Trace) -> bool = Trace::is_sliced;
    const _: fn(&Trace) -> &'static str = Trace::unit;
    const _: fn(&Trace, &Survey, &Choice) -> Result<Selection, Error> = Selection::new;
    const _: fn(&Selection, &Trace, &Chunk) -> Result<Vec<Record>, Error> = Selection::records;
    const _: fn(&Trace, &Chunk) -> Result<Survey, Error> = Trace::survey;
    const _: fn(&mut Survey, Survey, &Trace) -> Result<(), Error> = Survey::merge;

    implements! { [Clone + Debug + Default] for Choice }
    implements! { [Clone + Debug + Default + Serialize + DeserializeOwned] for Survey }
    implements! { [Clone + Debug + Serialize + DeserializeOwned] for Trace, Selection }
    implements! { [Copy + Debug + Serialize + DeserializeOwned] for Record }
}
