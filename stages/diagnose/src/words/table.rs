//! Tables of text, and how numbers are spelt in them.

use smart_core::{NANOS_PER_MILLI, Nanos};

use crate::ratio::Slowdown;

/// A result for people.
pub struct Words {
    /// The answer.
    pub sentences: Vec<String>,
    /// The figures. None is empty.
    pub tables: Vec<Table>,
}

/// One table.
pub struct Table {
    /// What it shows.
    pub title: String,
    /// The columns' names.
    pub header: Vec<String>,
    /// So many of the first columns are text, and the others numbers.
    pub text_columns: usize,
    /// Each as long as the header.
    pub rows: Vec<Vec<String>>,
}

impl Words {
    pub(super) fn new(sentences: Vec<String>, tables: impl IntoIterator<Item = Table>) -> Self {
        Self {
            sentences,
            tables: tables.into_iter().filter(|table| !table.rows.is_empty()).collect(),
        }
    }
}

impl Table {
    pub(super) fn new<const COLUMNS: usize>(
        title: impl Into<String>,
        header: [&str; COLUMNS],
        text_columns: usize,
        rows: impl IntoIterator<Item = [String; COLUMNS]>,
    ) -> Self {
        Self {
            title: title.into(),
            header: header.map(str::to_owned).into(),
            text_columns,
            rows: rows.into_iter().map(Vec::from).collect(),
        }
    }
}

/// With four significant digits, and no exponent.
pub(super) fn number(value: f64) -> String {
    let digits = if value == 0.0 { 0.0 } else { 3.0 - value.abs().log10().floor() };
    format!("{value:.*}", digits.clamp(0.0, 9.0) as usize)
}

pub(super) fn milliseconds(ns: Nanos) -> String {
    number(ns / NANOS_PER_MILLI)
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.1}", 100.0 * share)
}

pub(super) fn or_dash(value: Option<f64>, spell: impl Fn(f64) -> String) -> String {
    value.filter(|value| value.is_finite()).map_or_else(|| "-".to_owned(), spell)
}

pub(super) fn factor(ratio: f64) -> String {
    format!("{ratio:.3}")
}

pub(super) fn interval(Slowdown { low, high, .. }: Slowdown) -> String {
    low.zip(high).map_or_else(|| "-".to_owned(), |(low, high)| format!("{low:.3} to {high:.3}"))
}

/// As in `2.4 % slower` or `2.3× faster`.
pub(super) fn change(ratio: f64) -> String {
    let (size, way) = if ratio >= 1.0 { (ratio, "slower") } else { (ratio.recip(), "faster") };
    if size >= 1.5 {
        format!("{size:.1}× {way}")
    } else if size >= 1.001 {
        format!("{} % {way}", percent(size - 1.0))
    } else {
        format!("under 0.1 % {way}")
    }
}

/// As in `1 router` or `2 routers`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// As in `a, b and c`.
pub(super) fn listed(items: impl IntoIterator<Item = String>) -> String {
    match &Vec::from_iter(items)[..] {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        few => few.concat(),
    }
}
