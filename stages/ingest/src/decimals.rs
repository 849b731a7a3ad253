//! Numbers with a decimal comma, as R's `write.csv2` and many countries' spreadsheets save them.

use serde::{Deserialize, Serialize};
use smart_core::Error;

use crate::fields::{self, Fields, lines, shown};

/// How a table writes fractions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Decimals {
    Point,
    /// Points, or commas where they cannot mark thousands.
    Either,
    /// Commas, or points where they cannot mark thousands.
    Comma,
}

impl Decimals {
    /// What the separator alone says. Whole numbers may fill all of a file's head.
    pub(crate) fn between(separator: u8) -> Self {
        if separator == b';' { Self::Either } else { Self::Point }
    }

    /// Commas if some number of these rows must have one, and none must have a point.
    pub(crate) fn of(rows: &[u8], separator: u8) -> Self {
        let hint = if separator == b',' { b'"' } else { b',' };
        if separator == b' ' || !rows.contains(&hint) {
            return Self::between(separator);
        }
        let mut has_comma = false;
        for line in lines(rows, 0).filter(|line| !fields::is_comment(line.text)) {
            for field in Fields::new(line.text, separator) {
                if field.contains(&b',') {
                    has_comma |= with_comma(field).is_some() && !marks_thousands(field, b',');
                } else if field.contains(&b'.')
                    && !marks_thousands(field, b'.')
                    && fields::number(field).is_ok()
                {
                    return Self::between(separator);
                }
            }
        }
        if has_comma { Self::Comma } else { Self::between(separator) }
    }

    /// A finite number. `name` is for the error.
    pub(crate) fn number(self, text: &[u8], name: &str) -> Result<f64, Error> {
        let (doubtful, mark) = if self == Self::Comma { (b'.', "point") } else { (b',', "comma") };
        if self != Self::Point && text.contains(&doubtful) && marks_thousands(text, doubtful) {
            return Err(Error::bad_input(format!(
                "{name} is {}, whose {mark} may mark decimals or thousands; save the numbers with \
                 a decimal point and nothing between thousands",
                shown(text)
            )));
        }
        fields::number(text).or_else(|bad| {
            let with_comma = with_comma(text).filter(|_| self != Self::Point);
            with_comma.ok_or_else(|| Error::bad_input(bad.describe(name)))
        })
    }
}

/// The value of `1500,25` or `1.500,25`.
fn with_comma(text: &[u8]) -> Option<f64> {
    let comma = memchr::memchr(b',', text)?;
    let (whole, fraction) = (&text[..comma], &text[comma + 1..]);
    let mut plain = whole.to_vec();
    if marks_thousands(whole, b'.') {
        plain.retain(|&byte| byte != b'.');
    }
    plain.push(b'.');
    plain.extend(fraction);
    fields::number(&plain).ok()
}

/// Whether it is a number such as `12,000`, which could be a whole one.
pub(crate) fn marks_thousands(text: &[u8], mark: u8) -> bool {
    let digits = |group: &[u8]| group.iter().all(u8::is_ascii_digit);
    let mut groups = text.strip_prefix(b"-").unwrap_or(text).split(|&byte| byte == mark);
    let first = groups.next().unwrap_or_default();
    (1..=3).contains(&first.len())
        && first[0] != b'0'
        && digits(first)
        && text.contains(&mark)
        && groups.all(|group| group.len() == 3 && digits(group))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_before_three_digits_counts_only_where_other_values_settle_it() {
        for (rows, text, value) in [
            ("1;2", "1500,25", Some(1500.25)),
            ("1;2", "0,250", Some(0.25)),
            ("1;2", "1,5e+03", Some(1500.0)),
            ("1;1,500", "1,500", None),
            ("1;2,5", "1,500", Some(1.5)),
            ("1;2,5", "-1.500,25", Some(-1500.25)),
            ("1;2,5", "1.500", None),
            ("0,1;2.5", "1.500", Some(1.5)),
            ("1;2,5", "1,2,3", None),
        ] {
            let read = Decimals::of(rows.as_bytes(), b';').number(text.as_bytes(), "it");
            assert_eq!(read.ok(), value, "{text} after {rows}");
        }
    }
}
