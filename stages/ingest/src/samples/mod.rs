//! Port samples: the files of a run, and the batches that their chunks become.

mod binary;
mod interval;
mod survey;
mod template;
mod text;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smart_core::{Error, Nanos, RouterId};
use smart_dataset::{Counter, Quantity};

pub(crate) use self::survey::Survey;
pub(crate) use self::text::{MAX_COUNTERS, counter_name, numbers_rows};
use crate::fields::{MAX_LINE, normalised};
use crate::{Chunk, Framing, InputFile, RunOptions, Topology};

/// Larger values are damage, and would overflow the exact sums over ports.
const MAX_VALUE: f64 = 1e15;

/// What a sample file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SampleKind {
    /// Stock CODES's records. A router's times never go back.
    Binary,
    /// The SMART authors' text log, with every port at every time.
    Log,
    /// The eight-column text log, in which a port without a row is idle.
    SparseLog,
    /// The samples table.
    Table,
}

impl SampleKind {
    pub(crate) fn recognise(head: &Chunk) -> Option<Self> {
        if binary::recognises(head.bytes()) {
            Some(Self::Binary)
        } else {
            text::header(head).map(|found| found.0)
        }
    }
}

/// A run's samples.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Samples {
    /// What the files are.
    pub kind: SampleKind,
    /// The files, by name.
    pub files: Vec<SampleFile>,
    /// The counters that are kept, in the order of a batch's values.
    pub counters: Vec<Counter>,
    /// The time between two samples of a port.
    pub interval_ns: Nanos,
}

/// One file of samples.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SampleFile {
    /// The file.
    pub file: InputFile,
    /// None for binary records.
    layout: Option<text::Layout>,
    /// For each kept counter, its position among those of the file.
    kept: Vec<usize>,
}

/// Samples of consecutive ports of one router at one time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PortSpan {
    /// The router.
    pub router: RouterId,
    /// The first port's position among the router's.
    pub first: u16,
    /// How many ports.
    pub ports: u16,
    /// The service level.
    pub level: u16,
    /// When they were taken.
    pub time_ns: Nanos,
    /// Where the first is in the file's content.
    pub offset: u64,
}

/// Samples in file order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SampleBatch {
    /// Whose they are.
    pub spans: Vec<PortSpan>,
    /// `[span][port][counter]`.
    #[serde(serialize_with = "to_bytes", deserialize_with = "from_bytes")]
    pub values: Vec<f32>,
}

impl SampleBatch {
    /// Each span with its values, as `[port][counter]`.
    pub fn iter(&self, counters: usize) -> impl Iterator<Item = (&PortSpan, &[f32])> {
        let mut rest = self.values.as_slice();
        self.spans.iter().map(move |span| {
            let (values, after) = rest.split_at(usize::from(span.ports) * counters);
            rest = after;
            (span, values)
        })
    }
}

/// Values cross between processes as one block, since one by one costs as much as parsing them.
fn to_bytes<S: Serializer>(values: &[f32], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytemuck::cast_slice(values))
}

fn from_bytes<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Vec<f32>, D::Error> {
    <&[u8]>::deserialize(deserializer).map(bytemuck::pod_collect_to_vec)
}

/// What else a chunk held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Parsed {
    /// The earliest and the latest sample time.
    pub span: Option<(Nanos, Nanos)>,
    /// The offset of a cut last line or record, which was dropped.
    pub cut: Option<u64>,
}

impl Samples {
    /// Reads the files' headers and enough samples to know the interval. Files without samples
    /// are left out, with a warning; if all are like that, it is an error.
    pub(crate) fn open(
        kind: SampleKind,
        files: Vec<InputFile>,
        topology: &Topology,
        options: &RunOptions,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let mut samples = Self { kind, files: Vec::new(), counters: Vec::new(), interval_ns: 0.0 };
        let mut wanted = options.counters.clone();
        let mut empty = Vec::new();
        let mut left_out = None;
        for file in files {
            let head = file.head(4 * MAX_LINE)?;
            let (layout, offered) = match kind {
                SampleKind::Binary if !head.bytes().is_empty() => {
                    (None, binary::COUNTERS.map(Offer::usual).into())
                }
                _ => match text::Layout::of(&file, &head, kind)? {
                    Some((layout, offered)) => (Some(layout), offered),
                    None => {
                        empty.push(file.error("the file has no router records"));
                        continue;
                    }
                },
            };
            if samples.files.is_empty() && options.counters.is_none() {
                for offer in offered.iter().filter(|offer| offer.is_text) {
                    warnings.push(format!(
                        "{file}: the column {} holds no numbers; not read",
                        offer.name
                    ));
                }
            }
            let kept = choose(&offered, wanted.as_deref()).map_err(|cause| file.error(cause))?;
            let is_later = |at: &usize| offered[*at].usual.is_some() && !kept.contains(at);
            if let Some(at) =
                (0..offered.len()).find(is_later).filter(|_| options.counters.is_none())
            {
                let note =
                    format!("the run's first file lacks {}, so it is not kept", offered[at].name);
                left_out.get_or_insert(file.error(note));
            }
            samples.counters = kept.iter().map(|&at| counter(&offered[at].name)).collect();
            wanted = Some(samples.counters.iter().map(|counter| counter.name.clone()).collect());
            samples.files.push(SampleFile {
                file,
                layout: layout.map(|layout| layout.keeping(&kept)),
                kept,
            });
        }
        if samples.files.is_empty() {
            return Err(empty.swap_remove(0));
        }
        warnings.extend(empty.iter().chain(&left_out).map(ToString::to_string));
        let seen = interval::probe(&samples.files, kind, topology)?;
        samples.interval_ns = options.interval_ns.unwrap_or(seen);
        Ok(samples)
    }

    /// Whether each sample of a table must be that of one interval, and nothing has made it so.
    pub fn must_be_even(&self) -> bool {
        self.kind == SampleKind::Table
            && !self.files[0].file.is_converted()
            && self.counters.iter().any(|counter| counter.quantity != Quantity::Level)
    }
}

impl SampleFile {
    /// What the file is a sequence of.
    pub fn framing(&self) -> Framing {
        if self.layout.is_some() { Framing::Lines } else { Framing::Records }
    }

    /// Everything besides its rows that decides what is read from the file.
    pub fn layout(&self) -> impl Serialize {
        (&self.layout, &self.kept)
    }

    /// Parses a chunk. Router r's samples go to `batches[r % batches.len()]`.
    pub fn parse(
        &self,
        chunk: &Chunk,
        topology: &Topology,
        batches: &mut [SampleBatch],
    ) -> Result<Parsed, Error> {
        let cut = match &self.layout {
            Some(layout) => layout.parse(self, chunk, topology, batches)?,
            None => binary::parse(self, chunk, topology, batches)?,
        };
        let times =
            batches.iter().flat_map(|batch| &batch.spans).map(|span| (span.time_ns, span.time_ns));
        Ok(Parsed { span: times.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))), cut })
    }

    /// An error about the line or record at `offset`.
    pub fn error_at(&self, offset: u64, cause: impl std::fmt::Display) -> Error {
        match self.framing() {
            Framing::Lines => self.file.error_in_line(offset, cause),
            Framing::Records => self.file.error(cause).at_byte(offset),
        }
    }
}

/// A counter that a file has.
struct Offer {
    name: String,
    /// Its place among the counters that are kept unless the config chooses.
    usual: Option<usize>,
    /// Whether it is a column of text, and so no counter after all.
    is_text: bool,
}

impl Offer {
    fn usual(name: &str) -> Self {
        Self { name: name.to_owned(), usual: Some(0), is_text: false }
    }
}

/// The positions of the wanted counters. A name such as `vc_occupancy` stands for all its channels.
fn choose(offered: &[Offer], wanted: Option<&[String]>) -> Result<Vec<usize>, Error> {
    let mut kept: Vec<usize> = Vec::new();
    if wanted.is_none() {
        kept.extend((0..offered.len()).filter(|&at| offered[at].usual.is_some()));
        kept.sort_by_key(|&at| offered[at].usual);
    }
    for given in wanted.unwrap_or_default() {
        let name = normalised(given.as_bytes());
        let name = text::counter_name(&name);
        let is_channel = |offer: &str| {
            offer.rsplit_once('_').is_some_and(|(base, n)| base == name && n.parse::<u8>().is_ok())
        };
        let found: Vec<usize> = match offered.iter().position(|offer| offer.name == name) {
            Some(at) => vec![at],
            None => (0..offered.len()).filter(|&at| is_channel(&offered[at].name)).collect(),
        };
        if found.is_empty() {
            let names: Vec<&str> = offered.iter().map(|offer| offer.name.as_str()).collect();
            return Err(Error::bad_input(format!(
                "there is no counter {given}; the file has {}",
                names.join(", ")
            )));
        }
        let new: Vec<usize> = found.into_iter().filter(|at| !kept.contains(at)).collect();
        kept.extend(new);
    }
    Some(kept)
        .filter(|kept| !kept.is_empty())
        .ok_or_else(|| Error::bad_input("there is no counter to keep"))
}

/// Whether a counter of that name adds up between two samples.
pub(crate) fn is_amount(name: &str) -> bool {
    counter(name).quantity != Quantity::Level
}

fn counter(name: &str) -> Counter {
    let quantity = match name {
        "traffic_bytes" => Quantity::Traffic,
        "busy_ns" | "stalled_chunks" => Quantity::Accumulated,
        _ if name.starts_with("qos_") && name != "qos_status" => Quantity::Accumulated,
        _ => Quantity::Level,
    };
    Counter { name: name.to_owned(), quantity }
}

#[inline]
pub(crate) fn in_range(value: f64) -> bool {
    value.abs() <= MAX_VALUE
}

pub(crate) fn out_of_range(name: &str, value: f64) -> String {
    format!("{name} is {value:e}, not a number within ±{MAX_VALUE:e}")
}

fn check_time(time_ns: Nanos) -> Result<Nanos, Error> {
    Some(time_ns)
        .filter(|time| (0.0..f64::MAX).contains(time))
        .ok_or_else(|| Error::bad_input(format!("the sample time is {time_ns}")))
}

fn outside(router: impl std::fmt::Display, topology: &Topology) -> Error {
    Error::bad_input(format!(
        "router {router} is outside the topology, whose routers go up to {}",
        topology.routers() - 1
    ))
}
