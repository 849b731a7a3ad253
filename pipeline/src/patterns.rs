//! Describing an application's communication as a few patterns.

use std::path::PathBuf;
use std::time::Instant;

use serde_json::json;
use smart_core::Error;
use smart_dataset::{Foreign, Location, Outputs, Store};
use smart_ingest::Communication;
use smart_patterns::{Description, Guide, MessageSizes, Workload};

use crate::outputs::add_picture;

const JSON: &str = "patterns.json";
/// The folder of the workload for CODES.
pub const WORKLOAD: &str = "workload";

/// What `smart patterns` is asked.
#[derive(Clone, Debug, Default)]
pub struct PatternsRequest {
    /// A folder of monitoring files, a list of edges, or a matrix.
    pub input: String,
    /// Whether a network prunes the search.
    pub guided: bool,
    /// Whether the JSON has the search tree.
    pub tree: bool,
    /// Where the picture and the JSON go.
    pub out: Option<String>,
    /// Whether other programs' files there are backed up, and not refused.
    pub overwrite: bool,
}

/// What it found.
pub struct Patterns {
    /// The patterns.
    pub description: Description,
    /// By pattern, its messages, where the record counts them.
    pub sizes: Vec<Option<MessageSizes>>,
    /// The nearest that CODES can play, if any.
    pub workload: Option<Workload>,
    /// All that, as `patterns.json` has them.
    pub json: serde_json::Value,
    /// Where that is.
    pub out: Option<Store>,
}

/// Reads a record of communication and describes it.
pub fn describe(request: &PatternsRequest) -> Result<Patterns, Error> {
    let out = request.out.as_deref().map(Store::open).transpose()?;
    out.iter().try_for_each(Store::check_writable)?;
    let Communication { traffic, messages, .. } = read(&request.input)?;
    let guide = request.guided.then(|| Guide::for_ranks(traffic.ranks, guide_cache().as_ref()));

    let clock = Instant::now();
    let (description, sizes) =
        smart_patterns::describe_counted(&traffic, messages.as_ref(), guide.as_ref());
    let mut json = json!(description);
    json["seconds"] = clock.elapsed().as_secs_f64().into();
    json["description"] = description.summary().description.into();
    json["program_version"] = env!("CARGO_PKG_VERSION").into();
    for (at, sizes) in sizes.iter().enumerate() {
        json["patterns"][at]["sizes"] = json!(sizes);
    }
    let workload = Workload::of(&traffic, &description.patterns, &sizes);
    json["workload"] = json!(workload);
    if request.tree {
        json["tree"] = json!(description.tree);
    }

    if let Some(out) = &out {
        let mut outputs = Outputs::of_input("patterns", Location::spelling(&request.input));
        add_picture(&mut outputs, "patterns", smart_report::matrices(&description));
        for (name, text) in Workload::FILES.iter().zip(workload.iter().flat_map(Workload::files)) {
            outputs.add(format!("{WORKLOAD}/{name}"), text);
        }
        outputs.add(JSON, out.json(JSON, &json)?);
        outputs.write(out, Foreign::with_overwrite(request.overwrite))?;
    }
    Ok(Patterns { description, sizes, workload, json, out })
}

/// Reads a record of communication, and logs what it leaves out.
pub(crate) fn read(location: &str) -> Result<Communication, Error> {
    let record = smart_ingest::read_communication(location)?;
    record.notes.iter().for_each(|note| log::warn!("{note}"));
    Ok(record)
}

fn guide_cache() -> Option<Store> {
    let variable =
        |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let folder = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")))?;
    Store::at(&Location::Path(folder.join("smart/guides"))).ok()
}
