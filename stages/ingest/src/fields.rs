//! Lines, fields and numbers of text as people save it.

use smart_core::Error;

/// The longest line that is sure to be read.
pub(crate) const MAX_LINE: usize = 64 << 10;
const POWERS_OF_TEN: [f64; 16] =
    [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// A line that is not blank, without blanks around it.
pub(crate) struct Line<'a> {
    /// Where it starts in the text.
    pub(crate) offset: u64,
    pub(crate) text: &'a [u8],
    /// Whether a line end follows. Without one the line may be cut.
    pub(crate) ended: bool,
}

/// The lines of `bytes`, less blank ones and a spreadsheet's empty rows.
pub(crate) fn lines(bytes: &[u8], offset: u64) -> impl Iterator<Item = Line<'_>> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', bytes).chain([bytes.len()]).filter_map(move |end| {
        let (raw, at) = (&bytes[start..end], start);
        start = end + 1;
        let text = without_bom(raw).trim_ascii();
        let empty = text.iter().all(|byte| b",;\" \t\x1a".contains(byte));
        (!empty).then(|| Line { offset: offset + at as u64, text, ended: end < bytes.len() })
    })
}

/// A line without the byte order mark of its file. Files that were joined have one in the middle.
#[inline]
pub(crate) fn without_bom(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)
}

/// A spreadsheet's error values, such as `#N/A` and `#DIV/0!`, also start with `#`, and are data.
#[inline]
pub(crate) fn is_comment(text: &[u8]) -> bool {
    const ERRORS: [&[u8]; 7] = [b"N/A", b"DIV/0!", b"NAME?", b"NULL!", b"NUM!", b"REF!", b"VALUE!"];
    text.strip_prefix(b"#").is_some_and(|rest| !ERRORS.iter().any(|error| rest.starts_with(error)))
}

/// Why a field is no number.
pub(crate) enum Bad<'a> {
    Missing,
    Text(&'a [u8]),
}

impl Bad<'_> {
    pub(crate) fn describe(&self, name: &str) -> String {
        match self {
            Self::Missing => format!("{name} is missing"),
            Self::Text(text) => format!("{name} is {}, not a number", shown(text)),
        }
    }
}

/// A cursor over one line. The separator `b' '` stands for any run of blanks.
#[derive(Clone)]
pub(crate) struct Fields<'a> {
    line: &'a [u8],
    at: usize,
    separator: u8,
}

impl<'a> Fields<'a> {
    pub(crate) fn new(line: &'a [u8], separator: u8) -> Self {
        Self { line, at: 0, separator }
    }

    /// The next field as a finite number.
    #[inline]
    pub(crate) fn number(&mut self) -> Result<f64, Bad<'a>> {
        match self.plain_number(self.separator) {
            Some(value) => Ok(value),
            None => number(self.next().ok_or(Bad::Missing)?),
        }
    }

    /// The next field as a whole number below `limit`.
    #[inline]
    pub(crate) fn id(&mut self, name: &str, limit: u32) -> Result<u32, Error> {
        id(self.number().map_err(|bad| Error::bad_input(bad.describe(name)))?, name, limit)
    }

    /// Fills `values` from a field of numbers joined by colons.
    #[inline]
    pub(crate) fn joined(&mut self, name: &str, values: &mut [f64]) -> Result<(), Error> {
        let (start, count) = (self.at, values.len());
        let plain = values.iter_mut().enumerate().all(|(i, value)| {
            let end = if i + 1 == count { self.separator } else { b':' };
            self.plain_number(end).map(|parsed| *value = parsed).is_some()
        });
        if plain {
            return Ok(());
        }
        self.at = start;
        let field = self.next().ok_or_else(|| Error::bad_input(Bad::Missing.describe(name)))?;
        let parts: Vec<_> = field.split(|&byte| byte == b':').collect();
        if parts.len() != count {
            return Err(Error::bad_input(format!(
                "{name} is {}, not {count} values joined by colons",
                shown(field)
            )));
        }
        for (value, part) in values.iter_mut().zip(parts) {
            *value = number(part).map_err(|_| Error::bad_input(Bad::Text(field).describe(name)))?;
        }
        Ok(())
    }

    /// What has not been read yet.
    pub(crate) fn rest(&self) -> &'a [u8] {
        self.line.get(self.at..).unwrap_or_default().trim_ascii()
    }

    /// Digits with an optional point, followed by `end`: nearly every field of a log. With at most
    /// 15 digits, one division gives the correctly rounded value.
    #[inline(always)]
    fn plain_number(&mut self, end: u8) -> Option<f64> {
        let (mut at, mut digits) = (self.at, 0u64);
        let mut read_digits = |at: &mut usize| {
            let start = *at;
            while let Some(digit @ 0..=9) = self.line.get(*at).map(|byte| byte.wrapping_sub(b'0')) {
                digits = digits.wrapping_mul(10).wrapping_add(u64::from(digit));
                *at += 1;
            }
            *at - start
        };
        let whole = read_digits(&mut at);
        let mut decimals = 0;
        if self.line.get(at) == Some(&b'.') {
            at += 1;
            decimals = read_digits(&mut at);
        }
        if whole == 0 || whole + decimals > 15 || self.line.get(at).is_some_and(|&byte| byte != end)
        {
            return None;
        }
        self.at = at + 1;
        let value = digits as i64 as f64;
        Some(if decimals == 0 { value } else { value / POWERS_OF_TEN[decimals] })
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = &'a [u8];

    /// The next field without blanks and quotes around it.
    fn next(&mut self) -> Option<&'a [u8]> {
        let blanks = self.separator == b' ';
        let mut rest = self.line.get(self.at..)?;
        if blanks {
            rest = Some(rest.trim_ascii_start()).filter(|rest| !rest.is_empty())?;
        }
        let mut quoted = false;
        let end = rest.iter().position(|&byte| {
            quoted ^= byte == b'"';
            !quoted && (byte == self.separator || blanks && byte.is_ascii_whitespace())
        });
        let field = &rest[..end.unwrap_or(rest.len())];
        self.at = self.line.len() - rest.len() + field.len() + 1;
        let field = field.trim_ascii();
        Some(field.strip_prefix(b"\"").and_then(|f| f.strip_suffix(b"\"")).unwrap_or(field))
    }
}

/// A finite number in any of the usual notations.
pub(crate) fn number(text: &[u8]) -> Result<f64, Bad<'_>> {
    let value = std::str::from_utf8(text).ok().and_then(|text| text.trim().parse::<f64>().ok());
    let bad = if text.is_empty() { Bad::Missing } else { Bad::Text(text) };
    value.filter(|value| value.is_finite()).ok_or(bad)
}

/// Checks that `value` is a whole number below `limit`.
#[inline]
pub(crate) fn id(value: f64, name: &str, limit: u32) -> Result<u32, Error> {
    Some(value as u32).filter(|&id| f64::from(id) == value && id < limit).ok_or_else(|| {
        Error::bad_input(format!("{name} is {value}, not a whole number from 0 to {}", limit - 1))
    })
}

/// Text from a file, quoted and shortened for a message.
pub(crate) fn shown(text: &[u8]) -> String {
    let more = if text.len() > 60 { "…" } else { "" };
    format!("{:?}{more}", String::from_utf8_lossy(&text[..text.len().min(60)]))
}

/// A name in lower case, with `_` for whatever is no letter or digit.
pub(crate) fn normalised(name: &[u8]) -> String {
    let name = String::from_utf8_lossy(name).to_lowercase();
    name.replace(|c: char| !c.is_alphanumeric(), "_").trim_matches('_').to_owned()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn the_fast_path_agrees_with_the_standard_library() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        for _ in 0..20_000 {
            let value = random.random::<f64>() * 10f64.powi(random.random_range(0..18));
            let text = format!("{value:.*}", random.random_range(0..10));
            let parsed = Fields::new(text.as_bytes(), b' ').number().ok();
            assert_eq!(parsed, text.parse().ok(), "{text}");
        }
    }

    #[test]
    fn too_few_or_too_many_joined_values_are_refused() {
        let joined = |text: &str| Fields::new(text.as_bytes(), b' ').joined("vc", &mut [0.0; 3]);
        assert!(joined("1:2:3 4").is_ok());
        for text in ["1:2", "1:2 3", "1:2:3:4", "1:2:", "1:nan:3"] {
            assert!(joined(text).is_err(), "{text}");
        }
    }
}
