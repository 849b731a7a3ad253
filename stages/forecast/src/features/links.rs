//! The means of the link classes, relative to what is usual in their regime.

use smart_core::statistics::midmean;

use super::point::Point;
use super::regimes::WINDOW;

/// For the point at `position`, how far each statistic of [`Point::links`] lies from the centre
/// that it has in that point's regime. One that sampling did not reach is at its centre.
///
/// The centre is found as the level's is, so the two move together when a regime changes.
pub(crate) fn link_offsets(points: &[Point], position: usize) -> Vec<f32> {
    let point = &points[position];
    let regime = &points[..points.partition_point(|other| other.regime <= point.regime)];
    let start = regime.partition_point(|other| other.regime < point.regime);
    let regime = &regime[start.max(regime.len().saturating_sub(WINDOW))..];

    let mut offsets = Vec::new();
    for (link, statistics) in point.links.iter().enumerate() {
        for statistic in 0..2 {
            let mut values = Vec::new();
            for other in regime {
                if let Some(Some(sampled)) = other.links.get(link) {
                    values.push(f64::from(sampled[statistic]));
                }
            }
            offsets.push(match statistics {
                Some(own) if !values.is_empty() => own[statistic] - midmean(&values) as f32,
                _ => 0.0,
            });
        }
    }
    offsets
}
