//! An application's communication, as text.

use smart::patterns::{Patterns, WORKLOAD};
use smart_patterns::{Description, Found, MessageSizes, Visit, Workload};

use super::{Output, table};

/// Patterns that the text lists.
const LISTED: usize = 24;

pub(crate) fn output(
    Patterns { description, sizes, workload, json, out }: &Patterns,
    with_tree: bool,
) -> Output {
    let Description { ranks, bytes, explained, patterns, tree, .. } = description;
    let mut lines =
        vec![format!("{ranks} ranks, {bytes:.0} bytes, {:.1} % explained", 100.0 * explained)];
    let row = |(found, sizes): (&Found, &Option<MessageSizes>)| {
        let share = format!("{:.2} %", 100.0 * found.bytes / bytes);
        let mut cells = vec![found.text.clone(), volumes(found), share];
        cells.extend(sizes.as_ref().map(|sizes| format!("{:.0}", sizes.message_bytes)));
        cells
    };
    if !patterns.is_empty() {
        let mut header = vec!["pattern", "bytes per pair", "of bytes"];
        header.extend(sizes.iter().any(Option::is_some).then_some("bytes per message"));
        lines.push(table(header, 2, patterns.iter().zip(sizes).take(LISTED).map(row)));
    }
    lines.extend(
        (patterns.len() > LISTED).then(|| format!("--json lists {} more", patterns.len() - LISTED)),
    );
    if *bytes == 0.0 {
        lines.push("the ranks send each other nothing".to_owned());
    } else if *explained < 0.9995 {
        lines.push(format!(
            "{:.1} % of the bytes are unexplained: they match no known pattern",
            100.0 * (1.0 - explained)
        ));
    }
    if with_tree {
        lines.push("\nsearch tree, with each description's length; * marks the answer".to_owned());
        branch(tree, 0, 0, &mut lines);
    }
    if let Some(out) = out {
        let none = || {
            "CODES has no skeleton that plays a tenth of these bytes, so there is no workload"
                .to_owned()
        };
        lines.push(workload.as_ref().map_or_else(none, |it| exported(it, &out.url_of(WORKLOAD))));
        lines.push(format!("open {}", out.url_of("patterns.png")));
    }
    Output::new(json, lines.join("\n"))
}

fn exported(workload: &Workload, folder: &str) -> String {
    let Workload { pattern, skeleton, iterations, message_bytes, left_out, added, .. } = workload;
    let guessed =
        if workload.is_counted { "" } else { " (a guess: the record counts no messages)" };
    format!(
        "{folder} has the {pattern} for CODES, as its skeleton {skeleton}: {iterations} iterations \
         with messages of {message_bytes} bytes{guessed}\nit leaves out {:.1} % of the bytes, and adds {:.1} % elsewhere",
        100.0 * left_out,
        100.0 * added
    )
}

/// The usual volume of each strand, and how far the edges are apart.
fn volumes(Found { volumes, spread, .. }: &Found) -> String {
    let mut usual = Vec::from_iter(
        volumes.iter().map(|[_, usual, _]| format!("{}", (usual * 1e3).round() / 1e3)),
    );
    if usual.iter().all(|volume| *volume == usual[0]) {
        usual.truncate(1);
    }
    let least = volumes.iter().map(|[least, ..]| *least).fold(f64::MAX, f64::min);
    let most = volumes.iter().map(|[.., most]| *most).fold(0.0, f64::max);
    match volumes.iter().any(|[least, _, most]| *most > 1.000_001 * least) {
        true => format!(
            "{} ({least:.0} to {most:.0}, spread {:.0} %)",
            usual.join(", "),
            100.0 * spread
        ),
        false => usual.join(", "),
    }
}

fn branch(tree: &[Visit], at: usize, depth: usize, lines: &mut Vec<String>) {
    let Visit { pattern, bits, chosen, .. } = &tree[at];
    lines.push(format!(
        "{}{} {pattern}: {bits:.0} bits",
        "  ".repeat(depth),
        if *chosen { '*' } else { '-' }
    ));
    let children = (at..tree.len()).filter(|&child| tree[child].parent == Some(at));
    children.for_each(|child| branch(tree, child, depth + 1, lines));
}
