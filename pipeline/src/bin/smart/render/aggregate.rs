//! The trade-offs of an aggregation, as text and as JSON.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::json;
use smart::aggregate::Tradeoffs;
use smart_aggregate::{Micro, Partition, best, main_tradeoffs};

use super::{Output, table};

/// Trade-offs that the text lists.
const LISTED: usize = 20;

pub(crate) fn output(tradeoffs: Tradeoffs) -> Output {
    let Tradeoffs { aggregation, list, out, .. } = &tradeoffs;
    let Micro { resources, states, axis, .. } = &aggregation.micro;
    let shown = main_tradeoffs(list, LISTED);
    let chosen = best(list);
    let rows = shown.iter().map(|&at| {
        let Partition { p, gain, loss, blocks } = &list[at];
        let [p, gain, loss] = [p, gain, loss].map(|value| format!("{value:.4}"));
        let mark = if at == chosen { "best" } else { "" };
        [p, gain, loss, blocks.len().to_string(), mark.to_owned()]
    });

    let mut lines = vec![
        format!(
            "{} resources, {} states, {} slices from {:.6} to {:.6} ({})",
            resources.len(),
            states.len(),
            axis.slices,
            axis.start,
            axis.end,
            axis.unit
        ),
        table(["p", "gain", "loss", "blocks", ""], 0, rows),
    ];
    if shown.len() < list.len() {
        lines.push(format!("these are the main ones of {} trade-offs", list.len()));
    }
    lines.push(match out {
        Some(out) => format!("open {}", out.url_of("aggregate.html")),
        None => "--out DIR writes the pictures and the partitions".to_owned(),
    });
    Output::streamed(AsJson(tradeoffs), lines.join("\n"))
}

struct AsJson(Tradeoffs);

/// A sequence that is made while it is written. A list can have millions of blocks.
struct Lazy<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Lazy<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

#[derive(serde::Serialize)]
struct Tradeoff<P> {
    p: f64,
    gain: f64,
    loss: f64,
    parts: P,
}

#[derive(serde::Serialize)]
struct Part<'a> {
    node: &'a str,
    first: u32,
    last: u32,
}

impl Serialize for AsJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Tradeoffs { aggregation, list, seconds, .. } = &self.0;
        let phases = aggregation.phases.iter().map(|phase| {
            let leaves = Vec::from_iter(phase.tree.leaves());
            json!({ "first": phase.slices.start, "last": phase.slices.end - 1, "leaves": leaves })
        });
        let tradeoffs = list.iter().map(|&Partition { p, gain, loss, ref blocks }| {
            let parts = blocks.iter().map(|block| Part {
                node: aggregation.path(block),
                first: block.first,
                last: block.last,
            });
            Tradeoff { p, gain, loss, parts: Lazy(parts) }
        });
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("best_p", &list[best(list)].p)?;
        map.serialize_entry("time", &aggregation.micro.axis)?;
        map.serialize_entry("states", &aggregation.micro.states)?;
        map.serialize_entry("phases", &Lazy(phases))?;
        map.serialize_entry("seconds", seconds)?;
        map.serialize_entry("program_version", env!("CARGO_PKG_VERSION"))?;
        map.serialize_entry("tradeoffs", &Lazy(tradeoffs))?;
        map.end()
    }
}
