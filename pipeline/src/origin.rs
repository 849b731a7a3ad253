//! Which input the pictures and tables in a folder are of.

use serde::{Deserialize, Serialize};
use smart_dataset::{FORMAT_VERSION, Location, Store};

use crate::error::Error;

/// `<command>.input.json`.
#[derive(Serialize, Deserialize)]
struct Origin {
    format_version: u32,
    input: String,
}

/// One spelling of an input, from whichever folder it is named.
pub(crate) fn spelling(input: &str) -> String {
    let path = Location::parse(input).ok().and_then(|given| given.path()?.canonicalize().ok());
    path.map_or_else(|| input.to_owned(), |path| path.display().to_string())
}

/// Notes that the results of `command` in `out` are now of `input`, with a warning if they were of
/// another. `result` is a file that they always have.
pub(crate) fn note(out: &Store, command: &str, result: &str, input: String) -> Result<(), Error> {
    let file = format!("{command}.input.json");
    if out.has(result)? {
        match out.get_versioned::<Origin>(&file, FORMAT_VERSION) {
            Ok(old) if old.input == input => {}
            Ok(old) => log::warn!("{out} held the results of {}; replacing them", old.input),
            Err(_) => log::warn!("{out} held the results of an unknown input; replacing them"),
        }
    }
    Ok(out.put_json(&file, &Origin { format_version: FORMAT_VERSION, input })?)
}
