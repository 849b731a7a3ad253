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
/// What a row is called that has the sum of a port's lanes.
const ALL_LANES: [&[u8]; 3] = [b"all", b"total", b"sum"];
const NO_VALUES: [&[u8]; 6] = [b"nan", b"inf", b"-inf", b"na", b"null", b"none"];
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
        // Beside a counter's own column, a `name` and a `count` are something else.
        let is_wide =
            names.iter().any(|name| is_amount(name)) && naming.given(&["value"]).is_empty();
        let statistic =
            naming.find(names, STATISTIC).zip(naming.find(names, VALUE)).filter(|_| !is_wide);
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

/// The positions of the columns that hold text in a table's first rows, and so are no counters. A few
/// words among numbers are damage.
pub(crate) fn text_columns(head: &Chunk, header: &Header) -> Vec<usize> {
    // By column, how many of its cells are numbers, and how many are words.
    let mut counts = vec![(0, 0); header.names.len()];
    for row in head.rows(header).take(SHOWING_ROWS).filter(|row| row.ended) {
        let Ok(cells) = row.cells(header) else { return Vec::new() };
        for ((cell, name), (numbers, words)) in cells.iter().zip(&header.names).zip(&mut counts) {
            let text = cell.text();
            let first = text.split(|&byte| byte == b':').next().unwrap_or_default();
            let is_channels = has_channels(name) && Cell::Text(first).number("").is_ok();
            if matches!(cell, Cell::Number(..)) || cell.number("").is_ok() || is_channels {
                *numbers += 1;
            } else if !text.is_empty() && !NO_VALUES.contains(&&*text.to_ascii_lowercase()) {
                *words += 1;
            }
        }
    }
    let has_rows = counts.iter().any(|&(numbers, words)| numbers + words > 0);
    let is_text = |&at: &usize| {
        let (name, (numbers, words)) = (&header.names[at], counts[at]);
        // A Parquet column of numbers says so itself, though its first value be null.
        let may_be = head.columns().is_none_or(|table| table.all[at].is_text());
        let is_worded = numbers == 0 || words > 1 && 5 * words >= numbers;
        has_rows && may_be && is_worded && !name.is_empty() && !is_amount(name)
    };
    (0..header.names.len()).filter(is_text).collect()
}

/// Whether a counter may have a value for each virtual channel, joined by colons.
fn has_channels(name: &str) -> bool {
    name.contains("vc") || name.contains("credits")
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
        readings.prefer_sums_of_lanes();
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
                // A poll that failed leaves an empty cell.
                let value = |at: usize| match cells[at] {
                    Cell::Text(b"") if row.ended => Ok(f64::NAN),
                    cell => cell.number(&header.names[at]),
                };
                let mut values = Vec::new();
                if let Some([name, at]) = columns.statistic
                    && let Some(counter) = self.position(cells[name].text(), naming, wanted)?
                {
                    values.push((counter, value(at)?));
                }
                for &(at, counter) in &counters {
                    values.push((counter, value(at)?));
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

    /// Where a counter has a row for all its lanes together, that alone counts.
    fn prefer_sums_of_lanes(&mut self) {
        let is_sum = |name: &Vec<u8>| ALL_LANES.contains(&&*name.to_ascii_lowercase());
        let Some((_, &all)) = self.lanes.iter().find(|(name, _)| is_sum(name)) else { return };
        for port in self.ports.values_mut() {
            let summed = Vec::from_iter(port.keys().filter(|key| key.1 == all).map(|key| key.0));
            port.retain(|(counter, lane), _| *lane == all || !summed.contains(counter));
        }
    }

    fn lane(&mut self, name: &[u8]) -> usize {
        if let Some(&known) = self.lanes.get(name) {
            return known;
        }
        self.lanes.insert(name.to_vec(), self.lanes.len());
        self.lanes.len() - 1
    }
}
