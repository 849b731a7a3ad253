//! The rows of a table of step times, or the lines of a text log that match a pattern.

use regex::bytes::Regex;
use smart_core::Error;

use super::naming::{Aliases, Naming, STEP_KEYS};
use super::times::TimeColumn;
use crate::fields::{lines, normalised};
use crate::header::Header;
use crate::table::Cell;
use crate::{Chunk, InputFile};

const STEP: Aliases = &["iteration", "step", "iter", "global_step", "timestep", "time_step"];
const JOB: Aliases = &["job", "job_id", "jobid"];
const RANK: Aliases = &["rank", "global_rank", "mpi_rank", "local_rank"];
const TERMINAL: Aliases = &["terminal", "node"];
const HOST: Aliases = &["terminal", "node", "host", "hostname"];
const ENDS: [&str; 3] = ["end", "end_time", "timestamp"];
const DURATIONS: [&str; 4] = ["duration", "step_time", "iteration_time", "iter_time"];
/// These may be either. Beside the others, `time` is an application's simulated time. The last is a
/// unit alone, as in `seconds`.
const TIMES: [&str; 7] = ["wall_time", "walltime", "wall", "elapsed", "elapsed_time", "time", ""];

/// What the times of a log are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    Ends,
    Durations,
    /// Their values must show it.
    Either,
}

/// The positions of a log's columns.
pub(super) struct StepColumns {
    pub(super) job: Option<usize>,
    pub(super) rank: Option<usize>,
    pub(super) terminal: Option<usize>,
    /// Without it, each row is the next step.
    pub(super) step: Option<usize>,
    pub(super) time: TimeColumn,
    pub(super) meaning: Meaning,
}

/// How one file's steps are read.
pub(crate) struct StepLog {
    source: Source,
    pub(super) columns: StepColumns,
}

enum Source {
    Table(Header),
    Lines(Regex),
}

impl StepColumns {
    /// `has_hosts` says that the machine's terminals have names.
    fn of(names: &[String], naming: &Naming, has_hosts: bool) -> Option<Self> {
        let given = (naming.time(names, "end").map(|time| (time, Meaning::Ends)))
            .or_else(|| Some((naming.time(names, "duration")?, Meaning::Durations)));
        let step = naming.find(names, STEP);
        let mut needed = naming.given(&STEP_KEYS).into_iter();
        if !needed.all(|given| names.iter().any(|name| name == given))
            || step.is_none() && given.is_none() && naming.pattern.is_none()
        {
            return None;
        }
        let usual = [
            (&ENDS[..], Meaning::Ends),
            (&DURATIONS, Meaning::Durations),
            (&TIMES, Meaning::Either),
        ];
        let find = |(stems, meaning)| Some((TimeColumn::find(names, stems)?, meaning));
        let (time, meaning) = given.or_else(|| usual.into_iter().find_map(find))?;
        Some(Self {
            job: naming.find(names, JOB),
            rank: naming.find(names, RANK),
            terminal: naming.find(names, if has_hosts { HOST } else { TERMINAL }),
            step,
            time,
            meaning,
        })
    }
}

impl StepLog {
    /// None unless the file that begins with `head` has step times.
    pub(crate) fn of(
        head: &Chunk,
        naming: &Naming,
        has_hosts: bool,
    ) -> Result<Option<Self>, Error> {
        let Some(regex) = naming.regex()? else {
            let find = |names: &[String]| StepColumns::of(names, naming, has_hosts);
            let header = head.header_where(&|names| find(names).is_some());
            // Prose can have the same words, but no numbers below them.
            let header =
                header.filter(|header| header.separator != b' ' || has_numbers(head, header));
            let log = |header: Header| {
                Some(Self { columns: find(&header.names)?, source: Source::Table(header) })
            };
            return Ok(header.and_then(log));
        };
        let names = regex.capture_names().map(|name| normalised(name.unwrap_or("").as_bytes()));
        let columns =
            StepColumns::of(&Vec::from_iter(names), naming, has_hosts).ok_or_else(|| {
                let cause =
                    "it needs a group for the time, such as (?<end_s>...) or (?<duration_ms>...)";
                Error::bad_input(cause).at("pattern")
            })?;
        let matches =
            lines(head.bytes(), 0).flat_map(|line| updates(line.text)).any(|it| regex.is_match(it));
        Ok(matches.then_some(Self { source: Source::Lines(regex), columns }))
    }

    /// What to say of a table that seems meant for step times, and is not read as that.
    pub(crate) fn lack(head: &Chunk, naming: &Naming) -> Option<String> {
        let given = naming.given(&STEP_KEYS);
        let is_related = |name: &String| {
            STEP.contains(&name.as_str())
                || given.contains(&name.as_str())
                || name == "end_ns"
                || name.starts_with("duration")
        };
        let header = head.header_where(&|names| names.len() > 1 && names.iter().any(is_related))?;
        let lacking = match given.iter().find(|name| header.position(name).is_none()) {
            Some(name) => format!("no column {name}"),
            None if naming.find(&header.names, STEP).is_none() => "no column iteration".to_owned(),
            None => "no column of times, such as end_ns or duration_ms".to_owned(),
        };
        Some(format!(
            "it has {lacking}, but {}; say which is which, as in --columns iteration=NAME,end_s=NAME",
            header.names.join(", ")
        ))
    }

    /// Calls `visit` with each row's cells and offset, and whether it has a line end.
    pub(super) fn each_row(
        &self,
        file: &InputFile,
        mut visit: impl FnMut(Result<&[Cell<'_>], Error>, u64, bool) -> Result<(), Error>,
    ) -> Result<(), Error> {
        match &self.source {
            Source::Table(header) => file.each_row(header, |row| match row.cells(header) {
                Ok(cells) => visit(Ok(&cells), row.offset, row.ended),
                Err(error) => visit(Err(error), row.offset, row.ended),
            }),
            Source::Lines(regex) => file.each_line(|line| {
                let mut updates = updates(line.text).peekable();
                while let Some(text) = updates.next() {
                    let Some(groups) = regex.captures(text) else { continue };
                    let texts =
                        groups.iter().map(|group| group.map_or(&[][..], |it| it.as_bytes()));
                    let cells = Vec::from_iter(texts.map(Cell::Text));
                    visit(Ok(&cells), line.offset, line.ended || updates.peek().is_some())?;
                }
                Ok(())
            }),
        }
    }
}

/// The texts that a progress display has written over each other in one line.
fn updates(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|&byte| byte == b'\r')
}

fn has_numbers(head: &Chunk, header: &Header) -> bool {
    let first = head.rows(header).next().and_then(|row| row.cells(header).ok());
    first.is_some_and(|cells| cells.iter().filter(|cell| cell.number("").is_ok()).count() >= 2)
}
