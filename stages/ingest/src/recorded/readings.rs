//! The rows of a table of port counters, sorted into one series for each port, lane and counter.

use std::collections::{BTreeMap, HashMap};

use smart_core::{Error, Nanos, RouterId};

use super::naming::{Aliases, Naming};
use super::times::TimeColumn;
use super::{Budget, Place, Recording};
use crate::fields::{MAX_LINE, normalised};
use crate::files::Role;
use crate::header::Header;
use crate::labels::id_of;
use crate::samples::{MAX_COUNTERS, counter_name, in_range, is_amount, numbers_rows};
use crate::table::Cell;
use crate::topology::{MAX_RADIX, MAX_ROUTERS};
use crate::{Chunk, InputFile};

const LANE: Aliases = &[
    "lane",
    "vl",
    "virtual_lane",
    "vc",
    "tc",
    "traffic_class",
    "class",
    "priority",
    "sl",
    "qos_level",
];
const STATISTIC: Aliases = &["statistic", "stat", "metric", "counter", "statisticname", "name"];
const VALUE: Aliases = &["value", "val", "count", "sum"];
const TIMES: [&str; 3] = ["time", "timestamp", "time_stamp"];
/// So many rows show whether a column holds numbers.
const SHOWING_ROWS: usize = 1000;

/// The positions of the columns that are no counters.
pub(crate) struct SampleColumns {
    router: usize,
    port: usize,
    time: TimeColumn,
    lane: Option<usize>,
    /// In a table with a row for each counter, its name and its value.
    statistic: Option<[usize; 2]>,
}

impl SampleColumns {
    /// The header of a table of samples, with its columns.
    pub(crate) fn of(head: &Chunk, naming: &Naming) -> Option<(Header, Self)> {
        let header = head.header_where(&|names| Self::among(names, naming).is_some())?;
        let columns = Self::among(&header.names, naming)?;
        Some((header, columns))
    }

    fn among(names: &[String], naming: &Naming) -> Option<Self> {
        let statistic = naming.find(names, STATISTIC).zip(naming.find(names, VALUE));
        Some(Self {
            router: naming.find(names, &["router", "switch"])?,
            port: naming.find(names, &["port"])?,
            time: naming.time(names, "time").or_else(|| TimeColumn::find(names, &TIMES))?,
            lane: naming.find(names, LANE),
            statistic: statistic.map(<[usize; 2]>::from),
        })
    }

    /// Whether they and the first row are those of the plain table.
    pub(crate) fn are_plain(&self, head: &Chunk, header: &Header, naming: &Naming) -> bool {
        let keys = [self.router, self.port, self.time.at].map(|at| header.names[at].as_str());
        let first = head.rows(header).next().and_then(|row| row.cells(header).ok());
        let is_recorded = |cells: Vec<Cell<'_>>| {
            let is_date =
                cells[self.time.at].number("").is_err() && self.time.read(&cells, "").is_ok();
            let is_huge = |(at, cell): (usize, &Cell<'_>)| {
                at != self.time.at && cell.number("").is_ok_and(|value| !in_range(value))
            };
            is_date || cells.iter().enumerate().any(is_huge)
        };
        keys == ["router", "port", "time_ns"]
            && self.time.unit_ns == Some(1.0)
            && self.lane.is_none_or(|at| header.names[at] == "qos_level")
            && self.statistic.is_none()
            && naming.counters().next().is_none()
            && !first.is_some_and(is_recorded)
    }
}

/// The positions of the columns that have no number in a table's first rows, and so are no counters.
pub(crate) fn text_columns(head: &Chunk, header: &Header) -> Vec<usize> {
    let may_be_text = |at: &usize| !header.names[*at].is_empty() && !is_amount(&header.names[*at]);
    let mut columns = Vec::from_iter((0..header.names.len()).filter(may_be_text));
    let is_numeric = |cell: Cell<'_>| {
        let first = cell.text().split(|&byte| byte == b':').next().unwrap_or_default();
        let is_channels = !cell.text().contains(&b' ') && Cell::Text(first).number("").is_ok();
        matches!(cell, Cell::Number(..)) || cell.number("").is_ok() || is_channels
    };
    let mut has_rows = false;
    for row in head.rows(header).take(SHOWING_ROWS).filter(|row| row.ended) {
        let Ok(cells) = row.cells(header) else { return Vec::new() };
        columns.retain(|&at| !is_numeric(cells[at]));
        has_rows = true;
        if columns.is_empty() {
            break;
        }
    }
    // A Parquet column of numbers says so itself, though its first value be null.
    columns.retain(|&at| has_rows && head.columns().is_none_or(|table| table.all[at].is_text()));
    columns
}

/// The earliest time in some tables of samples.
pub(crate) fn earliest_sample(files: &[InputFile], naming: &Naming) -> Result<Nanos, Error> {
    let mut earliest_ns = Nanos::INFINITY;
    for file in files {
        let Some((header, columns)) = SampleColumns::of(&file.head(MAX_LINE)?, naming) else {
            continue;
        };
        file.each_row(&header, |row| {
            if row.ended {
                earliest_ns = earliest_ns.min(columns.time.read(&row.cells(&header)?, "time")?);
            }
            Ok(())
        })?;
    }
    Ok(earliest_ns)
}

/// One value of a counter.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub(super) time_ns: Nanos,
    pub(super) value: f64,
    pub(super) place: Place,
}

/// By counter and lane, a port's readings in the order of their rows.
pub(super) type Port = BTreeMap<(usize, usize), Vec<Reading>>;

/// All readings of a run.
#[derive(Default)]
pub(super) struct Readings {
    /// Each one's name, and what its values are to be multiplied by.
    pub(super) counters: Vec<(String, f64)>,
    pub(super) ports: BTreeMap<(RouterId, u32), Port>,
    pub(super) warnings: Vec<String>,
    /// By the table's name for it, a counter's position; none for one that is not wanted.
    positions: HashMap<Vec<u8>, Option<usize>>,
    lanes: HashMap<Vec<u8>, usize>,
}

impl Readings {
    pub(super) fn of(
        recording: &Recording,
        wanted: Option<&[String]>,
        budget: &mut Budget,
    ) -> Result<Self, Error> {
        let mut readings = Self::default();
        for (number, file) in (0..).zip(&recording.files) {
            readings.add_file(recording, number, file, wanted, budget)?;
        }
        let is_there =
            |given: &str| readings.positions.keys().any(|name| normalised(name) == given);
        if let Some((key, given, _)) =
            recording.naming.counters().find(|(_, given, _)| !is_there(given))
        {
            let cause = format!("`columns` has {key}={given}, but there is no counter {given}");
            return Err(recording.files[0].error(cause));
        }
        Ok(readings)
    }

    fn add_file(
        &mut self,
        recording: &Recording,
        number: u32,
        file: &InputFile,
        wanted: Option<&[String]>,
        budget: &mut Budget,
    ) -> Result<(), Error> {
        let Recording { naming, names, origin_ns, .. } = recording;
        let head = file.head(4 * MAX_LINE)?;
        let Some((header, columns)) = SampleColumns::of(&head, naming) else {
            return Err(file.error("the table needs the columns router, port and time_ns"));
        };
        let is_key = |at: usize| {
            [columns.router, columns.port, columns.time.at].contains(&at)
                || columns.lane == Some(at)
        };
        let texts = text_columns(&head, &header);
        // The column of values stands for all counters.
        let names_values =
            |name: &String| columns.statistic.is_some_and(|[_, at]| header.names[at] == *name);
        let wanted = wanted.filter(|wanted| !wanted.iter().any(names_values));
        let mut counters = Vec::new();
        for (at, name) in header.names.iter().enumerate().filter(|_| columns.statistic.is_none()) {
            let role = head.columns().map(|table| table.all[at].role);
            if is_key(at) || name.is_empty() || numbers_rows(name) || role == Some(Role::Index) {
                continue;
            }
            if !texts.contains(&at) {
                counters.extend(
                    self.position(name.as_bytes(), naming, wanted)?.map(|position| (at, position)),
                );
            } else if number == 0 && wanted.is_none() {
                self.warnings.push(format!("the column {name} holds no numbers; not read"));
            }
        }

        file.each_row(&header, |row| {
            let place = Place { file: number, offset: row.offset };
            let mut add = || {
                let cells = row.cells(&header)?;
                let router =
                    RouterId(id_of(&names.routers, cells[columns.router], "router", MAX_ROUTERS)?);
                let ports = names.ports_of(router);
                let port = id_of(ports, cells[columns.port], "port", MAX_RADIX)?;
                let time_ns = columns.time.read(&cells, "time")? - origin_ns;
                let lane = self.lane(columns.lane.map_or(&[][..], |at| cells[at].text()));
                let mut values = Vec::new();
                if let Some([name, at]) = columns.statistic
                    && let Some(counter) = self.position(cells[name].text(), naming, wanted)?
                {
                    values.push((counter, cells[at].number(&header.names[at])?));
                }
                for &(at, counter) in &counters {
                    values.push((counter, cells[at].number(&header.names[at])?));
                }
                budget.spend(values.len())?;
                for (counter, value) in values {
                    let series =
                        self.ports.entry((router, port)).or_default().entry((counter, lane));
                    series.or_default().push(Reading { time_ns, value, place });
                }
                Ok(())
            };
            match add() {
                Err(_) if !row.ended => {
                    self.warnings.push(format!("the last line of {} is cut; dropped", file.name));
                    Ok(())
                }
                added => added,
            }
        })
    }

    /// The position of the counter that the table calls `name`, unless it is not wanted.
    fn position(
        &mut self,
        name: &[u8],
        naming: &Naming,
        wanted: Option<&[String]>,
    ) -> Result<Option<usize>, Error> {
        if let Some(&known) = self.positions.get(name) {
            return Ok(known);
        }
        let own = normalised(name);
        if own.is_empty() {
            return Err(Error::bad_input("the counter's name is missing"));
        }
        if self.positions.len() == MAX_COUNTERS {
            return Err(Error::bad_input(format!("there are over {MAX_COUNTERS} counters")));
        }
        let given = naming.counters().find(|(_, column, _)| *column == own);
        let (key, factor) =
            given.map_or((counter_name(&own), 1.0), |(key, _, factor)| (key, factor));
        let is_wanted = |wanted: &[String]| {
            wanted.iter().any(|name| counter_name(&normalised(name.as_bytes())) == key)
        };
        let mut position = self.counters.iter().position(|(known, _)| known == key);
        if position.is_none() && wanted.is_none_or(is_wanted) {
            position = Some(self.counters.len());
            self.counters.push((key.to_owned(), factor));
        }
        self.positions.insert(name.to_vec(), position);
        Ok(position)
    }

    fn lane(&mut self, name: &[u8]) -> usize {
        if let Some(&known) = self.lanes.get(name) {
            return known;
        }
        self.lanes.insert(name.to_vec(), self.lanes.len());
        self.lanes.len() - 1
    }
}
