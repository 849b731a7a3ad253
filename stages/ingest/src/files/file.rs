//! One input file, as it was when it was listed.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::sync::OnceLock;

use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};
use smart_core::Error;
use smart_dataset::{Location, Store};

use crate::error::of_input;
use crate::recorded::Recording;
use crate::traces::paje::Dump;

/// Configs, connection files and link lists are read whole, up to this size.
const MAX_SMALL_FILE: usize = 64 << 20;
const HEAD: usize = 4096;
const S3_REQUEST: u64 = 8 << 20;

pub(super) type Reader = Box<dyn Read + Send>;

/// A file on disk or on S3. Bytes beyond `size` are never read, so that every process sees the
/// same content of a file that is still growing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputFile {
    /// Its path within the run.
    pub name: String,
    /// Its size in bytes.
    pub size: u64,
    /// Changes when the file does.
    pub stamp: String,
    pub(super) location: Location,
    compression: Option<Compression>,
    pub(super) conversion: Option<Conversion>,
    /// Whether it is a Pajé trace, whose content is the states of its events.
    is_replayed: bool,
    #[serde(skip)]
    store: OnceLock<Store>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Compression {
    Zstd,
    Gzip,
}

/// What the content is, if it is not the UTF-8 lines of one file.
///
/// A run's JSON is its fingerprint. A new variant, unlike a new field, keeps stored ones valid.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Conversion {
    Utf16,
    CarriageReturns,
    Parquet,
    /// Parquet whose timestamps count from this second after 1970.
    ParquetSince(i64),
    /// The rows of several Parquet files.
    ParquetParts(Vec<Part>),
    /// The lines of several text files.
    TextParts(Vec<Part>),
    /// The plain table that some files stand for.
    Recorded(Box<Recording>),
}

/// One file of a table that is saved as a folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Part {
    pub(super) file: InputFile,
    /// The columns that its path gives, each with its value.
    pub(super) constants: Vec<(String, String)>,
    /// Zero for text.
    pub(super) rows: u64,
}

impl InputFile {
    pub(super) fn new(name: String, location: Location, size: u64, stamp: String) -> Self {
        let store = OnceLock::new();
        Self {
            name,
            size,
            stamp,
            location,
            compression: None,
            conversion: None,
            is_replayed: false,
            store,
        }
    }

    /// It goes by the name of the recording's first file, and changes with any of them.
    pub(crate) fn of_recording(recording: Recording) -> Self {
        let description = serde_json::to_vec(&recording).expect("its keys are text or numbers");
        let stamp = format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&description));
        let size = recording.files.iter().map(|file| file.size).sum();
        let first = &recording.files[0];
        let mut file = Self::new(first.name.clone(), first.location.clone(), size, stamp);
        file.conversion = Some(Conversion::Recorded(Box::new(recording)));
        file
    }

    pub(super) fn recording(&self) -> Option<&Recording> {
        match &self.conversion {
            Some(Conversion::Recorded(recording)) => Some(recording),
            _ => None,
        }
    }

    /// Whether its content is computed from whole files, so that any change is one of all of it.
    pub fn is_converted(&self) -> bool {
        self.recording().is_some()
    }

    /// Learns from the first bytes how the content is packed. Every reading comes after this.
    pub(crate) fn recognised(mut self) -> Result<Self, Error> {
        if self.parts().is_some() {
            return Ok(self);
        }
        (self.compression, self.conversion) = (None, None);
        self.compression = match self.read(0, 4)?[..] {
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50, 0x2a, 0x4d, 0x18] => Some(Compression::Zstd),
            [0x1f, 0x8b, 0x08, _] => Some(Compression::Gzip),
            _ => None,
        };
        let head = self.read(0, HEAD)?;
        let binary = head.windows(3).any(|bytes| bytes == [0; 3]);
        self.conversion = match head[..] {
            [b'P', b'A', b'R', b'1', ..] => Some(Conversion::Parquet),
            _ if !binary && Encoding::for_bom(&head).is_some_and(|(found, _)| found != UTF_8) => {
                Some(Conversion::Utf16)
            }
            _ if !binary && head.contains(&b'\r') && !head.contains(&b'\n') => {
                Some(Conversion::CarriageReturns)
            }
            _ => None,
        };
        Ok(self)
    }

    /// Its files, if it is a table that is saved as a folder.
    pub(super) fn parts(&self) -> Option<&[Part]> {
        match &self.conversion {
            Some(Conversion::ParquetParts(parts) | Conversion::TextParts(parts)) => Some(parts),
            _ => None,
        }
    }

    pub(crate) fn is_compressed(&self) -> bool {
        self.compression.is_some()
    }

    /// Whether the content can be entered at any byte.
    pub(super) fn is_plain(&self) -> bool {
        self.compression.is_none() && self.conversion.is_none() && !self.is_replayed
    }

    /// A Pajé trace as the rows of `pj_dump`.
    pub(crate) fn replayed(self) -> Self {
        Self { is_replayed: true, ..self }
    }

    /// The name without `.zst` or `.gz`.
    pub(crate) fn plain_name(&self) -> &str {
        (self.name.strip_suffix(".zst").or(self.name.strip_suffix(".gz"))).unwrap_or(&self.name)
    }

    /// The last part of [`Self::plain_name`].
    pub(crate) fn base_name(&self) -> &str {
        self.plain_name().rsplit('/').next().unwrap_or_default()
    }

    /// What follows the last point of [`Self::base_name`], in lower case.
    pub(crate) fn extension(&self) -> String {
        self.base_name().rsplit_once('.').map_or(String::new(), |(_, end)| end.to_lowercase())
    }

    /// Whether its name says that it is a template or a backup.
    pub(crate) fn is_copy(&self) -> bool {
        let suffixes = [".in", ".bak", ".backup", ".old", ".orig", ".save", "~"];
        suffixes.iter().any(|suffix| self.plain_name().ends_with(suffix))
    }

    /// An error about the whole file.
    pub fn error(&self, cause: impl fmt::Display) -> Error {
        Error::bad_input(cause).at(self)
    }

    /// An error about the line that holds the content's byte `offset`, or about that row of a
    /// Parquet table.
    pub fn error_in_line(&self, offset: u64, cause: impl fmt::Display) -> Error {
        if let Some(recording) = self.recording() {
            return recording.error_in_row(offset, cause);
        }
        if let Some(error) = self.error_in_part(offset, &cause) {
            return error;
        }
        match offset {
            _ if !self.is_parquet() => match self.line_at(offset) {
                Some(line) => self.error(cause).on_line(line),
                None => self.error(cause).at_byte(offset),
            },
            0 => self.error(cause),
            row => self.error(format!("row {row}: {cause}")),
        }
    }

    /// Chunks do not know their line numbers, so this reads the file again up to `offset`.
    pub(crate) fn line_at(&self, offset: u64) -> Option<u64> {
        let count = || -> io::Result<u64> {
            let mut reader = BufReader::with_capacity(1 << 20, self.open(0)?.take(offset));
            let mut line = 1;
            while let Some(bytes) = Some(reader.fill_buf()?).filter(|bytes| !bytes.is_empty()) {
                let length = bytes.len();
                line += memchr::memchr_iter(b'\n', bytes).count() as u64;
                reader.consume(length);
            }
            Ok(line)
        };
        count().ok()
    }

    /// The whole content of a small file.
    pub fn read_all(&self) -> Result<Vec<u8>, Error> {
        self.check_is_text()?;
        Some(self.read(0, MAX_SMALL_FILE + 1)?)
            .filter(|bytes| bytes.len() <= MAX_SMALL_FILE)
            .ok_or_else(|| self.error("is over 64 MiB, the limit for this kind of file"))
    }

    /// The whole content of a small file, as text.
    pub(crate) fn text(&self) -> Result<String, Error> {
        Ok(UTF_8.decode(&self.read_all()?).0.into_owned())
    }

    pub(super) fn read(&self, offset: u64, length: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::with_capacity(length.min(self.size as usize));
        let reader = match self.is_plain() {
            true => self.stored(offset, offset + length as u64),
            false => self.open(offset),
        };
        (reader.and_then(|reader| reader.take(length as u64).read_to_end(&mut bytes)))
            .map_err(|error| self.unreadable(error))?;
        Ok(bytes)
    }

    pub(super) fn unreadable(&self, error: io::Error) -> Error {
        if let Some(placed) = error.get_ref().and_then(|inner| inner.downcast_ref::<Error>()) {
            return placed.clone();
        }
        match (error.kind(), self.compression) {
            (io::ErrorKind::UnexpectedEof, Some(_)) => {
                self.error(format!("the compressed file is cut short at byte {}", self.size))
            }
            (_, Some(_)) if error.raw_os_error().is_none() => {
                self.error(format!("cannot be read: the compressed file is damaged: {error}"))
            }
            _ => self.error(format!("cannot be read: {error}")).with_source(error),
        }
    }

    /// Whether it has columns in place of lines.
    pub(crate) fn is_parquet(&self) -> bool {
        use Conversion::{Parquet, ParquetParts, ParquetSince};
        matches!(self.conversion, Some(Parquet | ParquetSince(_) | ParquetParts(_)))
    }

    pub(super) fn check_is_text(&self) -> Result<(), Error> {
        if self.is_parquet() {
            Err(self.error("is a Parquet table, but must be text"))
        } else {
            Ok(())
        }
    }

    /// The content from `offset` on.
    pub(super) fn open(&self, offset: u64) -> io::Result<Reader> {
        if self.is_plain() {
            return self.stored(offset, self.size);
        }
        let mut content: Reader = match self.conversion {
            Some(Conversion::TextParts(_)) => self.lines_of_parts(),
            Some(Conversion::Utf16) => {
                Box::new(encoding_rs_io::DecodeReaderBytes::new(self.unpacked()?))
            }
            Some(Conversion::CarriageReturns) => Box::new(LineFeeds(self.unpacked()?)),
            _ => self.unpacked()?,
        };
        if self.is_replayed {
            content = Box::new(Dump::new(BufReader::new(content), self.to_string()));
        }
        io::copy(&mut content.by_ref().take(offset), &mut io::sink())?;
        Ok(content)
    }

    pub(super) fn unpacked(&self) -> io::Result<Reader> {
        let stored = self.stored(0, self.size)?;
        Ok(match self.compression {
            None => stored,
            Some(Compression::Gzip) => Box::new(flate2::read::MultiGzDecoder::new(stored)),
            Some(Compression::Zstd) => {
                let mut decoder = zstd::Decoder::new(stored)?;
                decoder.window_log_max(31)?;
                Box::new(decoder)
            }
        })
    }

    /// The bytes as they are stored, from `start` up to `end`.
    fn stored(&self, start: u64, end: u64) -> io::Result<Reader> {
        let end = end.min(self.size).max(start);
        if let Some(path) = self.location.path() {
            let mut file = std::fs::File::open(path)?;
            if file.metadata()?.len() < self.size {
                return Err(io::Error::other("it shrank while it was being read"));
            }
            file.seek(SeekFrom::Start(start))?;
            return Ok(Box::new(file.take(end - start)));
        }
        let (store, name) = self.object().map_err(io::Error::other)?;
        let held = io::Cursor::default();
        Ok(Box::new(Ranges { store, name, next: start, end, request: 1 << 20, held }))
    }

    /// The store that it is in, and its name there.
    pub(super) fn object(&self) -> Result<(Store, String), Error> {
        let (folder, name) = self.location.split().ok_or_else(|| self.error("is a folder"))?;
        if let Some(store) = self.store.get() {
            return Ok((store.clone(), name));
        }
        let opened = Store::at(&folder).map_err(of_input)?;
        Ok((self.store.get_or_init(|| opened).clone(), name))
    }
}

impl fmt::Display for InputFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location.fmt(f)
    }
}

/// Reads an object by ranged requests that grow, so that a look at its head stays cheap.
struct Ranges {
    store: Store,
    name: String,
    next: u64,
    end: u64,
    request: u64,
    held: io::Cursor<bytes::Bytes>,
}

impl Read for Ranges {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.held.fill_buf()?.is_empty() && self.next < self.end {
            self.request = (2 * self.request).min(S3_REQUEST);
            let range = self.next..self.end.min(self.next + self.request);
            self.next = range.end;
            let fetched = self.store.get_range(&self.name, range).map_err(of_input);
            self.held = io::Cursor::new(fetched.map_err(io::Error::other)?);
        }
        self.held.read(buffer)
    }
}

/// Turns carriage returns into line feeds.
struct LineFeeds(Reader);

impl Read for LineFeeds {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        buffer[..length].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        Ok(length)
    }
}
