//! The answer: the patterns, their volumes, and what is left.

use serde::Serialize;
use smart_dataset::traffic::{Summary, Traffic};

use crate::recorded::recorded;
use crate::residual::Graph;
use crate::search::{Search, Step};
use crate::shape::Shape;
use crate::{Belief, Groups, Guide, Kind, Visit};

/// The most cells along a side of a picture.
const SIDE: u32 = 64;

/// An application's communication.
#[derive(Clone, Debug, Serialize)]
pub struct Description {
    /// How many ranks it has.
    pub ranks: u32,
    /// All that they sent each other.
    pub bytes: f64,
    /// The share of that in the patterns.
    pub explained: f64,
    /// The largest first.
    pub patterns: Vec<Found>,
    /// How many subtractions the search priced.
    pub nodes: usize,
    /// What the guide expected, if there was one.
    pub guide: Option<Vec<Belief>>,
    /// The nodes that the search kept, each after its parent.
    #[serde(skip)]
    pub tree: Vec<Visit>,
    /// What no pattern explains.
    #[serde(skip)]
    pub residual: Heat,
}

/// A pattern in the traffic.
#[derive(Clone, Debug, Serialize)]
pub struct Found {
    /// Which of the library's.
    pub kind: Kind,
    /// Over all its edges.
    pub bytes: f64,
    /// Its grid, from the slowest-varying axis.
    pub dims: Option<Vec<u32>>,
    /// By axis, whether it wraps around.
    pub periodic: Option<Vec<bool>>,
    /// Its root or starting corner: a world rank, in the first group.
    pub root: Option<u32>,
    /// Whether a stencil also reaches the neighbours across edges and corners.
    pub diagonals: bool,
    /// A shift's distance.
    pub offset: Option<i32>,
    /// The sub-communicators that repeat it, if they are regular.
    pub groups: Option<Groups>,
    /// The ranks of a recorded communicator that is not.
    pub members: Option<Vec<u32>>,
    /// By strand, such as an axis, the least, the usual and the most bytes of an edge.
    pub volumes: Vec<[f64; 3]>,
    /// The standard deviation of its edges' bytes, over their mean.
    pub spread: f64,
    /// In words.
    pub text: String,
    /// Where its bytes go.
    #[serde(skip)]
    pub heat: Heat,
}

/// A matrix of bytes, with ranks pooled if they are many.
#[derive(Clone, Debug)]
pub struct Heat {
    /// How many ranks it spans.
    pub ranks: u32,
    /// `[sender][receiver]`.
    pub cells: Vec<Vec<f64>>,
}

impl Heat {
    fn new(ranks: u32) -> Self {
        let side = ranks.div_ceil(ranks.div_ceil(SIDE)) as usize;
        Self { ranks, cells: vec![vec![0.0; side]; side] }
    }

    /// The ranks along a side of a cell.
    pub fn pooled(&self) -> u32 {
        self.ranks.div_ceil(SIDE)
    }

    pub(crate) fn add(&mut self, from: u32, to: u32, bytes: f64) {
        let [from, to] = [from, to].map(|rank| (rank / self.pooled()) as usize);
        self.cells[from][to] += bytes;
    }
}

/// Finds the patterns of the point-to-point traffic, and lists the recorded collectives with them.
pub fn describe(traffic: &Traffic, guide: Option<&Guide>) -> Description {
    let (graph, ranks) = (Graph::new(traffic), traffic.ranks);
    let mut search = Search::new(&graph);
    let guide = guide.map(|guide| guide.beliefs(traffic, &mut search));
    let mut values = Vec::from_iter(traffic.pairs.iter().map(|pair| pair.bytes));
    let bytes = values
        .iter()
        .chain(traffic.collectives.iter().map(|own| &own.bytes))
        .fold(0.0, |sum, own| sum + own);
    let steps = search.run(values.clone(), guide.as_deref());
    let mut patterns =
        Vec::from_iter(steps.iter().map(|step| subtract(step, traffic, &mut values)));
    patterns.extend(recorded(traffic));
    patterns.sort_by(|a, b| b.bytes.total_cmp(&a.bytes));
    let mut residual = Heat::new(ranks);
    for (pair, value) in traffic.pairs.iter().zip(values) {
        residual.add(pair.from, pair.to, value.max(0.0));
    }
    let explained =
        patterns.iter().fold(0.0, |sum, own| sum + own.bytes) / bytes.max(f64::MIN_POSITIVE);
    let Search { nodes, tree, .. } = search;
    Description {
        ranks,
        bytes,
        explained: explained.min(1.0),
        patterns,
        nodes,
        guide,
        tree,
        residual,
    }
}

impl Description {
    /// As a dataset stores it.
    pub fn summary(&self) -> Summary {
        let patterns = Vec::from_iter(
            self.patterns.iter().map(|own| (own.text.clone(), own.bytes / self.bytes)),
        );
        let main = patterns.iter().filter(|(_, share)| *share >= 0.005);
        let words =
            Vec::from_iter(main.map(|(text, share)| format!("{text}, {:.0} %", 100.0 * share)));
        let description =
            if words.is_empty() { "no known pattern".to_owned() } else { words.join("; ") };
        Summary { ranks: self.ranks, patterns, description }
    }
}

impl Found {
    pub(crate) fn of(shape: &Shape, ranks: u32) -> Self {
        Self {
            kind: shape.kind,
            bytes: 0.0,
            dims: Some(shape.dims.clone()).filter(|dims| !dims.is_empty()),
            periodic: Some(shape.shown_periodic()).filter(|axes| !axes.is_empty()),
            root: shape.root.map(|root| shape.groups.rank(0, root)),
            diagonals: shape.diagonals,
            offset: shape.offset,
            groups: Some(shape.groups),
            members: None,
            volumes: Vec::new(),
            spread: 0.0,
            text: shape.text(),
            heat: Heat::new(ranks),
        }
    }
}

fn subtract(Step { shape, footprint, fit }: &Step, traffic: &Traffic, values: &mut [f64]) -> Found {
    let mut found = Found::of(shape, traffic.ranks);
    found.volumes = fit.scales.iter().map(|scale| [f64::MAX, scale.0, 0.0]).collect();
    let (before, mut squares, mut edges) = (values.to_vec(), 0.0, 0.0);
    fit.subtract(footprint, &before, |strand, entry, new| {
        let (bytes, [least, _, most]) = (before[entry] - new.max(0.0), &mut found.volumes[strand]);
        (*least, *most, values[entry]) = (least.min(bytes), most.max(bytes), new);
        (found.bytes, squares, edges) = (found.bytes + bytes, squares + bytes * bytes, edges + 1.0);
        found.heat.add(traffic.pairs[entry].from, traffic.pairs[entry].to, bytes);
    });
    let variance = squares * edges / found.bytes.powi(2) - 1.0;
    Found { spread: if variance > 1e-9 { variance.sqrt() } else { 0.0 }, ..found }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;
    use crate::library::Random;
    use crate::mixture::{mixture, noise};

    #[test]
    fn no_generator_repeats_an_edge_or_sends_to_itself() {
        for (shape, _) in (0..300).flat_map(|seed| mixture([12, 32, 36][seed % 3], seed as u64).1) {
            let edges = Vec::from_iter(shape.edges().map(|(_, from, to)| (from, to)));
            let distinct =
                std::collections::BTreeSet::from_iter(edges.iter().filter(|e| e.0 != e.1));
            assert_eq!(distinct.len(), edges.len(), "{shape:?}");
        }
    }

    #[test]
    fn mixtures_are_explained_up_to_their_noise_and_no_longer_than_they_were_made() {
        let is_solved = |seed: &u64| {
            let (traffic, patterns) = mixture([24, 45, 64][*seed as usize % 3], *seed);
            let bytes: f64 = patterns.iter().map(|own| own.1 * own.0.edges().count() as f64).sum();
            let found = describe(&traffic, None);
            found.patterns.len() <= patterns.len()
                && (found.explained * found.bytes / bytes - 1.0).abs() < 1e-6
        };
        let solved = (0..200).filter(is_solved).count();
        assert!(solved >= 190, "{solved} of 200");
    }

    #[test]
    fn noise_of_any_density_stays_unexplained() {
        let random = &mut Random::seed_from_u64(0);
        for (ranks, count) in [(16, 50), (16, 400), (36, 100), (36, 1500), (64, 8000)] {
            let traffic = Traffic::new(ranks, noise(ranks, count, 1e6, random), Vec::new());
            assert_eq!(describe(&traffic, None).patterns.len(), 0, "{ranks} ranks, {count} pairs");
        }
    }
}
