//! Iteration marks: CODES's lines in their three forms, and the marks table.

use serde::{Deserialize, Serialize};
use smart_core::marks::Mark;
use smart_core::{Error, ErrorKind, JobId, Nanos, Rank};

use crate::codes::odd_jobs::OddJobs;
use crate::fields::{self, Fields, Line, lines, shown};
use crate::header::Header;
use crate::table::{Cell, TableRow};
use crate::topology::MAX_TERMINALS;
use crate::{Chunk, Framing, InputFile, Placement};

pub(crate) const MAX_JOBS: u32 = 1 << 16;
pub(crate) const MAX_RANKS: u32 = 1 << 24;
pub(crate) const MAX_ITERATIONS: u32 = i32::MAX as u32;
const COLUMNS: [&str; 3] = ["rank", "iteration", "end_ns"];

/// A file with marks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MarkFile {
    /// The file.
    pub file: InputFile,
    /// Whether it has no content.
    pub is_empty: bool,
    form: Form,
    /// Whether times are written with a point, so that one without is cut.
    decimals: bool,
    #[serde(default, skip_serializing_if = "OddJobs::is_empty")]
    pub(crate) odd_jobs: OddJobs,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Form {
    /// Nothing but marks from this offset on.
    Log(u64),
    /// Marks among other text.
    Output,
    Table(Header),
}

impl MarkFile {
    /// The file as marks, if `head` has any. With `dedicated`, it is taken for a log in any case.
    pub(crate) fn recognise(file: &InputFile, head: &Chunk, dedicated: bool) -> Option<Self> {
        let new = |form, decimals| {
            Some(Self {
                file: file.clone(),
                is_empty: head.columns().is_none() && head.bytes().trim_ascii().is_empty(),
                form,
                decimals,
                odd_jobs: OddJobs::new(),
            })
        };
        if let Some(header) = head.header(&COLUMNS) {
            let first = head.rows(&header).next();
            let time = first.and_then(|row| row.picked(&header, &[header.position("end_ns")]).ok());
            let decimals = time.is_some_and(|[time]| time.text().ends_with(b".000000"));
            return new(Form::Table(header), decimals);
        }
        let head = head.bytes();
        let mut lines = lines(head, 0).enumerate();
        let Some((titles, first)) = lines.find(|(_, line)| find_mark(line.text).is_some()) else {
            return new(Form::Log(0), true).filter(|_| dedicated);
        };
        let decimals = first.text.contains(&b'.') || !first.ended;
        let starts_with = |word: &[u8]| strip_word(first.text, word).is_some();
        let is_log =
            dedicated && !starts_with(b"MARK_") || titles == 0 && starts_with(b"ITERATION");
        // What comes before the first mark is a title, unless it is a damaged mark.
        let start = fields::lines(head, 0)
            .find(|line| memchr::memmem::find(line.text, b" rank ").is_some());
        let start = start.map_or(first.offset, |line| line.offset.min(first.offset));
        new(if is_log { Form::Log(start) } else { Form::Output }, decimals)
    }

    /// Everything besides its whole lines that decides what is read from the file.
    pub fn layout(&self) -> impl Serialize {
        (&self.form, &self.odd_jobs)
    }

    /// Whether the file is the marks table, and not CODES's output.
    pub(crate) fn is_table(&self) -> bool {
        matches!(self.form, Form::Table(_))
    }

    /// Whether it says where each rank runs. In a table that does not, rank r is on terminal r.
    pub(crate) fn places_ranks(&self) -> bool {
        let Form::Table(header) = &self.form else { return true };
        header.position("terminal").or(header.position("node")).is_some()
    }

    /// Whether the marks are among other text.
    pub(crate) fn is_output(&self) -> bool {
        matches!(self.form, Form::Output)
    }

    /// Calls `visit` with each mark of a chunk and its line's offset.
    ///
    /// Returns the offset of a cut last line, which is dropped. A line that is cut within a number
    /// may still be read as a mark: [`Chunk::open_line`] says which line that would be.
    pub fn parse(
        &self,
        chunk: &Chunk,
        placement: &Placement,
        mut visit: impl FnMut(Mark, u64),
    ) -> Result<Option<u64>, Error> {
        let mut place = |mark: Mark, offset: u64| {
            let outside = || Error::bad_input(format!("node {} is outside the machine", mark.node));
            placement.terminal(mark.node).ok_or_else(outside)?;
            let ordinary =
                self.odd_jobs.get(&mark.job).map_or(Some(mark), |odd| odd.translate(mark));
            if let Some(mark) = ordinary {
                visit(mark, offset);
            }
            Ok(())
        };
        let cut_or_damaged = |offset: u64, ended: bool, cause: Error| {
            if ended { Err(self.file.error_in_line(offset, cause)) } else { Ok(Some(offset)) }
        };

        if let Form::Table(header) = &self.form {
            if let Some(cause) = header.repeated() {
                return Err(self.file.error_in_line(header.offset, cause));
            }
            for row in chunk.rows(header) {
                let mark = mark_in_table(header, &row, self.decimals && !row.ended);
                if let Err(cause) = mark.and_then(|mark| place(mark, row.offset)) {
                    // Names and dates are read only with the whole table.
                    let dropped = cut_or_damaged(row.offset, row.ended, cause);
                    return dropped.map_err(|error| error.with_kind(ErrorKind::IrregularMarks));
                }
            }
            return Ok(None);
        }
        for line in lines(chunk.bytes(), chunk.offset) {
            if let Err(cause) = self.parse_line(&line, &mut |mark| place(mark, line.offset)) {
                return cut_or_damaged(line.offset, line.ended, cause);
            }
        }
        Ok(None)
    }

    /// The offset of the first mark that `wanted` picks. It reads no further.
    pub fn find_first(&self, placement: &Placement, wanted: impl Fn(&Mark) -> bool) -> Option<u64> {
        for chunk in self.file.chunks(Framing::Lines, 0).into_iter().flatten().flatten() {
            let mut first = None;
            let keep = |mark, offset| first = first.or(wanted(&mark).then_some(offset));
            if self.parse(&chunk, placement, keep).is_err() || first.is_some() {
                return first;
            }
        }
        None
    }

    fn parse_line(
        &self,
        line: &Line<'_>,
        visit: &mut impl FnMut(Mark) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let needs_point = self.decimals && !line.ended;
        match &self.form {
            Form::Log(start) if line.offset >= *start && line.text[0] != b'#' => {
                let (mark, rest) = mark(line.text, needs_point)?;
                if rest.first().is_some_and(|&byte| byte != b'=') {
                    return Err(Error::bad_input(format!("{} follows the time", shown(rest))));
                }
                visit(mark)
            }
            // Processes share standard output, so a line can hold several marks.
            Form::Output => {
                let mut rest = line.text;
                while let Some(start) = find_mark(rest) {
                    let (mark, after) = mark(&rest[start..], needs_point)?;
                    visit(mark)?;
                    rest = after;
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

/// Where a mark starts in a line of other text.
fn find_mark(text: &[u8]) -> Option<usize> {
    (0..text.len()).find(|&at| {
        b"MIS".contains(&text[at].to_ascii_uppercase())
            && (at == 0 || !text[at - 1].is_ascii_alphabetic())
            && introduction(&text[at..]).is_some_and(|(rest, skipped)| {
                let mut fields = Fields::new(rest, b' ');
                let numbered = fields.number().is_ok();
                let is_node = fields.next().is_some_and(|word| word.eq_ignore_ascii_case(b"node"));
                numbered && (is_node || skipped || text[at..].starts_with(b"MARK_"))
            })
    })
}

/// What follows a mark's first words, and whether they say that iterations were skipped.
fn introduction(text: &[u8]) -> Option<(&[u8], bool)> {
    let plain = strip_word(text, b"ITERATION").or_else(|| strip_word(text, b"MARK_"));
    let skipped = || strip_word(strip_word(strip_word(text, b"SKIPPED")?, b"TO")?, b"ITERATION");
    plain.map(|rest| (rest, false)).or_else(|| Some((skipped()?, true)))
}

fn strip_word<'a>(text: &'a [u8], word: &[u8]) -> Option<&'a [u8]> {
    let (start, rest) = text.split_at_checked(word.len())?;
    start.eq_ignore_ascii_case(word).then(|| rest.trim_ascii_start())
}

/// The mark that `text` starts with, and what follows it.
fn mark(text: &[u8], needs_point: bool) -> Result<(Mark, &[u8]), Error> {
    let (rest, skipped) = introduction(text)
        .ok_or_else(|| Error::bad_input(format!("{} is no iteration mark", shown(text))))?;
    let mut fields = Fields::new(rest, b' ');
    let iteration = fields.id("the iteration", MAX_ITERATIONS)?;
    let after = |fields: &Fields<'_>, word: &str| {
        let expected =
            || Error::bad_input(format!("expected `{word}`, found {}", shown(fields.rest())));
        strip_word(fields.rest(), word.as_bytes()).map(<[u8]>::len).ok_or_else(expected)
    };
    let mut labelled = |word: &str, limit: u32| {
        fields = Fields::new(&text[text.len() - after(&fields, word)?..], b' ');
        fields.id(word, limit)
    };
    let node = labelled("node", MAX_TERMINALS)?;
    let (job, rank) = (JobId(labelled("job", MAX_JOBS)?), Rank(labelled("rank", MAX_RANKS)?));
    let rest = &text[text.len() - after(&fields, "time")?..];
    let length = rest.iter().position(|&byte| byte.is_ascii_whitespace() || byte == b'=');
    let (time, rest) = rest.split_at(length.unwrap_or(rest.len()));
    let end_ns = end_time(Cell::Text(time), needs_point && rest.is_empty())?;
    Ok((Mark { job, rank, node, iteration, end_ns, skipped }, rest.trim_ascii()))
}

fn mark_in_table(header: &Header, row: &TableRow<'_>, needs_point: bool) -> Result<Mark, Error> {
    let cells = row.cells(header)?;
    let cell = |name: &str| header.position(name).map(|at| cells[at]);
    let id = |name: &str, limit: u32| cell(name).map(|cell| cell.id(name, limit)).transpose();
    let rank = id("rank", MAX_RANKS)?.unwrap_or_default();
    Ok(Mark {
        job: JobId(id("job", MAX_JOBS)?.unwrap_or_default()),
        rank: Rank(rank),
        node: id("terminal", MAX_TERMINALS)?.or(id("node", MAX_TERMINALS)?).unwrap_or(rank),
        iteration: id("iteration", MAX_ITERATIONS)?.unwrap_or_default(),
        end_ns: end_time(cell("end_ns").unwrap_or(Cell::EMPTY), needs_point)?,
        skipped: false,
    })
}

fn end_time(cell: Cell<'_>, needs_point: bool) -> Result<Nanos, Error> {
    let time = cell.number("the time")?;
    if time < 0.0 || needs_point && !cell.text().contains(&b'.') {
        return Err(Error::bad_input(format!(
            "the time is {}, which is negative or cut",
            shown(cell.text())
        )));
    }
    Ok(time)
}
