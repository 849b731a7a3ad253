//! JSON objects in a store, and their format versions.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Store};

impl Store {
    /// Writes a value as indented JSON.
    pub fn put_json(&self, name: &str, value: &impl Serialize) -> Result<(), Error> {
        self.put(name, self.json(name, value)?)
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
        self.versioned(name, &self.get(name)?, supported)
    }

    /// As [`Self::get_versioned`], for JSON that was taken from the object `name`.
    pub fn versioned<T: DeserializeOwned>(
        &self,
        name: &str,
        bytes: &[u8],
        supported: u32,
    ) -> Result<T, Error> {
        #[derive(serde::Deserialize)]
        struct Header {
            #[serde(default)]
            format_version: u32,
        }
        let Header { format_version } =
            serde_json::from_slice(bytes).map_err(|e| self.damaged(name, e))?;
        if format_version > supported {
            let cause = format!(
                "format version {format_version} is newer than this program's ({supported}); \
                 upgrade smart"
            );
            return Err(self.damaged(name, cause));
        }
        serde_json::from_slice(bytes).map_err(|e| self.damaged(name, e))
    }
}
