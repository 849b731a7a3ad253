//! The sampling interval, from the start of a file.

use std::collections::HashMap;

use smart_core::{Error, Nanos, RouterId};

use super::{SampleBatch, SampleFile, SampleKind, binary};
use crate::Topology;

const MAX_CHUNKS: usize = 256;
const ENOUGH_GAPS: usize = 1000;

/// A simulator's clock is exact, so its shortest gap is the interval. A table may come from a real
/// machine, whose clocks jitter: there it is the median gap between samples of a port.
pub(super) fn probe(
    files: &[SampleFile],
    kind: SampleKind,
    topology: &Topology,
) -> Result<Nanos, Error> {
    let (mut newest, mut gaps) = (HashMap::new(), Vec::new());
    // A table may have a file for each time.
    let followed = if kind == SampleKind::Table { MAX_CHUNKS } else { 1 };
    for source in files.iter().take(followed) {
        add_gaps(source, kind, topology, &mut newest, &mut gaps)?;
        if !gaps.is_empty() {
            break;
        }
    }
    gaps.sort_by(f64::total_cmp);
    let gap = gaps.get(if kind == SampleKind::Table { gaps.len() / 2 } else { 0 }).copied();
    let gap = gap.or_else(|| newest.into_values().reduce(f64::min)).ok_or_else(|| {
        let hint = match kind {
            SampleKind::Binary => format!(
                " for routers of {} ports; is it cut, from another machine, or from a CODES older \
                 than July 2026?",
                binary::radix(topology)
            ),
            _ => String::new(),
        };
        files[0].file.error(format!("the file has no router records{hint}"))
    })?;
    // Times are printed with six decimals, so gaps carry rounding noise.
    Ok(((gap * 1e3).round() / 1e3).max(1e-3))
}

/// `newest` has the last time so far of each router, or in a table of each of its ports.
fn add_gaps(
    source: &SampleFile,
    kind: SampleKind,
    topology: &Topology,
    newest: &mut HashMap<(RouterId, Option<u16>), Nanos>,
    gaps: &mut Vec<Nanos>,
) -> Result<(), Error> {
    for chunk in source.file.chunks(source.framing(), 0)?.take(MAX_CHUNKS) {
        let mut batch = [SampleBatch::default()];
        source.parse(&chunk?, topology, &mut batch)?;
        for span in &batch[0].spans {
            let port = (kind == SampleKind::Table).then_some(span.first);
            let before = newest.insert((span.router, port), span.time_ns);
            gaps.extend(
                before.map(|before| (span.time_ns - before).abs()).filter(|&gap| gap > 0.0),
            );
        }
        if gaps.len() >= ENOUGH_GAPS {
            break;
        }
    }
    Ok(())
}
