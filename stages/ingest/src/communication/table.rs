//! Traffic as a table: a list of edges, or a square matrix.

use std::collections::{BTreeMap, BTreeSet};

use smart_dataset::traffic::{Operation, Pair};

use super::{MAX_RANKS, Tally, rank, volume};
use crate::fields::{Fields, Header, Line, lines, normalised, number, shown};
use crate::files::MAX_LINE;
use crate::{Error, InputFile};

const SOURCES: [&str; 5] = ["source", "src", "from", "sender", "source_rank"];
const DESTINATIONS: [&str; 7] =
    ["destination", "dst", "dest", "to", "receiver", "target", "destination_rank"];
const VOLUMES: [&str; 4] = ["bytes", "volume", "size", "weight"];
/// With fewer rows and no header, a list of edges could be a matrix that is not square.
const FEWEST_BARE_EDGES: usize = 7;

pub(super) fn read(file: &InputFile, tally: &mut Tally) -> Result<(), Error> {
    let head = file.head(4 * MAX_LINE)?;
    let mut pairs = SOURCES.iter().flat_map(|from| DESTINATIONS.map(|to| [*from, to]));
    if let Some(header) = pairs.find_map(|names| Header::find(&head, &names)) {
        let find = |names: &[&str]| names.iter().find_map(|name| header.position(name));
        let columns = [&SOURCES[..], &DESTINATIONS, &VOLUMES, &["kind", "type"]].map(find);
        let lacking = columns[2].is_none().then(|| "the header has no column `bytes`".to_owned());
        if let Some(cause) = header.repeated().or(lacking) {
            return Err(file.error_in_line(header.offset, cause));
        }
        return edges(file, tally, |line| {
            let row = header.is_row(line).then(|| header.split(line.text)).transpose()?;
            Ok(row.map(|row| columns.map(|column| column.map_or(&[][..], |at| row[at]))))
        });
    }
    let bare = Bare::of(&head).ok_or_else(|| {
        file.error("is neither a list of source, destination and bytes, nor a matrix of numbers")
    })?;
    let (mut rows, mut diagonal) = (0, 0.0);
    file.each_line(|line| {
        let fields = bare.fields(line).unwrap_or_default();
        diagonal += fields.get(rows).and_then(|field| number(field).ok()).unwrap_or(0.0);
        rows += usize::from(!fields.is_empty());
        Ok(())
    })?;
    if !(3..=5).contains(&bare.width) || rows < FEWEST_BARE_EDGES || diagonal == 0.0 {
        return matrix(file, &bare, rows, tally);
    }
    edges(file, tally, |line| match bare.fields(line).as_deref() {
        None => Ok(None),
        Some(&[from, to, bytes]) => Ok(Some([from, to, bytes, &[]])),
        Some(&[from, to, bytes, count]) if number(count).is_ok() => {
            Ok(Some([from, to, bytes, &[]]))
        }
        Some(&[from, to, bytes, kind] | &[from, to, bytes, _, kind]) => {
            Ok(Some([from, to, bytes, kind]))
        }
        Some(fields) => Err(format!("{} fields are not an edge's three to five", fields.len())),
    })
}

/// A table that has no header of an edge list.
struct Bare {
    separator: u8,
    /// Where its first row of numbers starts.
    offset: u64,
    /// The fields of that row.
    width: usize,
}

impl Bare {
    fn of(head: &[u8]) -> Option<Self> {
        lines(head, 0).take(50).filter(|line| !line.text.starts_with(b"#")).find_map(|line| {
            b";\t, ".iter().find_map(|&separator| {
                let bare = Self { separator, offset: line.offset, width: 0 };
                let fields = bare.fields(&line)?;
                // The first may be a label, and the last a kind.
                let inner = fields.get(1..fields.len().max(3) - 1)?;
                let numbers = fields.iter().filter(|field| number(field).is_ok()).count();
                (number(inner[0]).is_ok() && numbers >= 2)
                    .then_some(Self { width: fields.len(), ..bare })
            })
        })
    }

    /// None for a title or a comment.
    fn fields<'a>(&self, line: &Line<'a>) -> Option<Vec<&'a [u8]>> {
        let mut fields: Vec<&[u8]> = Fields::new(line.text, self.separator).collect();
        fields.truncate(fields.iter().rposition(|field| !field.is_empty())? + 1);
        Some(fields).filter(|_| line.offset >= self.offset && !line.text.starts_with(b"# "))
    }
}

/// Row i has what rank i sends. A first row and a first column may number the ranks.
fn matrix(file: &InputFile, bare: &Bare, rows: usize, tally: &mut Tally) -> Result<(), Error> {
    let counts = |fields: &[&[u8]]| (0..).zip(fields).all(|(at, own)| rank(own, "") == Ok(at));
    let (mut has_header, mut has_labels, mut seen, mut columns) = (false, true, 0, bare.width);
    file.each_line(|line| {
        let Some(fields) = bare.fields(line) else { return Ok(()) };
        if line.offset == bare.offset {
            // A tab before the first number is gone with the line's blanks.
            let has_corner = number(fields[0]).is_err() && counts(&fields[1..]);
            has_header = (has_corner && rows == fields.len())
                || (counts(&fields) && rows == fields.len() + 1);
            if has_header {
                return Ok(());
            }
        }
        columns = if seen == 0 { fields.len() } else { columns };
        has_labels &= number(fields[0]).ok().is_none_or(|label| label == f64::from(seen));
        seen += 1;
        Ok(())
    })?;
    let (ranks, labels) = (seen, usize::from(has_labels && columns == seen as usize + 1));
    if columns - labels != ranks as usize || ranks > MAX_RANKS {
        return Err(file.error(format!(
            "has {ranks} rows of {columns} values, but a matrix must be square. If it is a list of \
             edges, give it the header source,destination,bytes"
        )));
    }
    tally.ranks = ranks;
    let mut from = 0;
    file.each_line(|line| {
        let fields = bare.fields(line).filter(|_| !(has_header && line.offset == bare.offset));
        let Some(fields) = fields else { return Ok(()) };
        if fields.len() != columns {
            let count = fields.len() - labels;
            return Err(format!("the row has {count} values, but a square matrix needs {ranks}"));
        }
        for (to, field) in (0..).zip(&fields[labels..]) {
            let bytes = volume(field, "the volume").map_err(|e| format!("to rank {to}, {e}"))?;
            tally.pair(Pair { from, to, bytes })?;
        }
        from += 1;
        Ok(())
    })
}

/// `split` gives a row's source, destination, bytes and kind.
fn edges(
    file: &InputFile,
    tally: &mut Tally,
    split: impl for<'a> Fn(&Line<'a>) -> Result<Option<[&'a [u8]; 4]>, String>,
) -> Result<(), Error> {
    // By operation and root: the ranks that take part, and their bytes.
    let mut stars: BTreeMap<(Operation, u32), (BTreeSet<u32>, f64)> = BTreeMap::new();
    let mut internal = 0;
    file.each_line(|line| {
        let Some([from, to, bytes, kind]) = split(line)? else { return Ok(()) };
        let (from, to) = (rank(from, "source")?, rank(to, "destination")?);
        let bytes = volume(bytes, "bytes")?;
        tally.ranks = tally.ranks.max(from.max(to) + 1);
        let key = match normalised(kind).replace('_', "").trim_start_matches("mpi") {
            "" | "p2p" | "pt2pt" | "pointtopoint" | "send" | "e" | "put" | "get" | "collective"
            | "coll" | "c" => return tally.pair(Pair { from, to, bytes }),
            "broadcast" | "bcast" | "scatter" | "o2a" => (Operation::Broadcast, from),
            "reduce" | "gather" | "a2o" => (Operation::Reduce, to),
            "alltoall" | "allreduce" | "allgather" | "a2a" => (Operation::AllToAll, from),
            "internal" | "i" => {
                internal += 1;
                return Ok(());
            }
            _ => {
                let known =
                    "p2p, collective, broadcast, reduce, all_to_all, all_reduce or internal";
                return Err(format!("kind is {}, not {known}", shown(kind)));
            }
        };
        let star = stars.entry(key).or_default();
        star.0.extend([from, to]);
        star.1 += bytes;
        Ok(())
    })?;
    for ((operation, root), (members, bytes)) in stars {
        tally.collective(operation, Vec::from_iter(members), root, bytes);
    }
    let note = || format!("left out {internal} internal edges, which repeat the collectives");
    tally.notes.extend((internal > 0).then(note));
    if tally.ranks == 0 { Err(file.error("has no edges")) } else { Ok(()) }
}
