//! The answer: the patterns, their volumes, and what is left.

use serde::Serialize;
use smart_core::traffic::{Messages, Summary, Traffic};

use crate::messages::{MessageSizes, Tally};
use crate::recorded::recorded;
use crate::residual::Graph;
use crate::search::{Search, Step};
use crate::{Belief, Found, Guide, Heat, Visit};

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

/// Finds the patterns of the point-to-point traffic, and lists the recorded collectives with them.
pub fn describe(traffic: &Traffic, guide: Option<&Guide>) -> Description {
    describe_counted(traffic, None, guide).0
}

/// Describes the traffic, and gives by pattern the sizes of its messages, where they were counted.
///
/// Patterns that share a pair of ranks share its mean size.
pub fn describe_counted(
    traffic: &Traffic,
    messages: Option<&Messages>,
    guide: Option<&Guide>,
) -> (Description, Vec<Option<MessageSizes>>) {
    let ranks = traffic.ranks;
    let graph = Graph::new(traffic);
    let mut search = Search::new(&graph);
    let guide = guide.map(|guide| guide.beliefs(traffic, &mut search));
    let mut values = Vec::from_iter(traffic.pairs.iter().map(|pair| pair.bytes));
    let bytes = values
        .iter()
        .chain(traffic.collectives.iter().map(|collective| &collective.bytes))
        .fold(0.0, |sum, bytes| sum + bytes);

    let steps = search.run(values.clone(), guide.as_deref());
    let mut patterns =
        Vec::from_iter(steps.iter().map(|step| subtract(step, traffic, messages, &mut values)));
    patterns.extend(recorded(traffic, messages));
    patterns.sort_by(|(a, _), (b, _)| b.bytes.total_cmp(&a.bytes));
    let (patterns, sizes): (Vec<Found>, _) = patterns.into_iter().unzip();

    let mut residual = Heat::new(ranks);
    for (pair, value) in traffic.pairs.iter().zip(values) {
        residual.add(pair.from, pair.to, value.max(0.0));
    }

    let explained =
        patterns.iter().fold(0.0, |sum, found| sum + found.bytes) / bytes.max(f64::MIN_POSITIVE);
    let Search { nodes, tree, .. } = search;
    let description = Description {
        ranks,
        bytes,
        explained: explained.min(1.0),
        patterns,
        nodes,
        guide,
        tree,
        residual,
    };
    (description, sizes)
}

impl Description {
    /// As a dataset stores it.
    pub fn summary(&self) -> Summary {
        let patterns = Vec::from_iter(
            self.patterns.iter().map(|found| (found.text.clone(), found.bytes / self.bytes)),
        );
        let main = patterns.iter().filter(|(_, share)| *share >= 0.005);
        let words =
            Vec::from_iter(main.map(|(text, share)| format!("{text}, {:.0} %", 100.0 * share)));
        let description =
            if words.is_empty() { "no known pattern".to_owned() } else { words.join("; ") };
        Summary { ranks: self.ranks, patterns, description }
    }
}

fn subtract(
    Step { shape, footprint, fit }: &Step,
    traffic: &Traffic,
    messages: Option<&Messages>,
    values: &mut [f64],
) -> (Found, Option<MessageSizes>) {
    let mut found = Found::of(shape, traffic.ranks);
    found.volumes = fit.scales.iter().map(|scale| [f64::MAX, scale.0, 0.0]).collect();

    let mut strands = vec![Tally::default(); found.volumes.len()];
    let before = values.to_vec();
    let mut squares: f64 = 0.0;
    let mut edges: f64 = 0.0;
    fit.subtract(footprint, &before, |strand, entry, new| {
        let bytes = before[entry] - new.max(0.0);
        values[entry] = new;

        let [least, _, most] = &mut found.volumes[strand];
        *least = least.min(bytes);
        *most = most.max(bytes);

        let count = messages.map_or(0.0, |messages| messages.pairs[entry]);
        strands[strand].bytes += bytes;
        strands[strand].messages += count * bytes / traffic.pairs[entry].bytes;

        squares += bytes * bytes;
        edges += 1.0;
        found.bytes += bytes;
        found.heat.add(traffic.pairs[entry].from, traffic.pairs[entry].to, bytes);
    });

    let variance = squares * edges / found.bytes.powi(2) - 1.0;
    let sizes =
        MessageSizes::of(found.bytes, strands.iter().map(|strand| strand.messages).sum(), &strands);
    (Found { spread: if variance > 1e-9 { variance.sqrt() } else { 0.0 }, ..found }, sizes)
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
            let bytes: f64 =
                patterns.iter().map(|(shape, bytes)| *bytes * shape.edges().count() as f64).sum();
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
