//! What the guide sees of the traffic: for each kind, how well its best shape stands out.
//!
//! An image of the matrix would tie a network to one root and one grid. So each kind's shapes act
//! as filters, and their responses are pooled. They run on the traffic less its all-to-alls, and on
//! the halves of that which are returned and which are not.

use smart_core::traffic::Traffic;

use crate::Kind;
use crate::residual::Footprint;
use crate::search::Search;
use crate::shape::Shape;

const RESPONSES: usize = 6;
const VIEWS: usize = 3;
pub(crate) const FEATURES: usize = VIEWS * Kind::ALL.len() * RESPONSES;
/// Volumes within this share of each other are one level.
const LEVEL: f64 = 0.002;

/// The mean of the entries, which is the unit of the guide's scales.
pub(crate) fn mean_volume(traffic: &Traffic) -> f64 {
    traffic.pairs.iter().map(|pair| pair.bytes).sum::<f64>() / traffic.pairs.len().max(1) as f64
}

/// `[view][kind][response]`.
pub(crate) fn features(traffic: &Traffic, search: &mut Search<'_>) -> Vec<f32> {
    let mut values = Vec::from_iter(traffic.pairs.iter().map(|pair| pair.bytes));
    let mut all = [[[0.0; RESPONSES]; Kind::ALL.len()]; VIEWS];
    let mean = mean_volume(traffic);
    let ranks = f64::from(traffic.ranks);

    let mut respond = |view: usize,
                       values: &[f64],
                       candidates: &[(Shape, std::sync::Arc<Footprint>)]| {
        let mut sorted = Vec::from_iter(values.iter().copied().filter(|&value| value > 0.0));
        sorted.sort_unstable_by(f64::total_cmp);
        for (shape, footprint) in candidates.iter().filter(|(_, footprint)| footprint.missing == 0)
        {
            let edges = || footprint.strands.iter().flatten().map(|&entry| values[entry as usize]);
            let least = edges().fold(f64::MAX, f64::min);
            let count = edges().count() as f64;
            let [below, up_to] = [1.0 - LEVEL, 1.0 + LEVEL]
                .map(|at| sorted.partition_point(|&volume| volume < least * at));
            let level = edges().filter(|&volume| volume < least * (1.0 + LEVEL)).count() as f64;
            // A true pattern has its volume to itself, and a part of a larger one has not.
            let purity = level / (up_to - below) as f64;
            let share = level / count;
            let size = (count / ranks).ln_1p() / 2.0;
            let responses = [
                purity * share.powf(0.25),
                purity,
                share,
                size,
                (least / mean).ln() / 4.0,
                f64::from(shape.groups.size).ln() / ranks.ln(),
            ];
            let best = &mut all[view][shape.kind as usize];
            if least > 0.0 && responses[0] as f32 > best[0] {
                *best = responses.map(|response| response as f32);
            }
        }
    };

    for view in 0..VIEWS {
        let dense = search.candidates(&values, &[Kind::AllToAll]);
        respond(view, &values, &dense);
        let Some((_, footprint)) = dense.iter().find(|(_, footprint)| footprint.missing == 0)
        else {
            break;
        };
        let entries = || footprint.strands[0].iter().map(|&entry| entry as usize);
        let least = entries().map(|entry| values[entry]).fold(f64::MAX, f64::min);
        entries().for_each(|entry| values[entry] -= least);
    }

    let graph = search.graph;
    let back = |pair: &smart_core::traffic::Pair| {
        graph.find(pair.to, pair.from).map_or(0.0, |at| values[at])
    };
    let returned =
        Vec::from_iter(traffic.pairs.iter().zip(&values).map(|(pair, sent)| sent.min(back(pair))));
    let rest = Vec::from_iter(values.iter().zip(&returned).map(|(sent, returned)| sent - returned));
    for (view, values) in [&values, &returned, &rest].into_iter().enumerate() {
        respond(view, values, &search.candidates(values, &Kind::ALL[1..]));
    }
    all.as_flattened().as_flattened().to_vec()
}
