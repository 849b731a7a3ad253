//! What reading every stored file found.

use serde::Serialize;
use smart_core::Error;

/// The result of verifying a dataset, a model or other results.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Verified {
    /// The files that have the checksum that was stored.
    pub checked: usize,
    /// The files that can be read, but have no checksum.
    pub unchecked: usize,
    /// The others.
    pub damaged: Vec<Damage>,
}

/// A file that is missing, cut or altered.
#[derive(Clone, Debug, Serialize)]
pub struct Damage {
    /// Where it is.
    pub file: String,
    /// What is wrong with it, and how to repair that.
    pub cause: String,
    /// The run that it is of, in a dataset.
    pub run: Option<String>,
}

impl Verified {
    /// Notes one file's reading: whether it had a checksum, or the error. A failure of the machine
    /// says nothing of the file, and is returned.
    pub fn add(&mut self, reading: Result<bool, Error>) -> Result<(), Error> {
        match reading {
            Ok(true) => self.checked += 1,
            Ok(false) => self.unchecked += 1,
            Err(error) if error.is_bad_input() => {
                let (file, cause) = (error.place.unwrap_or_default(), error.cause);
                if self.damaged.iter().all(|known| known.file != file) {
                    self.damaged.push(Damage { file, cause, run: None });
                }
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Adds what was found elsewhere.
    pub fn merge(&mut self, other: Self) {
        self.checked += other.checked;
        self.unchecked += other.unchecked;
        self.damaged.extend(other.damaged);
    }
}
