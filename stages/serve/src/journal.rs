//! The file from which a server that was killed goes on. A saved model is a copy of it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use smart_core::{Error, Nanos};
use smart_dataset::{Location, Store};

use crate::folder::Folder;
use crate::memory::Event;

/// The name of a journal in its folder.
pub const JOURNAL: &str = "smart-serve.jsonl";
const LOCK: &str = ".smart-serve.lock";
/// The first line. Each later one is a JSON pair: the checksum of an [`Event`], and that event.
const HEADER: &str = "{\"smart_serve\":1}\n";
const CLOSING: &[u8] = b"]\n";
/// A line holds all of a client's records at the most.
const MAX_LINE_BYTES: u64 = 1 << 28;

pub(crate) struct Journal {
    /// None once a write has failed, since later events would not make sense.
    file: Option<File>,
    _lock: File,
}

impl Journal {
    /// Passes what the folder's journal holds to `replay`, unless the server starts `afresh`.
    pub(crate) fn open(
        folder: &Folder,
        afresh: bool,
        replay: impl FnMut(&Event) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let unwritable = |error: io::Error| Error::machine(error).at(folder.show(JOURNAL));
        let lock = folder.append(LOCK).map_err(unwritable)?;
        // Some cluster file systems have no locks; the server then runs without one.
        if let Err(std::fs::TryLockError::WouldBlock) = lock.try_lock() {
            let cause = "another server keeps its records here; give each one its own --dir";
            return Err(Error::bad_input(cause).at(folder.show(JOURNAL)));
        }

        let mut journal = Self { file: None, _lock: lock };
        match folder.read(JOURNAL) {
            Err(error) if !afresh && error.kind() != io::ErrorKind::NotFound => {
                return Err(unwritable(error));
            }
            Ok(file) if !afresh => {
                let whole = read(file, &folder.show(JOURNAL), replay)
                    .map_err(|error| error.with_advice("--overwrite starts without it"))?;
                let file = folder.append(JOURNAL).map_err(unwritable)?;
                // A kill may have cut its last line.
                file.set_len(whole).map_err(unwritable)?;
                journal.file = Some(file);
            }
            Ok(_) if !is_saved_model(folder, JOURNAL) => {
                let kept = Store::at(&Location::Path(folder.path().to_owned()));
                let kept = kept.and_then(|store| store.back_up_unless_sealed(JOURNAL));
                kept.map_err(|error| Error::machine(error).at(folder.show(JOURNAL)))?;
                journal.rewrite(folder, std::iter::empty()).map_err(unwritable)?;
            }
            _ => journal.rewrite(folder, std::iter::empty()).map_err(unwritable)?,
        }
        Ok(journal)
    }

    /// Adds an event before its reply goes out. A simulation is worth more than its journal, so a
    /// failure is only a warning.
    pub(crate) fn record(&mut self, folder: &Folder, event: &Event) {
        if let Some(Err(error)) = self.file.as_mut().map(|file| file.write_all(&line(event))) {
            self.give_up(folder, &error);
        }
    }

    fn give_up(&mut self, folder: &Folder, error: &io::Error) {
        log::warn!("{}: {error}; a restart would lose the later records", folder.show(JOURNAL));
        self.file = None;
    }

    /// Gives up on a journal that could not be replaced. A new server would take its records for
    /// those of the simulation that is going, so they must go. Removing a file needs no space.
    pub(crate) fn discard(&mut self, folder: &Folder, error: &io::Error) {
        self.give_up(folder, error);
        if folder.remove(JOURNAL).is_err() {
            let _ = folder.append(JOURNAL).and_then(|file| file.set_len(0));
        }
    }

    pub(crate) fn rewrite(
        &mut self,
        folder: &Folder,
        events: impl Iterator<Item = Event>,
    ) -> io::Result<()> {
        self.replace(folder, |out| {
            out.write_all(HEADER.as_bytes())?;
            events.into_iter().try_for_each(|event| out.write_all(&line(&event)))
        })
    }

    /// Copies it to `path`.
    pub(crate) fn save(&self, folder: &Folder, path: &str) -> io::Result<()> {
        if Path::new(path).file_name().is_some_and(|name| name == JOURNAL || name == LOCK) {
            return Err(io::Error::other("the server's own files cannot be replaced"));
        }
        if folder.has(path)? && !is_saved_model(folder, path) {
            return Err(io::Error::other(
                "it is there already, and is no model that `smart serve` saved",
            ));
        }
        if self.file.is_none() {
            return Err(io::Error::other(format!("{JOURNAL} lacks records, since a write failed")));
        }
        folder.replace(path, |out| io::copy(&mut folder.read(JOURNAL)?, out).map(drop))
    }

    /// Passes a saved model's events to `replay`, and then takes them for its own.
    pub(crate) fn load(
        &mut self,
        folder: &Folder,
        path: &str,
        replay: impl FnMut(&Event) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let unreadable = |error: io::Error| Error::bad_input(error).at(path);
        let file = folder.read(path).map_err(unreadable)?;
        let size = file.metadata().map_err(unreadable)?.len();
        if read(file, path, replay)? < size {
            return Err(Error::bad_input("its last line is cut").at(path));
        }
        let copy = |out: &mut dyn Write| io::copy(&mut folder.read(path)?, out).map(drop);
        if let Err(error) = self.replace(folder, copy) {
            self.discard(folder, &error);
        }
        Ok(())
    }

    fn replace(
        &mut self,
        folder: &Folder,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        folder.replace(JOURNAL, write)?;
        self.file = Some(folder.append(JOURNAL)?);
        Ok(())
    }
}

/// By workload slot, the duration that the newest simulation in a journal was last given for each
/// skipped iteration.
pub fn answers(journal: &[u8], name: &str) -> Result<BTreeMap<u32, Nanos>, Error> {
    let mut answers = BTreeMap::new();
    read(journal, name, |event| {
        match *event {
            Event::Answered { client, ns, .. } => drop(answers.insert(client, ns)),
            Event::Started { .. } => answers.clear(),
            _ => {}
        }
        Ok(())
    })?;
    Ok(answers)
}

fn is_saved_model(folder: &Folder, path: &str) -> bool {
    let mut start = [0; HEADER.len()];
    let read = folder.read(path).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == HEADER.as_bytes()
}

fn line(event: &Event) -> Vec<u8> {
    let json = serde_json::to_vec(event).expect("an event has only numbers");
    [opening(&json).as_bytes(), &json, CLOSING].concat()
}

fn opening(json: &[u8]) -> String {
    format!("[\"{:016x}\",", xxhash_rust::xxh3::xxh3_64(json))
}

fn event(line: &[u8]) -> Result<Event, Error> {
    let json = line.strip_suffix(CLOSING).and_then(|rest| rest.get(opening(&[]).len()..));
    match json.filter(|json| line.starts_with(opening(json).as_bytes())) {
        Some(json) => serde_json::from_slice(json).map_err(Error::bad_input),
        None => Err(Error::bad_input("damaged: its checksum is not the one that was stored")),
    }
}

/// Replays a file's whole lines, and returns their length.
fn read(
    file: impl Read,
    name: &str,
    mut replay: impl FnMut(&Event) -> Result<(), Error>,
) -> Result<u64, Error> {
    let mut reader = BufReader::new(file);
    let mut line = Vec::new();
    let mut next = |line: &mut Vec<u8>, limit: u64| {
        line.clear();
        (&mut reader)
            .take(limit)
            .read_until(b'\n', line)
            .map_err(|error| Error::machine(error).at(name))
    };
    let mut whole = next(&mut line, HEADER.len() as u64)? as u64;
    if line != HEADER.as_bytes() {
        return Err(Error::bad_input("it was not written by this release's `smart serve`").at(name));
    }

    for number in 2.. {
        let damaged = |error: Error| error.at(name).on_line(number);
        if next(&mut line, MAX_LINE_BYTES)? as u64 == MAX_LINE_BYTES {
            return Err(damaged(Error::bad_input("the line is over 256 MiB long")));
        }
        if !line.ends_with(b"\n") {
            break;
        }
        event(&line).and_then(|event| replay(&event)).map_err(damaged)?;
        whole += line.len() as u64;
    }
    Ok(whole)
}
