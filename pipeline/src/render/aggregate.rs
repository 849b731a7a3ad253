//! The trade-offs of an aggregation, as text and as JSON.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::json;
use smart_aggregate::{Aggregation, Partition, best, main_tradeoffs};
use smart_dataset::Store;

use super::{Output, table};

/// Trade-offs that the text lists.
const LISTED: usize = 20;

pub(crate) struct Tradeoffs {
    pub(crate) aggregation: Aggregation,
    pub(crate) list: Vec<Partition>,
    /// The time of tabulating and solving.
    pub(crate) seconds: f64,
    pub(crate) out: Option<Store>,
}

impl Tradeoffs {
    pub(crate) fn output(self) -> Output {
        let (micro, list) = (&self.aggregation.micro, &self.list);
        let (axis, chosen, shown) = (&micro.axis, best(list), main_tradeoffs(list, LISTED));
        let rows = shown.iter().map(|&at| {
            let Partition { p, gain, loss, blocks } = &list[at];
            let [p, gain, loss] = [p, gain, loss].map(|value| format!("{value:.4}"));
            [
                p,
                gain,
                loss,
                blocks.len().to_string(),
                if at == chosen { "best" } else { "" }.to_owned(),
            ]
        });
        let (resources, states) = (micro.resources.len(), micro.states.len());
        let mut lines = vec![
            format!(
                "{resources} resources, {states} states, {} slices from {:.6} to {:.6} ({})",
                axis.slices, axis.start, axis.end, axis.unit
            ),
            table(["p", "gain", "loss", "blocks", ""], 0, rows),
        ];
        lines.extend(
            (shown.len() < list.len())
                .then(|| format!("these are the main ones of {} trade-offs", list.len())),
        );
        lines.push(
            self.out
                .as_ref()
                .map_or("--out DIR writes the pictures and the partitions".to_owned(), |out| {
                    format!("open {}", out.url_of("aggregate.html"))
                }),
        );
        Output::streamed(self, lines.join("\n"))
    }
}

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

impl Serialize for Tradeoffs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { aggregation, list, seconds, .. } = self;
        let phases = aggregation.phases.iter().map(|phase| {
            let leaves = Vec::from_iter(phase.tree.leaves());
            json!({ "first": phase.slices.start, "last": phase.slices.end - 1, "leaves": leaves })
        });
        let tradeoffs = list.iter().map(|&Partition { p, gain, loss, ref blocks }| {
            let parts = blocks.iter().map(|own| Part {
                node: aggregation.path(own),
                first: own.first,
                last: own.last,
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
