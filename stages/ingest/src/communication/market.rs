//! Matrix Market, in which SciPy, Julia and R save a matrix.

use smart_core::Error;
use smart_core::traffic::Pair;

use super::tally::{MAX_RANKS, Tally, volume};
use crate::InputFile;
use crate::fields::{Fields, lines, shown};
use crate::table::Cell;

pub(super) fn recognises(head: &[u8]) -> bool {
    lines(head, 0).take(50).any(|line| banner(line.text).is_some())
}

pub(super) fn read(file: &InputFile, tally: &mut Tally) -> Result<(), Error> {
    let (mut form, mut promised) = (None::<Form>, None::<u64>);
    // An array lists its values column by column.
    let (mut entries, mut row, mut column) = (0, 0, 0);
    file.each_line(|line| {
        let Some(form) = &form else {
            form = banner(line.text).map(|words| Form::of(&words)).transpose()?;
            return Ok(());
        };
        if line.text.starts_with(b"%") {
            return Ok(());
        }
        let mut fields = Fields::new(line.text, b' ');
        let Some(promised) = promised else {
            let (ranks, count) = form.size(&mut fields)?;
            (tally.ranks, promised) = (ranks, Some(count));
            return Ok(());
        };
        entries += 1;
        if entries > promised {
            return Err(Error::bad_input(format!(
                "the size line promises only {promised} entries"
            )));
        }

        let (from, to) = match form.is_sparse {
            true => (
                index(&mut fields, "row", tally.ranks)?,
                index(&mut fields, "column", tally.ranks)?,
            ),
            false => (row, column),
        };
        row += 1;
        if row == tally.ranks {
            column += 1;
            row = if form.is_symmetric { column } else { 0 };
        }
        let bytes = match form.has_values {
            true => volume(Cell::Text(fields.next().unwrap_or_default()), "the volume")?,
            false => 1.0,
        };
        if let Some(field) = fields.next() {
            return Err(Error::bad_input(format!("{} follows the entry", shown(field))));
        }
        if form.is_symmetric && from != to {
            tally.pair(Pair { from: to, to: from, bytes })?;
        }
        tally.pair(Pair { from, to, bytes })
    })?;

    let promised = promised.ok_or_else(|| file.error("has no size line; it is cut"))?;
    if entries < promised {
        return Err(file.error(format!("has {entries} of its {promised} entries; it is cut")));
    }
    if form.is_some_and(|form| !form.has_values) {
        tally
            .notes
            .push("a `pattern` matrix has no volumes, so each pair counts 1 byte".to_owned());
    }
    Ok(())
}

/// The words after `%%MatrixMarket`, in lower case.
fn banner(text: &[u8]) -> Option<Vec<String>> {
    let text = String::from_utf8_lossy(text.strip_prefix(b"%")?).to_lowercase();
    let words = text.trim_start_matches('%').trim_start().strip_prefix("matrixmarket")?;
    Some(words.split_whitespace().map(str::to_owned).collect())
}

/// An index counts from 1.
fn index(fields: &mut Fields<'_>, name: &str, ranks: u32) -> Result<u32, Error> {
    let index =
        fields.number().map_err(|bad| Error::bad_input(bad.describe(&format!("the {name}"))))?;
    match index.fract() == 0.0 && (1.0..=f64::from(ranks)).contains(&index) {
        true => Ok(index as u32 - 1),
        false => Err(Error::bad_input(format!(
            "the {name} is {index}, not a whole number from 1 to {ranks}"
        ))),
    }
}

struct Form {
    is_sparse: bool,
    has_values: bool,
    /// Whether only one triangle is listed.
    is_symmetric: bool,
}

impl Form {
    fn of(words: &[String]) -> Result<Self, Error> {
        let choice = |at: usize, known: &[&str]| {
            let word = words.get(at).map_or("", String::as_str);
            let refuse = || {
                Error::bad_input(format!("the banner says {word:?}, not {}", known.join(" or ")))
            };
            known.contains(&word).then_some(word).ok_or_else(refuse)
        };
        choice(0, &["matrix"])?;
        Ok(Self {
            is_sparse: choice(1, &["coordinate", "array"])? == "coordinate",
            has_values: choice(2, &["real", "double", "integer", "unsigned-integer", "pattern"])?
                != "pattern",
            is_symmetric: choice(3, &["general", "symmetric"])? == "symmetric",
        })
    }

    /// The ranks and the entries.
    fn size(&self, fields: &mut Fields<'_>) -> Result<(u32, u64), Error> {
        let rows = fields.id("the number of rows", MAX_RANKS + 1)?;
        let columns = fields.id("the number of columns", MAX_RANKS + 1)?;
        if rows != columns || rows == 0 {
            return Err(Error::bad_input(format!(
                "it has {rows} rows of {columns} values, but a matrix must be square"
            )));
        }
        let side = u64::from(rows);
        let entries = match self {
            Self { is_sparse: true, .. } => fields.id("the number of entries", u32::MAX)?.into(),
            Self { is_symmetric: true, .. } => side * (side + 1) / 2,
            _ => side * side,
        };
        Ok((rows, entries))
    }
}
