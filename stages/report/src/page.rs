//! What every page has.

use std::collections::BTreeMap;

use maud::{DOCTYPE, Markup, PreEscaped, html};

/// The browser itself then refuses scripts and the network.
const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";

pub(crate) fn page(title: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { h1 { (title) } (body) }
        }
    };
    with_distinct_downloads(&page.into_string())
}

/// Numbers the figures that would be saved under a name that an earlier one has. Users' text is
/// escaped, so it cannot hold the start of such a link.
fn with_distinct_downloads(page: &str) -> String {
    const START: &str = "<a download=\"";
    let mut counts = BTreeMap::new();
    let mut parts = Vec::new();
    for (at, part) in page.split(START).enumerate() {
        let Some((name, rest)) = part.split_once(".svg\"").filter(|_| at > 0) else {
            parts.push(part.to_owned());
            continue;
        };
        let count = counts.entry(name).and_modify(|count| *count += 1).or_insert(1);
        parts.push(if *count == 1 {
            part.to_owned()
        } else {
            format!("{name}-{count}.svg\"{rest}")
        });
    }
    parts.join(START)
}

/// A MAPE, or a dash where there is none.
pub(crate) fn percent(value: Option<f64>) -> String {
    value.filter(|value| value.is_finite()).map_or("–".to_owned(), |value| format!("{value:.2}"))
}
