//! Traffic as a table: a list of edges, or a square matrix.

use std::collections::BTreeSet;

use smart_dataset::traffic::Pair;

use super::edges::edges;
use super::{MAX_RANKS, Tally, rank, volume};
use crate::fields::{Fields, Line, MAX_LINE, is_comment, lines, number};
use crate::table::Cell;
use crate::{Error, Framing, InputFile};

const SOURCES: [&str; 6] = ["source", "src", "from", "sender", "source_rank", "rank"];
const DESTINATIONS: [&str; 8] =
    ["destination", "dst", "dest", "to", "receiver", "target", "destination_rank", "peer"];
const VOLUMES: [&str; 5] = ["bytes", "total_bytes", "volume", "size", "weight"];
/// Without a header, a list of fewer edges must name every rank, and a longer one half of them.
/// Otherwise it is likelier a matrix that is not square.
const FEWEST_BARE_EDGES: usize = 7;

pub(super) fn read(file: &InputFile, tally: &mut Tally) -> Result<(), Error> {
    let start = file.head(4 * MAX_LINE)?;
    let head = start.bytes();
    let has_groups =
        |line: &Line<'_>| line.text.contains(&b';') && Fields::new(line.text, b';').any(is_grouped);
    if let Some(line) = lines(head, 0).find(has_groups) {
        let cause = "between semicolons, a point before three digits may mark thousands; save the \
            numbers without one";
        return Err(file.error_in_line(line.offset, cause));
    }
    let mut pairs = SOURCES.iter().flat_map(|from| DESTINATIONS.map(|to| [*from, to]));
    if let Some(header) = pairs.find_map(|names| start.header(&names)) {
        let find = |names: &[&str]| names.iter().find_map(|name| header.position(name));
        let columns = [&SOURCES[..], &DESTINATIONS, &VOLUMES, &["kind", "type"]].map(find);
        let lacking = columns[2].is_none().then(|| "the header has no column `bytes`".to_owned());
        if let Some(cause) = header.repeated().or(lacking) {
            return Err(file.error_in_line(header.offset, cause));
        }
        return edges(file, tally, |visit| {
            file.each_row(&header, |row| visit(row.picked(&header, &columns)?))
        });
    }
    if let Some(table) = start.columns() {
        return matrix_of_columns(file, table.all.len(), tally);
    }
    let bare = Bare::of(head).ok_or_else(|| {
        file.error("is neither a list of source, destination and bytes, nor a matrix of numbers")
    })?;
    let (rows, is_list) = bare.survey(file)?;
    if !is_list {
        return matrix(file, &bare, rows, tally);
    }
    if let Some(line) = lines(head, 0)
        .take_while(|line| line.offset < bare.offset)
        .last()
        .filter(|line| bare.is_header(line))
    {
        let cause = "the columns are unknown; name them source, destination and bytes";
        return Err(file.error_in_line(line.offset, cause));
    }
    let note = "read as a list of source, destination and bytes, and not as a matrix";
    tally.notes.extend((rows <= bare.width + 1).then(|| note.to_owned()));
    edges(file, tally, |visit| {
        file.each_line(|line| {
            let edge = match bare.fields(line).as_deref() {
                None => return Ok(()),
                Some(&[from, to, bytes]) => [from, to, bytes, &[]],
                Some(&[from, to, bytes, count]) if number(count).is_ok() => [from, to, bytes, &[]],
                Some(&[from, to, bytes, kind] | &[from, to, bytes, _, kind]) => {
                    [from, to, bytes, kind]
                }
                Some(fields) => {
                    return Err(format!("{} fields are not an edge's three to five", fields.len()));
                }
            };
            visit(edge.map(Cell::Text))
        })
    })
}

/// Whether it is a number such as `12.000`.
fn is_grouped(field: &[u8]) -> bool {
    (5..=7).contains(&field.len()) && field[field.len() - 4] == b'.' && number(field).is_ok()
}

/// A table that has no header of an edge list.
struct Bare {
    separator: u8,
    /// Where its first row of numbers starts.
    offset: u64,
    /// The fields of that row.
    width: usize,
}

impl Bare {
    fn of(head: &[u8]) -> Option<Self> {
        lines(head, 0).take(50).filter(|line| !is_comment(line.text)).find_map(|line| {
            b";\t, ".iter().find_map(|&separator| {
                let bare = Self { separator, offset: line.offset, width: 0 };
                let fields = bare.fields(&line)?;
                // The first may be a label, and the last a kind.
                let numbers = fields.iter().filter(|field| number(field).is_ok()).count();
                (numbers >= 2 && numbers + 2 >= fields.len() && 2 * numbers > fields.len())
                    .then_some(Self { width: fields.len(), ..bare })
            })
        })
    }

    /// The number of rows, and whether they look like edges. A matrix mostly has an empty diagonal.
    fn survey(&self, file: &InputFile) -> Result<(usize, bool), Error> {
        let (mut rows, mut diagonal, mut named) = (0, 0.0, BTreeSet::new());
        file.each_line(|line| {
            let fields = self.fields(line).unwrap_or_default();
            diagonal += fields.get(rows).and_then(|field| number(field).ok()).unwrap_or(0.0);
            rows += usize::from(!fields.is_empty());
            if let [from, to, ..] = fields[..]
                && from != to
            {
                named.extend(
                    [from, to].into_iter().filter_map(|field| rank(Cell::Text(field), "").ok()),
                );
            }
            Ok(())
        })?;
        let ranks = named.last().map_or(usize::MAX, |&last| last as usize + 1);
        let names_ranks = named.len() * if rows < FEWEST_BARE_EDGES { 1 } else { 2 } >= ranks;
        Ok((rows, (3..=5).contains(&self.width) && names_ranks && diagonal != 0.0))
    }

    /// Whether a line before the rows names their columns. A title can have as many words.
    fn is_header(&self, line: &Line<'_>) -> bool {
        let names = Fields::new(line.text, self.separator).filter(|name| !name.is_empty());
        let has_bytes = || names.clone().any(|name| name.eq_ignore_ascii_case(b"bytes"));
        names.clone().count() == self.width && (self.separator != b' ' || has_bytes())
    }

    /// None for a title or a comment.
    fn fields<'a>(&self, line: &Line<'a>) -> Option<Vec<&'a [u8]>> {
        let mut fields: Vec<&[u8]> = Fields::new(line.text, self.separator).collect();
        fields.truncate(fields.iter().rposition(|field| !field.is_empty())? + 1);
        Some(fields).filter(|_| line.offset >= self.offset && !is_comment(line.text))
    }
}

/// Row i has what rank i sends. A first row and a first column may number the ranks.
fn matrix(file: &InputFile, bare: &Bare, rows: usize, tally: &mut Tally) -> Result<(), Error> {
    let counts = |fields: &[&[u8]]| {
        [0, 1].iter().any(|&first| {
            (first..).zip(fields).all(|(at, field)| rank(Cell::Text(field), "") == Ok(at))
        })
    };
    // Whether the first column can be labels that count from 0, and from 1.
    let (mut has_header, mut has_labels, mut seen, mut columns) = (false, [true; 2], 0, bare.width);
    file.each_line(|line| {
        let Some(fields) = bare.fields(line) else { return Ok(()) };
        if line.offset == bare.offset {
            // A tab before the first number is gone with the line's blanks.
            let has_corner = number(fields[0]).is_err() && counts(&fields[1..]);
            has_header = (has_corner && rows == fields.len())
                || (counts(&fields) && rows == fields.len() + 1);
            if has_header {
                return Ok(());
            }
        }
        columns = if seen == 0 { fields.len() } else { columns };
        for (first, can) in (0..).zip(&mut has_labels) {
            *can &= number(fields[0]).ok().is_none_or(|label| label == f64::from(first + seen));
        }
        seen += 1;
        Ok(())
    })?;
    let (ranks, labels) =
        (seen, usize::from(has_labels.contains(&true) && columns == seen as usize + 1));
    if columns - labels != ranks as usize || ranks > MAX_RANKS {
        return Err(not_square(file, ranks as usize, columns));
    }
    tally.ranks = ranks;
    let mut from = 0;
    file.each_line(|line| {
        let fields = bare.fields(line).filter(|_| !(has_header && line.offset == bare.offset));
        let Some(fields) = fields else { return Ok(()) };
        if fields.len() != columns {
            let count = fields.len() - labels;
            return Err(format!("the row has {count} values, but a square matrix needs {ranks}"));
        }
        for (to, field) in (0..).zip(&fields[labels..]) {
            let bytes = volume(Cell::Text(field), "the volume")
                .map_err(|e| format!("to rank {to}, {e}"))?;
            tally.pair(Pair { from, to, bytes })?;
        }
        from += 1;
        Ok(())
    })
}

/// As [`matrix`], in Parquet.
fn matrix_of_columns(file: &InputFile, columns: usize, tally: &mut Tally) -> Result<(), Error> {
    let mut ranks = 0;
    // Whether the first column can be labels that count from 0, and from 1.
    let mut has_labels = [true; 2];
    for chunk in file.chunks(Framing::Lines, 0)? {
        for (_, table, row) in chunk?.filled_rows() {
            let label = Cell::of(&table.all[0], row).number("").ok();
            for (first, can) in (0..).zip(&mut has_labels) {
                *can &= label.is_none_or(|label| label == (first + ranks) as f64);
            }
            ranks += 1;
        }
    }
    let labels = usize::from(has_labels.contains(&true) && columns == ranks + 1);
    if columns - labels != ranks || ranks == 0 || ranks > MAX_RANKS as usize {
        return Err(not_square(file, ranks, columns));
    }

    for chunk in file.chunks(Framing::Lines, 0)? {
        for (offset, table, row) in chunk?.filled_rows() {
            let from = tally.ranks;
            for (to, column) in (0..).zip(&table.all[labels..]) {
                volume(Cell::of(column, row), "the volume")
                    .and_then(|bytes| tally.pair(Pair { from, to, bytes }))
                    .map_err(|cause| {
                        file.error_in_line(offset, format!("to rank {to}, {cause}"))
                    })?;
            }
            tally.ranks += 1;
        }
    }
    Ok(())
}

fn not_square(file: &InputFile, rows: usize, columns: usize) -> Error {
    file.error(format!(
        "has {rows} rows of {columns} values, but a matrix must be square. If it is a list of edges, \
         give it the header source,destination,bytes"
    ))
}
