//! Aggregation in space alone: regions of ports that behave alike in every window.

use serde::{Deserialize, Serialize};

use crate::Tree;
use crate::micro::{entropy_term, gain_and_loss};

/// A cut of the tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Regions {
    /// Each region's path in the tree.
    pub names: Vec<String>,
    /// By port, its region.
    pub of_port: Vec<usize>,
}

/// The gain and the loss of every node, summed over windows. It holds no window.
pub struct RegionFit {
    tree: Tree,
    counters: usize,
    /// `[node][counter]`: the gain and the loss.
    sums: Vec<[f64; 2]>,
    /// By counter.
    totals: Vec<f64>,
}

impl RegionFit {
    /// Takes each port's path.
    pub fn new(paths: &[Vec<String>], counters: usize) -> Self {
        let tree = Tree::new(paths);
        let sums = vec![[0.0; 2]; tree.nodes.len() * counters];
        Self { tree, counters, sums, totals: vec![0.0; counters] }
    }

    /// Adds a window, as `[port][counter]`. Signs are dropped, and NaN counts as 0.
    pub fn observe(&mut self, window: &[f32]) {
        for counter in 0..self.counters {
            // By node, the sum of its ports' values and of their terms.
            let mut below = vec![(0.0, 0.0); self.tree.nodes.len()];
            for (id, node) in self.tree.nodes.iter().enumerate().rev() {
                if node.children.is_empty() {
                    let value =
                        window[self.tree.resources[node.rows.start] * self.counters + counter];
                    let value = if value.is_finite() { f64::from(value.abs()) } else { 0.0 };
                    below[id] = (value, entropy_term(value));
                    continue;
                }
                let children = node.children.iter().map(|&child| below[child]);
                let (mass, apart) = children.fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
                let log_cells = (node.rows.len() as f64).log2();
                let (gain, loss) = gain_and_loss(mass, log_cells, entropy_term(mass), apart);
                let sum = &mut self.sums[id * self.counters + counter];
                (*sum, below[id]) = ([sum[0] + gain, sum[1] + loss], (mass, apart));
            }
            self.totals[counter] += below[0].0;
        }
    }

    /// The cut that maximises p·gain − (1 − p)·loss, with each counter scaled to a total of 1.
    pub fn regions(&self, p: f64) -> Regions {
        // Gains and losses grow in proportion to the values, so scaling can wait until now.
        let scaled = |node: usize, which: usize| -> f64 {
            let sums = self.sums[node * self.counters..].iter().zip(&self.totals);
            sums.map(|(sum, total)| sum[which] / total.max(f64::MIN_POSITIVE)).sum()
        };
        let share = |node, which| scaled(node, which) / scaled(0, which).max(f64::MIN_POSITIVE);
        // By node, its best score, and whether that is with the node whole.
        let mut best = vec![(0.0, true); self.tree.nodes.len()];
        for (id, node) in self.tree.nodes.iter().enumerate().rev() {
            let kept = p * share(id, 0) - (1.0 - p) * share(id, 1);
            let split: f64 = node.children.iter().map(|&child| best[child].0).sum();
            best[id] = (kept.max(split), kept >= split - 1e-15);
        }
        let mut regions =
            Regions { names: Vec::new(), of_port: vec![0; self.tree.resources.len()] };
        let mut pending = vec![0];
        while let Some(node) = pending.pop() {
            if best[node].1 {
                let ports = self.tree.resources_of(node).iter();
                ports.for_each(|&port| regions.of_port[port] = regions.names.len());
                regions.names.push(self.tree.path(node).to_owned());
            } else {
                pending.extend(self.tree.nodes[node].children.iter().rev());
            }
        }
        regions
    }
}
