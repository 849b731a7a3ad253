//! Tables whose log says which of their files count: those of Delta, Iceberg and Hudi.
//!
//! Rows that were deleted or overwritten stay on disk, so the files alone give a wrong table. The
//! logs are not read, and such a table is refused.

use std::collections::BTreeSet;

use smart_core::Error;
use smart_dataset::{Location, Store};

use super::file::InputFile;
use super::hive::Partition;

/// The folder of each format's log, and the format.
const LOGS: [(&str, &str); 3] =
    [("_delta_log", "Delta"), (".hoodie", "Hudi"), (ICEBERG_LOG, "Iceberg")];
const ICEBERG_LOG: &str = "metadata";

/// One such table in a listing.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct LoggedTable {
    /// How the names of its files start.
    prefix: String,
    format: &'static str,
}

impl LoggedTable {
    /// The table whose log is or holds what has this name.
    pub(super) fn shown_by(name: &str) -> Option<Self> {
        let mut prefix = String::new();
        for part in name.split('/') {
            // Many a folder is called `metadata`.
            let is_log = part != ICEBERG_LOG || name.contains(".metadata.json");
            if let Some(&(_, format)) = LOGS.iter().find(|(log, _)| *log == part && is_log) {
                return Some(Self { prefix, format });
            }
            prefix = format!("{prefix}{part}/");
        }
        None
    }
}

/// Refuses a file of `folder` that belongs to one of the `tables` there, or to one around it.
pub(super) fn check(
    folder: &Location,
    tables: &BTreeSet<LoggedTable>,
    file: &InputFile,
) -> Result<(), Error> {
    if file.extension() != "parquet" && !file.is_parquet() {
        return Ok(());
    }
    let within = tables.iter().find(|table| file.name.starts_with(&table.prefix));
    let within =
        within.map(|table| (folder.join(table.prefix.trim_end_matches('/')), table.format));
    let Some((table, format)) = within.or_else(|| table_around(folder, file)) else {
        return Ok(());
    };
    let cause = format!(
        "this is a table of {format}, whose log says which of its files count, and that is not \
         read; save its current rows as plain Parquet"
    );
    Err(Error::bad_input(cause).at(table))
}

/// The table that a file is in, where the listing of `folder` cannot show it: the folder may be a
/// partition, and the file may lie elsewhere or be a link.
fn table_around(folder: &Location, file: &InputFile) -> Option<(Location, &'static str)> {
    if let Some(path) = file.location.path() {
        let real = path.canonicalize().ok()?;
        return table_at(Location::Path(if real.is_dir() {
            real
        } else {
            real.parent()?.to_owned()
        }));
    }
    // On S3 each look costs a request, so there is none where the listing has shown all.
    if file.name.contains("://") {
        return table_at(file.location.split()?.0);
    }
    table_at(above_part(folder)?)
}

/// The table in a folder, or the one of which that is a part.
fn table_at(folder: Location) -> Option<(Location, &'static str)> {
    for (log, _) in LOGS {
        // The user need not be allowed to list what lies above a run.
        let files = Store::at(&folder).and_then(|store| store.list(log)).unwrap_or_default();
        if let Some(table) = files.iter().find_map(|file| LoggedTable::shown_by(&file.name)) {
            return Some((folder, table.format));
        }
    }
    table_at(above_part(&folder)?)
}

/// The folder above a partition, or above Iceberg's `data`.
fn above_part(folder: &Location) -> Option<Location> {
    let (above, name) = folder.split()?;
    (name == "data" || Partition::of(&name).is_some()).then_some(above)
}
