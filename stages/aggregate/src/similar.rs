//! Trees that put nodes together by how they behave, and the phases that each tree is for.

use std::ops::Range;

use smart_core::Error;

use crate::micro::{add, entropy_term};
use crate::{Micro, Tree};

/// Clustering holds the distance of every pair.
const MAX_UNITS: usize = 8192;
/// A cluster is a level of the tree if the next merge spans this many times its own width.
const GAP: f64 = 1.25;
/// Clusters narrower than this share of the whole count as equal, which bounds the depth.
const RESOLUTION: f64 = 1e-4;

/// What makes two nodes alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    /// The time in each state so far, slice by slice.
    Progression,
    /// The time in each state in all.
    Profile,
}

/// The tree with clusters above the nodes of its first level that branches. Each keeps its subtree.
pub(crate) fn regrouped(
    micro: &Micro,
    given: &Tree,
    slices: &Range<usize>,
    likeness: Likeness,
) -> Result<Tree, Error> {
    let units = given.parts(0);
    if units.len() > MAX_UNITS {
        let count = units.len();
        return Err(Error::bad_input(format!(
            "{count} nodes are over {MAX_UNITS}, the most to regroup"
        )));
    }
    if units.len() < 3 {
        return Ok(given.clone());
    }
    let states = micro.states.len();
    let describe = |&unit: &usize| {
        let resources = given.resources_of(unit);
        let mut curve = micro.sum(resources, slices);
        (states..curve.len()).for_each(|at| curve[at] += curve[at - states]);
        let skipped = if likeness == Likeness::Profile { curve.len() - states } else { 0 };
        curve[skipped..].iter().map(|sum| sum / resources.len() as f64).collect()
    };
    let points: Vec<Vec<f64>> = units.iter().map(describe).collect();

    // The names above the units are those that all resources share.
    let first = &micro.resources[0];
    let is_shared = |at: &usize| micro.resources.iter().all(|path| path.get(*at) == first.get(*at));
    let depth = (0..first.len()).take_while(is_shared).count();
    let mut paths = micro.resources.clone();
    for (&unit, clusters) in units.iter().zip(clusters(&points)) {
        for &resource in given.resources_of(unit) {
            paths[resource].splice(depth..depth, clusters.iter().cloned());
        }
    }
    Ok(Tree::new(&paths))
}

/// By point, the names of its clusters from the top, by Ward's method.
fn clusters(points: &[Vec<f64>]) -> Vec<Vec<String>> {
    let distance =
        |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt();
    let pairs = (0..points.len()).flat_map(|a| (a + 1..points.len()).map(move |b| (a, b)));
    let mut distances: Vec<f64> = pairs.map(|(a, b)| distance(&points[a], &points[b])).collect();
    let dendrogram = kodama::linkage(&mut distances, points.len(), kodama::Method::Ward);
    let steps = dendrogram.steps();
    let top = steps[steps.len() - 1].dissimilarity;
    // By point and then by merge: the names above it, and the width of the nearest of them.
    let mut above = vec![(Vec::new(), f64::NEG_INFINITY); points.len() + steps.len()];
    let mut count = 0;
    for (at, step) in steps.iter().enumerate().rev() {
        let (mut names, mut width) = std::mem::take(&mut above[points.len() + at]);
        if at + 1 == steps.len() {
            width = top;
        } else if width > RESOLUTION * top && width > GAP * step.dissimilarity {
            count += 1;
            names.push(format!("alike{count}"));
            width = step.dissimilarity;
        }
        above[step.cluster1] = (names.clone(), width);
        above[step.cluster2] = (names, width);
    }
    above.into_iter().take(points.len()).map(|(names, _)| names).collect()
}

/// The `count` spans within which the resources change least: merging each resource's slices
/// within them loses least.
pub(crate) fn phases(micro: &Micro, count: usize) -> Vec<Range<usize>> {
    let (slices, states) = (micro.axis.slices, micro.states.len());
    if count == 1 {
        return vec![0..slices; 1];
    }
    let tree = Tree::new(&micro.resources);
    let units = Some(tree.parts(0)).filter(|units| !units.is_empty()).unwrap_or(&[0]);
    let series: Vec<Vec<f64>> =
        units.iter().map(|&unit| micro.sum(tree.resources_of(unit), &(0..slices))).collect();
    // `[phases][end]`: the least loss up to there, less a constant, and the last phase's start.
    let mut best = vec![vec![(f64::INFINITY, 0); slices + 1]; count + 1];
    best[0][0].0 = 0.0;
    for start in 0..slices {
        let mut sums = vec![0.0; units.len() * states];
        for end in start + 1..=slices {
            for (sums, unit) in sums.chunks_mut(states).zip(&series) {
                add(sums, &unit[(end - 1) * states..]);
            }
            let merged: f64 = sums.iter().copied().map(entropy_term).sum();
            let loss = sums.iter().sum::<f64>() * ((end - start) as f64).log2() - merged;
            for phases in 1..=count {
                let total = best[phases - 1][start].0 + loss;
                if total < best[phases][end].0 {
                    best[phases][end] = (total, start);
                }
            }
        }
    }
    let mut end = slices;
    let back = best[1..].iter().rev().map(|row| {
        let start = row[end].1;
        start..std::mem::replace(&mut end, start)
    });
    let mut phases: Vec<Range<usize>> = back.collect();
    phases.reverse();
    phases
}
