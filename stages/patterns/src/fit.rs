//! A shape's volumes in a residual, and what subtracting them would save.

use std::collections::BTreeSet;

use smart_core::statistics::quantile;

use crate::Kind;
use crate::residual::{Footprint, Graph, TAKEN, Tally};
use crate::shape::Shape;

/// Volumes this close are equal.
const ROUNDING: f64 = 1e-7;
/// Every pattern costs this, and a bit for each rank, so that splitting one in two never pays.
const PATTERN_BITS: f64 = 16.0;
const AXIS_BITS: f64 = 2.0;
const SCALE_BITS: f64 = 6.0;
/// An edge that lacks its pattern's volume costs this, besides the bits of that volume.
const EXCEPTION_BITS: f64 = 16.0;
/// An uneven volume is paid for by its distance from the scale, but at least by this share of it.
const LEAST_DISTANCE: f64 = 0.1;
const UNEVEN_BITS: f64 = 1.0;
/// A shape must be so many bits less likely by chance than one in as many as there are pairs.
const SURPRISE_BITS: f64 = 3.0;
/// An exact pattern must end with nothing left on this share of its edges.
const CLEARED: f64 = 0.8;
/// Volumes within this factor are one level.
const LEVEL: f64 = 1.35;
/// A level is clear if most of it is within this factor. Without that, any broad distribution
/// would pass for two patterns, one on the other.
const CLEAR: f64 = 1.15;
/// The broadest range of volumes in an all-to-all of all ranks. A broader one cannot be told from a
/// random matrix.
const DENSE: f64 = 1.45;

/// How much a pattern takes of each entry.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fit {
    /// By strand, its usual volume, and the most that it takes whole. Of more it takes the usual.
    pub(crate) scales: Vec<(f64, f64)>,
    /// Whether each strand has one volume on all its edges.
    pub(crate) is_exact: bool,
}

/// A fit with its cost.
pub(crate) struct Priced {
    pub(crate) fit: Fit,
    /// The bits that describe the pattern.
    pub(crate) bits: f64,
    /// The tally of what it leaves.
    pub(crate) left: Tally,
}

/// The ways to subtract a shape from `values`.
pub(crate) fn fits(
    graph: &Graph,
    shape: &Shape,
    footprint: &Footprint,
    values: &[f64],
    tally: &Tally,
) -> Vec<Priced> {
    let mut strands = Vec::new();
    let mut gone = footprint.missing;
    let mut taken = 0;
    for strand in &footprint.strands {
        let all = || strand.iter().map(|&entry| values[entry as usize]);
        let volumes = Vec::from_iter(all().filter(|&value| value > 0.0));
        let taken_here = all().filter(|&value| value == TAKEN).count();
        gone += strand.len() - volumes.len() - taken_here;
        taken += taken_here;
        strands.push(volumes);
    }
    let edges: usize = strands.iter().map(Vec::len).sum();
    if strands.iter().any(Vec::is_empty) || 32 * gone > edges || 2 * taken > edges {
        return Vec::new();
    }

    let is_dense = shape.kind == Kind::AllToAll && shape.groups.count == 1;
    let least = strands.iter_mut().map(|strand| quantile(strand, 0.03)).fold(f64::MAX, f64::min);
    let needed = SURPRISE_BITS * (1 + 2 * gone) as f64 + 2.0 * f64::from(graph.ranks).log2();
    if !is_dense && tally.surprise(graph, least, edges) < needed {
        return Vec::new();
    }

    let mut all = exact(&strands);
    all.extend(uneven(&mut strands, is_dense));
    let plain = PATTERN_BITS + f64::from(graph.ranks) + AXIS_BITS * shape.dims.len() as f64;
    let price = |fit: Fit| {
        let scales = BTreeSet::from_iter(fit.scales.iter().map(|scale| scale.0.to_bits()));
        let exception = |scale: f64| EXCEPTION_BITS + graph.bits(scale);
        let mut bits = plain
            + SCALE_BITS * (scales.len() - 1) as f64
            + gone as f64 * exception(fit.scales[0].0);
        let mut left = tally.clone();
        fit.subtract(footprint, values, |strand, entry, new| {
            let old = values[entry];
            let scale = fit.scales[strand].0;
            left.change(graph, old, new);
            if new == TAKEN {
                bits += UNEVEN_BITS + graph.bits((old - scale).abs().max(LEAST_DISTANCE * scale));
                // An outlier is likelier to be another pattern's.
                bits += (graph.bits(old) - graph.bits(2.0 * scale)).max(0.0) / 2.0;
            } else if old < scale * (1.0 - ROUNDING) {
                bits += exception(scale);
            }
        });
        Priced { fit, bits, left }
    };
    all.into_iter().map(price).collect()
}

/// The least value that many of a sample have, if a quarter have one value and there is no haze of
/// noise around that. Other patterns may lie on the rest.
fn crisp_level(strand: &[f64]) -> Option<f64> {
    let mut sample = Vec::from_iter(strand.iter().step_by(strand.len().div_ceil(61) | 1).copied());
    sample.sort_unstable_by(f64::total_cmp);
    let runs = Vec::from_iter(sample.chunk_by(|a, b| b - a <= ROUNDING * a));
    let many = (sample.len() / 4).max(3).min(sample.len());
    let level = runs.iter().find(|run| run.len() >= many)?[0];
    let near = runs.iter().filter(|run| (run[0] / level - 1.0).abs() < 0.03).count();
    (near <= 3 + sample.len() / 12).then_some(level)
}

/// The least volume of each strand, and the least of all, since a strand may lie under others.
/// Also the usual ones, if a few edges have less.
fn exact(strands: &[Vec<f64>]) -> Vec<Fit> {
    let Some(levels) =
        strands.iter().map(|strand| crisp_level(strand)).collect::<Option<Vec<f64>>>()
    else {
        return Vec::new();
    };
    let least = |values: &[f64]| values.iter().copied().fold(f64::MAX, f64::min);
    let by_strand = Vec::from_iter(strands.iter().map(|strand| least(strand)));
    let fit = |scales: Vec<f64>| Fit {
        scales: scales.iter().map(|scale| (*scale, scale * (1.0 + ROUNDING))).collect(),
        is_exact: true,
    };
    let mut all = vec![fit(vec![least(&by_strand); by_strand.len()]), fit(by_strand), fit(levels)];
    all.dedup();
    all
}

/// Everything on the edges, and their lowest level alone if they have a clear one. A pattern that
/// has every edge is known by nothing but its level.
fn uneven(strands: &mut [Vec<f64>], is_dense: bool) -> Vec<Fit> {
    let mut whole = Vec::new();
    let mut level = Vec::new();
    let mut has_more = false;
    let mut is_clear = true;
    for strand in strands {
        let [low, quartile, median, high] = [0.05, 0.25, 0.5, 0.7].map(|at| quantile(strand, at));
        let mut lowest =
            Vec::from_iter(strand.iter().copied().filter(|&volume| volume <= LEVEL * quartile));
        let [centre, top] = [0.5, 0.9].map(|at| quantile(&mut lowest, at));
        has_more |= lowest.len() < strand.len();
        is_clear &= if is_dense { high <= DENSE * low } else { top <= CLEAR * low };
        whole.push((median, f64::MAX));
        level.push((centre, LEVEL * quartile));
    }
    let all = [
        Some(whole).filter(|_| !is_dense),
        Some(level).filter(|_| is_clear && (has_more || is_dense)),
    ];
    all.into_iter().flatten().map(|scales| Fit { scales, is_exact: false }).collect()
}

impl Fit {
    /// Whether the final `residual` bears it out. Any matrix of a few volumes has a least one.
    pub(crate) fn holds(&self, footprint: &Footprint, residual: &[f64]) -> bool {
        let entries = || footprint.strands.iter().flatten();
        let cleared = || entries().filter(|&&entry| residual[entry as usize] <= 0.0).count();
        !self.is_exact || cleared() as f64 >= CLEARED * entries().count() as f64
    }

    /// Calls `visit` with the strand, the number and the new value of each entry that changes.
    pub(crate) fn subtract(
        &self,
        footprint: &Footprint,
        values: &[f64],
        mut visit: impl FnMut(usize, usize, f64),
    ) {
        let emptied = if self.is_exact { 0.0 } else { TAKEN };
        for (strand, (entries, &(scale, most))) in
            footprint.strands.iter().zip(&self.scales).enumerate()
        {
            for entry in entries.iter().map(|&entry| entry as usize).filter(|&at| values[at] > 0.0)
            {
                visit(
                    strand,
                    entry,
                    if values[entry] <= most { emptied } else { values[entry] - scale },
                );
            }
        }
    }
}
