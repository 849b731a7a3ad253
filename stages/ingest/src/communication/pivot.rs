//! A matrix as a pivot table has it: silent pairs are empty, and silent ranks may be missing.

use std::collections::{BTreeMap, BTreeSet};

use smart_core::Error;
use smart_core::traffic::Pair;

use super::grid::{Grid, is_silent, raw_lines};
use super::tally::{MAX_RANKS, Tally, not_square, rank, volume};
use crate::files::{Chunk, Columns, Role};
use crate::table::Cell;

/// What pandas and spreadsheets call the row and the column of sums.
const TOTALS: [&str; 4] = ["all", "total", "grand total", "sum"];

/// Which rank each row and each column is.
pub(super) struct Axes {
    /// By the row's place.
    senders: BTreeMap<u64, u32>,
    /// By the column's position; none for labels and sums.
    receivers: Vec<Option<u32>>,
    /// Whether the labels are one more than the ranks.
    is_from_one: bool,
}

impl Axes {
    /// The axes of a matrix that has the ranks' numbers on both sides, in any order.
    pub(super) fn numbered(grid: Grid<'_>, head: &Chunk) -> Result<Option<Self>, Error> {
        let Some(header) = NumberedHeader::find(grid, head) else { return Ok(None) };
        let (mut senders, mut is_labelled, mut has_gaps) = (BTreeMap::new(), true, false);
        let (mut to_self, mut on_diagonal) = (false, false);
        grid.each_row(&mut |offset, cells| {
            if header.offset.is_some_and(|start| offset <= start) || !is_labelled {
                return Ok(());
            }
            let label = cells.get(header.label).copied().unwrap_or(Cell::EMPTY);
            let receivers = cells.iter().zip(&header.receivers);
            let mut values = receivers.filter(|(_, to)| to.is_some()).map(|(cell, _)| *cell);
            match label_rank(label).ok_or(()) {
                Ok(sender) => {
                    is_labelled &= cells.len() >= header.receivers.len();
                    let sends = |cell: Cell<'_>| cell.number("").is_ok_and(|bytes| bytes != 0.0);
                    let diagonal = header.receivers.iter().position(|to| *to == Some(sender));
                    to_self |= diagonal.and_then(|at| cells.get(at).copied()).is_some_and(sends);
                    on_diagonal |= values.clone().nth(senders.len()).is_some_and(sends);
                    has_gaps |= values.any(is_silent);
                    senders.insert(offset, sender);
                }
                Err(_) => is_labelled &= is_total(label) || values.all(is_silent),
            }
            Ok(())
        })?;

        let rows = BTreeSet::from_iter(senders.values().copied());
        let columns = BTreeSet::from_iter(header.receivers.iter().flatten().copied());
        let named = BTreeSet::from_iter(rows.union(&columns).copied());
        let (Some(&first), Some(&last)) = (named.first(), named.last()) else { return Ok(None) };
        // Without a name in the corner, the numbers could be volumes beside an empty diagonal, or
        // the numbers from 1 that R gives to rows.
        let is_spaced = grid.separator == b' ' && header.offset.is_some();
        let are_ranks = header.has_name && !is_spaced
            || 2 * named.len() > last as usize && (rows == columns || has_gaps && !is_spaced);
        // The rows may count from 1 and the columns from 0. The empty diagonal shows it.
        let is_shifted = rows != columns && rows.len() == columns.len() && to_self && !on_diagonal;
        let are_ranks = are_ranks && !(is_shifted && named.len() == rows.len() + 1);
        // Names with gaps between their numbers are hosts, and no ranks.
        let are_ranks = are_ranks
            && (!header.is_worded || (last - first) as usize + 1 == named.len() && first <= 1);
        if !is_labelled || !are_ranks || rows.is_empty() || rows.len() < senders.len() {
            return Ok(None);
        }

        let from_one = u32::from(first == 1 && last as usize == named.len());
        senders.values_mut().for_each(|sender| *sender -= from_one);
        let receivers = header.receivers.iter().map(|to| to.map(|to| to - from_one)).collect();
        Ok(Some(Self { senders, receivers, is_from_one: from_one == 1 }))
    }

    /// The axes of a square whose row i is rank i. None for text in which no cell is empty.
    pub(super) fn in_order(grid: Grid<'_>, head: &Chunk) -> Result<Option<Self>, Error> {
        let index = head.columns().and_then(index_of);
        let mut rows = Vec::<RowEvidence>::new();
        grid.each_row(&mut |offset, cells| {
            let row = RowEvidence::of(offset, cells, index.unwrap_or(0));
            // A title or a header comes before the first row.
            if !rows.is_empty() || row.is_numeric || head.columns().is_some() {
                rows.push(row);
            }
            Ok(())
        })?;
        let width = rows.last().map_or(0, |row| row.width);
        let has_gaps = rows.iter().any(|row| row.has_gaps && !row.is_blank);
        if head.columns().is_none() && (!has_gaps || rows.iter().any(|row| row.width != width)) {
            return Ok(None);
        }

        // Wholly empty rows are silent ranks, unless a spreadsheet has added them.
        let all = Vec::from_iter(&rows);
        let filled = Vec::from_iter(rows.iter().filter(|row| !row.is_blank));
        // A title that was saved with the matrix has all its separators.
        let untitled = filled.iter().copied().skip_while(|row| row.is_title).collect();
        // So may every row end with a separator.
        let is_padded = head.columns().is_none() && rows.iter().all(|row| row.ends_empty);
        let widths = [Some(width), is_padded.then(|| width - 1)];
        for has_header in [true, false] {
            for (width, rows) in
                widths.iter().flatten().flat_map(|&w| [&all, &filled, &untitled].map(|r| (w, r)))
            {
                if let Some(axes) = Self::square(rows, width, has_header, index) {
                    return Ok(Some(axes));
                }
            }
        }
        Err(not_square(grid.file, filled.len(), width))
    }

    /// The axes of these rows, if they make a square without the header and the labels.
    fn square(
        rows: &[&RowEvidence],
        width: usize,
        has_header: bool,
        index: Option<usize>,
    ) -> Option<Self> {
        let (first, later) = rows.split_first().filter(|(first, _)| first.counts || !has_header)?;
        let rows = if has_header { later } else { rows };
        let is_indented =
            has_header && first.label.is_none() && rows.iter().all(|row| row.label.is_none());
        let has_labels =
            index.is_some() || rows.len() + 1 == width && (is_indented || are_labels(rows));
        let ranks = width - usize::from(has_labels);
        if rows.len() != ranks || !(1..=MAX_RANKS as usize).contains(&ranks) {
            return None;
        }
        let mut receivers = Vec::from_iter((0..ranks as u32).map(Some));
        if has_labels {
            receivers.insert(index.unwrap_or(0), None);
        }
        Some(Self {
            senders: rows.iter().map(|row| row.offset).zip(0..).collect(),
            receivers,
            is_from_one: false,
        })
    }

    pub(super) fn read(&self, grid: Grid<'_>, tally: &mut Tally) -> Result<(), Error> {
        let named = self.senders.values().chain(self.receivers.iter().flatten());
        tally.ranks = named.max().map_or(0, |last| last + 1);
        // A full square from 1 is R's or Matlab's. With ranks missing, rank 0 may be one of them.
        let is_square = self.senders.len() == self.receivers.iter().flatten().count();
        if self.is_from_one && !is_square {
            tally.notes.push("its labels start at 1, which is read as rank 0".to_owned());
        }
        if let Some(last) = self.senders.values().max().filter(|last| **last + 1 < tally.ranks) {
            tally.notes.push(format!("the ranks after {last} have no row, and so send nothing"));
        }
        grid.each_row(&mut |offset, cells| {
            let Some(&from) = self.senders.get(&offset) else { return Ok(()) };
            if cells.iter().skip(self.receivers.len()).any(|cell| !is_silent(*cell)) {
                return Err(Error::bad_input(
                    "the row has more values than the header has ranks".to_owned(),
                ));
            }
            for (&cell, to) in cells.iter().zip(&self.receivers) {
                let Some(to) = to.filter(|_| !is_silent(cell)) else { continue };
                let bytes = volume(cell, "the volume")
                    .map_err(|e| Error::bad_input(format!("to rank {to}, {e}")))?;
                tally.pair(Pair { from, to, bytes })?;
            }
            Ok(())
        })
    }
}

/// The rank of a label such as `7` or `rank7`.
fn label_rank(cell: Cell<'_>) -> Option<u32> {
    rank(cell, "").ok().or_else(|| {
        let text = cell.text();
        let (word, digits) = text.split_at(text.iter().position(u8::is_ascii_digit)?);
        let is_word = word.first()?.is_ascii_alphabetic() && digits.iter().all(u8::is_ascii_digit);
        rank(Cell::Text(digits), "").ok().filter(|_| is_word)
    })
}

fn is_numbered(cell: Cell<'_>) -> bool {
    cell.number("").is_ok() || label_rank(cell).is_some()
}

fn is_total(cell: Cell<'_>) -> bool {
    !cell.is_null(&[]) && cell.is_null(&TOTALS)
}

/// pandas saves the rows' labels as the last column.
fn index_of(table: &Columns) -> Option<usize> {
    table.all.iter().rposition(|column| column.role == Role::Index)
}

/// The names of columns that are ranks' numbers, beside one for the labels.
struct NumberedHeader {
    /// None for Parquet.
    offset: Option<u64>,
    label: usize,
    /// Whether the labels' column has a name.
    has_name: bool,
    /// Whether a word precedes the numbers.
    is_worded: bool,
    receivers: Vec<Option<u32>>,
}

impl NumberedHeader {
    fn find(grid: Grid<'_>, head: &Chunk) -> Option<Self> {
        let Some(table) = head.columns() else {
            let mut lines = raw_lines(head.bytes(), 0).take(50);
            let (offset, mut names) = lines.find_map(|(offset, line)| {
                let cells = grid.cells(line);
                let numbers = cells.iter().filter(|cell| is_numbered(**cell)).count();
                (2 * numbers >= cells.iter().filter(|cell| !is_silent(**cell)).count().max(1))
                    .then_some((offset, cells))
            })?;
            names.truncate(names.iter().rposition(|name| !is_silent(*name))? + 1);
            let label = names.iter().position(|name| is_numbered(*name))?.checked_sub(1)?;
            return Self::of(&names, label, Some(offset));
        };
        let names = Vec::from_iter(table.all.iter().map(|it| Cell::Text(it.name.as_bytes())));
        let is_label = |name: &Cell<'_>| !is_numbered(*name) && !is_total(*name);
        Self::of(&names, names.iter().position(is_label)?, None)
    }

    fn of(names: &[Cell<'_>], label: usize, offset: Option<u64>) -> Option<Self> {
        let receivers = Vec::from_iter(names.iter().map(|name| label_rank(*name)));
        let is_worded = names.iter().any(|name| is_numbered(*name) && name.number("").is_err());
        let is_known = |at: usize| {
            receivers[at].is_some()
                || at <= label && names[at].number("").is_err()
                || is_total(names[at])
        };
        let ranks = BTreeSet::from_iter(receivers.iter().flatten());
        let are_distinct = ranks.len() == receivers.iter().flatten().count();
        // One column is a reduce, but in text it could as well be a title.
        let is_enough = ranks.len() > usize::from(offset.is_some());
        let has_name = !is_silent(names[label]);
        // Empty cells before the first number are a row's silent pairs.
        (is_enough && are_distinct && (has_name || label == 0) && (0..names.len()).all(is_known))
            .then_some(Self { offset, label, has_name, is_worded, receivers })
    }
}

/// What decides whether a row is one of the matrix.
struct RowEvidence {
    offset: u64,
    width: usize,
    /// Its first cell or its index, if that is a number.
    label: Option<f64>,
    has_name: bool,
    is_blank: bool,
    /// Whether it has a name and nothing else.
    is_title: bool,
    has_gaps: bool,
    ends_empty: bool,
    /// Whether it holds nothing but numbers after its label.
    is_numeric: bool,
    /// Whether it numbers the ranks, from 0 or from 1.
    counts: bool,
}

impl RowEvidence {
    fn of(offset: u64, cells: &[Cell<'_>], label: usize) -> Self {
        let first = cells.get(label).copied().unwrap_or(Cell::EMPTY);
        let label = first.number("").ok();
        let has_name = label.is_none() && !is_silent(first);
        let rest = cells.get(1..).unwrap_or_default();
        let counted = if label.is_some() { cells } else { rest };
        let counted = counted.split_last().filter(|it| is_silent(*it.0)).map_or(counted, |it| it.1);
        let counts_from =
            |start: u32| (start..).zip(counted).all(|(n, at)| rank(*at, "").ok() == Some(n));
        Self {
            offset,
            width: cells.len(),
            label,
            has_name,
            is_blank: cells.iter().all(|cell| is_silent(*cell)),
            is_title: has_name && rest.iter().all(|cell| is_silent(*cell)),
            has_gaps: cells.iter().any(|cell| is_silent(*cell)),
            ends_empty: cells.last().is_some_and(|cell| cell.is_null(&[])),
            is_numeric: !rest.is_empty()
                && rest.iter().all(|cell| is_silent(*cell) || cell.number("").is_ok()),
            counts: counted.len() > 1 && (counts_from(0) || counts_from(1)),
        }
    }
}

/// Whether the rows start with names, or with their numbers from 0 or from 1.
fn are_labels(rows: &[&RowEvidence]) -> bool {
    let count_from = |start: u32| {
        (start..).zip(rows).all(|(n, row)| row.has_name || row.label == Some(n.into()))
    };
    count_from(0) || count_from(1)
}
