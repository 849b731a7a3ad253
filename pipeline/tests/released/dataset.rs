//! The released items of `smart-dataset`.

use std::collections::BTreeMap;
use std::convert::identity;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::Range;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use smart_dataset::traffic::Summary;
use smart_dataset::{
    Block, Clock, Counter, Dataset, Draft, Error, FORMAT_VERSION, InputRecord, JobEntry, JobId,
    Link, LinkKind, Manifest, NANOS_PER_MILLI, Nanos, Object, Part, Pruned, Quantity, Rank,
    RouterId, RunEntry, Sampling, Store, TerminalId, commit, lost_runs, optional, prune,
};

variants! { Error {
    Location { url: String, cause: String }, NotFound { url: String },
    NoDataset { url: String }, Damaged { url: String, cause: String },
    Conflict { url: String, version: u64 }, Backend { url: String, cause: String }
} }
fields! { Manifest {
    format_version: u32, version: u64, program_version: String,
    tables: BTreeMap<String, Vec<String>>, runs: Vec<RunEntry>
} }
fields! { RunEntry {
    name: String, source: String, labels: BTreeMap<String, String>, fingerprint: String,
    ports: usize, links: Option<String>, sampling: Option<Sampling>, jobs: Vec<JobEntry>,
    warnings: Vec<String>, communication: BTreeMap<String, Summary>
} }
fields! { Sampling {
    counters: Vec<Counter>, interval_ns: Nanos, end_ns: Nanos, bandwidths: Option<[f64; 3]>,
    settings: String, inputs: Vec<InputRecord>, clocks: Vec<Option<Clock>>
} }
fields! { Clock { time_ns: Nanos, file: usize, offset: u64 } }
fields! { Counter { name: String, quantity: Quantity } }
variants! { Quantity { Traffic, Accumulated, Level } }
fields! { InputRecord {
    name: String, size: u64, stamp: String, layout: String, blocks: Vec<Block>,
    cut: Option<String>
} }
fields! { Block { offset: u64, hash: u64, span: Option<(Nanos, Nanos)> } }
fields! { JobEntry {
    job: JobId, workload: Option<String>, ranks: usize, iterations: usize,
    last_iteration: u32, fingerprint: String, files: Vec<String>, parts: Vec<Part>
} }
fields! { Part {
    first: u32, last: u32, fingerprint: String, uncovered: usize, windows: Vec<String>,
    aggregates: Vec<String>
} }
fields! { Object { name: String, size: u64, stamp: String } }
variants! { LinkKind { Local, Global, Terminal } }
fields! { Link {
    router: RouterId, port: u32, kind: LinkKind, peer: Option<(RouterId, u32)>,
    terminal: Option<TerminalId>
} }
fields! { Dataset { store: Store, manifest: Manifest } }
fields! { Pruned { versions: usize, parts: usize, bytes: u64 } }

const _: fn(&Error) -> bool = Error::is_bad_input;
const _: fn(Result<u32, Error>) -> Result<Option<u32>, Error> = optional;
const _: fn(Nanos) -> f64 = identity;
const _: Nanos = NANOS_PER_MILLI;
const _: fn(&Store, &str, &u32) -> Result<(), Error> = Store::put_json;
const _: fn(&Store, &str, &u32) -> Result<Vec<u8>, Error> = Store::json;
const _: fn(&Store, &str, u32) -> Result<u32, Error> = Store::get_versioned;
const _: fn(&Store, &str, &[u8], u32) -> Result<u32, Error> = Store::versioned;
const _: u32 = FORMAT_VERSION;
const _: for<'a> fn(&'a Manifest, &str) -> Option<&'a RunEntry> = Manifest::run;
const _: for<'a> fn(&'a RunEntry, &JobEntry) -> Option<&'a Summary> = RunEntry::communication_of;
const _: fn(&RunEntry) -> Vec<&str> = RunEntry::counter_names;
const _: fn(&InputRecord) -> Nanos = InputRecord::end_ns;
const _: fn(&JobEntry, &str) -> bool = JobEntry::is_called;
const _: fn(&JobEntry) -> usize = JobEntry::uncovered;
const _: fn(&str) -> Result<Store, Error> = Store::open;
const _: fn() -> Store = Store::in_memory;
const _: fn(&Store) -> Option<PathBuf> = Store::local_path;
const _: fn(&Store, &str) -> String = Store::url_of;
const _: fn(&Store, &str, Vec<u8>) -> Result<(), Error> = Store::put;
const _: fn(&Store, Vec<(&str, Option<Vec<u8>>)>) -> Result<(), Error> = Store::replace;
const _: fn(&Store, &str) -> Result<Store, Error> = Store::within;
const _: fn(&Store) -> Store = Store::writing_behind;
const _: fn(&Store) -> Result<(), Error> = Store::flush;
const _: fn(&Store) -> Result<(), Error> = Store::check;
const _: fn(&Store, &str) -> Result<Vec<u8>, Error> = |store, name| store.get(name).map(Vec::from);
const _: fn(&Store, &str, Range<u64>) -> Result<Vec<u8>, Error> =
    |store, name, range| store.get_range(name, range).map(Vec::from);
const _: fn(&Store, &str) -> Result<Vec<Object>, Error> = Store::list;
const _: fn(&Store) -> Result<Vec<Store>, Error> = Store::folders;
const _: fn(&Store, &str) -> Result<(), Error> = Store::delete;
const _: fn(&Store, &str, String) -> Error = Store::damaged;
const _: [LinkKind; 3] = LinkKind::ALL;
const _: fn(LinkKind) -> &'static str = LinkKind::name;
const _: fn(&str) -> Option<LinkKind> = LinkKind::from_name;
const _: fn(&[Link], RouterId, u32) -> Option<usize> = Link::find;
const _: fn(&Store) -> Result<Dataset, Error> = Dataset::open;
const _: fn(&Store) -> Result<Option<Dataset>, Error> = Dataset::find;
const _: fn(&Store, u64) -> Result<Dataset, Error> = Dataset::at;
const _: fn(&Dataset) -> Result<Vec<u64>, Error> = Dataset::versions;
const _: fn(Option<&Manifest>) -> Draft = Draft::after;
const _: fn(&Draft, &str, &str) -> String = Draft::path;
const _: fn(&Store, &Draft, Option<Manifest>, Vec<RunEntry>) -> Result<Option<Manifest>, Error> =
    commit;
const _: fn(&Store, &Manifest) -> Result<Vec<String>, Error> = lost_runs;
const _: fn(&Store, usize, bool) -> Result<Pruned, Error> = prune;

implements! { [Clone + Debug] for Store, Object, Dataset }
implements! { [Clone + Debug + Default + Eq + Serialize] for Pruned }
implements! { [Clone + Debug + Eq + Serialize + DeserializeOwned] for Counter }
implements! {
    [Clone + Debug + PartialEq + Serialize + DeserializeOwned]
    for Manifest, RunEntry, Sampling, InputRecord, Block, JobEntry, Part
}
implements! { [Clone + Debug + Serialize + DeserializeOwned] for Draft }
implements! { [Copy + Debug + Eq + Serialize + DeserializeOwned] for Quantity, LinkKind, Link }
implements! { [Copy + Debug + PartialEq + Serialize + DeserializeOwned] for Clock }
implements! { [Debug + std::error::Error + Send + Sync] for Error }

fields! { JobId(u32) }
fields! { Rank(u32) }
fields! { RouterId(u32) }
fields! { TerminalId(u32) }
const _: fn(JobId) -> usize = JobId::index;
const _: fn(Rank) -> usize = Rank::index;
const _: fn(RouterId) -> usize = RouterId::index;
const _: fn(TerminalId) -> usize = TerminalId::index;
implements! {
    [Copy + Debug + Display + Ord + Hash + Serialize + DeserializeOwned]
    for JobId, Rank, RouterId, TerminalId
}
implements! { [Display] for Store }

mod aggregates {
    use std::fmt::Debug;

    use smart_dataset::tables::Features;
    use smart_dataset::tables::aggregates::{Batch, LinkClass, read, write};
    use smart_dataset::{Counter, Error, JobId, LinkKind, Store};

    variants! { LinkClass { Local, Global, JobTerminals, OtherTerminals } }
    fields! { Batch {
        iteration: Vec<u32>, class: Vec<LinkClass>, ports: Vec<u32>, features: Features
    } }

    const _: [LinkClass; 4] = LinkClass::ALL;
    const _: fn(LinkKind, bool) -> LinkClass = LinkClass::of;
    const _: fn(LinkClass) -> &'static str = LinkClass::name;
    const _: fn(LinkClass) -> LinkKind = LinkClass::kind;
    const _: fn(&Store, &str, (&str, JobId), &[Counter], Batch) -> Result<(), Error> = write;
    const _: fn(&Store, &[String], &[Counter], fn(u32, LinkClass, &[f32])) -> Result<(), Error> =
        read;

    implements! { [Clone + Debug + Default] for Batch }
    implements! { [Copy + Debug + Eq] for LinkClass }
}

mod tables {
    use std::fmt::Debug;

    use smart_dataset::tables::{Features, STATS};

    fields! { Features(Vec<Vec<f32>>) }

    const _: [&str; 6] = STATS;

    implements! { [Clone + Debug + Default] for Features }
}

mod iterations {
    use std::fmt::Debug;

    use smart_dataset::tables::iterations::{Row, read, write};
    use smart_dataset::{Error, JobId, Nanos, Rank, Store, TerminalId};

    fields! { Row {
        rank: Rank, node: u32, terminal: TerminalId, iteration: u32, end_ns: Nanos,
        duration_ns: Nanos
    } }

    const _: fn(&Store, &str, &str, JobId, &[Row]) -> Result<(), Error> = write;
    const _: fn(&Store, &[String]) -> Result<Vec<Row>, Error> = read;

    implements! { [Copy + Debug + PartialEq] for Row }
}

mod links {
    use smart_dataset::tables::links::{read, write};
    use smart_dataset::{Error, Link, Store};

    const _: fn(&Store, &str, &str, &[Link]) -> Result<(), Error> = write;
    const _: fn(&Store, &str) -> Result<Vec<Link>, Error> = read;
}

mod plain {
    use std::fmt::Debug;

    use smart_dataset::tables::plain::{Column, write};
    use smart_dataset::{Error, Store};

    variants! { Column {
        Text(inner: Vec<&str>), Whole(inner: Vec<Option<u32>>), Real(inner: Vec<Option<f64>>)
    } }

    const _: fn(&Store, &str, Vec<Vec<(&'static str, Column<'static>)>>) -> Result<(), Error> =
        write;

    implements! { [Clone + Debug] for Column<'static> }
}

mod predictions {
    use std::fmt::Debug;

    use smart_dataset::tables::predictions::{Row, encode, read};
    use smart_dataset::{Error, JobId, Nanos, Rank, Store};

    fields! { Row {
        run: &str, job: JobId, rank: Rank, iteration: u32, horizon: u32, split: &str,
        actual_ns: Nanos, predicted_ns: Nanos, interval_ns: (Nanos, Nanos), covered: bool
    } }

    const _: fn(&Store, &str, &[Row<'_>]) -> Result<Vec<u8>, Error> = encode;
    const _: fn(&Store, &str, fn(Row<'_>)) -> Result<(), Error> = read;

    implements! { [Copy + Debug + PartialEq] for Row<'static> }
}

mod windows {
    use std::fmt::Debug;

    use smart_dataset::tables::Features;
    use smart_dataset::tables::windows::{Batch, read, write};
    use smart_dataset::{Counter, Error, JobId, RouterId, Store};

    fields! { Batch {
        iteration: Vec<u32>, router: Vec<u32>, port: Vec<u32>, samples: Vec<u32>,
        features: Features
    } }

    const _: fn(&Store, &str, (&str, JobId), &[Counter], Batch) -> Result<(), Error> = write;
    const _: fn(
        &Store,
        &[String],
        &[Counter],
        fn(u32, RouterId, u32, &[f32]) -> bool,
    ) -> Result<(), Error> = read;

    implements! { [Clone + Debug + Default] for Batch }
}

mod traffic {
    use std::fmt::Debug;

    use serde::Serialize;
    use serde::de::DeserializeOwned;
    use smart_dataset::traffic::{Collective, Operation, Pair, Summary, Traffic};

    fields! { Traffic { ranks: u32, pairs: Vec<Pair>, collectives: Vec<Collective> } }
    fields! { Pair { from: u32, to: u32, bytes: f64 } }
    variants! { Operation { Broadcast, Reduce, AllToAll } }
    fields! { Collective {
        operation: Operation, members: Vec<u32>, root: Option<u32>, bytes: f64
    } }
    fields! { Summary { ranks: u32, patterns: Vec<(String, f64)>, description: String } }

    const _: fn(u32, Vec<Pair>, Vec<Collective>) -> Traffic = Traffic::new;

    implements! { [Clone + Debug + PartialEq] for Traffic, Collective }
    implements! { [Clone + Debug + PartialEq + Serialize + DeserializeOwned] for Summary }
    implements! { [Copy + Debug + Ord] for Operation }
    implements! { [Copy + Debug + PartialEq] for Pair }
}
