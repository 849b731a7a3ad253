//! `iterations`: when each rank finished each iteration.

use arrow_array::types::Float64Type;
use smart_core::{Error, JobId, Rank, RankIteration, StoredIterations, TerminalId};

use super::columns;
use super::pages::{self, Values};
use crate::{JobEntry, Store};

/// The content of one file, which is to be stored at `path`.
pub fn encode(
    store: &Store,
    path: &str,
    run: &str,
    job: JobId,
    rows: &[RankIteration],
) -> Result<Vec<u8>, Error> {
    let ids = |of: fn(&RankIteration) -> u32| Vec::from_iter(rows.iter().map(of));
    let (rank, node) = (ids(|row| row.rank.0), ids(|row| row.node));
    let (terminal, iteration) = (ids(|row| row.terminal.0), ids(|row| row.iteration));
    let columns = [
        ("run", Values::Text(run)),
        ("job", Values::Id(job.0)),
        ("rank", Values::Ids(&rank)),
        ("node", Values::Ids(&node)),
        ("terminal", Values::Ids(&terminal)),
        ("iteration", Values::Ids(&iteration)),
        ("end_ns", Values::Times(rows.iter().map(|row| row.end_ns).collect())),
        ("duration_ns", Values::Times(rows.iter().map(|row| row.duration_ns).collect())),
    ];
    pages::encode(store, path, rows.len(), &columns)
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
