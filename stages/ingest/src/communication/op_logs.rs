//! The sends in the `mpi-op-logs` that CODES writes with `--enable_mpi_debug=1`.
//!
//! ```text
//! (0.000200) APP 1 MPI ISEND SOURCE 8 DEST 9 TAG 1235 BYTES 48
//! (0.000200) APP ID 1 MPI SEND SOURCE 8 DEST 9 TAG 1235 BYTES 48
//! ```

use std::collections::BTreeMap;

use smart_core::{Error, JobId};

use super::tally::{Amount, Tally, rank, volume};
use crate::InputFile;
use crate::fields::{Fields, lines};
use crate::marks::MAX_JOBS;
use crate::table::Cell;

pub(super) fn recognises(head: &[u8]) -> bool {
    lines(head, 0).take(3).any(|line| {
        let words = Vec::from_iter(Fields::new(line.text, b' ').take(6));
        line.text.starts_with(b"(") && after(&words, "APP").is_ok() && after(&words, "MPI").is_ok()
    })
}

/// Reads the sends of a job. Without one, the log must have only one.
pub(super) fn read(file: &InputFile, job: Option<JobId>, tally: &mut Tally) -> Result<(), Error> {
    let mut wanted = job;
    let mut pairs = BTreeMap::<(u32, u32), Amount>::new();
    file.each_line(|line| {
        let words = Vec::from_iter(Fields::new(line.text, b' '));
        let is_send = |it: Cell<'_>| {
            [&b"SEND"[..], b"ISEND"].iter().any(|send| it.text().eq_ignore_ascii_case(send))
        };
        // Each entry begins with a line end, so the last has none, and may be cut within a number.
        if !line.ended || !after(&words, "MPI").is_ok_and(is_send) {
            return Ok(());
        }
        let own =
            JobId(after(&words, "ID").or_else(|_| after(&words, "APP"))?.id("APP", MAX_JOBS)?);
        if own == *wanted.get_or_insert(own) {
            let from = rank(after(&words, "SOURCE")?, "SOURCE")?;
            let to = rank(after(&words, "DEST")?, "DEST")?;
            let bytes = volume(after(&words, "BYTES")?, "BYTES")?;
            pairs.entry((from, to)).or_default().add(Amount { bytes, messages: 1.0 });
        } else if job.is_none() {
            return Err(Error::bad_input("a second job sends here; keep the lines of one APP"));
        }
        Ok(())
    })?;
    if pairs.is_empty() {
        let whose = job.map(|job| format!(" of job {job}")).unwrap_or_default();
        return Err(file.error(format!("it has no sends{whose}")));
    }
    for ((from, to), amount) in pairs {
        tally.ranks = tally.ranks.max(from.max(to) + 1);
        tally.counted_pair(from, to, amount).map_err(|cause| file.error(cause))?;
    }
    Ok(())
}

/// The word that follows a key.
fn after<'a>(words: &[&'a [u8]], key: &str) -> Result<Cell<'a>, Error> {
    let pair = words.windows(2).find(|pair| pair[0].eq_ignore_ascii_case(key.as_bytes()));
    pair.map(|pair| Cell::Text(pair[1]))
        .ok_or_else(|| Error::bad_input(format!("{key} is missing")))
}
