//! How much more of each phase to simulate.

use std::collections::BTreeMap;

use smart_core::Nanos;

use crate::forecast::{Forecast, Margin};
use crate::paces::Paces;
use crate::sample::Phase;

/// The factors by which a step may lengthen a phase's samples. Where earlier runs know the phase
/// well, only a long step gains anything.
const STEPS: [f64; 3] = [1.05, 2.0, 8.0];

/// By phase, the simulated time that it still needs.
pub(crate) type Needs = BTreeMap<Phase, Nanos>;

/// The cheapest samples that bring the `margin_ns` of every end within a `share` of it. None if they
/// would cost more than `most_s` seconds, or if no samples can do it.
///
/// Each step lengthens the phase that lowers the margins most for its cost.
pub(crate) fn needs(
    forecast: &Forecast,
    paces: &Paces<'_>,
    margin_ns: fn(Margin) -> Nanos,
    share: f64,
    most_s: f64,
) -> Option<Needs> {
    let Forecast { ends_ns, phases } = forecast;
    let excess = |margins: &[Margin]| -> f64 {
        let ratios =
            margins.iter().zip(ends_ns).map(|(&it, end_ns)| margin_ns(it) / (share * end_ns));
        ratios.map(|ratio| (ratio * ratio - 1.0).max(0.0)).sum()
    };
    let prices = Vec::from_iter(phases.iter().map(|it| paces.cost(&it.phase, 1.0).wall_s));
    let mut spans_ns = Vec::from_iter(phases.iter().map(|it| it.sampled_ns));
    let mut margins = Vec::from_iter((0..ends_ns.len()).map(|job| forecast.margin(job)));
    let mut spent_s = 0.0;
    while excess(&margins) > 0.0 {
        let mut best: Option<(f64, usize, Nanos, Vec<Margin>)> = None;
        for (at, influence) in phases.iter().enumerate() {
            for factor in STEPS {
                let (old_ns, mut tried) = (spans_ns[at], margins.clone());
                let new_ns = factor * if old_ns > 0.0 { old_ns } else { influence.least_ns };
                for (job, margin) in tried.iter_mut().enumerate() {
                    margin.add(influence.margin(job, old_ns), -1.0);
                    margin.add(influence.margin(job, new_ns), 1.0);
                }
                let gain = (excess(&margins) - excess(&tried)) / ((new_ns - old_ns) * prices[at]);
                if gain > best.as_ref().map_or(0.0, |best| best.0) {
                    best = Some((gain, at, new_ns, tried));
                }
            }
        }
        let (_, at, new_ns, lowered) = best?;
        spent_s += (new_ns - spans_ns[at]) * prices[at];
        if spent_s > most_s {
            return None;
        }
        (spans_ns[at], margins) = (new_ns, lowered);
    }

    let mut needs = Needs::new();
    for (influence, span_ns) in phases.iter().zip(spans_ns) {
        if span_ns > influence.sampled_ns {
            // A phase may have been seen for as long as was expected, and not be measured yet.
            let seen_ns = paces.seen_ns.get(&influence.phase).copied().unwrap_or(0.0);
            needs.insert(influence.phase.clone(), (span_ns - seen_ns).max(influence.paces_ns[0]));
        }
    }
    Some(needs)
}
