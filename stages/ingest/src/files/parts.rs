//! The files of a table that is saved as a folder, as one input.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read};

use smart_core::Error;
use smart_dataset::Location;
use xxhash_rust::xxh3::Xxh3;

use super::decoder::Decoder;
use super::file::{Conversion, InputFile, Part, Reader};
use super::hive::{self, Partition};
use crate::fields::{Fields, MAX_LINE, is_comment, lines, normalised, without_bom};

/// What the parts of one table have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Schema {
    root: String,
    is_parquet: bool,
    /// The files' own columns.
    stored: Vec<String>,
    /// The columns that only the partitions give.
    added: Vec<String>,
}

/// Joins the partitions whose folders give one of `keys` that their files lack. Other columns in
/// folders' names, such as a date, are left out. The other files stay as they are.
///
/// The files must have been recognised.
pub(crate) fn join_partitions(
    folder: &Location,
    files: Vec<InputFile>,
    keys: &[&str],
    unreadable: &mut Vec<(InputFile, Error)>,
) -> Vec<InputFile> {
    let is_key = |column: &str| keys.contains(&column);
    let (mut joined, mut tables) = (Vec::new(), BTreeMap::<Schema, Vec<Part>>::new());
    for file in files {
        let has_key = hive::partitions(&file.name).any(|at| is_key(&column_of(&at)));
        match if has_key && file.is_table() { part(&file, is_key) } else { Ok(None) } {
            Ok(Some((schema, part))) if !schema.added.is_empty() => {
                tables.entry(schema).or_default().push(part);
            }
            Ok(_) => joined.push(file),
            Err(error) => unreadable.push((file, error)),
        }
    }
    joined.extend(tables.into_iter().map(|(schema, parts)| table(folder, &schema, parts)));
    joined.sort_by(|a, b| a.name.cmp(&b.name));
    joined
}

/// The one table that the files are parts of, with all the columns that their folders give. None
/// if they are not all parts, or are those of several tables.
pub(crate) fn join_parts(
    folder: &Location,
    files: &[InputFile],
) -> Result<Option<InputFile>, Error> {
    let is_part = |file: &InputFile| {
        hive::root(&file.name) == hive::root(&files[0].name)
            && file.is_table()
            && (hive::is_part(file.base_name()) || hive::partitions(&file.name).next().is_some())
    };
    if !files.iter().all(is_part) {
        return Ok(None);
    }
    let mut whole = None::<(Schema, Vec<Part>)>;
    for file in files {
        let file = file.clone().recognised()?;
        let Some((schema, part)) = part(&file, |_| true)? else { continue };
        let (first, parts) = whole.get_or_insert_with(|| (schema.clone(), Vec::new()));
        if schema != *first {
            return Err(file.error(format!("its columns are not those of {}", parts[0].file)));
        }
        parts.push(part);
    }
    Ok(whole.map(|(schema, parts)| table(folder, &schema, parts)))
}

fn column_of(partition: &Partition) -> String {
    normalised(partition.column.as_bytes())
}

/// None for text without a header, as Spark writes it for a part without rows.
fn part(file: &InputFile, wanted: impl Fn(&str) -> bool) -> Result<Option<(Schema, Part)>, Error> {
    let (stored, rows): (Vec<String>, u64) = if file.is_parquet() {
        let footer = Decoder::new(file, 0, 1)?.footer;
        let names = footer.fields.iter().map(|field| &field.name);
        let names = names.chain(footer.range_index.as_ref().map(|index| &index.name));
        (names.map(|name| normalised(name.as_bytes())).collect(), footer.rows)
    } else {
        file.check_format()?;
        let head = file.read(0, MAX_LINE)?;
        let Some(header) = lines(&head, 0).next() else { return Ok(None) };
        (Fields::new(header.text, separator_of(header.text)).map(normalised).collect(), 0)
    };
    let mut constants = Vec::new();
    for partition in hive::partitions(&file.name) {
        let column = column_of(&partition);
        if wanted(&column) && !stored.contains(&column) {
            constants.push((column, partition.value));
        }
    }
    let added = constants.iter().map(|(column, _)| column.clone()).collect();
    let schema =
        Schema { root: hive::root(&file.name), is_parquet: file.is_parquet(), stored, added };
    Ok(Some((schema, Part { file: file.clone(), constants, rows })))
}

fn table(folder: &Location, schema: &Schema, mut parts: Vec<Part>) -> InputFile {
    // By name, time 10000 would come before time 2000.
    let numbers = |part: &Part| {
        let number = |at: Partition| at.value.parse().map_or(0, |n: f64| n.abs().to_bits());
        Vec::from_iter(hive::partitions(&part.file.name).map(number))
    };
    parts.sort_by_cached_key(numbers);

    let mut stamp = Xxh3::new();
    for Part { file, .. } in &parts {
        stamp.update(format!("{} {} {}\n", file.name, file.size, file.stamp).as_bytes());
    }
    let location =
        if schema.root.is_empty() { Ok(folder.clone()) } else { folder.resolve(&schema.root) };
    let size = parts.iter().map(|part| part.file.size).sum();
    // Two tables can share a folder, but not a file.
    let name = parts[0].file.name.clone();
    let stamp = format!("{:016x}", stamp.digest());
    let mut table = InputFile::new(name, location.unwrap_or_else(|_| folder.clone()), size, stamp);
    table.conversion = Some(match schema.is_parquet {
        true => Conversion::ParquetParts(parts),
        false => Conversion::TextParts(parts),
    });
    table
}

fn separator_of(header: &[u8]) -> u8 {
    b",;\t|".iter().copied().find(|separator| header.contains(separator)).unwrap_or(b',')
}

impl InputFile {
    /// Whether it is Parquet, or has the name of a table.
    pub(crate) fn is_table(&self) -> bool {
        self.is_parquet()
            || ["csv", "tsv", "parquet"].contains(&self.extension().as_str())
            || self.extension().is_empty() && hive::is_part(self.base_name())
    }

    pub(crate) fn is_joined(&self) -> bool {
        self.parts().is_some()
    }

    /// The parts' lines, one for one, each after the columns that its path gives.
    pub(super) fn lines_of_parts(&self) -> Reader {
        let later = self.parts().unwrap_or_default().to_vec().into_iter();
        Box::new(JoinedLines { later, open: None, line: io::Cursor::default() })
    }

    /// An error in the part that holds `offset`, if there are parts.
    pub(super) fn error_in_part(&self, offset: u64, cause: &dyn Display) -> Option<Error> {
        let parts = self.parts()?;
        if self.is_parquet() {
            let mut row = offset;
            for part in parts {
                if row <= part.rows {
                    return Some(part.file.error_in_line(row, cause));
                }
                row -= part.rows;
            }
            return None;
        }
        let mut line = self.line_at(offset)?;
        for part in parts {
            let length = BufReader::new(part.file.open(0).ok()?).split(b'\n');
            let length = length.map_while(Result::ok).count() as u64;
            if line <= length {
                return Some(part.file.error(cause).on_line(line));
            }
            line -= length;
        }
        None
    }
}

struct JoinedLines {
    later: std::vec::IntoIter<Part>,
    open: Option<OpenPart>,
    line: io::Cursor<Vec<u8>>,
}

struct OpenPart {
    part: Part,
    reader: BufReader<Reader>,
    /// What goes before each row. It is known after the header.
    prefix: Option<Vec<u8>>,
}

impl OpenPart {
    /// Appends its next line, if there is one.
    fn next_line(&mut self, line: &mut Vec<u8>) -> io::Result<()> {
        let mut first_line = Vec::new();
        self.reader.by_ref().take(MAX_LINE as u64 + 1).read_until(b'\n', &mut first_line)?;
        if first_line.len() > MAX_LINE {
            return Err(io::Error::other(self.part.file.error("a line is over 64 KiB long")));
        }
        if first_line.is_empty() {
            return Ok(());
        }
        let text = lines(&first_line, 0).next().map_or(&[][..], |line| line.text);
        match &self.prefix {
            _ if text.is_empty() => {}
            Some(_) if is_comment(text) => {}
            Some(prefix) => line.extend(prefix),
            None => {
                let (constants, separator) = (&self.part.constants, separator_of(text));
                line.extend(leading_fields(constants.iter().map(|(column, _)| column), separator)?);
                let values = constants.iter().map(|(_, value)| value.replace('\n', " "));
                self.prefix = Some(leading_fields(values, separator)?);
            }
        }
        let first_line = without_bom(&first_line);
        line.extend(first_line.strip_suffix(b"\n").unwrap_or(first_line));
        line.push(b'\n');
        Ok(())
    }
}

/// Fields as the start of a row, each followed by the separator.
fn leading_fields(fields: impl Iterator<Item: AsRef<[u8]>>, separator: u8) -> io::Result<Vec<u8>> {
    let mut fields = fields.peekable();
    if fields.peek().is_none() {
        return Ok(Vec::new());
    }
    let mut format = csv::WriterBuilder::new();
    format.delimiter(separator).terminator(csv::Terminator::Any(separator));
    let mut writer = format.from_writer(Vec::new());
    writer.write_record(fields)?;
    writer.into_inner().map_err(csv::IntoInnerError::into_error)
}

impl Read for JoinedLines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.line.fill_buf()?.is_empty() {
            self.line.get_mut().clear();
            self.line.set_position(0);
            if let Some(open) = &mut self.open {
                let read = open.next_line(self.line.get_mut());
                read.map_err(|error| io::Error::other(open.part.file.unreadable(error)))?;
            }
            if self.line.get_ref().is_empty() {
                let Some(part) = self.later.next() else { break };
                let opened = part.file.open(0);
                let reader =
                    opened.map_err(|error| io::Error::other(part.file.unreadable(error)))?;
                self.open = Some(OpenPart { part, reader: BufReader::new(reader), prefix: None });
            }
        }
        self.line.read(buffer)
    }
}
