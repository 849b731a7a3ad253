//! From a job's past to what a network reads of it.

use std::ops::Range;

use smart_core::Error;
use smart_core::statistics::{mean, median};
use smart_learner::{Branch, Config, Example, Group, RankGroups};

use super::groups::{Grouping, group};
use super::scaling::Scaling;
use crate::features::{Shape, link_offsets};
use crate::history::Past;
use crate::kinds::ensemble::Ensemble;
use crate::kinds::start::Start;

/// The most groups in one example.
const BLOCK_GROUPS: usize = 16;
/// A counter that hardly moved in training may later be hundreds of its deviations off.
const MAX_LINK_OFFSET: f32 = 5.0;

/// A job's ranks, cut so that each block makes one example.
pub(super) struct Blocks {
    pub(super) ranks: Vec<Range<usize>>,
    /// Within each block.
    groups: RankGroups,
}

impl Blocks {
    pub(super) fn new(config: &Config, ranks: usize) -> Self {
        let (count, groups) = match config.rank_groups {
            _ if !config.kind.has_language() => (1, RankGroups::Count(1)),
            RankGroups::Auto => (1, RankGroups::Auto),
            RankGroups::Count(most) if most < ranks => {
                let count = most.div_ceil(BLOCK_GROUPS);
                (count, RankGroups::Count(most / count))
            }
            _ => (ranks.div_ceil(BLOCK_GROUPS), RankGroups::Each),
        };
        let edge = |block: usize| block * ranks / count;
        Self { ranks: (0..count).map(|block| edge(block)..edge(block + 1)).collect(), groups }
    }

    /// One example for each block, without targets.
    pub(super) fn examples(
        &self,
        past: Past<'_>,
        start: &Start,
        config: &Config,
        scaling: Scaling,
    ) -> Result<Vec<Example>, Error> {
        let machine = past.machine().filter(|_| config.kind.needs_ports());
        let ports = past.port_windows(machine.map_or(0, |_| config.t_in_gnn))?;
        let recent = scaling.recent(past, config.t_in_llm);
        let reads_links = config.network().contains(&Branch::Graph)
            && !matches!(scaling, Scaling::Format2 { .. });
        let links = if reads_links { links(past, config.t_in_gnn) } else { Vec::new() };
        let members = start.members().filter(|_| config.network().contains(&Branch::Mlp));
        let features = members.map(|members| features(members, past)).unwrap_or_default();
        let logs_of = |rank: usize| -> Vec<f64> {
            let steps = recent.iterations().zip(&recent.levels);
            steps.map(|(iteration, level)| iteration.deviation(rank) + level).collect()
        };
        let normalised =
            |logs: &Vec<f64>| -> Vec<f32> { logs.iter().map(|&log| scaling.input(log)).collect() };

        let mut examples = Vec::new();
        for ranks in &self.ranks {
            let logs: Vec<Vec<f64>> = ranks.clone().map(logs_of).collect();
            let Grouping { centres, group_of } = group(&logs, self.groups);
            let describe = |logs| Group { series: normalised(logs), statistics: statistics(logs) };
            examples.push(Example {
                view: machine.map(|machine| machine.view(ranks.clone())),
                ports: ports.clone(),
                history: logs.iter().flat_map(normalised).collect(),
                groups: centres.iter().map(describe).collect(),
                group_of,
                features: features.clone(),
                links: links.clone(),
                ..Example::default()
            });
        }
        Ok(examples)
    }
}

/// [`Example::links`] of the last `windows` iterations.
fn links(past: Past<'_>, windows: usize) -> Vec<f32> {
    let mut links = Vec::new();
    for (step, position) in past.last_positions(windows).enumerate() {
        let offsets = past.with_points(|points| link_offsets(points, position));
        links.extend(offsets.iter().map(|offset| offset.clamp(-MAX_LINK_OFFSET, MAX_LINK_OFFSET)));
        links.resize((step + 1) * Example::LINKS, 0.0);
    }
    links
}

/// What the members read of the last window and of the usual history, each near a size of 1.
fn features(members: &Ensemble, past: Past<'_>) -> Vec<f32> {
    let history = Config::default().t_in_llm;
    let inputs = members.inputs(past, Shape { history, windows: 1, ..members.shape() });
    let (offsets, others) = inputs.values.split_at(inputs.offsets);
    let scaled =
        offsets.iter().map(|offset| offset / members.spread()).chain(others.iter().copied());
    let padded = scaled.map(|value| value.asinh() as f32).chain(std::iter::repeat(0.0));
    padded.take(Example::FEATURES).collect()
}

/// Minimum, maximum and median, in percent of the mean.
fn statistics(logs: &[f64]) -> [u32; 3] {
    let values: Vec<f64> = logs.iter().map(|log| log.exp()).collect();
    let mean = mean(values.iter().copied());
    let min = values.iter().copied().fold(mean, f64::min);
    let max = values.iter().copied().fold(mean, f64::max);
    [min, max, median(&values)].map(|value| (100.0 * value / mean).round() as u32)
}
