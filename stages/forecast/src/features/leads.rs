//! How far each rank is ahead of the others. One that is further ahead than usual will wait longer.

use smart_core::Nanos;
use smart_core::statistics::mean;

use crate::iteration::Iteration;

/// In iterations, how soon a lead becomes the usual one.
const USUAL_HALF_LIFE: f64 = 32.0;
/// In iterations, how soon the evidence on its effect counts half.
const SLOPE_HALF_LIFE: f64 = 64.0;
/// A rank's distance from the mean is a freak beyond this share of the mean, and beyond so many
/// times the largest of late.
const FREAK: (f64, f64) = (0.5, 4.0);
/// No rank is forecast further from the mean than this share of it.
const MAX_OFFSET: f64 = 0.9;
pub(super) const LEAD_INPUTS: usize = 3;

/// The ranks after one iteration.
#[derive(Clone, Debug, Default)]
pub(crate) struct Leads {
    /// By rank, how much earlier than usual it ended, as a share of the usual duration.
    by_rank: Vec<f32>,
    /// For the next iteration and for later ones, decaying sums of lead × offset and of lead².
    sums: [(f64, f64); 2],
    /// The largest distance of a rank from the mean, decaying.
    widest: f64,
}

impl Leads {
    /// The leads after `iteration`. `earlier` are those after the last two iterations of its regime,
    /// the newer first. An outlier moves no lead, since it says nothing of the iterations to come.
    pub(super) fn after(
        iteration: &Iteration,
        usual_ns: Nanos,
        earlier: [Option<&Self>; 2],
        is_outlier: bool,
    ) -> Self {
        let mean_ns = iteration.mean_ns();
        let offsets = || iteration.durations_ns().iter().map(|ns| (ns - mean_ns) / usual_ns);
        let width = offsets().map(f64::abs).fold(0.0, f64::max);
        let mut leads = earlier[0].cloned().unwrap_or_default();
        leads.by_rank.resize(iteration.durations_ns().len(), 0.0);
        let bound = FREAK.0.max(FREAK.1 * leads.widest);
        let keep = 0.5f64.powf(SLOPE_HALF_LIFE.recip());
        leads.widest = (keep * leads.widest).max(width.min(bound) / 2.0);
        if is_outlier || width > bound {
            return leads;
        }

        for ((xy, xx), known) in leads.sums.iter_mut().zip(earlier) {
            let known = || known.iter().flat_map(|known| &known.by_rank).map(|&x| f64::from(x));
            *xy = keep * *xy + known().zip(offsets()).map(|(x, y)| x * y).sum::<f64>();
            *xx = keep * *xx + known().map(|x| x * x).sum::<f64>();
        }
        let keep = 0.5f64.powf(USUAL_HALF_LIFE.recip());
        for (lead, offset) in leads.by_rank.iter_mut().zip(offsets()) {
            *lead = (keep * (f64::from(*lead) - offset)) as f32;
        }
        leads
    }

    /// The largest lead, the least, and their root mean square.
    pub(super) fn inputs(&self) -> [f32; LEAD_INPUTS] {
        let all = || self.by_rank.iter().copied();
        let square = mean(all().map(|lead| f64::from(lead).powi(2)));
        [all().fold(0.0, f32::max), all().fold(0.0, f32::min), square.sqrt() as f32]
    }

    /// By rank, the log of its duration `ahead` iterations after the next. `level` is that of
    /// the ranks' mean, and `centre` the usual one.
    pub(crate) fn logs(&self, level: f64, centre: f64, ahead: usize) -> Vec<f64> {
        let (xy, xx) = self.sums[ahead.min(1)];
        let slope = (xy / (xx + 1e-12)).clamp(-1.0, 1.0) * (centre - level).exp();
        let offset = |lead: f32| (slope * f64::from(lead)).clamp(-MAX_OFFSET, MAX_OFFSET);
        self.by_rank.iter().map(|&lead| level + offset(lead).ln_1p()).collect()
    }
}
