//! Which iterations a client's records are of. The director sends no iteration numbers, but they
//! follow from its windows.

use std::ops::Range;

/// The director sends records this many at a time.
pub(crate) const BATCH: usize = 9;
/// Before a window it sends what is left, if that is this many.
const LEAST_FLUSH: usize = 5;

/// A break in a client's records.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Gap {
    /// The records that come before it.
    pub(crate) records_before: usize,
    /// The iterations that are predicted. Up to four before them are simulated and never sent.
    pub(crate) skipped: Range<u32>,
}

/// The gaps that the director's `start_iter..end_iter` leave.
pub(crate) fn gaps(windows: &[Range<u32>]) -> Vec<Gap> {
    let mut gaps = Vec::new();
    let mut records = 0;
    let mut resumed = 0;
    for window in windows {
        // The switch comes at a mark, so it is the next iteration that is skipped, and it waits
        // for the first records.
        let first = (window.start.max(resumed) + 1).max(LEAST_FLUSH as u32);
        let skipped = first..window.end.saturating_add(1);
        if !skipped.is_empty() {
            let simulated = (first - resumed) as usize;
            let unsent = Some(simulated % BATCH).filter(|&left| left < LEAST_FLUSH);
            records += simulated - unsent.unwrap_or(0);
            resumed = skipped.end;
            gaps.push(Gap { records_before: records, skipped });
        }
    }
    gaps
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// The director, mark by mark.
    fn directed(windows: &[Range<u32>]) -> Vec<Gap> {
        let (mut gaps, mut sent, mut held) = (Vec::<Gap>::new(), 0, 0);
        let mut is_skipping = false;
        for mark in 0..400 {
            if is_skipping {
                gaps.last_mut().unwrap().skipped.end = mark + 1;
                is_skipping = !windows.iter().any(|window| window.end == mark);
                continue;
            }
            held += 1;
            let is_due = windows.iter().any(|window| window.contains(&mark));
            if held == BATCH || is_due && held >= LEAST_FLUSH {
                sent += std::mem::take(&mut held);
            }
            if is_due && sent > 0 {
                (is_skipping, held) = (true, 0);
                gaps.push(Gap { records_before: sent, skipped: mark + 1..mark + 1 });
            }
        }
        gaps
    }

    #[test]
    fn gaps_equal_those_of_a_director_that_goes_mark_by_mark() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(2);
        for _ in 0..2000 {
            let mut edge = 0;
            let [a, b, c, d] = [(); 4].map(|()| {
                edge += random.random_range(0..30);
                edge
            });
            let windows = [a..b, c..d];
            assert_eq!(gaps(&windows), directed(&windows), "{windows:?}");
        }
    }
}
