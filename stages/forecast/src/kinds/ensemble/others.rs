//! What a job learns from the other simulations in a training set.

use std::cell::RefCell;
use std::collections::HashMap;

use smart_core::statistics::median;

use super::examples::Example;
use super::training_set::{Opening, Segment, TrainingSet};
use crate::features::Point;

/// The segments of other simulations. A job's own would tell it its future.
pub(super) struct Others<'a> {
    pub(super) segments: Vec<&'a Segment>,
    recall: Option<&'a RefCell<Recall>>,
}

/// What has been worked out from the newest set of others. Each fit to a young job asks for it again.
#[derive(Default)]
pub(super) struct Recall {
    /// By segment of the training set, whether it is among them.
    is_other: Vec<bool>,
    echoes: HashMap<u32, f64>,
    examples: HashMap<[usize; 3], Vec<Example>>,
}

impl<'a> Others<'a> {
    /// Those of the simulation with this opening. A `recall` serves only the newest others that have it.
    pub(super) fn of(
        set: &'a TrainingSet,
        opening: &Opening,
        recall: Option<&'a RefCell<Recall>>,
    ) -> Self {
        let is_other = Vec::from_iter(set.segments.iter().map(|it| !it.opening.matches(opening)));
        let segments =
            set.segments.iter().zip(&is_other).filter(|it| *it.1).map(|it| it.0).collect();
        if let Some(recall) = recall.filter(|recall| recall.borrow().is_other != is_other) {
            recall.replace(Recall { is_other, ..Recall::default() });
        }
        Self { segments, recall }
    }

    /// Also leaves out the simulation with this opening.
    pub(super) fn without(&self, opening: &Opening) -> Self {
        let segments = self.segments.iter().copied().filter(|it| !it.opening.matches(opening));
        Self { segments: segments.collect(), recall: None }
    }

    /// The usual offset of the iteration with that number. A workload does the same in it, wherever
    /// it is placed.
    pub(super) fn echo(&self, number: u32) -> f64 {
        let offset = |segment: &&Segment| {
            let at = segment.points.binary_search_by_key(&number, |point| point.number).ok()?;
            let Point { level, regime, .. } = segment.points[at];
            let end = segment.points.partition_point(|point| point.regime <= regime);
            Some(level - segment.points[end.max(1) - 1].centre)
        };
        let compute = || median(&Vec::from_iter(self.segments.iter().filter_map(offset)));
        match self.recall.filter(|_| !self.segments.is_empty()) {
            Some(recall) => *recall.borrow_mut().echoes.entry(number).or_insert_with(compute),
            None => compute(),
        }
    }

    /// The examples that `make` gives for a `key`.
    pub(super) fn examples(
        &self,
        key: [usize; 3],
        make: impl Fn() -> Vec<Example>,
    ) -> Vec<Example> {
        match self.recall {
            Some(recall) => recall.borrow_mut().examples.entry(key).or_insert_with(make).clone(),
            None => make(),
        }
    }
}
