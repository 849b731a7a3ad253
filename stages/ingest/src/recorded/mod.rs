//! Step times and port counters as real machines record them.
//!
//! The rest of the program reads plain tables chunk by chunk, in any order. A table that has its own
//! column names, gaps, restarts or running totals makes sense only as a whole. It is therefore read
//! into memory and converted, and then stands in for a plain table: a [`Recording`] is an input file
//! whose content is computed.

mod attempts;
mod counters;
mod naming;
mod numbering;
mod readings;
mod resample;
mod step_log;
mod steps;
mod times;
pub(crate) mod totals;

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use smart_core::{Error, Names, Nanos};

pub(crate) use self::naming::Naming;
pub(crate) use self::readings::{SampleColumns, earliest_sample, text_columns};
pub use self::resample::JITTER;
pub(crate) use self::step_log::StepLog;
pub use self::steps::LoggedSteps;
pub(crate) use self::steps::Steps;
pub(crate) use self::times::origin_before;
use crate::InputFile;
use crate::files::{Column, Columns, Role, Values};

/// Some files, and all that decides which plain table they stand for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Recording {
    pub(crate) files: Vec<InputFile>,
    pub(crate) naming: Naming,
    pub(crate) names: Names,
    /// What is subtracted from every time.
    pub(crate) origin_ns: Nanos,
    pub(crate) content: Content,
    /// Each process converts the files once, if it reads them at all.
    #[serde(skip)]
    pub(crate) table: Arc<OnceLock<PlainTable>>,
}

/// What a recording is of.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Content {
    Steps { has_samples: bool },
    Counters { wanted: Option<Vec<String>>, totals: Option<Vec<String>> },
}

/// Where a row was read: its file's position in the recording, and its offset there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Place {
    file: u32,
    offset: u64,
}

/// A converted table.
pub(crate) struct PlainTable {
    names: Vec<String>,
    /// `[row][column]`.
    values: Vec<f64>,
    /// By row, where it came from.
    places: Vec<Place>,
}

impl Recording {
    /// The plain table of port samples, the counters that were running totals, and what was guessed.
    pub(crate) fn of_counters(self) -> Result<(InputFile, Vec<String>, Vec<String>), Error> {
        let converted = counters::convert(&self)?;
        Ok((self.holding(converted.table), converted.totals, converted.warnings))
    }

    /// The file that stands for it, whose `table` has been converted already.
    pub(crate) fn holding(mut self, table: PlainTable) -> InputFile {
        self.table = Arc::new(table.into());
        InputFile::of_recording(self)
    }

    pub(crate) fn table(&self) -> Result<&PlainTable, Error> {
        if let Some(table) = self.table.get() {
            return Ok(table);
        }
        let table = match self.content {
            Content::Steps { has_samples } => {
                let steps = Steps::read(&self.files, &self.naming, &self.names, has_samples)?;
                steps.into_table(self.origin_ns).0
            }
            Content::Counters { .. } => counters::convert(self)?.table,
        };
        Ok(self.table.get_or_init(|| table))
    }

    /// An error at the line from which a row of the plain table came. The first row is 1.
    pub(crate) fn error_in_row(&self, row: u64, cause: impl fmt::Display) -> Error {
        let places = self.table().map_or(&[][..], |table| &table.places);
        match row.checked_sub(1).and_then(|at| places.get(at as usize)) {
            Some(place) => place.error(&self.files, cause),
            None => self.files[0].error(cause),
        }
    }
}

impl Place {
    fn error(self, files: &[InputFile], cause: impl fmt::Display) -> Error {
        files[self.file as usize].error_in_line(self.offset, cause)
    }
}

impl PlainTable {
    fn new(names: Vec<String>) -> Self {
        Self { names, values: Vec::new(), places: Vec::new() }
    }

    fn push(&mut self, row: &[f64], place: Place) {
        self.values.extend_from_slice(row);
        self.places.push(place);
    }

    /// How many rows have about so many cells.
    pub(crate) fn rows_in(&self, cells: usize) -> usize {
        (cells / self.names.len()).max(1)
    }

    /// Up to `count` rows, after the first `skipped`.
    pub(crate) fn rows(&self, skipped: usize, count: usize) -> Columns {
        let rows = self.values.chunks(self.names.len()).skip(skipped).take(count);
        let mut all = Vec::new();
        for (at, name) in self.names.iter().enumerate() {
            let values = Values::Numbers(rows.clone().map(|row| row[at]).collect());
            all.push(Column::new(name.clone(), values, Role::Data));
        }
        Columns { rows: rows.len(), all }
    }
}

impl fmt::Debug for PlainTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rows of {:?}", self.places.len(), self.names)
    }
}

/// Counts the values that a conversion holds, and refuses more than fit in memory.
struct Budget {
    left: usize,
}

impl Budget {
    /// What a value takes as it was read, as it is converted, and while lists grow.
    const VALUE_BYTES: usize = 128;

    fn new() -> Self {
        Self { left: smart_core::usable_bytes() / Self::VALUE_BYTES }
    }

    fn spend(&mut self, values: usize) -> Result<(), Error> {
        self.left = self.left.checked_sub(values).ok_or_else(|| {
            Error::bad_input(
                "the table must be converted as a whole, and that does not fit in memory; give the \
                 job more, or split the table into several runs",
            )
        })?;
        Ok(())
    }
}
