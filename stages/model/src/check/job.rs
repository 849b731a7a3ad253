//! Jobs of random numbers, in the shape of real ones.

use std::sync::Arc;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use smart_learner::{Config, Dropout, Example, Graph, Group, RankGroups, RegionGraph, View};

use super::SEED;

/// The groups of an example where each rank has its own, and a usual count for `auto`.
const BLOCK_GROUPS: usize = 16;
const AUTO_GROUPS: usize = 4;
const REGIONS: usize = 12;

/// Ranks at random terminals of a machine.
#[derive(Clone, Copy)]
pub(super) struct SyntheticJob {
    pub(super) routers: usize,
    /// A router's ports to other routers.
    pub(super) links: usize,
    /// Its ports to terminals.
    pub(super) terminals: usize,
    pub(super) ranks: usize,
}

impl SyntheticJob {
    /// Six statistics of eleven counters, and the kind of link.
    pub(super) const FEATURES: usize = 69;

    /// The paper's small and large machines.
    pub(super) const SMALL: Self = Self { routers: 36, links: 5, terminals: 2, ranks: 36 };
    pub(super) const LARGE: Self = Self { routers: 264, links: 11, terminals: 4, ranks: 512 };

    /// The examples of so many windows, with targets.
    pub(super) fn examples(self, config: &Config, windows: usize) -> Vec<Example> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(SEED + self.ranks as u64);
        let is_each = config.kind.has_language() && config.rank_groups == RankGroups::Each;
        let views = self.views(if is_each { BLOCK_GROUPS } else { self.ranks }, &mut random);
        let mut noise =
            |count| Vec::from_iter((0..count).map(|_| random.random_range(-1.0..1.0f32)));

        let mut examples = Vec::new();
        for window in 0..windows {
            let size = self.routers * (self.links + self.terminals) * Self::FEATURES;
            let ports = Vec::from_iter((0..config.t_in_gnn).map(|_| Arc::from(noise(size))));
            for view in &views {
                let ranks = view.ports.len();
                let history = noise(ranks * config.t_in_llm);
                let count = if is_each { ranks } else { AUTO_GROUPS.min(ranks) };
                let group = |series: &[f32]| Group {
                    series: series.to_vec(),
                    statistics: [0, 1, 2].map(|at| (100.0 + 9.0 * series[at]) as u32),
                };
                // Far from the forecasts, where rounding cannot turn the sign of an error.
                let weight = 1.0 / (windows * self.ranks * config.horizon) as f32;
                let target = |value: f32| (0.3 + 0.05 * value, weight);
                examples.push(Example {
                    view: config.kind.needs_ports().then(|| Arc::clone(view)),
                    ports: ports.clone(),
                    groups: history.chunks(config.t_in_llm).take(count).map(group).collect(),
                    group_of: (0..ranks).map(|rank| rank % count).collect(),
                    history,
                    targets: noise(ranks * config.horizon).into_iter().map(target).collect(),
                    squared: 1.0,
                    dropout: Some(Dropout { rate: 0.1, seed: window as u64 }),
                    features: noise(Example::FEATURES),
                    links: noise(config.t_in_gnn * Example::LINKS),
                });
            }
        }
        examples
    }

    /// One for each block of ranks.
    fn views(self, block: usize, random: &mut Xoshiro256PlusPlus) -> Vec<Arc<View>> {
        let radix = self.links + self.terminals;
        let all = 0..self.routers * radix;
        let (mut linked, mut terminals): (Vec<_>, Vec<_>) =
            all.clone().partition(|port| port % radix < self.links);
        linked.shuffle(random);
        terminals.shuffle(random);

        let mut ports = Vec::from_iter(all.clone().map(|port| ((port / radix) as u32, None)));
        for &[a, b] in linked.as_chunks().0 {
            ports[a].1 = Some(b);
            ports[b].1 = Some(a);
        }
        let graph = Arc::new(Graph::new(&ports));
        let region_of = |port| port * REGIONS / ports.len();
        let regions = Arc::new(RegionGraph::new(&graph, all.map(region_of).collect()));
        let view = |ranks: &[usize]| {
            Arc::new(
                View::new(Arc::clone(&graph), ranks.to_vec())
                    .with_regions(Some(Arc::clone(&regions))),
            )
        };
        terminals[..self.ranks].chunks(block).map(view).collect()
    }
}
