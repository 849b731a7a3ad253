//! The list of trade-offs between gain and loss, and the best of them.

use smart_core::Error;

use crate::{Aggregation, Block, Partition};

/// A partition that beats its neighbours by less than this is the work of rounding.
const MARGIN: f64 = 1e-12;

/// Which trade-offs to find.
#[derive(Clone, Debug)]
pub enum Listing {
    /// The trade-offs at these values of p, in this order.
    At(Vec<f64>),
    /// The trade-offs that bisection finds, down to intervals of this width.
    Threshold(f64),
    /// All, by solving where the objectives of two known ones cross.
    Complete,
}

impl Aggregation {
    /// A search lists each partition once, in order, at the least p at which it was found optimal.
    pub fn list(&self, listing: &Listing) -> Result<Vec<Partition>, Error> {
        let threshold = match listing {
            Listing::At(ps) => return Ok(self.solve(ps)),
            Listing::Threshold(threshold) => Some(*threshold),
            Listing::Complete => None,
        };
        let mut found = self.solve(&[0.0, 1.0]);
        // Positions in `found`, and the values of p between which nothing is known.
        let mut open = vec![([0, 1], [0.0, 1.0])];
        while !open.is_empty() {
            open.retain(|&([a, b], [low, high])| {
                found[a].blocks != found[b].blocks && high - low > threshold.unwrap_or(0.0)
            });
            let coming = open.iter().map(|&([a, _], _)| &found[a]);
            let blocks: usize =
                found.iter().chain(coming).map(|partition| partition.blocks.len()).sum();
            if blocks * size_of::<Block>() > self.list_bytes {
                return Err(Error::bad_input(format!(
                    "{} trade-offs are found, and more would not fit in memory; use a larger \
                     --threshold, fewer --slices, or a higher --memory-mb",
                    found.len()
                )));
            }
            let probe = |&([a, b], [low, high]): &([usize; 2], [f64; 2])| match threshold {
                Some(_) => low.midpoint(high),
                None => crossing(&found[a], &found[b]).max(low).min(high),
            };
            let solved = self.solve(&open.iter().map(probe).collect::<Vec<_>>());
            for (([a, b], [low, high]), new) in std::mem::take(&mut open).into_iter().zip(solved) {
                let p = new.p;
                let score = |partition: &Partition| p * partition.gain - (1.0 - p) * partition.loss;
                let is_known = score(&new) <= score(&found[a]).max(score(&found[b])) + MARGIN;
                if threshold.is_none() && is_known {
                    found[b].p = found[b].p.min(p);
                    continue;
                }
                let same = [a, b].into_iter().find(|&end| found[end].blocks == new.blocks);
                let middle = same.unwrap_or(found.len());
                match same {
                    Some(end) => found[end].p = found[end].p.min(p),
                    None => found.push(new),
                }
                open.extend([([a, middle], [low, p]), ([middle, b], [p, high])]);
            }
        }
        found.sort_by(|a, b| a.p.total_cmp(&b.p).then(a.gain.total_cmp(&b.gain)));
        found.dedup_by(|later, earlier| later.blocks == earlier.blocks);
        Ok(found)
    }
}

/// The p at which two partitions score alike.
fn crossing(a: &Partition, b: &Partition) -> f64 {
    (b.loss - a.loss) / ((b.gain - a.gain) + (b.loss - a.loss))
}

/// POpt: the position of the trade-off nearest to all gain and no loss. Ties go to the largest p.
pub fn best(list: &[Partition]) -> usize {
    let distance = |at: usize| (1.0 - list[at].gain).powi(2) + list[at].loss.powi(2);
    let nearer = |&a: &usize, &b: &usize| {
        distance(a).total_cmp(&distance(b)).then(list[b].p.total_cmp(&list[a].p))
    };
    (0..list.len()).min_by(nearer).unwrap_or(0)
}

/// The positions of at most `count` trade-offs that span the list, the best among them.
pub fn main_tradeoffs(list: &[Partition], count: usize) -> Vec<usize> {
    let apart = |a: usize, b: usize| {
        let blocks = (list[a].blocks.len() as f64 / list[b].blocks.len() as f64).ln() / 8.0;
        (list[a].gain - list[b].gain).hypot(list[a].loss - list[b].loss).hypot(blocks)
    };
    let mut chosen = vec![best(list)];
    while chosen.len() < count.min(list.len()) {
        let gap = |at: usize| chosen.iter().map(|&other| apart(at, other)).fold(f64::MAX, f64::min);
        let others = (0..list.len()).filter(|at| !chosen.contains(at));
        let farthest = others.max_by(|&a, &b| gap(a).total_cmp(&gap(b)));
        chosen.extend(farthest);
    }
    chosen.sort_unstable();
    chosen
}
