//! Cutting examples into passes, which a CPU wants small and a GPU large.

use smart_learner::{Branch, Example, Spec};

use crate::layers::WIDTH;

/// These bound the activations of a pass on a CPU.
const CACHE_SEQUENCES: usize = 16;
const CACHE_NODES: usize = 32 * 1024;
const CACHE_EXAMPLES: usize = 32;

/// Kernels are compiled for what their sizes are divisible by.
const ALIGNMENT: usize = 8;

/// What the passes are shaped for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Batching {
    /// A CPU's cache.
    Cache,
    /// A device, where each operation is a launch, with so many bytes for a pass's activations.
    Device { bytes: usize },
}

impl Batching {
    /// Cuts examples into passes, in order. `llm_width` is that of GPT-2, where it is used.
    pub(crate) fn passes<'a>(
        self,
        mut rest: &'a [Example],
        spec: &Spec,
        llm_width: usize,
    ) -> Vec<&'a [Example]> {
        let mut passes = Vec::new();
        while !rest.is_empty() {
            let fitting = match self {
                Self::Cache => fitting_the_cache(rest),
                Self::Device { bytes } => {
                    let mut used = 0;
                    let fits = |example: &&Example| {
                        used += activation_bytes(example, spec, llm_width);
                        used <= bytes
                    };
                    rest.iter().take_while(fits).count()
                }
            };
            passes.extend(rest.split_off(..fitting.max(1)));
        }
        passes
    }

    /// The size that so many rows are padded to. A device sees four sizes for each doubling, so that
    /// the kernels which were compiled and tuned for one pass serve the next.
    pub(crate) fn padded(self, count: usize) -> usize {
        match self {
            Self::Cache => count,
            Self::Device { .. } => {
                count.next_multiple_of((count.next_power_of_two() / 8).max(ALIGNMENT))
            }
        }
    }
}

fn fitting_the_cache(examples: &[Example]) -> usize {
    let (mut sequences, mut nodes) = (0, 0);
    let fitting = examples.iter().take(CACHE_EXAMPLES).take_while(|example| {
        sequences += example.groups.len();
        let ports = example.view.as_ref().map_or(0, |view| view.graph.ports.len());
        nodes += ports * example.ports.len();
        sequences <= CACHE_SEQUENCES && nodes <= CACHE_NODES
    });
    fitting.count()
}

/// About what the backward pass needs kept of an example. The factors count a layer's
/// intermediate results, in multiples of its width.
fn activation_bytes(example: &Example, spec: &Spec, llm_width: usize) -> usize {
    let config = &spec.config;
    let ranks = example.history.len() / config.t_in_llm;
    let of_branch = |branch: Branch| match branch {
        Branch::Graph => {
            let view = example.view();
            view.active.len() * config.t_in_gnn * (4 * view.graph.radix + 100) * WIDTH
        }
        Branch::Language => {
            let token = 40 * config.llm_layers * llm_width + 400 * WIDTH;
            example.groups.len() * (config.patches() + 3) * token
        }
        Branch::Dcrnn => {
            example.view().graph.ports.len() * config.t_in_gnn * 30 * (spec.features + WIDTH / 2)
        }
        Branch::Lstm => ranks * config.t_in_llm * 16 * WIDTH,
        Branch::Mlp => 8 * WIDTH + ranks * config.t_in_llm,
    };
    size_of::<f32>() * config.network().into_iter().map(of_branch).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_device_sees_few_sizes_and_little_padding() {
        let padded = |count| Batching::Device { bytes: 0 }.padded(count);
        for count in 1..=4096 {
            assert!((count..count + ALIGNMENT.max(count / 4)).contains(&padded(count)), "{count}");
            assert_eq!(padded(count) % ALIGNMENT, 0);
        }
        assert_eq!(BTreeSet::from_iter((1..=4096).map(padded)).len(), 32);
    }
}
