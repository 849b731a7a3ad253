//! An application's communication, as text.

use smart_dataset::Store;
use smart_patterns::{Description, Found, Visit};

use super::table;

/// Patterns that the text lists.
const LISTED: usize = 24;

pub(crate) fn description(
    description: &Description,
    with_tree: bool,
    out: Option<&Store>,
) -> String {
    let Description { ranks, bytes, explained, patterns, tree, .. } = description;
    let mut lines =
        vec![format!("{ranks} ranks, {bytes:.0} bytes, {:.1} % explained", 100.0 * explained)];
    let row = |own: &Found| {
        [own.text.clone(), volumes(own), format!("{:.2} %", 100.0 * own.bytes / bytes)]
    };
    if !patterns.is_empty() {
        lines.push(table(
            ["pattern", "bytes per pair", "of bytes"],
            2,
            patterns.iter().take(LISTED).map(row),
        ));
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
    lines.extend(out.map(|out| format!("open {}", out.url_of("patterns.png"))));
    lines.join("\n")
}

/// The usual volume of each strand, and how far the edges are apart.
fn volumes(Found { volumes, spread, .. }: &Found) -> String {
    let mut usual = Vec::from_iter(
        volumes.iter().map(|[_, usual, _]| format!("{}", (usual * 1e3).round() / 1e3)),
    );
    if usual.iter().all(|own| *own == usual[0]) {
        usual.truncate(1);
    }
    let least = volumes.iter().map(|own| own[0]).fold(f64::MAX, f64::min);
    let most = volumes.iter().map(|own| own[2]).fold(0.0, f64::max);
    match volumes.iter().any(|own| own[2] > 1.000_001 * own[0]) {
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
