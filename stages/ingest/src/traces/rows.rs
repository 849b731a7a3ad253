//! The lines of a trace, as states and containers.

use serde::{Deserialize, Serialize};
use smart_core::Error;

use super::Trace;
use crate::Chunk;
use crate::decimals::Decimals;
use crate::fields::{Fields, id, lines, shown};
use crate::header::Header;
use crate::table::Cell;

/// The most slices of a micro model.
const MAX_SLICES: u32 = 1 << 20;
/// StarVZ's header is fixed, and lacks the fields that newer StarPUs add after `JobId`. A row that
/// is glued to another has more than these.
const UNNAMED_FIELDS: usize = 6;
const NULLS: [&str; 3] = ["NA", "null", "nan"];
const NATURES: [&str; 5] = ["State", "Container", "Variable", "Link", "Event"];

/// What the columns of a trace are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Layout {
    /// `pj_dump`'s, which has no header. Its rows start at `offset`.
    Dump { separator: u8, offset: u64, decimals: Decimals },
    /// With the positions of [`STARVZ`].
    Starvz(Header, [Option<usize>; 9]),
    /// With the positions of [`MICRO`].
    Micro(Header, [Option<usize>; 4]),
}

/// The first four must be there.
const STARVZ: [&str; 9] =
    ["resourceid", "start", "end", "value", "duration", "type", "depth", "jobid", "nature"];
const MICRO: [&str; 4] = ["leaf", "slice", "state", "value"];

/// What rows must share to be counted together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Key<T> {
    /// The state type, which is empty where the format has none.
    pub(super) kind: T,
    pub(super) resource: T,
    pub(super) state: T,
    pub(super) depth: u32,
    /// Whether it is one of the application's tasks, and not the runtime's.
    pub(super) is_task: bool,
}

impl Key<&[u8]> {
    pub(super) fn owned(self) -> Key<String> {
        let [kind, resource, state] = [self.kind, self.resource, self.state].map(name);
        Key { kind, resource, state, depth: self.depth, is_task: self.is_task }
    }
}

/// What a line or a row says.
pub(super) enum Entry<'a> {
    /// With its start, its end, and the amount that it spreads over that time.
    State(Key<&'a [u8]>, [f64; 3]),
    /// Its name, its parent's, and its type.
    Container([&'a [u8]; 3]),
}

/// A field as text.
pub(super) fn name(field: &[u8]) -> String {
    let text = String::from_utf8_lossy(field);
    // Replacing is slow to set up, and few names have quotes.
    if field.contains(&b'"') { text.trim().replace("\"\"", "\"") } else { text.trim().to_owned() }
}

impl Layout {
    pub(super) fn of(head: &Chunk) -> Result<Self, Error> {
        let checked = |header: Header| {
            header.repeated().map_or(Ok(header), |cause| Err(Error::bad_input(cause)))
        };
        if let Some(header) = head.header(&MICRO).map(checked).transpose()? {
            return Ok(Self::Micro(header.clone(), MICRO.map(|name| header.position(name))));
        }
        for resource in [STARVZ[0], "resource_id"] {
            let mut names = STARVZ;
            names[0] = resource;
            if let Some(header) = head.header(&names[..4]).map(checked).transpose()? {
                let find = |name: &str| {
                    header.names.iter().position(|column| column.replace('_', "") == name)
                };
                return Ok(Self::Starvz(header.clone(), STARVZ.map(find)));
            }
        }
        let dump = lines(head.bytes(), 0).take(50).find_map(|line| {
            let fits = |&separator: &u8| {
                let mut fields = Fields::new(line.text, separator);
                fields.next().and_then(nature).is_some() && fields.next().is_some()
            };
            let separator = (*b",;\t").into_iter().find(fits)?;
            let decimals = Decimals::of(&head.bytes()[line.offset as usize..], separator);
            Some(Self::Dump { separator, offset: line.offset, decimals })
        });
        dump.ok_or_else(|| {
            Error::bad_input(
                "is no trace: expected Pajé's %EventDef, pj_dump's State rows, a table with \
             ResourceId, Start, End and Value, or one with leaf, slice, state and value",
            )
        })
    }
}

impl Trace {
    /// Calls `visit` with each state and container of a chunk.
    pub(super) fn rows<'a>(
        &self,
        chunk: &'a Chunk,
        mut visit: impl FnMut(Entry<'a>),
    ) -> Result<(), Error> {
        let mut emit = |offset: u64, entry: Result<Option<Entry<'a>>, Error>| {
            entry.map_err(|cause| self.file.error_in_line(offset, cause))?.map(&mut visit);
            Ok(())
        };
        match &self.layout {
            &Layout::Dump { separator, offset, decimals } => lines(chunk.bytes(), chunk.offset)
                .filter(|line| line.offset >= offset && !line.text.starts_with(b"#"))
                .try_for_each(|line| {
                    emit(line.offset, dump(Fields::new(line.text, separator), decimals))
                }),
            Layout::Starvz(header, columns) => {
                let [.., job, nature] = columns;
                let surplus = if job.and(*nature).is_some() { UNNAMED_FIELDS } else { 0 };
                chunk.rows(header).try_for_each(|row| {
                    let cells = row.first_cells(header, surplus);
                    let pick =
                        |cells: Vec<_>| columns.map(|at| at.map_or(Cell::EMPTY, |at| cells[at]));
                    emit(row.offset, cells.map(pick).and_then(starvz))
                })
            }
            Layout::Micro(header, columns) => (chunk.rows(header))
                .try_for_each(|row| emit(row.offset, row.picked(header, columns).and_then(micro))),
        }
    }
}

fn nature(field: &[u8]) -> Option<&'static str> {
    NATURES.into_iter().find(|nature| field.eq_ignore_ascii_case(nature.as_bytes()))
}

fn state(key: Key<&[u8]>, [start, end, amount]: [f64; 3]) -> Result<Option<Entry<'_>>, Error> {
    if key.resource.is_empty() || key.state.is_empty() {
        return Err(Error::bad_input("the name of the resource or of the state is missing"));
    }
    if end < start {
        return Err(Error::bad_input(format!(
            "the state ends at {end}, before its start at {start}"
        )));
    }
    if [start, end, amount].iter().any(|number| number.abs() > 1e100) {
        return Err(Error::bad_input("a number is beyond 1e100, the limit"));
    }
    Ok(Some(Entry::State(key, [start, end, amount])))
}

fn dump(mut fields: Fields<'_>, decimals: Decimals) -> Result<Option<Entry<'_>>, Error> {
    let [first, owner, kind, start, end, _, seventh] =
        std::array::from_fn(|_| fields.next().unwrap_or_default());
    // `--header` names the columns of each kind of row.
    if start.eq_ignore_ascii_case(b"start") && end.eq_ignore_ascii_case(b"end") {
        return Ok(None);
    }
    let value = |field, name| Cell::written(field, decimals).number(name);
    // pj_dump quotes nothing. An open bracket shows that a comma is in the name: `f(a, b)`.
    let (rest, last) = (fields.rest(), fields.next().unwrap_or_default());
    let closing = [b"()", b"<>", b"[]"].into_iter().find(|[open, close]| {
        last.contains(open) && !last.contains(close) && !rest.starts_with(b"\"")
    });
    let last = closing
        .and_then(|[_, close]| Some(&rest[..=memchr::memrchr(*close, rest)?]))
        .unwrap_or(last);
    match nature(first) {
        Some("State") => {
            let (start, end) = (value(start, "start")?, value(end, "end")?);
            let depth = id(value(seventh, "depth")?, "depth", u32::MAX)?;
            let key = Key { kind, resource: owner, state: last, depth, is_task: false };
            state(key, [start, end, end - start])
        }
        Some("Container") if seventh.is_empty() => {
            Err(Error::bad_input("the container has no name"))
        }
        Some("Container") => Ok(Some(Entry::Container([seventh, owner, kind]))),
        Some(_) => Ok(None),
        None => Err(Error::bad_input(format!(
            "the row starts with {}, not {}",
            shown(first),
            NATURES.join(", ")
        ))),
    }
}

fn starvz(cells: [Cell<'_>; 9]) -> Result<Option<Entry<'_>>, Error> {
    let [resource, start, end, name, duration, kind, depth, job, row_nature] = cells;
    if nature(row_nature.text()).is_some_and(|nature| nature != "State") {
        return Ok(None);
    }
    let end = end.number("End")?;
    // Some published tables have lost all their starts.
    let start = if start.is_null(&NULLS) && !duration.is_null(&NULLS) {
        end - duration.number("Duration")?
    } else {
        start.number("Start")?
    };
    let key = Key {
        kind: kind.text(),
        resource: resource.text(),
        state: name.text(),
        depth: if depth.is_null(&NULLS) { 0 } else { depth.id("Depth", u32::MAX)? },
        is_task: !job.is_null(&NULLS),
    };
    state(key, [start, end, end - start])
}

fn micro([leaf, slice, name, amount]: [Cell<'_>; 4]) -> Result<Option<Entry<'_>>, Error> {
    let slice = f64::from(slice.id("slice", MAX_SLICES)?);
    let amount = amount.number("value")?;
    if amount < 0.0 {
        return Err(Error::bad_input(format!("value is {amount}, below 0")));
    }
    let key =
        Key { kind: &[][..], resource: leaf.text(), state: name.text(), depth: 0, is_task: false };
    state(key, [slice, slice + 1.0, amount])
}
