//! Stock CODES's sample records.

use smart_core::{Error, RouterId};

use super::{PortSpan, SampleBatch, SampleFile, check_time, in_range, out_of_range, outside};
use crate::files::{RECORD_HEADER, record_length};
use crate::{Chunk, Topology};

/// A router record's arrays, in order.
pub(super) const COUNTERS: [&str; 5] =
    ["busy_ns", "traffic_bytes", "stalled_chunks", "vc_bytes", "queued_bytes"];
/// The router's id and 64 unused bytes.
const PAYLOAD_HEAD: usize = 72;
const BYTES_PER_PORT: usize = 32;

/// Whether `head` starts with a record.
pub(super) fn recognises(head: &[u8]) -> bool {
    head.len() >= RECORD_HEADER
        && record_length(head).is_ok_and(|length| length >= RECORD_HEADER + PAYLOAD_HEAD)
}

pub(super) fn radix(topology: &Topology) -> usize {
    topology.ports(RouterId(0)).len()
}

/// Returns the offset of a cut last record.
pub(super) fn parse(
    source: &SampleFile,
    chunk: &Chunk,
    topology: &Topology,
    batches: &mut [SampleBatch],
) -> Result<Option<u64>, Error> {
    let router_length = RECORD_HEADER + PAYLOAD_HEAD + BYTES_PER_PORT * radix(topology);
    let (mut rest, mut offset) = (chunk.bytes(), chunk.offset);
    while !rest.is_empty() {
        let length = record_length(rest).map_err(|cause| source.error_at(offset, cause))?;
        let Some((record, after)) = rest.split_at_checked(length) else { return Ok(Some(offset)) };
        if length == router_length {
            router(record, offset, &source.kept, topology, batches)
                .map_err(|cause| source.error_at(offset, cause))?;
        }
        (rest, offset) = (after, offset + length as u64);
    }
    Ok(None)
}

fn router(
    record: &[u8],
    offset: u64,
    kept: &[usize],
    topology: &Topology,
    batches: &mut [SampleBatch],
) -> Result<(), Error> {
    let radix = radix(topology);
    let (words, _) = record.as_chunks::<8>();
    let time_ns = check_time(f64::from_le_bytes(words[3]))?;
    let id = u64::from_le_bytes(words[RECORD_HEADER / 8]);
    let router =
        u32::try_from(id).map(RouterId).ok().filter(|&id| topology.ports(id).len() == radix);
    let router = router.ok_or_else(|| outside(id, topology))?;
    let wide = &words[(RECORD_HEADER + PAYLOAD_HEAD) / 8..];
    let (narrow, _) = record[RECORD_HEADER + PAYLOAD_HEAD + 24 * radix..].as_chunks::<4>();
    let batch = &mut batches[router.index() % batches.len()];
    batch.spans.push(PortSpan { router, first: 0, ports: radix as u16, level: 0, time_ns, offset });
    for port in 0..radix {
        let values = [
            f64::from_le_bytes(wide[port]),
            i64::from_le_bytes(wide[radix + port]) as f64,
            u64::from_le_bytes(wide[2 * radix + port]) as f64,
            i32::from_le_bytes(narrow[port]).into(),
            i32::from_le_bytes(narrow[radix + port]).into(),
        ];
        if let Some(bad) = values.iter().position(|&value| !in_range(value)) {
            return Err(Error::bad_input(out_of_range(
                &format!("{} of router {router} port {port}", COUNTERS[bad]),
                values[bad],
            )));
        }
        batch.values.extend(kept.iter().map(|&at| values[at] as f32));
    }
    Ok(())
}
