//! A beam search for the shortest description. Each level subtracts one more pattern.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;

use crate::fit::{Fit, Priced, fits};
use crate::probe::propose;
use crate::residual::{Footprint, Graph, Tally};
use crate::shape::Shape;
use crate::{Belief, Kind};

const MAX_PATTERNS: usize = 16;
const WIDTH: usize = 12;
const GUIDED_WIDTH: usize = 4;
/// The beam narrows until its residuals hold about so many entries.
const BEAM_ENTRIES: usize = 1 << 20;
/// A pattern that lies wholly on others saves little until they are gone too. So the search goes
/// on for so many levels without a shorter description.
const PATIENCE: usize = 2;
/// The guide rules out the kinds that are less likely than this.
const UNLIKELY: f32 = 0.02;

/// A node of the search tree.
#[derive(Clone, Debug, Serialize)]
pub struct Visit {
    /// The position of the node before it; none for the whole traffic.
    pub parent: Option<usize>,
    /// The pattern that was subtracted.
    pub pattern: String,
    /// The length of the description.
    pub bits: f64,
    /// Whether it is on the way to the answer.
    pub chosen: bool,
}

/// A pattern with its volumes.
#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) shape: Shape,
    pub(crate) footprint: Arc<Footprint>,
    pub(crate) fit: Fit,
}

#[derive(Clone)]
struct State {
    steps: Vec<Step>,
    /// The residual. A child has its parent's until it is kept.
    values: Arc<Vec<f64>>,
    tally: Tally,
    pattern_bits: f64,
    bits: f64,
    /// Its position in the tree, or its parent's until it is kept.
    visit: usize,
}

pub(crate) struct Search<'a> {
    pub(crate) graph: &'a Graph,
    footprints: HashMap<Shape, Option<Arc<Footprint>>>,
    pub(crate) tree: Vec<Visit>,
    /// How many subtractions were priced.
    pub(crate) nodes: usize,
}

impl<'a> Search<'a> {
    pub(crate) fn new(graph: &'a Graph) -> Self {
        Self { graph, footprints: HashMap::new(), tree: Vec::new(), nodes: 0 }
    }

    /// The patterns in the order of their subtraction. `beliefs` are the guide's, by kind.
    pub(crate) fn run(&mut self, values: Vec<f64>, beliefs: Option<&[Belief]>) -> Vec<Step> {
        let tally = Tally::new(self.graph, &values);
        let bits = tally.bits();
        let values = Arc::new(values);
        self.tree.push(Visit {
            parent: None,
            pattern: "all traffic".to_owned(),
            bits,
            chosen: false,
        });
        let mut best =
            State { steps: Vec::new(), values, tally, pattern_bits: 0.0, bits, visit: 0 };

        if let Some(beliefs) = beliefs {
            let likely = beliefs.iter().filter(|belief| belief.probability > UNLIKELY);
            let kinds = Vec::from_iter(likely.map(|belief| belief.kind));
            best = self.beam(best, &kinds, GUIDED_WIDTH, &|step| doubt(step, beliefs));
        }
        // After the guide, this finds what it wrongly ruled out.
        let width = if beliefs.is_some() { GUIDED_WIDTH } else { WIDTH };
        best = self.beam(best, &Kind::ALL, width, &|_| 0.0);

        let mut visit = Some(best.visit);
        while let Some(at) = visit {
            self.tree[at].chosen = true;
            visit = self.tree[at].parent;
        }
        best.steps
    }

    /// `doubt` is the share of a step's saving that is not believed when the beam is filled.
    fn beam(
        &mut self,
        start: State,
        kinds: &[Kind],
        width: usize,
        doubt: &dyn Fn(&Step) -> f64,
    ) -> State {
        let width = (BEAM_ENTRIES / start.values.len().max(1)).clamp(2, width);
        let mut least = start.bits;
        let mut best = start.clone();
        let mut beam = vec![start];
        let mut idle = 0;
        while idle < PATIENCE && beam.first().is_some_and(|state| state.steps.len() < MAX_PATTERNS)
        {
            let mut children = Vec::new();
            for state in &beam {
                let ranked = |child: State| {
                    let saving = (state.bits - child.bits).max(0.0);
                    (child.bits + saving * child.steps.last().map_or(0.0, doubt), child)
                };
                children.extend(self.children(state, kinds).into_iter().map(ranked));
            }
            children.sort_by(|a, b| a.0.total_cmp(&b.0));

            // The parts of one large pattern would fill the beam, so each kind's best goes first,
            // with exact volumes and with uneven ones.
            let mut met = BTreeSet::new();
            let is_leader = |(_, child): &(f64, State)| {
                let Step { shape, fit, .. } = &child.steps[child.steps.len() - 1];
                met.len() < width.div_ceil(2) && met.insert((shape.kind, fit.is_exact))
            };
            let (leaders, others): (Vec<_>, Vec<_>) = children.into_iter().partition(is_leader);

            // Two orders of the same subtractions leave the same residual, at the same cost.
            let mut seen = HashSet::new();
            let is_new = |child: &State| {
                let shapes = BTreeSet::from_iter(child.steps.iter().map(|step| step.shape.clone()));
                child.pattern_bits < best.bits && seen.insert((shapes, (child.bits * 16.0) as u64))
            };
            let kept = Vec::from_iter(
                leaders
                    .into_iter()
                    .chain(others)
                    .map(|(_, child)| child)
                    .filter(is_new)
                    .take(width),
            );
            beam = kept.into_iter().map(|child| self.keep(child)).collect();

            idle += 1;
            for state in &beam {
                if state.bits < least - 1e-6 {
                    least = state.bits;
                    idle = 0;
                }
                let holds = |step: &Step| step.fit.holds(&step.footprint, &state.values);
                if state.bits < best.bits - 1e-6 && state.steps.iter().all(holds) {
                    best = state.clone();
                }
            }
            // One more pattern costs a bit for each rank at least.
            beam.retain(|state| state.pattern_bits + f64::from(self.graph.ranks) < best.bits);
        }
        best
    }

    /// The shapes that the recognisers propose for `values`, and whose edges are there.
    pub(crate) fn candidates(
        &mut self,
        values: &[f64],
        kinds: &[Kind],
    ) -> Vec<(Shape, Arc<Footprint>)> {
        let graph = self.graph;
        let shapes = propose(graph, values, kinds);
        let new = shapes.par_iter().filter(|shape| !self.footprints.contains_key(shape));
        let new: Vec<_> =
            new.map(|shape| (shape.clone(), graph.footprint(shape).map(Arc::new))).collect();
        self.footprints.extend(new);
        let known =
            |shape: Shape| self.footprints[&shape].clone().map(|footprint| (shape, footprint));
        shapes.into_iter().filter_map(known).collect()
    }

    fn children(&mut self, state: &State, kinds: &[Kind]) -> Vec<State> {
        let graph = self.graph;
        let mut candidates = self.candidates(&state.values, kinds);
        candidates.retain(|(shape, _)| state.steps.iter().all(|step| step.shape != *shape));

        let of_shape = |(shape, footprint): (Shape, Arc<Footprint>)| {
            let priced = fits(graph, &shape, &footprint, &state.values, &state.tally);
            priced.into_iter().map(move |Priced { fit, bits, left: tally }| {
                let step = Step { shape: shape.clone(), footprint: Arc::clone(&footprint), fit };
                let steps = [&state.steps[..], &[step]].concat();
                let values = Arc::clone(&state.values);
                let pattern_bits = state.pattern_bits + bits;
                let bits = pattern_bits + tally.bits();
                State { steps, values, tally, pattern_bits, bits, visit: state.visit }
            })
        };
        let children: Vec<State> = candidates.into_par_iter().flat_map_iter(of_shape).collect();
        self.nodes += children.len();
        children
    }

    /// Carries out a child's subtraction, and adds it to the tree.
    fn keep(&mut self, child: State) -> State {
        let step = &child.steps[child.steps.len() - 1];
        let mut values = child.values.to_vec();
        step.fit.subtract(&step.footprint, &child.values, |_, entry, new| values[entry] = new);

        let parent = Some(child.visit);
        let pattern = step.shape.text();
        self.tree.push(Visit { parent, pattern, bits: child.bits, chosen: false });
        State { values: Arc::new(values), visit: self.tree.len() - 1, ..child }
    }
}

/// A step is doubted if its kind is unlikely, or if its volume is far from the expected one.
fn doubt(step: &Step, beliefs: &[Belief]) -> f64 {
    let Belief { probability, scale, .. } = beliefs[step.shape.kind as usize];
    let distance = (step.fit.scales[0].0 / scale).ln().abs();
    0.8 * f64::from(1.0 - probability) + 0.1 * (distance / 4.0).min(1.0)
}
