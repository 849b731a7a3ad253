//! The line that names a table's columns, and how it writes its rows.

use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};
use smart_core::Error;

use crate::decimals::Decimals;
use crate::fields::{Fields, Line, MAX_LINE, is_comment, lines, normalised, shown};

/// A header may follow this many lines of titles, comments and blanks.
const MAX_PREAMBLE: usize = 50;

/// The line that names a table's columns.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Header {
    /// The [`normalised`] names; an unnamed column has an empty one.
    pub(crate) names: Vec<String>,
    pub(crate) separator: u8,
    pub(crate) offset: u64,
    text: Vec<u8>,
    #[serde(default)]
    decimal_commas: bool,
}

/// A run's JSON is its stored fingerprint, so there it has `decimal_commas` only where they are.
impl Serialize for Header {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let has_all_fields = self.decimal_commas || !serializer.is_human_readable();
        let mut fields = serializer.serialize_struct("Header", 4 + usize::from(has_all_fields))?;
        fields.serialize_field("names", &self.names)?;
        fields.serialize_field("separator", &self.separator)?;
        fields.serialize_field("offset", &self.offset)?;
        fields.serialize_field("text", &self.text)?;
        if has_all_fields {
            fields.serialize_field("decimal_commas", &self.decimal_commas)?;
        }
        fields.end()
    }
}

impl Header {
    /// The first line of `head` whose names pass `test`.
    pub(crate) fn find(head: &[u8], test: &dyn Fn(&[String]) -> bool) -> Option<Self> {
        let short = lines(head, 0).take(MAX_PREAMBLE).filter(|line| line.text.len() < MAX_LINE);
        short.into_iter().find_map(|line| {
            let text = line.text.strip_prefix(b"#").unwrap_or(line.text).trim_ascii();
            b",;\t| ".iter().find_map(|&separator| {
                let mut names: Vec<String> = Fields::new(text, separator).map(normalised).collect();
                names.truncate(names.iter().rposition(|name| !name.is_empty())? + 1);
                test(&names).then(|| {
                    let (offset, text) = (line.offset, line.text.to_vec());
                    let decimals = Decimals::of(&head[offset as usize..], separator);
                    let decimal_commas = decimals == Decimals::Comma;
                    Self { names, separator, offset, text, decimal_commas }
                })
            })
        })
    }

    /// The header of a Parquet table, which comes before its first row.
    pub(crate) fn of_names<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let names = names.map(|name| normalised(name.as_bytes())).collect();
        Self { names, separator: b',', offset: 0, text: Vec::new(), decimal_commas: false }
    }

    pub(crate) fn decimals(&self) -> Decimals {
        if self.decimal_commas { Decimals::Comma } else { Decimals::between(self.separator) }
    }

    /// The position of a column.
    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|column| column == name)
    }

    /// A name that two columns have.
    pub(crate) fn repeated(&self) -> Option<String> {
        let twice =
            |(i, name): &(usize, &String)| !name.is_empty() && self.names[..*i].contains(name);
        let (_, name) = self.names.iter().enumerate().find(twice)?;
        Some(format!("the header has two columns named {name}"))
    }

    /// Whether the line is data: not a title, a comment or the header of a file joined on.
    #[inline]
    pub(crate) fn is_row(&self, line: &Line<'_>) -> bool {
        line.offset > self.offset && !is_comment(line.text) && line.text != self.text
    }

    /// A row's fields, one for each name. Trailing ones may be left out, and are then empty.
    /// Up to `surplus` fields may follow them.
    pub(crate) fn split<'a, T>(
        &self,
        line: &'a [u8],
        surplus: usize,
        cell: impl Fn(&'a [u8]) -> T,
    ) -> Result<Vec<T>, Error> {
        let mut fields = Fields::new(line, self.separator);
        let row = self.names.iter().map(|_| cell(fields.next().unwrap_or_default())).collect();
        fields.by_ref().take(surplus).for_each(drop);
        self.check_end(fields).map(|()| row)
    }

    /// Checks that a row has nothing after its named fields.
    #[inline]
    pub(crate) fn check_end(&self, mut fields: Fields<'_>) -> Result<(), Error> {
        fields.find(|field| !field.is_empty()).map_or(Ok(()), |field| {
            Err(Error::bad_input(format!(
                "{} follows the header's {} columns",
                shown(field),
                self.names.len()
            )))
        })
    }
}
