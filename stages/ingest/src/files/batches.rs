//! A Parquet table of one file or of several, as numbered batches of rows.

use smart_core::Error;

use super::columns::{Column, Columns};
use super::decoder::Decoder;
use super::file::{InputFile, Part};

/// No batch has rows of two files.
pub(super) struct Batches {
    decoder: Decoder,
    constants: Vec<(String, String)>,
    later: std::vec::IntoIter<Part>,
    cells: usize,
    index: u32,
}

impl Batches {
    /// Starts after `skipped` rows, where a batch must start. A batch has about `cells` cells.
    pub(super) fn new(table: &InputFile, mut skipped: u64, cells: usize) -> Result<Self, Error> {
        let whole = || vec![Part { file: table.clone(), constants: Vec::new(), rows: 0 }];
        let mut later = table.parts().map_or_else(whole, <[Part]>::to_vec).into_iter();
        let mut earlier_rows = Vec::new();
        let first = loop {
            let part = later.next().ok_or_else(|| table.error("has no files"))?;
            if skipped < part.rows || later.len() == 0 {
                break part;
            }
            skipped -= part.rows;
            earlier_rows.push(part.rows);
        };

        let decoder = Decoder::new(&first.file, skipped, cells)?;
        // All parts have the same columns, and so the same rows in a batch.
        let batches = |rows: u64| rows.div_ceil(decoder.batch_rows as u64);
        let index = earlier_rows.into_iter().chain([skipped]).map(batches).sum::<u64>() as u32;
        Ok(Self { decoder, constants: first.constants, later, cells, index })
    }

    /// The next batch and its number. After the last there are still columns, without rows.
    pub(super) fn read(&mut self) -> Result<(u32, Columns), Error> {
        let mut columns = self.decoder.read()?;
        while columns.rows == 0
            && let Some(part) = self.later.next()
        {
            self.decoder = Decoder::new(&part.file, 0, self.cells)?;
            self.constants = part.constants;
            columns = self.decoder.read()?;
        }
        let rows = columns.rows;
        let constants = self.constants.iter();
        columns.all.extend(constants.map(|(name, value)| Column::constant(name, value, rows)));
        self.index += 1;
        Ok((self.index - 1, columns))
    }
}
