//! A table's cells with every empty one in its place, for matrices in which most are empty.

use smart_core::Error;

use crate::decimals::Decimals;
use crate::fields::{Fields, is_comment, without_bom};
use crate::table::Cell;
use crate::{Framing, InputFile};

/// Takes a row's place and its cells.
pub(super) type Visit<'a> = dyn FnMut(u64, &[Cell<'_>]) -> Result<(), Error> + 'a;

#[derive(Clone, Copy)]
pub(super) struct Grid<'a> {
    pub(super) file: &'a InputFile,
    /// Parquet has no use for these two.
    pub(super) separator: u8,
    pub(super) decimals: Decimals,
}

impl Grid<'_> {
    /// Unlike a table's, these rows keep their outer tabs, and may be wholly empty.
    pub(super) fn each_row(&self, visit: &mut Visit<'_>) -> Result<(), Error> {
        for chunk in self.file.chunks(Framing::Lines, 0)? {
            let chunk = chunk?;
            let mut take = |offset, cells: Vec<Cell<'_>>| {
                visit(offset, &cells).map_err(|cause| self.file.error_in_line(offset, cause))
            };
            if let Some(table) = chunk.columns() {
                for row in 0..table.rows {
                    let cells = table.all.iter().map(|column| Cell::of(column, row));
                    take(chunk.offset + row as u64 + 1, cells.collect())?;
                }
            }
            for (offset, line) in raw_lines(chunk.bytes(), chunk.offset) {
                take(offset, self.cells(line))?;
            }
        }
        Ok(())
    }

    pub(super) fn cells<'a>(&self, line: &'a [u8]) -> Vec<Cell<'a>> {
        Fields::new(line, self.separator).map(|text| Cell::written(text, self.decimals)).collect()
    }
}

/// With their offsets, less comments and lines without a character.
pub(super) fn raw_lines(bytes: &[u8], mut offset: u64) -> impl Iterator<Item = (u64, &[u8])> {
    bytes.split(|&byte| byte == b'\n').filter_map(move |line| {
        let start = offset;
        offset += line.len() as u64 + 1;
        let line = without_bom(line);
        let is_blank = line.iter().all(|byte| b" \r\x1a".contains(byte));
        (!is_blank && !is_comment(line)).then_some((start, line))
    })
}

/// Whether a pair exchanged nothing. R writes `NA` there, and databases `NULL`.
pub(super) fn is_silent(cell: Cell<'_>) -> bool {
    cell.is_null(&["na", "null"])
}
