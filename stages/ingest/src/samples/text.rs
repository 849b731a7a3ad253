//! Samples in rows: both port logs of CODES, and the samples table.

use serde::{Deserialize, Serialize};
use smart_core::{Error, RouterId, vectorised};

use super::template::Template;
use super::{
    Offer, PortSpan, SampleBatch, SampleFile, SampleKind, check_time, in_range, out_of_range,
    outside,
};
use crate::decimals::Decimals;
use crate::fields::{self, Fields, lines, shown};
use crate::files::{Columns, Role};
use crate::header::Header;
use crate::recorded::text_columns;
use crate::table::Cell;
use crate::{Chunk, InputFile, Topology};

pub(crate) const MAX_COUNTERS: usize = 1024;
const MAX_LEVELS: u32 = 256;
const LOG_KEYS: [&str; 3] = ["router_id", "port_id", "time_stamp"];
const TABLE_KEYS: [&str; 3] = ["router", "port", "time_ns"];
const USUAL_IN_LOGS: [&str; 5] =
    ["traffic_bytes", "busy_ns", "bw_consumed", "vc_occupancy", "downstream_credits"];
/// A row is parsed into router, port, time and service level, and then its counters.
const KEYS: usize = 4;
/// After so many rows that do not fit the template, another is tried.
const MISFITS: usize = 256;

pub(super) fn header(head: &Chunk) -> Option<(SampleKind, Header)> {
    let log = head.header(&LOG_KEYS).map(|header| {
        let dense = USUAL_IN_LOGS[3..].iter().any(|name| header.position(name).is_some());
        (if dense { SampleKind::Log } else { SampleKind::SparseLog }, header)
    });
    log.or_else(|| Some((SampleKind::Table, head.header(&TABLE_KEYS)?)))
}

/// The logs' counters go by the names that they have in binary records.
pub(crate) fn counter_name(column: &str) -> &str {
    match column {
        "qos_data" => "traffic_bytes",
        "busy_time" => "busy_ns",
        other => other,
    }
}

/// Whether pandas, Polars, Dask or DuckDB made the name up for a column of row numbers.
pub(crate) fn numbers_rows(column: &str) -> bool {
    let stem = column.trim_end_matches(|c: char| c.is_ascii_digit());
    ["index", "row_nr", "null_dask_index", "level_0", "column0", "column00"].contains(&column)
        || ["index_level_", "unnamed_", "unnamed__", "unnamed__0_"].contains(&stem)
}

/// The fields of the first row, unless there is none or it is cut.
fn first_row<'a>(head: &'a Chunk, header: &Header) -> Option<Vec<&'a [u8]>> {
    if let Some(table) = head.columns() {
        let fields = table.all.iter().map(|column| Cell::of(column, 0).text());
        return (table.rows > 0).then(|| fields.collect());
    }
    let line = lines(head.bytes(), 0).find(|line| header.is_row(line))?;
    let fields: Vec<&[u8]> = Fields::new(line.text, header.separator).collect();
    let width = |field: &&[u8]| field.split(|&byte| byte == b':').filter(|v| !v.is_empty()).count();
    let widths: Vec<usize> = fields.iter().map(width).collect();
    let is_short = widths.len() < header.names.len() || widths.last() < widths.iter().max();
    (line.ended || !is_short).then_some(fields)
}

/// How to read a file's rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Layout {
    header: Header,
    columns: Vec<Column>,
    /// Tables may have columns of text, which are passed over unless they are kept.
    lenient: bool,
}

/// `width` values joined by colons, which go to `slot` and on. Width 0 is passed over.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Column {
    label: String,
    slot: usize,
    width: usize,
}

impl Layout {
    /// The layout and the counters of a file, or none if it has no row.
    pub(super) fn of(
        file: &InputFile,
        head: &Chunk,
        kind: SampleKind,
    ) -> Result<Option<(Self, Vec<Offer>)>, Error> {
        let keys = if kind == SampleKind::Table { TABLE_KEYS } else { LOG_KEYS };
        let Some(header) = head.header(&keys) else {
            let keys = keys.join(", ");
            if head.columns().is_some() {
                return Err(file.error(format!("the table needs the columns {keys}")));
            }
            let Some(start) = lines(head.bytes(), 0).next() else { return Ok(None) };
            let cause = format!("{} is no header with the columns {keys}", shown(start.text));
            return Err(file.error_in_line(start.offset, cause));
        };
        if let Some(cause) = header.repeated() {
            return Err(file.error_in_line(header.offset, cause));
        }
        let Some(first) = first_row(head, &header) else { return Ok(None) };
        let (mut columns, mut offered) = (Vec::new(), Vec::new());
        let texts =
            if kind == SampleKind::Table { text_columns(head, &header) } else { Vec::new() };
        for (at, name) in header.names.iter().enumerate() {
            let is_text = texts.contains(&at);
            let channels = first
                .get(at)
                .filter(|_| !is_text)
                .map_or(1, |field| field.split(|&byte| byte == b':').count());
            let key = keys.iter().chain(&["qos_level"]).position(|key| key == name);
            let label =
                if kind == SampleKind::Table { name.clone() } else { name.replace('_', "-") };
            let width = if name.is_empty() { 0 } else { key.map_or(channels, |_| 1) };
            columns.push(Column { label, slot: key.unwrap_or(KEYS + offered.len()), width });
            let name = counter_name(name);
            let usual = if kind == SampleKind::Table {
                let role = head.columns().map(|table| table.all[at].role);
                (role != Some(Role::Index) && !numbers_rows(name) && !is_text).then_some(0)
            } else {
                USUAL_IN_LOGS.iter().position(|usual| *usual == name)
            };
            offered.extend((0..width).filter(|_| key.is_none()).map(|channel| Offer {
                name: if width == 1 { name.to_owned() } else { format!("{name}_{channel}") },
                usual,
                is_text,
            }));
            if offered.len() > MAX_COUNTERS {
                return Err(file.error_in_line(
                    header.offset,
                    format!("there are over {MAX_COUNTERS} counters"),
                ));
            }
        }
        Ok(Some((Self { header, columns, lenient: kind == SampleKind::Table }, offered)))
    }

    /// Stops reading a table's counters that are not among `kept`.
    pub(super) fn keeping(mut self, kept: &[usize]) -> Self {
        for column in self.columns.iter_mut().filter(|column| self.lenient && column.slot >= KEYS) {
            if !kept
                .iter()
                .any(|at| (column.slot..column.slot + column.width).contains(&(KEYS + at)))
            {
                column.width = 0;
            }
        }
        self
    }

    /// Returns the offset of a cut last line.
    pub(super) fn parse(
        &self,
        source: &SampleFile,
        chunk: &Chunk,
        topology: &Topology,
        batches: &mut [SampleBatch],
    ) -> Result<Option<u64>, Error> {
        let mut row =
            vec![0.0; self.columns.iter().map(|c| c.slot + c.width).fold(KEYS, usize::max)];
        for (offset, table, at) in chunk.filled_rows() {
            self.read_cells(table, at, &mut row)
                .and_then(|()| self.add(&row, offset, &source.kept, topology, batches))
                .map_err(|cause| source.error_at(offset, cause))?;
        }

        let text = chunk.bytes();
        let (mut start, mut misfits) = (0, 0usize);
        let mut template = None::<Template>;
        loop {
            if let Some(template) = &mut template {
                start = vectorised(
                    #[inline(always)]
                    || {
                        while let Some(next) = template.read(text, start, &mut row) {
                            let offset = chunk.offset + start as u64;
                            add(&row, offset, &source.kept, topology, batches)
                                .map_err(|cause| source.error_at(offset, cause))?;
                            start = next;
                        }
                        Ok::<_, Error>(start)
                    },
                )?;
            }
            let Some(line) = lines(&text[start..], chunk.offset + start as u64).next() else {
                return Ok(None);
            };
            let rest = &text[(line.offset - chunk.offset) as usize..];
            let whole = &rest[..memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1)];
            start = text.len() - rest.len() + whole.len();
            if !self.header.is_row(&line) {
                continue;
            }
            match self.read_row(line.text, &mut row) {
                Err(_) if !line.ended && self.is_short(line.text) => return Ok(Some(line.offset)),
                read => read
                    .and_then(|()| self.add(&row, line.offset, &source.kept, topology, batches))
                    .map_err(|cause| source.error_at(line.offset, cause))?,
            }
            if misfits == 0 {
                let share = text.len() / whole.len() * source.kept.len() / batches.len();
                batches.iter_mut().for_each(|batch| batch.values.reserve(share + share / 4));
            }
            if misfits.is_multiple_of(MISFITS) && self.header.decimals() != Decimals::Comma {
                template = self.template(whole, &source.kept);
            }
            misfits += 1;
        }
    }

    /// The template of a row that was read without error.
    fn template(&self, row: &[u8], kept: &[usize]) -> Option<Template> {
        let of_column = |&Column { slot, width, .. }: &Column| {
            (slot..slot + width.max(1)).map(move |at| {
                let after = if at + 1 < slot + width { b':' } else { self.header.separator };
                (after, (width > 0 && (at < KEYS || kept.contains(&(at - KEYS)))).then_some(at))
            })
        };
        Template::of(row, self.columns.iter().flat_map(of_column))
    }

    fn read_row(&self, line: &[u8], row: &mut [f64]) -> Result<(), Error> {
        let decimals = self.header.decimals();
        let is_localised =
            decimals == Decimals::Comma || decimals == Decimals::Either && line.contains(&b',');
        let mut fields = Fields::new(line, self.header.separator);
        for Column { label, slot, width } in &self.columns {
            match width {
                1 if is_localised => {
                    row[*slot] = decimals.number(fields.next().unwrap_or_default(), label)?;
                }
                1 => {
                    row[*slot] =
                        fields.number().map_err(|bad| Error::bad_input(bad.describe(label)))?
                }
                0 => drop(fields.next()),
                _ => fields.joined(label, &mut row[*slot..slot + width])?,
            }
        }
        self.header.check_end(fields)
    }

    fn read_cells(&self, table: &Columns, at: usize, row: &mut [f64]) -> Result<(), Error> {
        for (Column { label, slot, width }, column) in self.columns.iter().zip(&table.all) {
            let cell = Cell::of(column, at);
            let advised = |cause: Error| match cell {
                Cell::Text(text) if !text.is_empty() && *slot >= KEYS => cause
                    .with_advice("if it is no counter, name those that are in dataset.counters"),
                _ => cause,
            };
            match width {
                0 => {}
                1 => row[*slot] = cell.number(label).map_err(advised)?,
                _ => Fields::new(cell.text(), b',').joined(label, &mut row[*slot..slot + width])?,
            }
        }
        Ok(())
    }

    /// Whether a row stops before its last value, or holds the start of a header.
    fn is_short(&self, line: &[u8]) -> bool {
        let values = line.split(|&byte| {
            byte == self.header.separator || byte == b':' || byte.is_ascii_whitespace()
        });
        let expected: usize = self.columns.iter().map(|column| column.width.max(1)).sum();
        values.filter(|value| !value.is_empty()).count() < expected
    }

    /// Adds a row whose counters may have any values.
    fn add(
        &self,
        row: &[f64],
        offset: u64,
        kept: &[usize],
        topology: &Topology,
        batches: &mut [SampleBatch],
    ) -> Result<(), Error> {
        add(row, offset, kept, topology, batches)?;
        let Some(bad) = kept.iter().map(|at| KEYS + at).find(|&slot| !in_range(row[slot])) else {
            return Ok(());
        };
        let column = self.columns.iter().find(|it| (it.slot..it.slot + it.width).contains(&bad));
        Err(Error::bad_input(out_of_range(column.map_or("", |column| &column.label), row[bad])))
    }
}

/// Checks a row's keys, and adds it to its router's batch.
#[inline(always)]
fn add(
    row: &[f64],
    offset: u64,
    kept: &[usize],
    topology: &Topology,
    batches: &mut [SampleBatch],
) -> Result<(), Error> {
    let router = RouterId(
        fields::id(row[0], "", topology.routers()).map_err(|_| outside(row[0], topology))?,
    );
    let port =
        fields::id(row[1], "", u32::MAX).ok().and_then(|port| topology.position(router, port));
    let port = port.ok_or_else(|| {
        Error::bad_input(format!("port {} of router {router} is outside the topology", row[1]))
    })? as u16;
    let (time_ns, level) =
        (check_time(row[2])?, fields::id(row[3], "qos-level", MAX_LEVELS)? as u16);
    let batch = &mut batches[(router.0 % batches.len() as u32) as usize];
    batch.values.extend(kept.iter().map(|at| row[KEYS + at] as f32));
    match batch.spans.last_mut() {
        Some(span)
            if (span.router, span.first + span.ports, span.level, span.time_ns)
                == (router, port, level, time_ns) =>
        {
            span.ports += 1;
        }
        _ => batch.spans.push(PortSpan { router, first: port, ports: 1, level, time_ns, offset }),
    }
    Ok(())
}
