//! XXH3 checksums, and the three places that hold one: a part's name, a record of a commit, and
//! the start of a file that stands alone.

use serde::{Deserialize, Serialize};
use smart_core::Error;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

const DIGITS: usize = 16;
/// The first field of a sealed file's JSON, and how its value starts.
const SEAL_KEY: &str = "checksum";
const SEAL_MARK: &str = "xxh3-";
/// Both lie within so many bytes of the start of a JSON file, and of a safetensors file. No user's
/// text comes so early.
const JSON_REACH: usize = 32;
const HEADER_REACH: usize = 80;

const ALTERED: &str = "cut or damaged: its checksum is not the one that was stored";

/// What a file held when it was written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Checksum {
    pub(crate) bytes: u64,
    xxh3: String,
}

impl Checksum {
    pub(crate) fn new(bytes: u64, xxh3: u64) -> Self {
        Self { bytes, xxh3: format!("{xxh3:016x}") }
    }

    pub(crate) fn of(content: &[u8]) -> Self {
        Self::new(content.len() as u64, xxh3_64(content))
    }

    /// Enough of it to tell the backups of one file apart.
    pub(crate) fn short(&self) -> &str {
        &self.xxh3[..DIGITS / 2]
    }

    /// An error is the cause.
    pub(crate) fn check(&self, content: &[u8]) -> Result<(), Error> {
        self.check_size(content.len() as u64)?;
        if *self == Self::of(content) { Ok(()) } else { Err(Error::damaged(ALTERED)) }
    }

    pub(crate) fn check_size(&self, bytes: u64) -> Result<(), Error> {
        if bytes == self.bytes {
            return Ok(());
        }
        Err(Error::damaged(format!(
            "cut or damaged: it has {bytes} bytes, and {} were stored",
            self.bytes
        )))
    }

    /// `a.parquet` as `a.<bytes>-<xxh3>.parquet`. Whatever names a part then vouches for it.
    pub(crate) fn in_name(&self, name: &str) -> String {
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        format!("{stem}.{}-{}.{extension}", self.bytes, self.xxh3)
    }

    /// None for a part whose name has none.
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let (bytes, xxh3) = name.rsplit('.').nth(1)?.split_once('-')?;
        let bytes = bytes.parse().ok().filter(|_| xxh3.len() == DIGITS)?;
        Some(Self { bytes, xxh3: xxh3.to_owned() })
    }
}

/// A value that is written with a blank checksum before its fields, for [`seal`] to fill in.
#[derive(Serialize)]
pub struct Sealed<'a, T> {
    checksum: String,
    #[serde(flatten)]
    value: &'a T,
}

impl<'a, T> Sealed<'a, T> {
    /// `value` must be written as an object.
    pub fn new(value: &'a T) -> Self {
        Self { checksum: format!("{SEAL_MARK}{}", "0".repeat(DIGITS)), value }
    }
}

/// Fills in the checksum of a file that has the JSON of a [`Sealed`] at its start or in its header.
pub fn seal(mut content: Vec<u8>) -> Vec<u8> {
    let start = digits_start(&content).expect("the file starts with a blank checksum");
    let digits = hash_around(&content, start);
    content[start..start + DIGITS].copy_from_slice(digits.as_bytes());
    content
}

/// Whether a file has a checksum of its own. Either of two words shows it, so that no single fault
/// can make it pass for a file without one.
pub(crate) fn is_sealed(content: &[u8]) -> bool {
    [SEAL_KEY, SEAL_MARK].iter().any(|word| find(content, word).is_some())
}

/// Checks a file that has a checksum of its own. An error is the cause.
pub(crate) fn check_seal(content: &[u8]) -> Result<(), Error> {
    let holds = |start: usize| content[start..].starts_with(hash_around(content, start).as_bytes());
    if !is_sealed(content) || digits_start(content).is_some_and(holds) {
        return Ok(());
    }
    Err(Error::damaged(ALTERED))
}

fn digits_start(content: &[u8]) -> Option<usize> {
    Some(find(content, SEAL_MARK)? + SEAL_MARK.len()).filter(|at| at + DIGITS <= content.len())
}

fn find(content: &[u8], word: &str) -> Option<usize> {
    let reach = if content.starts_with(b"{") { JSON_REACH } else { HEADER_REACH };
    let head = &content[..content.len().min(reach)];
    head.windows(word.len()).position(|window| window == word.as_bytes())
}

/// The checksum of every byte but the digits at `start`.
fn hash_around(content: &[u8], start: usize) -> String {
    let mut hash = Xxh3::new();
    hash.update(&content[..start]);
    hash.update(&content[start + DIGITS..]);
    format!("{:016x}", hash.digest())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flipped_bit_of_a_sealed_file_is_noticed() {
        let value = serde_json::json!({ "format_version": 1, "model": "00002" });
        let intact = seal(serde_json::to_vec_pretty(&Sealed::new(&value)).unwrap());
        check_seal(&intact).unwrap();
        for bit in 0..8 * intact.len() {
            let mut flipped = intact.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(check_seal(&flipped).is_err(), "bit {bit}");
        }
    }

    #[test]
    fn a_name_gives_its_checksum_back() {
        let checksum = Checksum::of(b"rows");
        let plain = "parts/1-ba6631f4/links/7-0123456789abcdef.parquet";
        assert_eq!(Checksum::from_name(&checksum.in_name(plain)), Some(checksum));
        assert_eq!(Checksum::from_name(plain), None);
    }
}
