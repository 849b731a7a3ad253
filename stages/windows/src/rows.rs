//! The statistics of a part's ports: as the words in which they travel and wait, and as columns.

use smart_core::{Link, RouterId, STATS};
use smart_dataset::tables::Features;
use smart_ingest::Topology;
use wide::f32x4;

/// Rows are turned into columns so many at a time, which the cache holds.
const BLOCK_ROWS: usize = 64;
/// So many values are copied at once.
const WIDE: usize = 16;

/// One router in one window.
pub(crate) struct Summary<'a> {
    /// The window's position in its part.
    pub(crate) window: usize,
    pub(crate) links: &'a [Link],
    /// By port, its samples in the window.
    pub(crate) counts: &'a [u32],
    /// `[stat][port][counter]`.
    pub(crate) stats: &'a [f32],
}

impl Summary<'_> {
    pub(crate) fn append_to(&self, words: &mut Vec<u32>) {
        words.extend([self.window as u32, self.links[0].router.0]);
        words.extend_from_slice(self.counts);
        let stats: &[u32] = bytemuck::cast_slice(self.stats);
        let of_stat = stats.len() / STATS.len();
        let counters = of_stat / self.links.len();
        for port in 0..self.links.len() {
            for stat in 0..STATS.len() {
                let from = &stats[stat * of_stat + port * counters..];
                let end = words.len() + counters;
                // A copy of a fixed length is far quicker than a call for a few values.
                match from.first_chunk::<WIDE>().filter(|_| counters <= WIDE) {
                    Some(more_than_enough) => words.extend_from_slice(more_than_enough),
                    None => words.extend_from_slice(&from[..counters]),
                }
                words.truncate(end);
            }
        }
    }
}

/// A [`Summary`] as it arrives.
pub(crate) struct Rows<'a> {
    pub(crate) window: usize,
    pub(crate) links: &'a [Link],
    pub(crate) counts: &'a [u32],
    /// `[port][stat][counter]`.
    pub(crate) values: &'a [f32],
}

impl<'a> Rows<'a> {
    /// Takes the first from `words`.
    pub(crate) fn split_off(
        words: &mut &'a [u32],
        topology: &'a Topology,
        features: usize,
    ) -> Option<Self> {
        let head = words.split_off(..2)?;
        let links = topology.ports(RouterId(head[1]));
        let counts = words.split_off(..links.len())?;
        let values = bytemuck::cast_slice(words.split_off(..links.len() * features)?);
        Some(Self { window: head[0] as usize, links, counts, values })
    }
}

/// The columns, by counter and statistic, of rows that are `[stat][counter]`.
pub(crate) fn columns(rows: &[&[f32]], counters: usize) -> Features {
    let features = counters * STATS.len();
    let mut columns = Vec::from_iter((0..features).map(|_| Vec::with_capacity(rows.len())));
    let mut turned = [[0.0; BLOCK_ROWS]; 4];
    for block in rows.chunks(BLOCK_ROWS) {
        let (fours, rest) = block.as_chunks::<4>();
        for first in (0..features).step_by(4) {
            // The last four features may overlap those before.
            let from = first.min(features - 4);
            for (at, four) in fours.iter().enumerate() {
                let load = |row: usize| f32x4::from(&four[row][from..from + 4]);
                let square = f32x4::transpose([load(0), load(1), load(2), load(3)]);
                for (column, values) in turned.iter_mut().zip(&square) {
                    column[4 * at..][..4].copy_from_slice(values.as_array_ref());
                }
            }
            for feature in first..from + 4 {
                let column = &mut columns[feature % counters * STATS.len() + feature / counters];
                column.extend_from_slice(&turned[feature - from][..4 * fours.len()]);
                column.extend(rest.iter().map(|row| row[feature]));
            }
        }
    }
    Features(columns)
}
