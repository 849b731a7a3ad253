//! Samples of the residual, from which the recognisers propose shapes.

use smart_core::statistics::quantile;

use crate::residual::{Graph, TAKEN};
use crate::shape::Shape;
use crate::{Groups, Kind};

/// Edges that are tried for one claim. One of them may be missing.
const EDGES: u32 = 12;
/// Pairs that show the background.
const PAIRS: u32 = 96;

/// The residual as the members of some groups see it.
pub(crate) struct Probe<'a> {
    graph: &'a Graph,
    values: &'a [f64],
    pub(crate) groups: Groups,
    /// An edge counts only above this: where all pairs talk, that a pair talks says nothing.
    background: f64,
    /// Whether all pairs within a group talk, and more than those between groups.
    pub(crate) is_full: bool,
}

/// The shapes of these kinds that `values` may hold, on the world and on every split of it.
pub(crate) fn propose(graph: &Graph, values: &[f64], kinds: &[Kind]) -> Vec<Shape> {
    let mut shapes = Vec::new();
    let mut noise = 0.0;
    for groups in Groups::all(graph.ranks) {
        let mut probe = Probe { graph, values, groups, background: 0.0, is_full: false };
        let pair = |nth: u32| {
            let from = spread(nth, 1, groups.size);
            probe.at(nth, (from, (from + 1 + spread(nth, 2, groups.size - 1)) % groups.size))
        };
        let mut pairs = Vec::from_iter((0..PAIRS).map(pair).filter(|&value| value != TAKEN));
        let [floor, median] = [0.04, 0.5].map(|share| quantile(&mut pairs, share));
        probe.is_full = floor > noise;
        if groups.count == 1 && floor > 0.0 {
            noise = median * (1.0 + 1e-9);
        }
        probe.background = noise.max(floor * (1.0 + 1e-9));
        shapes.extend(kinds.iter().flat_map(|kind| kind.pattern().recognise(&probe)));
    }
    shapes
}

impl Probe<'_> {
    /// The usual volume of the edges that `edge` gives for members, if nearly all are there.
    pub(crate) fn volume(&self, edge: impl Fn(u32) -> Option<(u32, u32)>) -> Option<f64> {
        let edges =
            (0..4 * EDGES).filter_map(|nth| Some((nth, edge(spread(nth, 1, self.groups.size))?)));
        let mut seen = Vec::new();
        let mut missing = 0;
        for (nth, edge) in edges.take(EDGES as usize) {
            match self.at(nth, edge) {
                value if value > self.background => seen.push(value),
                TAKEN => {}
                _ if missing == 1 => return None,
                _ => missing += 1,
            }
        }
        (seen.len() >= EDGES as usize / 3).then(|| quantile(&mut seen, 0.5))
    }

    /// An edge's volume in the group that the `nth` sample falls on.
    fn at(&self, nth: u32, (from, to): (u32, u32)) -> f64 {
        let rank = |member| self.groups.rank(spread(nth, 0, self.groups.count), member);
        self.graph.find(rank(from), rank(to)).map_or(0.0, |entry| self.values[entry])
    }
}

/// The `nth` of a sequence that covers `0..count` evenly, and falls in step with no grid.
fn spread(nth: u32, sequence: usize, count: u32) -> u32 {
    // The inverse powers of the root of x⁴ = x + 1, which fill three dimensions best.
    const STEPS: [f64; 3] = [0.819_172_513, 0.671_043_607, 0.549_700_478];
    ((0.5 + f64::from(nth) * STEPS[sequence]).fract() * f64::from(count)) as u32
}
