//! A table with named columns, whether it was saved as text or as Parquet.

use smart_core::Error;

use crate::decimals::Decimals;
use crate::fields::{self, Bad, lines};
use crate::files::{Chunk, Column, Columns, Framing, InputFile, Values};
use crate::header::Header;

/// One value of a row.
#[derive(Clone, Copy)]
pub(crate) enum Cell<'a> {
    Text(&'a [u8]),
    /// Text of a table that may have decimal commas.
    Localised(&'a [u8], Decimals),
    /// With its column and row, from which it can be had as text.
    Number(f64, &'a Column, usize),
}

impl<'a> Cell<'a> {
    /// The cell of a column that the table lacks.
    pub(crate) const EMPTY: Self = Self::Text(b"");

    #[inline]
    pub(crate) fn written(text: &'a [u8], decimals: Decimals) -> Self {
        let is_plain =
            decimals == Decimals::Point || decimals == Decimals::Either && !text.contains(&b',');
        if is_plain { Self::Text(text) } else { Self::Localised(text, decimals) }
    }

    #[inline]
    pub(crate) fn of(column: &'a Column, row: usize) -> Self {
        match &column.values {
            Values::Numbers(numbers) if numbers[row].is_nan() => Self::EMPTY,
            Values::Numbers(numbers) => Self::Number(numbers[row], column, row),
            Values::Texts(texts) => Self::Text(texts[row].trim_ascii().as_bytes()),
        }
    }

    /// It as a finite number. `name` is for the error.
    #[inline]
    pub(crate) fn number(self, name: &str) -> Result<f64, Error> {
        let number = match self {
            Self::Number(value, ..) if value.is_finite() => Ok(value),
            Self::Number(..) => Err(Bad::Text(self.text())),
            Self::Text(text) => fields::number(text),
            Self::Localised(text, decimals) => return decimals.number(text, name),
        };
        number.map_err(|bad| Error::bad_input(bad.describe(name)))
    }

    /// It as a whole number below `limit`.
    pub(crate) fn id(self, name: &str, limit: u32) -> Result<u32, Error> {
        fields::id(self.number(name)?, name, limit)
    }

    /// Its text, or its number as text.
    pub(crate) fn spelt(self) -> String {
        match self {
            Self::Number(value, ..) if self.text().is_empty() && !value.is_nan() => {
                value.to_string()
            }
            _ => String::from_utf8_lossy(self.text()).into_owned(),
        }
    }

    pub(crate) fn text(self) -> &'a [u8] {
        match self {
            Self::Text(text) | Self::Localised(text, _) => text,
            Self::Number(_, column, row) => column.text(row).as_bytes(),
        }
    }

    /// Whether it is empty, or is one of these spellings of nothing.
    pub(crate) fn is_null(self, spellings: &[&str]) -> bool {
        let (Self::Text(text) | Self::Localised(text, _)) = self else { return false };
        let text = text.trim_ascii();
        text.is_empty() || spellings.iter().any(|null| text.eq_ignore_ascii_case(null.as_bytes()))
    }
}

/// One row below a header.
pub(crate) struct TableRow<'a> {
    /// Its place, for [`InputFile::error_in_line`].
    pub(crate) offset: u64,
    /// False for a last line without a line end, which may be cut.
    pub(crate) ended: bool,
    content: Content<'a>,
}

enum Content<'a> {
    Line(&'a [u8]),
    Columns(&'a Columns, usize),
}

impl<'a> TableRow<'a> {
    /// One for each of the header's names.
    pub(crate) fn cells(&self, header: &Header) -> Result<Vec<Cell<'a>>, Error> {
        self.first_cells(header, 0)
    }

    /// The cells of a row that may have up to `surplus` fields more.
    pub(crate) fn first_cells(
        &self,
        header: &Header,
        surplus: usize,
    ) -> Result<Vec<Cell<'a>>, Error> {
        match self.content {
            Content::Line(line) => match header.decimals() {
                Decimals::Point => header.split(line, surplus, Cell::Text),
                decimals => header.split(line, surplus, |text| Cell::written(text, decimals)),
            },
            Content::Columns(table, row) => {
                Ok(table.all.iter().map(|column| Cell::of(column, row)).collect())
            }
        }
    }

    /// The cells at these positions.
    pub(crate) fn picked<const N: usize>(
        &self,
        header: &Header,
        positions: &[Option<usize>; N],
    ) -> Result<[Cell<'a>; N], Error> {
        let cells = self.cells(header)?;
        Ok(positions.map(|position| position.map_or(Cell::EMPTY, |at| cells[at])))
    }
}

impl Chunk {
    /// The header in a file's head that has all of `names`.
    pub(crate) fn header(&self, names: &[&str]) -> Option<Header> {
        self.header_where(&|all| names.iter().all(|name| all.iter().any(|column| column == name)))
    }

    /// The header in a file's head whose names pass `test`.
    pub(crate) fn header_where(&self, test: &dyn Fn(&[String]) -> bool) -> Option<Header> {
        let Some(table) = self.columns() else { return Header::find(self.bytes(), test) };
        let header = Header::of_names(table.all.iter().map(|column| column.name.as_str()));
        test(&header.names).then_some(header)
    }

    /// The rows in it. A chunk has either lines or columns.
    pub(crate) fn rows<'a>(&'a self, header: &Header) -> impl Iterator<Item = TableRow<'a>> {
        let of_text = lines(self.bytes(), self.offset).filter(|line| header.is_row(line));
        let of_text = of_text.map(|line| TableRow {
            offset: line.offset,
            ended: line.ended,
            content: Content::Line(line.text),
        });
        let of_columns = self.filled_rows().map(|(offset, table, row)| TableRow {
            offset,
            ended: true,
            content: Content::Columns(table, row),
        });
        of_text.chain(of_columns)
    }

    /// The place, the table and the position of each Parquet row that is not wholly null.
    pub(crate) fn filled_rows(&self) -> impl Iterator<Item = (u64, &Columns, usize)> {
        self.columns().into_iter().flat_map(move |table| {
            let is_filled =
                |row: &usize| table.all.iter().any(|column| !Cell::of(column, *row).is_null(&[]));
            (0..table.rows)
                .filter(is_filled)
                .map(move |row| (self.offset + row as u64 + 1, table, row))
        })
    }
}

impl InputFile {
    /// Calls `visit` with each row in turn, and gives its error the row's place.
    pub(crate) fn each_row(
        &self,
        header: &Header,
        mut visit: impl FnMut(&TableRow<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if let Some(cause) = header.repeated() {
            return Err(self.error_in_line(header.offset, cause));
        }
        for chunk in self.chunks(Framing::Lines, 0)? {
            for row in chunk?.rows(header) {
                visit(&row).map_err(|cause| self.error_in_line(row.offset, cause))?;
            }
        }
        Ok(())
    }
}
