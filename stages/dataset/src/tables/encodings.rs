//! Parquet's dictionary and run-length encodings, for columns of 32-bit values.
//!
//! The `parquet` crate has both, for any type and for values that come one at a time. A dataset's
//! columns are whole and of one width, which lets these be several times faster.

/// With more different values than this, a column is stored as it is.
const MAX_ENTRIES: usize = 4096;
const SLOT_BITS: u32 = 14;
/// The size of a dictionary is checked after so many values.
const BLOCK: usize = 256;
/// A column whose first values hardly repeat is given up at once.
const MOST_IN_FIRST_BLOCK: usize = 200;
/// So many values form one run. It is a multiple of 8, and small enough for a header of one byte.
const RUN: usize = 56;

/// A column as its different values, and each row's position among them.
pub(super) struct Dictionary {
    pub(super) entries: Vec<u32>,
    pub(super) positions: Vec<u16>,
}

impl Dictionary {
    /// None if too few values repeat for it to save space.
    pub(super) fn of(values: &[u32]) -> Option<Self> {
        let most = MAX_ENTRIES.min(values.len() / 4 + 1);
        // An open hash table of positions, counted from 1.
        let mut slots = [0u16; 1 << SLOT_BITS];
        let mut entries = Vec::<u32>::new();
        let mut positions = Vec::with_capacity(values.len());
        let mut of_block = [0; BLOCK];
        for block in values.chunks(BLOCK) {
            for (&value, position) in block.iter().zip(&mut of_block) {
                let hash = u64::from(value).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                let mut slot = (hash >> (64 - SLOT_BITS)) as usize;
                *position = loop {
                    // An empty slot gives u16::MAX, which lies past every entry.
                    let found = slots[slot].wrapping_sub(1);
                    match entries.get(usize::from(found)) {
                        Some(&entry) if entry == value => break found,
                        Some(_) => slot = (slot + 1) % slots.len(),
                        None => {
                            entries.push(value);
                            slots[slot] = entries.len() as u16;
                        }
                    }
                };
            }
            if entries.len() > most || positions.is_empty() && entries.len() > MOST_IN_FIRST_BLOCK {
                return None;
            }
            positions.extend_from_slice(&of_block[..block.len()]);
        }
        Some(Self { entries, positions })
    }
}

/// The bits that a position among so many entries takes.
pub(super) fn width_for(entries: usize) -> u8 {
    entries.max(2).next_power_of_two().ilog2() as u8
}

/// Appends `values` of `width` bits in the hybrid of run-length encoding and bit packing.
pub(super) fn append_runs(values: &[u16], width: u8, out: &mut Vec<u8>) {
    // A width that the compiler knows makes the shifts constant.
    match width {
        1 => append_runs_of::<1>(values, out),
        2 => append_runs_of::<2>(values, out),
        3 => append_runs_of::<3>(values, out),
        4 => append_runs_of::<4>(values, out),
        5 => append_runs_of::<5>(values, out),
        6 => append_runs_of::<6>(values, out),
        7 => append_runs_of::<7>(values, out),
        8 => append_runs_of::<8>(values, out),
        9 => append_runs_of::<9>(values, out),
        10 => append_runs_of::<10>(values, out),
        11 => append_runs_of::<11>(values, out),
        _ => append_runs_of::<12>(values, out),
    }
}

fn append_runs_of<const WIDTH: usize>(values: &[u16], out: &mut Vec<u8>) {
    for run in values.chunks(RUN) {
        if run.iter().fold(0, |differ, value| differ | value ^ run[0]) == 0 {
            append_repeats(run[0], run.len(), WIDTH as u8, out);
            continue;
        }
        let mut padded = [0; RUN];
        padded[..run.len()].copy_from_slice(run);
        let mut packed = [0; 2 * RUN + 16];
        for (at, eight) in padded.as_chunks::<8>().0.iter().enumerate() {
            let mut bits = 0u128;
            for (place, &value) in eight.iter().enumerate() {
                bits |= u128::from(value) << (place * WIDTH);
            }
            packed[at * WIDTH..][..16].copy_from_slice(&bits.to_le_bytes());
        }
        let groups = run.len().div_ceil(8);
        out.push((groups << 1 | 1) as u8);
        out.extend_from_slice(&packed[..groups * WIDTH]);
    }
}

/// Appends one run of `count` equal values.
pub(super) fn append_repeats(value: u16, count: usize, width: u8, out: &mut Vec<u8>) {
    let mut header = count << 1;
    while header >= 0x80 {
        out.push(header as u8 | 0x80);
        header >>= 7;
    }
    out.push(header as u8);
    out.extend_from_slice(&value.to_le_bytes()[..usize::from(width.div_ceil(8))]);
}
