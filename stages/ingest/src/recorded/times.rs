//! Times with a unit, dates, and the moment from which a run's times count.

use chrono::{DateTime, NaiveDateTime};
use smart_core::{Error, Nanos};

use crate::fields::shown;
use crate::files::Role;
use crate::table::Cell;

const SECOND_NS: Nanos = 1e9;
const UNITS: [(&str, Nanos); 10] = [
    ("ns", 1.0),
    ("us", 1e3),
    ("µs", 1e3),
    ("ms", 1e6),
    ("s", SECOND_NS),
    ("sec", SECOND_NS),
    ("secs", SECOND_NS),
    ("seconds", SECOND_NS),
    ("min", 60.0 * SECOND_NS),
    ("h", 3600.0 * SECOND_NS),
];
/// Unix times from 2001 to 2096. The range is so narrow that a date shows its unit.
pub(super) const DATES_NS: std::ops::Range<Nanos> = 1e18..4e18;

/// A name such as `end_ms` or `Time (s)` without its unit, and the unit.
pub(super) fn split_unit(name: &str) -> Option<(&str, Nanos)> {
    let (stem, last) = name.rsplit_once('_').unwrap_or(("", name));
    let (_, unit_ns) = UNITS.iter().find(|(unit, _)| *unit == last)?;
    Some((stem.trim_end_matches('_'), *unit_ns))
}

/// A column of times.
#[derive(Clone, Debug)]
pub(super) struct TimeColumn {
    pub(super) at: usize,
    pub(super) name: String,
    /// None if its name gives no unit, so that its values must.
    pub(super) unit_ns: Option<Nanos>,
}

impl TimeColumn {
    /// The column with the first of these names, which a unit may follow.
    pub(super) fn find(names: &[String], stems: &[&str]) -> Option<Self> {
        for stem in stems {
            // `time_ns` goes before a `time` that spells the same for people.
            for (at, name) in names.iter().enumerate() {
                if let Some((_, unit_ns)) = split_unit(name).filter(|it| it.0 == *stem) {
                    return Some(Self { at, name: name.clone(), unit_ns: Some(unit_ns) });
                }
            }
            if let Some(at) = names.iter().position(|name| name == stem && !name.is_empty()) {
                return Some(Self { at, name: names[at].clone(), unit_ns: None });
            }
        }
        None
    }

    /// A row's time. `key` is what the user would name the column as, before its unit.
    pub(super) fn read(&self, cells: &[Cell<'_>], key: &str) -> Result<Nanos, Error> {
        let (cell, name) = (cells[self.at], &self.name);
        let time_ns = match (cell, cell.number(name), self.unit_ns) {
            (Cell::Number(ns, column, _), Ok(_), _) if column.role == Role::Time => ns,
            (_, Err(error), _) => {
                date_ns(cell.text()).or_else(|| clock_ns(cell.text())).ok_or(error)?
            }
            (_, Ok(count), Some(unit_ns)) => count * unit_ns,
            (_, Ok(count), None) => {
                let mut candidates =
                    [1.0, 1e3, 1e6, SECOND_NS].into_iter().map(|unit| count * unit);
                candidates.find(|ns| DATES_NS.contains(ns)).ok_or_else(|| {
                    Error::bad_input(format!(
                        "the unit of the column {name} is unknown; give it as in --columns \
                         {key}_ms={name}"
                    ))
                })?
            }
        };
        if !(0.0..f64::MAX).contains(&time_ns) {
            let text = shown(cell.text());
            return Err(Error::bad_input(format!("{name} is {text}, which is negative or cut")));
        }
        Ok(time_ns)
    }
}

/// A date with the year first, in UTC unless it has an offset. The order of any other is in doubt.
fn date_ns(text: &[u8]) -> Option<Nanos> {
    let text = std::str::from_utf8(text).ok()?.trim().trim_end_matches(" UTC");
    let text = text.replace('/', "-").replace(['T', '_'], " ").replace(',', ".");
    if !text.as_bytes().get(..4)?.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let date = match DateTime::parse_from_str(&text, "%Y-%m-%d %H:%M:%S%.f %#z") {
        Ok(date) => date.to_utc(),
        Err(_) => NaiveDateTime::parse_from_str(&text, "%Y-%m-%d %H:%M:%S%.f").ok()?.and_utc(),
    };
    Some(date.timestamp_nanos_opt()? as f64)
}

/// Hours, minutes and seconds, as in `1:02:03.5`.
fn clock_ns(text: &[u8]) -> Option<Nanos> {
    let parts = std::str::from_utf8(text).ok()?.trim().split(':').map(|part| part.parse().ok());
    let [hours, minutes @ 0.0..60.0, seconds @ 0.0..60.0] =
        parts.collect::<Option<Vec<f64>>>()?[..]
    else {
        return None;
    };
    Some(((hours * 60.0 + minutes) * 60.0 + seconds) * SECOND_NS)
}

/// The last whole second before a time, and what a warning says of times that count from there.
pub(crate) fn origin_before(earliest_ns: Nanos) -> (Nanos, String) {
    let second = (earliest_ns / SECOND_NS).ceil() - 1.0;
    let date =
        DateTime::from_timestamp(second as i64, 0).filter(|_| DATES_NS.contains(&earliest_ns));
    let start = match date {
        Some(date) => format!("times are dates, and count from {}", date.naive_utc()),
        None => {
            format!("the clock did not start with the job, so times count from second {second}")
        }
    };
    (second * SECOND_NS, format!("{start}, where iteration 0 starts"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_is_the_same_in_each_spelling_with_the_year_first() {
        for text in [
            "2025-06-15 15:06:40.5",
            "2025-06-15T15:06:40.500Z",
            "2025-06-15T17:06:40.5+02:00",
            "2025/06/15 15:06:40,5",
            "2025-06-15_15:06:40.5 UTC",
        ] {
            assert_eq!(date_ns(text.as_bytes()), Some(1_750_000_000.5e9), "{text}");
        }
        assert_eq!(date_ns(b"06/05/2025 15:06:40"), None);
    }
}
