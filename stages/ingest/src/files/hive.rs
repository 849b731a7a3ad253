//! The names in a table that Spark, DuckDB, Polars or pandas saved as a folder, such as
//! `samples/router=3/part-0.parquet`.

use percent_encoding::percent_decode_str;

const NULLS: [&str; 2] = ["__HIVE_DEFAULT_PARTITION__", "NULL"];

/// A folder that says what a column holds in all rows below it.
pub(crate) struct Partition {
    pub(crate) column: String,
    /// Null is empty.
    pub(crate) value: String,
}

impl Partition {
    pub(crate) fn of(folder: &str) -> Option<Self> {
        let (column, value) = folder.split_once('=').filter(|(column, _)| !column.is_empty())?;
        let value = if NULLS.contains(&value) { "" } else { value };
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Some(Self { column: decoded(column), value: decoded(value) })
    }
}

/// The partitions among the folders in a file's name.
pub(crate) fn partitions(name: &str) -> impl Iterator<Item = Partition> {
    let folders = name.rsplit_once('/').map_or("", |(folders, _)| folders);
    folders.split('/').filter_map(Partition::of)
}

/// The folder of the table that a file is part of: that above the partitions, or else its own.
pub(crate) fn root(name: &str) -> String {
    let mut folders = Vec::from_iter(name.split('/'));
    folders.pop();
    folders.truncate(folders.iter().take_while(|name| Partition::of(name).is_none()).count());
    folders.join("/")
}

/// Whether a writer of tables made the name up: `part-0.parquet`, `data_0.csv`, `00000000.parquet`
/// or `9f3c…-0.parquet`.
pub(crate) fn is_part(base: &str) -> bool {
    let numbered = |start: &&str| {
        base.strip_prefix(start).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let stem = base.split('.').next().unwrap_or_default();
    let is_id = stem.chars().all(|c| c.is_ascii_hexdigit() || "-_".contains(c))
        && stem.contains(|c: char| c.is_ascii_digit())
        && (stem.len() >= 6 || base.ends_with(".parquet"));
    ["part-", "part.", "part_", "data_"].iter().any(numbered) || is_id
}

/// Whether it holds no rows, or none that were committed. `_metadata` even looks like a table.
pub(super) fn is_bookkeeping(base: &str) -> bool {
    ["_SUCCESS", "_metadata", "_common_metadata", "_temporary", "_spark_metadata"].contains(&base)
        || ["_started_", "_committed_"].iter().any(|start| base.starts_with(start))
        || base.ends_with("_$folder$")
}
