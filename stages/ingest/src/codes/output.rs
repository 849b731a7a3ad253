//! The simulator's standard output, which says when each rank ended, whether it wrote marks or not.

use std::collections::BTreeMap;

use smart_core::{Error, JobId, Nanos};

use crate::fields::{Fields, MAX_LINE, lines};
use crate::files::{Framing, InputFile};

/// A line goes on with `RANK Rank SLOT App JOB finished at TIME`.
const START: &[u8] = b"Network node ";

/// For each of the files that has the end of all of a job's `ranks`, when the last of them ended.
pub fn ends_in_output(files: &[InputFile], job: JobId, ranks: usize) -> Result<Vec<Nanos>, Error> {
    let mut all = Vec::new();
    for file in files {
        match ends_by_rank(file, job) {
            Ok(ends) if ends.len() >= ranks => all.extend(ends.into_values().reduce(f64::max)),
            Err(error) if !error.is_bad_input() => return Err(error),
            _ => {}
        }
    }
    Ok(all)
}

fn ends_by_rank(file: &InputFile, job: JobId) -> Result<BTreeMap<u32, Nanos>, Error> {
    let mut ends = BTreeMap::new();
    let file = file.clone().recognised()?;
    let head = file.head(MAX_LINE)?;
    let is_data = file.is_table() || file.base_name().starts_with("router-bw-tracker");
    if is_data || head.bytes().contains(&0) {
        return Ok(ends);
    }
    for chunk in file.chunks(Framing::Lines, 0)? {
        let chunk = chunk?;
        for start in memchr::memmem::find_iter(chunk.bytes(), START) {
            let line = lines(&chunk.bytes()[start + START.len()..], 0).next();
            let found = line.filter(|line| line.ended).and_then(|line| end_of_rank(line.text));
            if let Some((rank, _, end_ns)) = found.filter(|found| found.1 == job) {
                ends.insert(rank, end_ns);
            }
        }
    }
    Ok(ends)
}

fn end_of_rank(text: &[u8]) -> Option<(u32, JobId, Nanos)> {
    let mut fields = Fields::new(text, b' ');
    let rank = fields.id("", u32::MAX).ok()?;
    fields.nth(2).filter(|word| word == b"App")?;
    let job = JobId(fields.id("", u32::MAX).ok()?);
    fields.next().filter(|word| word == b"finished")?;
    fields.next();
    Some((rank, job, fields.number().ok()?))
}
