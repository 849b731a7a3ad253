//! JSON objects in a store, and their format versions.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use smart_core::{Error, ErrorKind};

use crate::checksum::{Sealed, check_seal, is_sealed, seal};
use crate::store::Store;

impl Store {
    /// Writes a value as indented JSON with its checksum in it, for a file that is of no commit.
    pub fn put_sealed(&self, name: &str, value: &impl Serialize) -> Result<(), Error> {
        self.back_up_unless_sealed(name)?;
        self.put(name, self.sealed_json(name, value)?)
    }

    /// The content that [`Self::put_sealed`] writes.
    pub fn sealed_json(&self, name: &str, value: &impl Serialize) -> Result<Vec<u8>, Error> {
        Ok(seal(self.json(name, &Sealed::new(value))?))
    }

    /// Checks the content of a file that may have a checksum of its own, and says whether it has.
    pub fn check_seal(&self, name: &str, content: &[u8]) -> Result<bool, Error> {
        check_seal(content).map_err(|cause| self.damaged(name, cause))?;
        Ok(is_sealed(content))
    }

    /// A value as the indented JSON of an object.
    pub fn json(&self, name: &str, value: &impl Serialize) -> Result<Vec<u8>, Error> {
        let mut text = serde_json::to_vec_pretty(value).map_err(|e| self.damaged(name, e))?;
        text.push(b'\n');
        Ok(text)
    }

    /// Reads a JSON object whose `format_version` must not be newer than `supported`.
    pub fn get_versioned<T: DeserializeOwned>(
        &self,
        name: &str,
        supported: u32,
    ) -> Result<T, Error> {
        match self.get(name) {
            Ok(bytes) => self.versioned(name, &bytes, supported),
            Err(error) if error.kind == ErrorKind::Damaged => {
                let bytes = self.unchecked().get(name).unwrap_or_default();
                Err(perhaps_newer(error, &bytes, supported))
            }
            Err(error) => Err(error),
        }
    }

    /// Whether a later release seems to have written a JSON object.
    pub fn is_newer(&self, name: &str, supported: u32) -> bool {
        self.get(name).is_ok_and(|bytes| is_newer(&bytes, supported))
    }

    /// As [`Self::get_versioned`], for JSON that was taken from the object `name`.
    pub fn versioned<T: DeserializeOwned>(
        &self,
        name: &str,
        bytes: &[u8],
        supported: u32,
    ) -> Result<T, Error> {
        self.check_seal(name, bytes).map_err(|error| perhaps_newer(error, bytes, supported))?;
        self.parse_versioned(name, bytes, supported)
    }

    /// Parses versioned JSON from within a file, whose checksum is that of the whole file.
    pub fn parse_versioned<T: DeserializeOwned>(
        &self,
        name: &str,
        bytes: &[u8],
        supported: u32,
    ) -> Result<T, Error> {
        if let Some(cause) = newer_format(bytes, supported) {
            return Err(Error::damaged(cause).at(self.url_of(name)));
        }
        serde_json::from_slice(bytes).map_err(|e| self.damaged(name, e))
    }
}

pub(crate) fn is_newer(bytes: &[u8], supported: u32) -> bool {
    check_seal(bytes).is_ok() && newer_format(bytes, supported).is_some()
}

/// Why this program cannot read some JSON, if a later release wrote it.
fn newer_format(bytes: &[u8], supported: u32) -> Option<String> {
    #[derive(Deserialize)]
    struct Header {
        format_version: u32,
    }
    let Header { format_version } = serde_json::from_slice(bytes).ok()?;
    (format_version > supported).then(|| {
        format!(
            "format version {format_version} is newer than this program's ({supported}); upgrade smart"
        )
    })
}

/// A checksum that differs may be a later release's doing, and a newer version a flipped bit.
fn perhaps_newer(mut error: Error, bytes: &[u8], supported: u32) -> Error {
    if let Some(newer) = newer_format(bytes, supported) {
        error.cause = format!("{newer}. If no later release wrote it, it is {}", error.cause);
    }
    error
}
