//! How fast each matrix learns.
//!
//! Adam moves every weight about equally far in a step, and a job gives a few hundred steps. A
//! weight that copies a spike from ten iterations ago has to reach 1 in that time. A transformer
//! at that rate would learn its windows by heart, or diverge.

use smart_learner::{Design, Spec, StartFrom, Weights};

/// By the start of a matrix's name, its rate as a multiple of the step's. The first match counts,
/// and any other matrix has 1.
const RATES: [(&str, f32); 10] = [
    ("graph.", 0.2),
    ("head.graph.shared.", 0.25),
    ("head.graph.own.", 2.0),
    ("language.narrow.", 5.0),
    ("language.", 0.5),
    ("head.language.shared.", 0.5),
    ("lstm.", 5.0),
    ("head.lstm.shared.", 2.0),
    ("dcrnn.", 4.0),
    ("head.dcrnn.", 2.0),
];

/// These come first for a plain network. On the ridge, the history has been read linearly already.
const PLAIN_RATES: [(&str, f32); 2] = [("head.language.own.", 25.0), ("head.lstm.own.", 25.0)];

/// By weight, its learning rate as a multiple of the step's.
pub(crate) fn rates(weights: &Weights, spec: &Spec) -> Vec<f32> {
    if spec.design == Design::Format2 {
        return vec![1.0; weights.count()];
    }
    let plain: &[_] = if spec.config.start == StartFrom::None { &PLAIN_RATES } else { &[] };
    let mut rates = Vec::with_capacity(weights.count());
    for (name, [rows, columns]) in &weights.layout {
        let listed = plain.iter().chain(&RATES).find(|(start, _)| name.starts_with(start));
        rates.resize(rates.len() + rows * columns, listed.map_or(1.0, |&(_, rate)| rate));
    }
    rates
}
