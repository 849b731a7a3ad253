//! `iterations`: when each rank finished each iteration.

use arrow_array::types::Float64Type;
use smart_core::{Error, JobId, Rank, RankIteration, StoredIterations, TerminalId};

use super::columns::{self, Columns};
use crate::{JobEntry, Store};

/// Writes one file of the table.
pub fn write(
    store: &Store,
    path: &str,
    run: &str,
    job: JobId,
    rows: &[RankIteration],
) -> Result<(), Error> {
    store.put(path, encode(store, path, run, job, rows)?)
}

/// The content of such a file, which is to be stored at `path`.
pub fn encode(
    store: &Store,
    path: &str,
    run: &str,
    job: JobId,
    rows: &[RankIteration],
) -> Result<Vec<u8>, Error> {
    Columns::of_run(run, rows.len())
        .ids("job", rows.iter().map(|_| job.0))
        .ids("rank", rows.iter().map(|row| row.rank.0))
        .ids("node", rows.iter().map(|row| row.node))
        .ids("terminal", rows.iter().map(|row| row.terminal.0))
        .ids("iteration", rows.iter().map(|row| row.iteration))
        .times("end_ns", rows.iter().map(|row| row.end_ns))
        .times("duration_ns", rows.iter().map(|row| row.duration_ns))
        .bytes([], store, path)
}

/// Reads a job's files.
pub fn read(store: &Store, job: &JobEntry) -> Result<StoredIterations, Error> {
    let mut all = Vec::new();
    columns::read(store, &job.files, |rows| {
        let (rank, node) = (rows.ids("rank")?, rows.ids("node")?);
        let (terminal, iteration) = (rows.ids("terminal")?, rows.ids("iteration")?);
        let end = rows.numbers::<Float64Type>("end_ns")?;
        let duration = rows.numbers::<Float64Type>("duration_ns")?;
        all.extend((0..rows.len()).map(|i| RankIteration {
            rank: Rank(rank[i]),
            node: node[i],
            terminal: TerminalId(terminal[i]),
            iteration: iteration[i],
            end_ns: end.value(i),
            duration_ns: duration.value(i),
        }));
        Ok(())
    })?;
    let cause =
        format!("job {} has {} rows, not one for each rank and iteration", job.job, all.len());
    StoredIterations::new(all, job.ranks, job.iterations)
        .ok_or_else(|| store.damaged("manifest.json", cause))
}
