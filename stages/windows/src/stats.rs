//! The six statistics of every column of a window's samples.

use smart_core::{STATS, vectorised};

/// Up to this many samples, a sorting network over whole rows beats sorting each column.
const NETWORK_ROWS: usize = 256;

/// Buffers that are reused from window to window.
#[derive(Default)]
pub(crate) struct Stats {
    /// `[stat][column]`, in the order of [`STATS`].
    pub(crate) values: Vec<f32>,
    sorted: Vec<f32>,
    sums: Vec<f64>,
}

impl Stats {
    /// Sets the statistics of `width` columns to null.
    pub(crate) fn clear(&mut self, width: usize) {
        self.values.clear();
        self.values.resize(STATS.len() * width, f32::NAN);
    }

    /// Sets the statistics of some of a router's `count` ports to null.
    pub(crate) fn blank_ports(&mut self, ports: impl Iterator<Item = usize>, count: usize) {
        let stride = self.values.len() / STATS.len();
        for port in ports {
            for stat in self.values.chunks_mut(stride) {
                stat[port * stride / count..(port + 1) * stride / count].fill(f32::NAN);
            }
        }
    }

    /// Computes the statistics of `rows`, which are in time order and free of NaN, into the
    /// columns from `first` on.
    pub(crate) fn fill(&mut self, first: usize, rows: &[&[f32]]) {
        vectorised(
            #[inline(always)]
            || self.compute(first, rows),
        );
    }

    #[inline(always)]
    fn compute(&mut self, first: usize, rows: &[&[f32]]) {
        let Some(&last) = rows.last() else { return };
        let count = rows.len();
        let width = last.len();
        let stride = self.values.len() / STATS.len();

        self.sums.clear();
        self.sums.resize(width, 0.0);
        self.sorted.clear();
        for row in rows {
            self.sums.iter_mut().zip(*row).for_each(|(sum, &value)| *sum += f64::from(value));
            self.sorted.extend_from_slice(row);
        }
        if count <= NETWORK_ROWS {
            sort_by_network(&mut self.sorted, count, width);
        } else {
            sort_each_column(&mut self.sorted, width);
        }

        let nth = |n: usize| &self.sorted[n * width..][..width];
        let mut stats = self.values.chunks_mut(stride).map(|stat| &mut stat[first..first + width]);
        let [mean, min, max, q25, q75, newest] =
            STATS.map(|_| stats.next().expect("there is a row for each statistic"));
        mean.iter_mut().zip(&self.sums).for_each(|(mean, sum)| *mean = (sum / count as f64) as f32);
        min.copy_from_slice(nth(0));
        max.copy_from_slice(nth(count - 1));
        for (quantile, quarters) in [(q25, count - 1), (q75, 3 * (count - 1))] {
            let (below, above) = (nth(quarters / 4), nth(quarters.div_ceil(4)));
            let weight = (quarters % 4) as f64 / 4.0;
            for ((value, &a), &b) in quantile.iter_mut().zip(below).zip(above) {
                *value = (f64::from(a) + (f64::from(b) - f64::from(a)) * weight) as f32;
            }
        }
        newest.copy_from_slice(last);
    }
}

/// Batcher's merge exchange. Each comparison orders two whole rows, so it vectorises.
#[inline(always)]
fn sort_by_network(values: &mut [f32], rows: usize, width: usize) {
    let top = rows.next_power_of_two() / 2;
    let halvings = |from: usize| std::iter::successors(Some(from), |n| Some(n / 2));
    for p in halvings(top).take_while(|&p| p > 0) {
        let merges = halvings(top).take_while(|&q| q > p).map(|q| (q - p, p));
        for (distance, bit) in std::iter::once((p, 0)).chain(merges) {
            for i in (0..rows.saturating_sub(distance)).filter(|i| i & p == bit) {
                let (low, high) = values[i * width..].split_at_mut(distance * width);
                for (a, b) in low[..width].iter_mut().zip(high) {
                    (*a, *b) = (if *a < *b { *a } else { *b }, if *b < *a { *a } else { *b });
                }
            }
        }
    }
}

fn sort_each_column(values: &mut [f32], width: usize) {
    for first in 0..width {
        let mut column: Vec<f32> = values[first..].iter().step_by(width).copied().collect();
        column.sort_unstable_by(f32::total_cmp);
        values[first..].iter_mut().step_by(width).zip(column).for_each(|(to, from)| *to = from);
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn statistics_equal_their_definitions_at_every_count() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        for count in (1..70).chain([255, 256, 257, 300]) {
            let mut row = || (0..5).map(|_| random.random_range(-20..20) as f32).collect();
            let rows: Vec<Vec<f32>> = (0..count).map(|_| row()).collect();
            let mut stats = Stats::default();
            stats.clear(6);
            stats.fill(1, &rows.iter().map(Vec::as_slice).collect::<Vec<_>>());
            assert!(stats.values[0].is_nan());
            for column in 0..5 {
                let mut sorted: Vec<f32> = rows.iter().map(|row| row[column]).collect();
                sorted.sort_by(f32::total_cmp);
                let quantile = |q: f32| {
                    let at = q * (count - 1) as f32;
                    let (a, b) = (sorted[at.floor() as usize], sorted[at.ceil() as usize]);
                    a + (b - a) * at.fract()
                };
                let mean = sorted.iter().sum::<f32>() / count as f32;
                let [min, max, q25, q75] = [0.0, 1.0, 0.25, 0.75].map(quantile);
                let found: Vec<f32> =
                    stats.values[column + 1..].iter().step_by(6).copied().collect();
                assert_eq!(found, [mean, min, max, q25, q75, rows[count - 1][column]], "{count}");
            }
        }
    }
}
