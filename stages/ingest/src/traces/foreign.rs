//! Formats of traces that are not read, and the way in from each.

use crate::InputFile;

const TABLE: &str = "a table with the columns ResourceId, Start, End and Value";

/// What to say of a file in one of those formats.
pub(super) fn refusal(file: &InputFile, head: &[u8]) -> Option<String> {
    let has = |word: &str| memchr::memmem::find(head, word.as_bytes()).is_some();
    let start = crate::fields::without_bom(head).trim_ascii_start();
    let is_json = start.starts_with(b"{") || start.starts_with(b"[");
    let (format, way) = if is_json && (has("\"traceEvents\"") || has("\"ph\"")) {
        ("Chrome's JSON", "write each complete event's pid and tid, ts, ts + dur and name")
    } else if start.starts_with(b"#Paraver") || file.extension() == "prv" {
        (
            "Paraver's format",
            "write the task and thread, begin, end and state of each line that starts with `1:`",
        )
    } else if ["otf2", "evt"].contains(&file.extension().as_str())
        || !is_json && head.contains(&0) && has("OTF2")
    {
        (
            "OTF2",
            "write the location, ENTER and LEAVE times and region of each call that otf2-print lists",
        )
    } else {
        return None;
    };
    Some(format!(
        "is a trace in {format}, which is not read; {way} into {TABLE}. docs/aggregation.md has a command for that"
    ))
}
