//! The optimal partition of one tree for one trade-off.
//!
//! The best tiling of a node over some slices is a first segment, kept whole or cut in space, and
//! the best tiling of the rest. Only a segment that beats every temporal cut of itself can be that
//! first one, so only those are stored. The max-plus products go column by column of last slices:
//! a column stays in the cache, and a row of it in the registers.

use pulp::{Simd, WithSimd};

use crate::tables::{LANES, Lanes, Table};

/// A block scores `gain · its gain − loss · its loss − block`.
#[derive(Clone, Copy)]
pub(crate) struct Prices {
    pub(crate) gain: f64,
    pub(crate) loss: f64,
    pub(crate) block: f64,
}

/// A span of slices without a temporal cut at its own node.
#[derive(Clone, Copy)]
struct Segment {
    score: f64,
    /// The slice after it.
    next: u32,
    is_split: bool,
}

/// The segments that are worth having, at a node and below it.
struct Solver<'a> {
    table: &'a Table,
    children: Vec<Solver<'a>>,
    /// By first slice, shortest first.
    segments: Vec<Vec<Segment>>,
}

/// Calls `found` with each block's table, first slice and last slice. Costs O(slices³) for each
/// node but the root, which needs only the tilings that reach the last slice.
pub(crate) fn solve(
    root: &Table,
    slices: usize,
    prices: Prices,
    found: &mut impl FnMut(&Table, usize, usize),
) {
    let mut solver = Solver::new(root, slices);
    for column in 0..slices.div_ceil(LANES) {
        solver.column(column, prices, true);
    }
    solver.trace(0, slices, found);
}

impl<'a> Solver<'a> {
    fn new(table: &'a Table, slices: usize) -> Self {
        let children = table.children.iter().map(|child| Self::new(child, slices)).collect();
        Self { table, children, segments: vec![Vec::new(); slices] }
    }

    /// By first slice, the best scores up to each last slice of a column; −∞ before the first.
    fn column(&mut self, column: usize, prices: Prices, is_root: bool) -> Vec<Lanes> {
        let cells = self.table.column(column);
        let unsplit = if self.children.is_empty() { f64::NEG_INFINITY } else { 0.0 };
        let mut best = vec![[unsplit; LANES]; cells.len()];
        for child in &mut self.children {
            let scores = child.column(column, prices, false);
            crate::micro::add(best.as_flattened_mut(), scores.as_flattened());
        }
        let (start, segments) = (column * LANES, &mut self.segments[..]);
        dispatch(Column { cells, best: &mut best, segments, start, prices, is_root });
        best
    }

    /// Reports the blocks of the best tiling of the slices from `start` up to `end`.
    fn trace(&self, start: usize, end: usize, found: &mut impl FnMut(&Table, usize, usize)) {
        // By slice from `start`, the best score from there on, and the segment that gives it.
        let mut best: Vec<(f64, Option<&Segment>)> = vec![(0.0, None); end - start + 1];
        for first in (start..end).rev() {
            let within =
                self.segments[first].iter().take_while(|segment| segment.next as usize <= end);
            let ways = within.map(|segment| {
                (segment.score + best[segment.next as usize - start].0, Some(segment))
            });
            let way = ways.reduce(|a, b| if b.0 >= a.0 { b } else { a });
            best[first - start] = way.expect("a single slice has no temporal cut to lose to");
        }
        let mut first = start;
        while let Some(segment) = best[first - start].1 {
            let next = segment.next as usize;
            match segment.is_split {
                true => self.children.iter().for_each(|child| child.trace(first, next, found)),
                false => found(self.table, first, next - 1),
            }
            first = next;
        }
    }
}

/// The work on one column of one node. It is compiled for each set of vector instructions.
struct Column<'a> {
    cells: &'a [[Lanes; 2]],
    /// By first slice. A row holds the scores of the spatial cuts until it is its turn.
    best: &'a mut [Lanes],
    segments: &'a mut [Vec<Segment>],
    /// The column's first slice.
    start: usize,
    prices: Prices,
    is_root: bool,
}

/// `Arch` knows AVX2 only with a feature of pulp that burn leaves off.
fn dispatch(column: Column<'_>) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = pulp::x86::V3::try_new() {
        return Simd::vectorize(avx2, column);
    }
    pulp::Arch::new().dispatch(column);
}

impl WithSimd for Column<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { cells, best, segments, start, prices, is_root } = self;
        for (first, [gains, losses]) in cells.iter().enumerate().rev() {
            let (split, segments) = (best[first], &mut segments[first]);
            let mut kept = [0.0; LANES];
            for lane in 0..LANES {
                kept[lane] = prices.gain * gains[lane] - prices.loss * losses[lane] - prices.block;
            }
            let mut cuts = [f64::NEG_INFINITY; LANES];
            for segment in segments.iter().filter(|_| !is_root) {
                improve(simd, &mut cuts, segment.score, &best[segment.next as usize]);
            }
            // Indexing by a variable keeps an array out of the registers, so this is a copy.
            best[first] = cuts;
            let (done, later) = best.split_at_mut(first + 1);
            // A scalar store among the vector ones would stall them, so winners join at the end.
            let (scores, mut won) = (&mut done[first], [f64::NEG_INFINITY; LANES]);
            for last in first.max(start)..cells.len() {
                let lane = last % LANES;
                let is_split = split[lane] > kept[lane];
                let score = if is_split { split[lane] } else { kept[lane] };
                if score > scores[lane] {
                    segments.push(Segment { score, next: last as u32 + 1, is_split });
                    if let Some(rest) = later.get(last - first).filter(|_| !is_root) {
                        improve(simd, scores, score, rest);
                    }
                    won[lane] = score;
                }
            }
            improve(simd, scores, 0.0, &won);
        }
    }
}

#[inline(always)]
fn improve<S: Simd>(simd: S, scores: &mut Lanes, first: f64, rest: &Lanes) {
    let (scores, rest) = (S::as_mut_simd_f64s(scores).0, S::as_simd_f64s(rest).0);
    for (score, rest) in scores.iter_mut().zip(rest) {
        *score = simd.max_f64s(*score, simd.add_f64s(simd.splat_f64s(first), *rest));
    }
}
