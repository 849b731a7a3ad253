//! Grouping the ranks whose histories are alike. Each window is grouped anew, from its own past.

use smart_core::statistics::mean;
use smart_learner::RankGroups;

/// `auto` adds groups until ranks are this near their group, as the root mean square of log ratios.
const TOLERANCE: f64 = 0.03;
const MAX_AUTO: usize = 8;
const ROUNDS: usize = 4;

pub(super) struct Grouping {
    /// By group, its ranks' mean series.
    pub(super) centres: Vec<Vec<f64>>,
    /// By rank.
    pub(super) group_of: Vec<usize>,
}

/// `ranks` holds a series of logs for each rank.
pub(super) fn group(ranks: &[Vec<f64>], wanted: RankGroups) -> Grouping {
    let (most, tolerance) = match wanted {
        RankGroups::Auto => (MAX_AUTO, TOLERANCE),
        RankGroups::Count(count) if count < ranks.len() => (count, 0.0),
        _ => return Grouping { centres: ranks.to_vec(), group_of: (0..ranks.len()).collect() },
    };
    let mut group_of = vec![0; ranks.len()];
    let mut centres = means(ranks, &mut group_of);
    // K-means, with each new centre at the rank that is farthest from its own.
    for _ in 1..most {
        let distances: Vec<f64> =
            ranks.iter().zip(&group_of).map(|(r, &g)| distance(r, &centres[g])).collect();
        if mean(distances.iter().copied()).sqrt() <= tolerance {
            break;
        }
        let farthest = (0..ranks.len()).max_by(|&a, &b| distances[a].total_cmp(&distances[b]));
        centres.extend(farthest.map(|rank| ranks[rank].clone()));
        for _ in 0..ROUNDS {
            for (rank, group) in ranks.iter().zip(&mut group_of) {
                let distances = centres.iter().map(|centre| distance(rank, centre)).enumerate();
                *group =
                    distances.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |nearest| nearest.0);
            }
            centres = means(ranks, &mut group_of);
        }
    }
    Grouping { centres, group_of }
}

/// The mean of each group that has ranks. It renumbers the groups to match.
fn means(ranks: &[Vec<f64>], group_of: &mut [usize]) -> Vec<Vec<f64>> {
    let mut used = group_of.to_vec();
    used.sort_unstable();
    used.dedup();
    let mut sums = vec![(vec![0.0; ranks[0].len()], 0.0); used.len()];
    for (rank, group) in ranks.iter().zip(group_of) {
        *group = used.partition_point(|&other| other < *group);
        sums[*group].0.iter_mut().zip(rank).for_each(|(sum, value)| *sum += value);
        sums[*group].1 += 1.0;
    }
    sums.into_iter().map(|(sum, count)| sum.iter().map(|sum| sum / count).collect()).collect()
}

/// The mean square difference.
fn distance(a: &[f64], b: &[f64]) -> f64 {
    mean(a.iter().zip(b).map(|(a, b)| (a - b).powi(2)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn auto_finds_the_kinds_of_ranks_and_a_count_is_a_limit() {
        let ranks: Vec<Vec<f64>> =
            (0..12).map(|r| vec![f64::from(r % 3), f64::from(r) * 1e-3]).collect();
        let Grouping { centres, group_of } = group(&ranks, RankGroups::Auto);
        assert_eq!(centres.len(), 3);
        assert!((0..12).all(|rank| centres[group_of[rank]][0] == ranks[rank][0]));
        let count = |ranks: &[Vec<f64>], wanted| group(ranks, wanted).centres.len();
        assert_eq!(count(&ranks, RankGroups::Count(2)), 2);
        assert_eq!(count(&ranks, RankGroups::Each), 12);
        assert_eq!(count(&vec![vec![1.0]; 5], RankGroups::Count(3)), 1);
    }
}
