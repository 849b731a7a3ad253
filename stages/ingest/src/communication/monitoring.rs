//! Open MPI's `<prefix>.<rank>.prof` files.
//!
//! They describe each collective three times: as internal sends (`I`), as transfers between pairs
//! (`C`), and by communicator. Only the last tells a reduce from a broadcast, so only it is kept.

use std::collections::BTreeMap;

use smart_dataset::traffic::{Operation, Pair};

use super::{Tally, rank, volume};
use crate::fields::{Fields, shown};
use crate::files::Folder;
use crate::table::Cell;
use crate::{Error, InputFile};

pub(super) fn read(folder: &Folder, tally: &mut Tally) -> Result<(), Error> {
    let refuse = |cause: String| Error::new(&folder.location, cause);
    let mut runs: BTreeMap<&str, BTreeMap<u32, &InputFile>> = BTreeMap::new();
    for file in &folder.files {
        let parts = file.plain_name().strip_suffix(".prof").and_then(|stem| stem.rsplit_once('.'));
        if let Some((prefix, Ok(rank))) = parts.map(|(prefix, rank)| (prefix, rank.parse())) {
            runs.entry(prefix).or_default().insert(rank, file);
        }
    }
    let prefixes = Vec::from_iter(runs.keys().copied());
    let [prefix] = prefixes[..] else {
        return Err(refuse(match prefixes.is_empty() {
            true => "no monitoring files (PREFIX.RANK.prof) are here".to_owned(),
            false => format!("holds the files of several runs: {}", prefixes.join(", ")),
        }));
    };
    let files = &runs[prefix];
    let missing =
        |rank: u32| refuse(format!("{prefix}.{rank}.prof, the file of rank {rank}, is missing"));
    if let Some((rank, _)) = (0..).zip(files.keys()).find(|(wanted, found)| wanted != *found) {
        return Err(missing(rank));
    }
    tally.ranks = files.len() as u32;
    let mut reader =
        Reader { tally, file_rank: 0, members: Vec::new(), highest: 0, is_split: false };
    let mut ends = Vec::new();
    for (&file_rank, &file) in files {
        let (file, mut sections) = (file.clone().recognised()?, 0);
        reader.file_rank = file_rank;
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
    if !reader.is_split && !tally.collectives.is_empty() && !tally.pairs.is_empty() {
        tally.collectives.clear();
        tally.notes.push(
            "there are no I lines, so the E lines hold the collectives' own messages too; record \
             with pml_monitoring_enable 2 to tell them apart"
                .to_owned(),
        );
    }
    Ok(())
}

struct Reader<'a> {
    tally: &'a mut Tally,
    /// The rank whose file this is.
    file_rank: u32,
    /// The open communicator.
    members: Vec<u32>,
    /// The highest rank that was named.
    highest: u32,
    /// Whether the collectives' messages are apart from the E lines. If not, there is no I line,
    /// and every E line has a histogram.
    is_split: bool,
}

impl Reader<'_> {
    fn line(&mut self, text: &[u8]) -> Result<(), String> {
        let mut fields = Fields::new(text, b' ');
        let mut next = || fields.next().unwrap_or_default();
        let kind = next().to_ascii_uppercase();
        let operation = match &kind[..] {
            b"D" => return self.communicator(text),
            b"E" | b"I" | b"S" | b"R" | b"C" => None,
            b"O2A" => Some(Operation::Broadcast),
            b"A2O" => Some(Operation::Reduce),
            b"A2A" => Some(Operation::AllToAll),
            _ => return Err(format!("a line cannot start with {}", shown(&kind))),
        };
        let line_rank = rank(Cell::Text(next()), "the rank")?;
        if line_rank != self.file_rank {
            return Err(format!(
                "the line is of rank {line_rank}, but the file of rank {}",
                self.file_rank
            ));
        }
        let peer =
            if operation.is_some() { line_rank } else { rank(Cell::Text(next()), "the peer")? };
        let bytes = volume(Cell::Text(next()), "the volume")?;
        if !next().eq_ignore_ascii_case(b"bytes") {
            return Err("`bytes` does not follow the volume; the line is cut".to_owned());
        }
        self.highest = self.highest.max(peer);
        self.is_split |= kind == b"I" || (kind == b"E" && !text.contains(&b','));
        match (operation, &kind[..]) {
            (Some(_), _) if self.members.is_empty() => Err("no D line precedes this".to_owned()),
            (Some(operation), _) => {
                self.tally.collective(operation, self.members.clone(), line_rank, bytes);
                Ok(())
            }
            (_, b"E" | b"S") => self.tally.pair(Pair { from: line_rank, to: peer, bytes }),
            (_, b"R") => self.tally.pair(Pair { from: peer, to: line_rank, bytes }),
            _ => Ok(()),
        }
    }

    fn communicator(&mut self, text: &[u8]) -> Result<(), String> {
        let lower = text.to_ascii_lowercase();
        let at =
            memchr::memmem::rfind(&lower, b"procs:").ok_or("the communicator has no `procs:`")?;
        let members = text[at + 6..].split(|byte| b",\"".contains(byte)).map(<[u8]>::trim_ascii);
        let members = members.filter(|member| !member.is_empty());
        self.members =
            members.map(|member| rank(Cell::Text(member), "a member")).collect::<Result<_, _>>()?;
        self.members.sort_unstable();
        self.highest = self.highest.max(self.members.last().copied().unwrap_or(0));
        Ok(())
    }
}
