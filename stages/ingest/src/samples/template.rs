//! The fast way through a log: rows that differ from an earlier one in their digits alone.
//!
//! Vector comparisons find every byte that is no digit. If those bytes are the template's, each
//! number's place is known, and up to eight digits become a number at once, without a branch.

use wide::{CmpGt, CmpLt, i8x16};

const MAX_ROW: usize = 255;
/// Room before a row, so that the eight bytes before any of its digits can be loaded.
const MARGIN: usize = 8;
const BUFFER: usize = 512;
const POWERS_OF_TEN: [u64; 9] =
    [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// A row's punctuation, and where its numbers go.
pub(super) struct Template {
    /// The byte after each run of digits. That after the last is 0.
    marks: Vec<u8>,
    /// Each wanted number's first run, whether a second holds its decimals, and its slot.
    numbers: Vec<(u8, bool, usize)>,
    buffer: [u8; BUFFER],
    /// Where each run ends, after a leading entry for the start of the row.
    ends: [u8; 256],
}

impl Template {
    /// The template of a row of unsigned numbers. `fields` gives, for each of them, the byte that
    /// follows it and the slot that it is wanted in.
    pub(super) fn of(
        row: &[u8],
        fields: impl Iterator<Item = (u8, Option<usize>)>,
    ) -> Option<Self> {
        let mut marks: Vec<u8> =
            row.iter().copied().filter(|byte| !byte.is_ascii_digit()).collect();
        marks.push(0);
        let (mut numbers, mut run) = (Vec::new(), 0);
        let mut fields = fields.peekable();
        while let Some((after, slot)) = fields.next() {
            let has_point = *marks.get(run)? == b'.';
            numbers.extend(slot.map(|slot| (run as u8, has_point, slot)));
            run += 1 + usize::from(has_point);
            (*marks.get(run - 1)? == fields.peek().map_or(0, |_| after)).then_some(())?;
        }
        let template = Self { marks, numbers, buffer: [0; BUFFER], ends: [0; 256] };
        (run == template.marks.len() && row.len() < MAX_ROW).then_some(template)
    }

    /// Fills the wanted slots, if the row fits the template.
    #[inline]
    pub(super) fn read(&mut self, row: &[u8], slots: &mut [f64]) -> Option<()> {
        (row.len() < MAX_ROW).then_some(())?;
        self.buffer[MARGIN..MARGIN + row.len()].copy_from_slice(row);
        self.buffer[MARGIN + row.len()] = 0;
        // The start of the row counts as a mark at position -1.
        self.ends[0] = u8::MAX;
        let (mut count, mut after_mark) = (0u8, 1);
        for start in (0..=row.len()).step_by(64) {
            let mut marks = non_digits(&self.buffer[MARGIN + start..][..64]);
            marks &= u64::MAX >> 63usize.saturating_sub(row.len() - start);
            // Two marks in a row have no digit between them.
            (marks & (marks << 1 | after_mark) == 0).then_some(())?;
            after_mark = marks >> 63;
            while marks != 0 {
                count += 1;
                self.ends[usize::from(count)] = start as u8 + marks.trailing_zeros() as u8;
                marks &= marks - 1;
            }
        }
        let pairs = self.marks.iter().zip(&self.ends[1..]);
        let differ =
            pairs.fold(0, |any, (mark, &end)| any | mark ^ self.buffer[MARGIN + usize::from(end)]);
        (usize::from(count) == self.marks.len() && differ == 0).then_some(())?;
        for &(run, has_point, slot) in &self.numbers {
            let (whole, digits) = self.run(run);
            slots[slot] = match has_point {
                false if digits <= 15 => whole as i64 as f64,
                _ => self.decimal(run, has_point)?,
            };
        }
        Some(())
    }

    /// The value of a run's last 16 digits, and how many it has.
    #[inline(always)]
    fn run(&self, run: u8) -> (u64, usize) {
        let (before, end) =
            (self.ends[usize::from(run)], self.ends[usize::from(run.wrapping_add(1))]);
        let (digits, end) =
            (usize::from(end.wrapping_sub(before).wrapping_sub(1)), usize::from(end));
        let last = |end: usize, digits: usize| {
            let bytes = self.buffer[end..].first_chunk().copied().unwrap_or_default();
            eight_digits(u64::from_le_bytes(bytes) & u64::MAX << (64 - 8 * digits))
        };
        match digits {
            ..=8 => (last(end, digits), digits),
            _ => (last(end - 8, (digits - 8).min(8)) * POWERS_OF_TEN[8] + last(end, 8), digits),
        }
    }

    /// Below 2⁵³, one division gives the correctly rounded value.
    #[inline(always)]
    fn decimal(&self, run: u8, has_point: bool) -> Option<f64> {
        let (whole, digits) = self.run(run);
        let (fraction, decimals) = if has_point { self.run(run + 1) } else { (0, 0) };
        match POWERS_OF_TEN.get(decimals) {
            Some(&unit) if digits + decimals <= 15 => {
                Some((whole * unit + fraction) as i64 as f64 / unit as i64 as f64)
            }
            Some(_) if digits <= 15 && fraction == 0 => Some(whole as i64 as f64),
            _ => {
                let start = usize::from(self.ends[usize::from(run)].wrapping_add(1));
                let length = digits + usize::from(has_point) + decimals;
                crate::fields::number(&self.buffer[MARGIN + start..][..length]).ok()
            }
        }
    }
}

/// A bit for each of 64 bytes.
#[inline(always)]
fn non_digits(bytes: &[u8]) -> u64 {
    let of_vector = |bytes: &[u8; 16]| {
        let bytes = i8x16::new(bytes.map(u8::cast_signed));
        (bytes.cmp_lt(i8x16::splat(b'0' as i8)) | bytes.cmp_gt(i8x16::splat(b'9' as i8)))
            .move_mask() as u64
    };
    bytes
        .as_chunks()
        .0
        .iter()
        .enumerate()
        .fold(0, |all, (at, bytes)| all | of_vector(bytes) << (16 * at))
}

/// Joins neighbouring digits, then pairs, then fours. The first digit is the lowest byte.
#[inline(always)]
fn eight_digits(text: u64) -> u64 {
    let pairs = (text & 0x0f0f_0f0f_0f0f_0f0f).wrapping_mul(10 << 8 | 1) >> 8;
    let fours = (pairs & 0x00ff_00ff_00ff_00ff).wrapping_mul(100 << 16 | 1) >> 16;
    (fours & 0x0000_ffff_0000_ffff).wrapping_mul(10_000 << 32 | 1) >> 32
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_row_is_read_as_the_standard_library_reads_it_or_not_at_all() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(2);
        let fields = (0..9).map(|at| (if at == 3 { b':' } else { b' ' }, Some(at)));
        let mut template = Template::of(b"1 2.0 3 4:5 6.0 7 8 9.0", fields).unwrap();
        let mut accepted = 0;
        for _ in 0..20_000 {
            let mut row = Vec::new();
            for mark in b" .  : .   .\n" {
                let length = random.random_range(1..=[3, 9, 24][row.len() % 3]);
                row.extend((0..length).map(|_| b"0000123456789"[random.random_range(0..13)]));
                row.push(*mark);
            }
            row.pop();
            let (is_damaged, at) = (random.random_bool(0.3), random.random_range(0..row.len()));
            row[at] = if is_damaged { b" .:-e\0\xff"[random.random_range(0..7)] } else { row[at] };
            let mut slots = [f64::NAN; 9];
            if template.read(&row, &mut slots).is_some() {
                let text = String::from_utf8(row).unwrap();
                let expected: Vec<f64> =
                    text.split([' ', ':']).map(|n| n.parse().unwrap()).collect();
                assert_eq!(slots[..], expected, "{text}");
                accepted += 1;
            } else {
                assert!(is_damaged || row.len() >= MAX_ROW);
            }
        }
        assert!(accepted > 13_000);
    }
}
