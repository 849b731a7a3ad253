//! Whether a file is what its name and its magic bytes claim.
//!
//! A file is known by its content, so damage at its start can make it look like none of ours.

use std::io::{self, Read};

use smart_core::Error;

use super::file::InputFile;

/// A checksum comes at a stream's end. One that is no table by its name is followed only this far.
const CHECKED_BYTES: u64 = 64 << 20;
/// Formats that are not read, each with its magic bytes.
const FOREIGN: [(&str, &[u8]); 6] = [
    ("xz", b"\xfd7zXZ\0"),
    ("bzip2", b"BZh"),
    ("LZ4", b"\x04\x22\x4d\x18"),
    ("Snappy", b"\xff\x06\0\0sNaPpY"),
    ("zip", b"PK\x03\x04"),
    ("Parquet's encryption", b"PARE"),
];

impl InputFile {
    /// For a recognised file whose content is nothing known: an error if it claims a format that it
    /// does not have, or is a table in one that is not read.
    pub(crate) fn check_claims(&self) -> Result<(), Error> {
        self.check_format()?;
        let is_named_text = ["csv", "tsv"].contains(&self.extension().as_str());
        if is_named_text && self.head(512)?.bytes().contains(&0) {
            return Err(self.error("cannot be read: it is damaged, and does not start as text"));
        }
        if self.is_compressed() && !self.is_parquet() {
            let length = if self.is_table() { u64::MAX } else { CHECKED_BYTES };
            let read =
                self.open(0).and_then(|all| io::copy(&mut all.take(length), &mut io::sink()));
            read.map_err(|error| self.unreadable(error))?;
        }
        Ok(())
    }

    /// The part of [`Self::check_claims`] that needs only the file's two ends.
    pub(crate) fn check_format(&self) -> Result<(), Error> {
        if self.is_parquet() {
            return Ok(());
        }
        let head = self.read(0, 512)?;
        let lower = self.base_name().to_lowercase();
        let has_table_name =
            lower.split('.').skip(1).any(|end| ["csv", "tsv", "parquet", "bin"].contains(&end));
        if let Some((format, _)) = FOREIGN.iter().find(|(_, magic)| head.starts_with(magic)) {
            let cause = format!("is packed with {format}, which is not read; use gzip or zstd");
            return if has_table_name { Err(self.error(cause)) } else { Ok(()) };
        }

        let is_text = !head.is_empty() && !head.contains(&0) && is_utf8(&head);
        let ends_as_parquet = || -> Result<bool, Error> {
            Ok(self.is_plain() && self.size > 8 && self.read(self.size - 4, 4)? == b"PAR1")
        };
        let format = match self.extension().as_str() {
            "parquet" | "parq" | "pq" => "Parquet",
            // A browser may unpack a download and keep its name, so text is no damage.
            _ if self.plain_name() != self.name && !self.is_compressed() && !is_text => {
                if self.name.ends_with(".gz") { "gzip" } else { "zstd" }
            }
            _ if !is_text && ends_as_parquet()? => "Parquet",
            _ => return Ok(()),
        };
        Err(self.error(match head.is_empty() {
            true => format!("cannot be read: the {format} file is empty"),
            false => {
                format!("cannot be read: it is damaged, and does not start as a {format} file")
            }
        }))
    }
}

/// A character may be cut at the end.
fn is_utf8(head: &[u8]) -> bool {
    std::str::from_utf8(head).err().is_none_or(|error| error.error_len().is_none())
}
