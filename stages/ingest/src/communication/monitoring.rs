//! Open MPI's `<prefix>.<rank>.prof` files, apart or joined into one.
//!
//! They describe each collective three times: as internal sends (`I`), as transfers between pairs
//! (`C`), and by communicator. Only the last tells a reduce from a broadcast, so only it is kept.

use std::collections::{BTreeMap, BTreeSet};

use smart_core::Error;
use smart_core::traffic::Operation;

use super::tally::{Amount, Tally, rank, volume};
use crate::InputFile;
use crate::fields::{Fields, lines, shown};
use crate::files::Folder;
use crate::table::Cell;

const FIRST_SECTION: &[u8] = b"# POINT TO POINT";
const RECIPE: &str = "record them with `mpirun --mca pml_monitoring_enable 2 --mca \
    pml_monitoring_enable_output 3 --mca pml_monitoring_filename comm`, and add `--mca pml \
    ob1,monitoring` where a site pins its PML";

pub(super) fn recognises(head: &[u8]) -> bool {
    let is_pair = |text: &[u8]| text.starts_with(b"E\t") && text.ends_with(b"msgs sent");
    let mut lines = lines(head, 0).take(50);
    lines.any(|line| line.text == FIRST_SECTION || is_pair(line.text))
}

pub(super) fn read(folder: &Folder, tally: &mut Tally) -> Result<(), Error> {
    let refuse = |cause: String| Error::bad_input(cause).at(&folder.location);
    let mut runs: BTreeMap<&str, BTreeMap<u32, &InputFile>> = BTreeMap::new();
    for file in &folder.files {
        let parts = file.plain_name().strip_suffix(".prof").and_then(|stem| stem.rsplit_once('.'));
        if let Some((prefix, Ok(rank))) = parts.map(|(prefix, rank)| (prefix, rank.parse())) {
            runs.entry(prefix).or_default().insert(rank, file);
        }
    }
    let prefixes = Vec::from_iter(runs.keys().copied());
    let joined = Vec::from_iter(folder.files.iter().filter(|file| file.extension() == "prof"));
    let prefix = match (&prefixes[..], &joined[..]) {
        ([prefix], _) => *prefix,
        ([], [file]) => return read_joined(&(*file).clone().recognised()?, tally),
        ([], []) => {
            return Err(refuse(format!(
                "no monitoring files (PREFIX.RANK.prof) are here; {RECIPE}"
            )));
        }
        ([], [first, second, ..]) => {
            let (first, second) = (&first.name, &second.name);
            return Err(refuse(format!("holds both {first} and {second}; name one of them")));
        }
        _ => {
            return Err(refuse(format!(
                "holds the files of several runs: {}",
                prefixes.join(", ")
            )));
        }
    };
    let files = &runs[prefix];
    let missing =
        |rank: u32| refuse(format!("{prefix}.{rank}.prof, the file of rank {rank}, is missing"));
    if let Some((rank, _)) = (0..).zip(files.keys()).find(|(wanted, found)| wanted != *found) {
        return Err(missing(rank));
    }
    tally.ranks = files.len() as u32;
    let mut reader = Reader::new(tally);
    let mut ends = Vec::new();
    for (&file_rank, &file) in files {
        let (file, mut sections) = (file.clone().recognised()?, 0);
        reader.file_rank = Some(file_rank);
        reader.members.clear();
        file.each_line(|line| match line.text.strip_prefix(b"#") {
            Some(_) => {
                sections += 1;
                Ok(())
            }
            // A title may precede the first section.
            None => reader.line(line.text).or_else(|cause| {
                if sections == 0 && !line.text.contains(&b'\t') { Ok(()) } else { Err(cause) }
            }),
        })?;
        if sections == 0 {
            return Err(file.error("has no section such as `# POINT TO POINT`; it is empty or cut"));
        }
        ends.push((!reader.members.is_empty(), file));
        if reader.highest >= reader.tally.ranks {
            return Err(missing(reader.tally.ranks));
        }
    }
    if let Some((_, file)) = ends.iter().find(|end| !end.0).filter(|_| ends.iter().any(|end| end.0))
    {
        return Err(file.error("lists no communicator, as the other ranks' files do; it is cut"));
    }
    reader.finish();
    Ok(())
}

/// The files of all ranks end to end, in any order, as `aggregate_profile` or `cat` joins them.
pub(super) fn read_joined(file: &InputFile, tally: &mut Tally) -> Result<(), Error> {
    let mut reader = Reader::new(tally);
    // Open MPI 2 writes no sections, so there a part cannot be told from the next.
    let (mut parts, mut with_communicator, mut ranks) = (0, 0, BTreeSet::new());
    file.each_line(|line| {
        if line.text.starts_with(b"#") {
            if line.text.eq_ignore_ascii_case(FIRST_SECTION) {
                parts += 1;
                with_communicator += u32::from(!reader.members.is_empty());
                reader.file_rank = None;
                reader.members.clear();
            }
            return Ok(());
        }
        if parts == 0 {
            reader.file_rank = None;
        }
        let is_first = reader.file_rank.is_none();
        match reader.line(line.text) {
            // A title may precede the first section.
            Err(_) if parts == 0 && !line.text.contains(&b'\t') => return Ok(()),
            read => read?,
        }
        match reader.file_rank {
            Some(rank) if is_first && !ranks.insert(rank) && parts > 0 => Err(Error::bad_input(
                format!("rank {rank} comes a second time; are two recordings joined here?"),
            )),
            _ => Ok(()),
        }
    })?;
    with_communicator += u32::from(!reader.members.is_empty());

    let count = reader.highest + 1;
    if parts == 0 && ranks.is_empty() {
        return Err(file.error("has no section such as `# POINT TO POINT`; it is empty or cut"));
    }
    if parts <= 1 && ranks.len() <= 1 {
        return Err(file.error("is one rank's file; name the folder that holds all of them"));
    }
    if let Some(rank) = (0..count).find(|rank| !ranks.contains(rank))
        && (1..count).contains(&parts)
    {
        let cause = format!("joins the files of {parts} of {count} ranks; rank {rank} is missing");
        return Err(file.error(cause));
    }
    if (1..parts).contains(&with_communicator) {
        return Err(file.error("a rank lists no communicator, as the others do; it is cut"));
    }
    reader.tally.ranks = count.max(parts);
    reader.finish();
    Ok(())
}

struct Reader<'a> {
    tally: &'a mut Tally,
    /// The rank whose file this is. In a joined file, the first line of each part says it.
    file_rank: Option<u32>,
    /// The open communicator.
    members: Vec<u32>,
    /// The highest rank that was named.
    highest: u32,
    /// Whether the collectives' messages are apart from the E lines. If not, there is no I line,
    /// and every E line has a histogram.
    is_split: bool,
}

impl<'a> Reader<'a> {
    fn new(tally: &'a mut Tally) -> Self {
        Self { tally, file_rank: None, members: Vec::new(), highest: 0, is_split: false }
    }

    fn finish(self) {
        let tally = self.tally;
        if !self.is_split && !tally.collectives.is_empty() && !tally.pairs.is_empty() {
            tally.collectives.clear();
            tally.notes.push(
                "there are no I lines, so the E lines hold the collectives' own messages too; \
                 record with pml_monitoring_enable 2 to tell them apart"
                    .to_owned(),
            );
        }
    }

    fn line(&mut self, text: &[u8]) -> Result<(), Error> {
        let mut fields = Fields::new(text, b' ');
        let mut next = || fields.next().unwrap_or_default();
        let kind = next().to_ascii_uppercase();
        let operation = match &kind[..] {
            b"D" => return self.communicator(text),
            b"E" | b"I" | b"S" | b"R" | b"C" => None,
            b"O2A" => Some(Operation::Broadcast),
            b"A2O" => Some(Operation::Reduce),
            b"A2A" => Some(Operation::AllToAll),
            _ => {
                return Err(Error::bad_input(format!("a line cannot start with {}", shown(&kind))));
            }
        };
        let line_rank = rank(Cell::Text(next()), "the rank")?;
        let file_rank = *self.file_rank.get_or_insert(line_rank);
        if line_rank != file_rank {
            return Err(Error::bad_input(format!(
                "the line is of rank {line_rank}, but the file of rank {file_rank}"
            )));
        }
        let peer =
            if operation.is_some() { line_rank } else { rank(Cell::Text(next()), "the peer")? };
        let bytes = volume(Cell::Text(next()), "the volume")?;
        if !next().eq_ignore_ascii_case(b"bytes") {
            return Err(Error::bad_input("`bytes` does not follow the volume; the line is cut"));
        }
        let amount = Amount::counted(bytes, Cell::Text(next()));
        self.highest = self.highest.max(peer).max(line_rank);
        self.is_split |= kind == b"I" || (kind == b"E" && !text.contains(&b','));
        match (operation, &kind[..]) {
            (Some(_), _) if self.members.is_empty() => {
                Err(Error::bad_input("no D line precedes this"))
            }
            (Some(operation), _) => {
                // The bytes are summed over the peers, but the count is of calls.
                let messages = amount.messages * (self.members.len() - 1) as f64;
                let amount = Amount { messages, ..amount };
                self.tally.collective(operation, self.members.clone(), line_rank, amount);
                Ok(())
            }
            (_, b"E" | b"S") => self.tally.counted_pair(line_rank, peer, amount),
            (_, b"R") => self.tally.counted_pair(peer, line_rank, amount),
            _ => Ok(()),
        }
    }

    fn communicator(&mut self, text: &[u8]) -> Result<(), Error> {
        let lower = text.to_ascii_lowercase();
        let at = memchr::memmem::rfind(&lower, b"procs:")
            .ok_or_else(|| Error::bad_input("the communicator has no `procs:`"))?;
        let members = text[at + 6..].split(|byte| b",\"".contains(byte)).map(<[u8]>::trim_ascii);
        let members = members.filter(|member| !member.is_empty());
        self.members =
            members.map(|member| rank(Cell::Text(member), "a member")).collect::<Result<_, _>>()?;
        self.members.sort_unstable();
        self.highest = self.highest.max(self.members.last().copied().unwrap_or(0));
        Ok(())
    }
}
