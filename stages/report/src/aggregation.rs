//! The trade-offs of an aggregation: their curves, and a page that steps through the main ones.

use maud::html;
use smart_aggregate::{Aggregation, Overview, Partition, Scale, best, main_tradeoffs};
use smart_core::Error;

use crate::chart::{Chart, Mark, Series};
use crate::page::page;
use crate::picture::COLOURS;
use crate::space_time::space_time;
use crate::{Picture, network};

const STEPS: usize = 8;
const HOW_TO_READ: &str = "Each block has the colour of its dominant state, and is paler the less \
    happens in it. A stripe at its foot is a second state that takes a fifth of its time or more. A \
    diagonal marks a block whose resources or times differ much from each other.";

/// Gain and loss against p.
pub fn curves(list: &[Partition]) -> Picture {
    let mut sorted = Vec::from_iter(list);
    sorted.sort_by(|a, b| a.p.total_cmp(&b.p));
    let series = |name, colour, value: fn(&Partition) -> f64| {
        Series::new(
            name,
            colour,
            Mark::Line,
            sorted.iter().map(|partition| (partition.p, value(partition))),
        )
    };
    let chart = Chart {
        axes: ["p (weight of gain against loss)", "share of a single block's"],
        series: vec![
            series("gain", COLOURS[0], |partition| partition.gain),
            series("loss", COLOURS[4], |partition| partition.loss),
        ],
        x: Some(0.0..1.0),
        y: Some(0.0..1.05),
        rules: vec![("best", list[best(list)].p)],
        is_half: false,
    };
    chart.draw()
}

/// A page that opens on the best trade-off of `list`, which must not be empty.
/// `scale` is the unit of its colour bars, and `network` shows a run's links by kind.
pub fn aggregation_page(
    source: &str,
    aggregation: &Aggregation,
    list: &[Partition],
    scale: &Scale,
    network: Option<&Result<Overview, Error>>,
) -> String {
    let (micro, chosen) = (&aggregation.micro, best(list));
    let body = html! {
        p {
            "The " (micro.resources.len()) " resources go down, and " (micro.axis.slices) " slices of time go across. "
            "Resources and times that behave alike are merged into blocks. "
            "Pick how much to merge below, or step through the pictures with the arrow keys."
        }
        dl {
            dt { "p" } dd { "How much simplicity counts against detail: 0 merges only what is equal, and 1 merges everything." }
            dt { "gain" } dd { "How much simpler the picture has become, from 0 for no merging to 1 for a single block." }
            dt { "loss" } dd { "How much detail the merging hides, on the same scale. The best p has much gain for little loss." }
        }
        div.steps {
            @for at in main_tradeoffs(list, STEPS) {
                @let Partition { p, gain, loss, blocks } = &list[at];
                input type="radio" name="p" id={ "p" (at) } checked[at == chosen] autofocus[at == chosen];
                label for={ "p" (at) } { (format!("p = {p:.3}")) @if at == chosen { " (best)" } }
                section {
                    p { "Blocks: " (blocks.len()) (format!(". Gain {gain:.3}, loss {loss:.3}.")) }
                    (space_time(aggregation, &list[at], scale).figure(&format!("The blocks at p = {p:.3}"), HOW_TO_READ))
                }
            }
        }
        @if let Some(overview) = network {
            h2 { "By kind of link" }
            (network::figure(overview, source, "It shows the whole run", None))
        }
        h2 { "Gain and loss" }
        (curves(list).figure("Gain and loss against p", "The best trade-off is the nearest to all gain and no loss."))
    };
    page(&format!("Aggregation of {source}"), &body)
}
