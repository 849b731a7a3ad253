//! Traffic as a table: a list of edges, or a square matrix.

use std::collections::BTreeSet;

use smart_core::Error;
use smart_core::traffic::Pair;

use super::edges::edges;
use super::grid::{Grid, is_silent, raw_lines};
use super::orientation::set_upright;
use super::pivot::Axes;
use super::tally::{MAX_RANKS, Tally, not_square, rank, volume};
use crate::decimals::{Decimals, marks_thousands};
use crate::fields::{Fields, Line, MAX_LINE, is_comment, lines, number};
use crate::table::Cell;
use crate::{Chunk, InputFile};

const SOURCES: [&str; 6] = ["source", "src", "from", "sender", "source_rank", "rank"];
const DESTINATIONS: [&str; 8] =
    ["destination", "dst", "dest", "to", "receiver", "target", "destination_rank", "peer"];
const VOLUMES: [&str; 5] = ["bytes", "total_bytes", "volume", "size", "weight"];
const COUNTS: [&str; 5] = ["count", "messages", "msgs", "message_count", "num_messages"];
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
        let columns = [&SOURCES[..], &DESTINATIONS, &VOLUMES, &COUNTS, &["kind", "type"]].map(find);
        let lacking = columns[2].is_none().then(|| "the header has no column `bytes`".to_owned());
        if let Some(cause) = header.repeated().or(lacking) {
            return Err(file.error_in_line(header.offset, cause));
        }
        return edges(file, tally, |visit| {
            file.each_row(&header, |row| visit(row.picked(&header, &columns)?))
        });
    }

    let separator = separator_of(head);
    let grid = Grid { file, separator, decimals: Decimals::of(head, separator) };
    if let Some(axes) = Axes::numbered(grid, &start)? {
        return axes.read(grid, tally);
    }
    let with_gaps = |tally: &mut Tally| {
        let Some(axes) = Axes::in_order(grid, &start)? else { return Ok(false) };
        axes.read(grid, tally)?;
        set_upright(tally);
        Ok::<_, Error>(true)
    };
    // Read without its gaps, a matrix could lose its first rows as titles.
    let mut gap_error = None;
    if start.columns().is_some() || raw_lines(head, 0).any(|(_, line)| has_gap(&grid.cells(line))) {
        match with_gaps(tally) {
            Ok(true) => return Ok(()),
            Ok(false) => {}
            Err(error) if !error.is_bad_input() => return Err(error),
            Err(error) => gap_error = Some(error),
        }
        *tally = Tally::default();
    }
    let Err(refusal) = without_gaps(file, &start, tally) else { return Ok(()) };
    if !refusal.is_bad_input() {
        return Err(refusal);
    }
    // The gaps may all be at the rows' ends.
    *tally = Tally::default();
    match gap_error {
        Some(error) => Err(error),
        None if separator != b' ' && with_gaps(tally)? => Ok(()),
        None => Err(refusal),
    }
}

/// Whether a number follows an empty cell that is not the row's first.
fn has_gap(cells: &[Cell<'_>]) -> bool {
    let mut after_gap = cells.iter().skip(1).skip_while(|cell| !is_silent(**cell));
    after_gap.any(|cell| cell.number("").is_ok())
}

/// The separator of two late lines, since the first may be a title.
fn separator_of(head: &[u8]) -> u8 {
    let last = Vec::from_iter(raw_lines(head, 0).take(50)).into_iter().rev().take(2);
    let last = Vec::from_iter(last.map(|(_, line)| line));
    let separates = |separator: &u8| last.iter().any(|line| line.contains(separator));
    b";\t,".iter().copied().find(separates).unwrap_or(b' ')
}

/// Text without a header's names, and with a value in every cell.
fn without_gaps(file: &InputFile, start: &Chunk, tally: &mut Tally) -> Result<(), Error> {
    let head = start.bytes();
    let bare = Bare::of(head).ok_or_else(|| {
        let cause = "is neither a list of source, destination and bytes, nor a matrix of numbers";
        file.check_claims().err().unwrap_or_else(|| file.error(cause))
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
    let firsts = lines(head, 0).filter_map(|line| Some(bare.fields(&line)?[0])).take(50);
    let counts_rows =
        firsts.zip(0..).all(|(first, row)| rank(Cell::Text(first), "").ok() == Some(row));
    let note = "its first column counts the rows, and is read as the source; if it is an index, \
                give the list the header index,source,destination,bytes";
    tally.notes.extend((counts_rows && bare.width > 3).then(|| note.to_owned()));
    edges(file, tally, |visit| {
        file.each_line(|line| {
            let edge = match bare.fields(line).as_deref() {
                None => return Ok(()),
                Some(&[from, to, bytes]) => [from, to, bytes, &[], &[]],
                Some(&[from, to, bytes, count]) if number(count).is_ok() => {
                    [from, to, bytes, count, &[]]
                }
                Some(&[from, to, bytes, kind]) => [from, to, bytes, &[], kind],
                Some(&[from, to, bytes, count, kind]) => [from, to, bytes, count, kind],
                Some(fields) => {
                    return Err(Error::bad_input(format!(
                        "{} fields are not an edge's three to five",
                        fields.len()
                    )));
                }
            };
            visit(edge.map(|field| bare.cell(field)))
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
    decimals: Decimals,
    /// Where its first row of numbers starts.
    offset: u64,
    /// The fields of that row.
    width: usize,
}

impl Bare {
    fn of(head: &[u8]) -> Option<Self> {
        lines(head, 0).take(50).filter(|line| !is_comment(line.text)).find_map(|line| {
            b";\t, ".iter().find_map(|&separator| {
                let decimals = Decimals::of(&head[line.offset as usize..], separator);
                let bare = Self { separator, decimals, offset: line.offset, width: 0 };
                let fields = bare.fields(&line)?;
                // The first may be a label, and the last a kind.
                let numbers = fields.iter().filter(|field| bare.is_number(field)).count();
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
            diagonal +=
                fields.get(rows).and_then(|field| self.cell(field).number("").ok()).unwrap_or(0.0);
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

    fn cell<'a>(&self, field: &'a [u8]) -> Cell<'a> {
        Cell::written(field, self.decimals)
    }

    /// One that may mark thousands counts, so that its row is refused and not taken for a title.
    fn is_number(&self, field: &[u8]) -> bool {
        self.cell(field).number("").is_ok()
            || self.decimals != Decimals::Point && marks_thousands(field, b',')
            || number(field).is_ok()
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
            (first..).zip(fields).all(|(at, field)| rank(Cell::Text(field), "").ok() == Some(at))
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
            return Err(Error::bad_input(format!(
                "the row has {count} values, but a square matrix needs {ranks}"
            )));
        }
        for (to, field) in (0..).zip(&fields[labels..]) {
            let bytes = volume(bare.cell(field), "the volume")
                .map_err(|e| Error::bad_input(format!("to rank {to}, {e}")))?;
            tally.pair(Pair { from, to, bytes })?;
        }
        from += 1;
        Ok(())
    })?;
    if !has_header {
        set_upright(tally);
    }
    Ok(())
}
