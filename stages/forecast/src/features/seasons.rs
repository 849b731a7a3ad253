//! Periods, found from the data.

use std::ops::RangeInclusive;

use smart_core::statistics::median_in_place;

const MAX_CYCLES: usize = 5;
/// The periods that are tried, and how many cycles of each are read: a steady short one, a short
/// one that drifts, and a long one.
const FAMILIES: [(RangeInclusive<u8>, usize); SEASONS] =
    [(2..=16, MAX_CYCLES), (2..=16, 1), (17..=128, MAX_CYCLES)];
pub(super) const SEASONS: usize = 3;
/// How far back a season reads.
pub(super) const REACH: usize = 128 * MAX_CYCLES;
/// In iterations, how soon the evidence for a period counts half.
const HALF_LIFE: f64 = 128.0;
/// Without these made-up iterations that show nothing, a long period would win by luck.
const DOUBT: f64 = 30.0;
const SLOPE_DOUBT: f64 = 5.0;
/// The shortest period that may slip, and how many times better the slipped cycle must fit.
const SLIPPING: usize = 5;
const CLEARLY: f64 = 2.0;

/// What a family's `period` expects `ahead` iterations after the next: the median of the same place
/// in earlier cycles. None in the first cycle.
pub(super) fn season(offsets: &[f64], family: usize, period: u8, ahead: usize) -> Option<f64> {
    let period = usize::from(period);
    let mut cycles = [0.0; MAX_CYCLES];
    let mut count = 0;
    let mut back = period;
    while count < FAMILIES[family].1 {
        back = if family == 0 { in_step(offsets, period, back) } else { back };
        let at = (offsets.len() + ahead % period).checked_sub(back);
        let Some(&offset) = at.and_then(|at| offsets.get(at)) else { break };
        cycles[count] = offset;
        count += 1;
        back += period;
    }
    (count > 0).then(|| median_in_place(&mut cycles[..count]))
}

/// How far back the job stood where it stands now: `back`, unless a cycle since then has clearly
/// been one iteration longer or shorter. A period that follows from times slips like that.
fn in_step(offsets: &[f64], period: usize, back: usize) -> usize {
    // With one more, the last cycle has its peak even while the next is overdue.
    let width = period + 1;
    let Some(now) =
        offsets.len().checked_sub(width).filter(|&now| now > back && period >= SLIPPING)
    else {
        return back;
    };
    let misfit = |back: usize| -> f64 {
        offsets[now..].iter().zip(&offsets[now - back..]).map(|(a, b)| (a - b).powi(2)).sum()
    };
    let slipped = [back - 1, back + 1].map(|back| (CLEARLY * misfit(back), back));
    let best = slipped.into_iter().fold((misfit(back), back), |a, b| if b.0 < a.0 { b } else { a });
    best.1
}

/// How well each period has done.
pub(super) struct Seasons {
    /// By family and period.
    evidence: [Vec<Evidence>; SEASONS],
}

/// Decaying sums over what a period expected (x) and what came (y).
#[derive(Clone, Copy, Default)]
struct Evidence {
    xy: f64,
    xx: f64,
    yy: f64,
    count: f64,
}

impl Evidence {
    /// The squared error that it saves in an iteration.
    fn gain(self) -> f64 {
        let variance = self.yy / self.count.max(1.0);
        let slope = (self.xy / (self.xx + SLOPE_DOUBT * variance + 1e-18)).clamp(0.0, 1.0);
        slope * (2.0 * self.xy - slope * self.xx) / (self.count + DOUBT)
    }
}

impl Default for Seasons {
    fn default() -> Self {
        Self { evidence: FAMILIES.map(|(periods, _)| vec![Evidence::default(); periods.len()]) }
    }
}

impl Seasons {
    /// Judges every period by the offset that came after `offsets`.
    pub(super) fn follow(&mut self, offsets: &[f64], next: f64) {
        let keep = 0.5f64.powf(HALF_LIFE.recip());
        for (family, all) in self.evidence.iter_mut().enumerate() {
            for (period, sums) in FAMILIES[family].0.clone().zip(all) {
                let Some(expected) = season(offsets, family, period, 0) else { break };
                *sums = Evidence {
                    xy: keep * sums.xy + expected * next,
                    xx: keep * sums.xx + expected * expected,
                    yy: keep * sums.yy + next * next,
                    count: keep * sums.count + 1.0,
                };
            }
        }
    }

    /// Each family's best period; the shortest among equals.
    pub(super) fn periods(&self) -> [u8; SEASONS] {
        std::array::from_fn(|family| {
            let gains = self.evidence[family].iter().map(|sums| sums.gain());
            let tried = FAMILIES[family].0.clone().zip(gains);
            tried.min_by(|a, b| b.1.total_cmp(&a.1)).expect("a family has periods").0
        })
    }
}
