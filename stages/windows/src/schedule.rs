//! Which worker starts with which runs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Up to this size, sharding a run costs more than it saves.
const SMALL_BYTES: u64 = 8 << 20;
/// A larger run would keep the other workers from their commit for too long.
const LARGE_BYTES: u64 = 2 << 30;

/// The runs, by their position in the request.
#[derive(Debug, PartialEq)]
pub(crate) struct Schedule {
    /// By worker, those that it builds alone.
    pub(crate) unsharded: Vec<Vec<usize>>,
    /// The runs that all workers build together.
    pub(crate) sharded: Vec<usize>,
}

impl Schedule {
    /// `sizes` has none for a run that needs no work.
    pub(crate) fn of(sizes: &[Option<u64>], workers: usize) -> Self {
        let mut due: Vec<(usize, u64)> =
            sizes.iter().enumerate().filter_map(|(run, size)| Some((run, (*size)?))).collect();
        let total: u64 = due.iter().map(|(_, size)| size).sum();
        // Over half of a worker's share, one run could leave the others idle.
        let most = (total / (2 * workers as u64)).clamp(SMALL_BYTES, LARGE_BYTES);
        let is_alone = due.len() == 1;
        let sharded = due.extract_if(.., |(_, size)| is_alone || *size > most);
        let sharded = sharded.map(|(run, _)| run).collect();

        // The largest first, each to the worker with the least so far.
        due.sort_by_key(|&(_, size)| Reverse(size));
        let mut loads: BinaryHeap<_> = (0..workers).map(|worker| Reverse((0, worker))).collect();
        let mut unsharded = vec![Vec::new(); workers];
        for (run, size) in due {
            let Reverse((load, worker)) = &mut *loads.peek_mut().expect("there are workers");
            unsharded[*worker].push(run);
            *load += size.max(1);
        }
        Self { unsharded, sharded }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_runs_are_sharded_and_the_others_balanced() {
        let sizes = [5, 900, 0, 40, 20, 15].map(|mb| (mb > 0).then_some(mb << 20));
        let unsharded = vec![vec![3], vec![4, 5, 0]];
        assert_eq!(Schedule::of(&sizes, 2), Schedule { unsharded, sharded: vec![1] });
        assert_eq!(Schedule::of(&[None, Some(1)], 2).sharded, [1]);
    }
}
