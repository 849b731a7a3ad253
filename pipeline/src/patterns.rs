//! Describing an application's communication as a few patterns.

use std::path::PathBuf;
use std::time::Instant;

use serde_json::json;
use smart_dataset::traffic::Traffic;
use smart_dataset::{Location, Store};
use smart_patterns::{Description, Guide};

use crate::error::Error;
use crate::origin;
use crate::reports::put_picture;

const JSON: &str = "patterns.json";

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
}

/// What it found.
pub struct Patterns {
    /// The patterns.
    pub description: Description,
    /// The same, as `patterns.json` has them.
    pub json: serde_json::Value,
    /// Where that is.
    pub out: Option<Store>,
}

/// Reads a record of communication and describes it.
pub fn describe(request: &PatternsRequest) -> Result<Patterns, Error> {
    let out = request.out.as_deref().map(Store::open).transpose()?;
    out.iter().try_for_each(Store::check_writable)?;
    let traffic = read_traffic(&request.input)?;
    let guide = request.guided.then(|| Guide::for_ranks(traffic.ranks, guide_cache().as_ref()));

    let clock = Instant::now();
    let description = smart_patterns::describe(&traffic, guide.as_ref());
    let mut json = json!(description);
    json["seconds"] = clock.elapsed().as_secs_f64().into();
    json["description"] = description.summary().description.into();
    json["program_version"] = env!("CARGO_PKG_VERSION").into();
    if request.tree {
        json["tree"] = json!(description.tree);
    }

    if let Some(out) = &out {
        origin::note(out, "patterns", JSON, origin::spelling(&request.input))?;
        put_picture(out, "patterns", smart_report::matrices(&description))?;
        out.put_json(JSON, &json)?;
    }
    Ok(Patterns { description, json, out })
}

/// Reads a record of communication, and logs what it leaves out.
pub(crate) fn read_traffic(location: &str) -> Result<Traffic, Error> {
    let (traffic, notes) = smart_ingest::read_traffic(location)?;
    notes.iter().for_each(|note| log::warn!("{note}"));
    Ok(traffic)
}

fn guide_cache() -> Option<Store> {
    let variable =
        |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let folder = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")))?;
    Store::at(&Location::Path(folder.join("smart/guides"))).ok()
}
