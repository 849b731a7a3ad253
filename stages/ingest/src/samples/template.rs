//! The fast way through a log: rows that differ from an earlier one in their digits alone.
//!
//! Vector comparisons find every byte that is no digit. If those bytes are the template's, each
//! number's place is known, and up to eight digits become a number at once, without a branch.

use wide::{CmpGt, CmpLt, i8x16};

/// The most bytes of a row, with its line end.
const MAX_ROW: usize = 256;
/// Room before a row, so that the sixteen bytes before any of its marks can be loaded.
const MARGIN: usize = 16;
const POWERS_OF_TEN: [u64; 9] =
    [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
/// By eight bits, the positions of those that are set, one in each byte.
const POSITIONS: [u64; 256] = {
    let (mut all, mut bits) = ([0; 256], 1usize);
    while bits < 256 {
        all[bits] = all[bits & (bits - 1)] << 8 | bits.trailing_zeros() as u64;
        bits += 1;
    }
    all
};

/// A row with the margin before it, and whatever follows it.
type Window = [u8; MARGIN + MAX_ROW];

/// A row's *marks*, which are its bytes other than digits, and where its numbers go.
pub(super) struct Template {
    marks: Vec<u8>,
    /// How many of them follow a run of digits. The others finish the line, as in `\r\n`.
    runs: usize,
    /// Each wanted number without a point: its run of digits, and its slot.
    integers: Vec<(u8, usize)>,
    /// The same for those whose decimals are the next run.
    decimals: Vec<(u8, usize)>,
    /// The positions of a row's marks, after a leading entry for its start.
    ends: [u8; 1 + MAX_ROW + 8],
}

impl Template {
    /// The template of a line of unsigned numbers, with its line end. `fields` gives, for each number,
    /// the byte that follows it and the slot that it is wanted in.
    pub(super) fn of(
        line: &[u8],
        fields: impl Iterator<Item = (u8, Option<usize>)>,
    ) -> Option<Self> {
        let line = line.trim_ascii_start();
        let marks = Vec::from_iter(line.iter().copied().filter(|byte| !byte.is_ascii_digit()));
        let (mut integers, mut decimals, mut runs) = (Vec::new(), Vec::new(), 0);
        let mut fields = fields.peekable();
        while let Some((after, slot)) = fields.next() {
            let has_point = *marks.get(runs)? == b'.';
            let numbers = if has_point { &mut decimals } else { &mut integers };
            numbers.extend(slot.map(|slot| (runs as u8, slot)));
            runs += 1 + usize::from(has_point);
            if fields.peek().is_some() && *marks.get(runs - 1)? != after {
                return None;
            }
        }
        let ends_line = marks.get(runs.checked_sub(1)?..)?.iter().all(u8::is_ascii_whitespace);
        // The start of the row counts as a mark at position -1.
        let ends = [u8::MAX; 1 + MAX_ROW + 8];
        (ends_line && runs <= marks.len() && line.len() < MAX_ROW && line.ends_with(b"\n"))
            .then_some(Self { marks, runs, integers, decimals, ends })
    }

    /// If the line at `start` fits the template, fills the wanted slots with numbers below 10¹⁵, and
    /// returns where the next line starts. Lines near either end of the `text` do not fit.
    #[inline(always)]
    pub(super) fn read(&mut self, text: &[u8], start: usize, slots: &mut [f64]) -> Option<usize> {
        // CODES begins each row with a blank.
        let start = start + usize::from(*text.get(start)? == b' ');
        let window: &Window = text.get(start.checked_sub(MARGIN)?..)?.first_chunk()?;
        let length = self.find_marks(window)?;
        for &(run, slot) in &self.integers {
            slots[slot] = self.run(window, run)?.0 as i64 as f64;
        }
        for &(run, slot) in &self.decimals {
            slots[slot] = self.decimal(window, run)?;
        }
        Some(start + length)
    }

    /// Notes where the row's marks are, and returns its length if they are the template's.
    #[inline(always)]
    fn find_marks(&mut self, window: &Window) -> Option<usize> {
        let (mut count, mut after_mark) = (0, 1);
        // The first mark that has no digit before it.
        let mut first_bare = MAX_ROW;
        for (block, bytes) in window[MARGIN..].as_chunks::<64>().0.iter().enumerate() {
            let marks = non_digits(bytes);
            let bare = marks & (marks << 1 | after_mark);
            if bare != 0 {
                first_bare = first_bare.min(64 * block + bare.trailing_zeros() as usize);
            }
            after_mark = marks >> 63;
            for (at, bits) in marks.to_le_bytes().into_iter().enumerate() {
                let offsets = (64 * block + 8 * at) as u64 * 0x0101_0101_0101_0101;
                let positions = POSITIONS[usize::from(bits)] + offsets;
                self.ends[1 + count % MAX_ROW..][..8].copy_from_slice(&positions.to_le_bytes());
                count += bits.count_ones() as usize;
            }
            if count >= self.marks.len() {
                break;
            }
        }
        let mut differ = 0;
        for (mark, &end) in self.marks.iter().zip(&self.ends[1..]) {
            differ |= mark ^ window[MARGIN + usize::from(end)];
        }
        let last_run = usize::from(self.ends[self.runs]);
        let line_end = usize::from(self.ends[self.marks.len()]);
        let fits = count >= self.marks.len()
            && differ == 0
            && first_bare > last_run
            && line_end == last_run + self.marks.len() - self.runs;
        fits.then_some(line_end + 1)
    }

    /// The value of a run and its number of digits, if those are at most 15.
    #[inline(always)]
    fn run(&self, window: &Window, run: u8) -> Option<(u64, usize)> {
        let (before, end) = (self.ends[usize::from(run)], self.ends[usize::from(run) + 1]);
        let digits = usize::from(end.wrapping_sub(before).wrapping_sub(1));
        let word = |back: usize| {
            let bytes = window[MARGIN + usize::from(end) - back..].first_chunk();
            u64::from_le_bytes(bytes.copied().unwrap_or_default())
        };
        if digits <= 8 {
            return Some((eight_digits(word(8), digits), digits));
        }
        let value =
            eight_digits(word(16), digits % 8) * POWERS_OF_TEN[8] + eight_digits(word(8), 8);
        (digits <= 15).then_some((value, digits))
    }

    /// Below 2⁵³, one division gives the correctly rounded value.
    #[inline(always)]
    fn decimal(&self, window: &Window, run: u8) -> Option<f64> {
        let (whole, digits) = self.run(window, run)?;
        let (fraction, decimals) = self.run(window, run + 1).unwrap_or((1, MAX_ROW));
        match POWERS_OF_TEN.get(decimals) {
            Some(&unit) if digits + decimals <= 15 => {
                Some((whole * unit + fraction) as i64 as f64 / unit as i64 as f64)
            }
            _ if fraction == 0 => Some(whole as i64 as f64),
            _ => {
                let start = usize::from(self.ends[usize::from(run)].wrapping_add(1));
                let end = usize::from(self.ends[usize::from(run) + 2]);
                crate::fields::number(&window[MARGIN + start..MARGIN + end]).ok()
            }
        }
    }
}

/// A bit for each of 64 bytes.
#[inline(always)]
fn non_digits(bytes: &[u8; 64]) -> u64 {
    let mut all = 0;
    for (at, sixteen) in bytes.as_chunks::<16>().0.iter().enumerate() {
        let bytes: i8x16 = bytemuck::cast(*sixteen);
        let others =
            bytes.cmp_lt(i8x16::splat(b'0' as i8)) | bytes.cmp_gt(i8x16::splat(b'9' as i8));
        all |= (others.move_mask() as u64) << (16 * at);
    }
    all
}

/// The value of the last 1 to 8 `digits` of a `text` whose first byte is the lowest. It joins neighbouring
/// digits, then pairs, then fours.
#[inline(always)]
fn eight_digits(text: u64, digits: usize) -> u64 {
    let kept = 0x0f0f_0f0f_0f0f_0f0f_u64 << (digits.wrapping_neg() % 8 * 8);
    let pairs = (text & kept).wrapping_mul(10 << 8 | 1) >> 8;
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
        let mut accepted = 0;
        for end in [&b"\n"[..], b"\r\n", b" \n"].into_iter().cycle().take(20_000) {
            let fields = (0..9).map(|at| (if at == 3 { b':' } else { b' ' }, Some(at)));
            let mut template =
                Template::of(&[b"1 2.0 3 4:5 6.0 7 8 9.0", end].concat(), fields).unwrap();
            let mut row = Vec::new();
            for mark in b" .  : .   .\n" {
                let length = random.random_range(1..=[3, 9, 17][row.len() % 3]);
                row.extend((0..length).map(|_| b"0000123456789"[random.random_range(0..13)]));
                row.push(*mark);
            }
            row.splice(row.len() - 1.., end.iter().copied());
            let is_long = row.split(|byte| !byte.is_ascii_digit()).any(|run| run.len() > 15);
            let (is_damaged, at) = (random.random_bool(0.3), random.random_range(0..row.len()));
            if is_damaged {
                row[at] = b" .:-e\0\xff\n7"[random.random_range(0..9)];
            }
            let text = [&[b'1'; MARGIN][..], &row, &[b'2'; MAX_ROW]].concat();
            let mut slots = [f64::NAN; 9];
            let Some(next) = template.read(&text, MARGIN, &mut slots) else {
                assert!(is_damaged || is_long);
                continue;
            };
            let line = str::from_utf8(&text[MARGIN..next]).unwrap();
            assert_eq!(line.find('\n'), Some(line.len() - 1));
            let numbers = line.trim().split([' ', ':']).map(|it| it.parse::<f64>().unwrap());
            assert_eq!(slots[..], Vec::from_iter(numbers), "{line}");
            accepted += 1;
        }
        assert!(accepted > 8_000);
    }
}
