//! The members' forecasts of a job.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use smart_learner::Kind;

use super::examples::{Question, ROWS};
use super::member::{Fit, Member};
use super::others::{Others, Recall};
use super::training_set::{Opening, TrainingSet};
use super::weights::{ByMember, JUDGED, weights};
use crate::components::{Components, Step};
use crate::features::{Inputs, Point, Shape};
use crate::history::Past;

/// The ridge, the trees, or a blend of several such *members*.
///
/// As trained, the members are fitted to their [`TrainingSet`]. Once they follow a job, they are
/// fitted anew to its past. Either way a forecast depends on that past alone, so nothing is to be
/// saved.
#[derive(Clone)]
pub struct Ensemble {
    kind: Kind,
    shape: Shape,
    training_set: Arc<TrainingSet>,
    /// The most iterations between two fits; 0 as trained.
    every: usize,
    /// Clones share it.
    memo: Arc<Mutex<Memo>>,
}

/// What has been worked out.
#[derive(Default)]
struct Memo {
    /// The newest fit, with the roll-ups and without.
    fits: HashMap<(Slot, bool), (Place, Fit)>,
    /// By job and origin.
    levels: HashMap<(Slot, u64, usize), f64>,
    recall: RefCell<Recall>,
}

/// Where a fit was made: a job and a length of its past, or none as trained.
type Place = Option<(u64, usize)>;

/// What has fits of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Slot {
    member: Member,
    ahead: usize,
    every: usize,
}

/// A job's past, as members read it.
#[derive(Clone, Copy)]
struct FollowedJob<'a> {
    id: u64,
    points: &'a [Point],
}

impl Ensemble {
    /// The iterations whose roll-ups can reach a forecast through fits and weights.
    pub const MEMORY: usize = ROWS + 2 * JUDGED;

    /// The trees, the blend of `auto`, or for any other kind the ridge.
    pub fn new(kind: Kind, shape: Shape, training_set: TrainingSet) -> Self {
        Self { kind, shape, training_set: Arc::new(training_set), every: 0, memo: Arc::default() }
    }

    /// An ensemble of any kind on the same training set, with nothing worked out yet.
    pub(crate) fn of_kind(&self, kind: Kind) -> Self {
        Self { kind, memo: Arc::default(), ..self.clone() }
    }

    /// What they were trained on.
    pub fn training_set(&self) -> &TrainingSet {
        &self.training_set
    }

    pub(crate) fn shape(&self) -> Shape {
        self.shape
    }

    pub(crate) fn spread(&self) -> f64 {
        self.training_set.spread
    }

    pub(crate) fn follow(&mut self, every: usize) {
        self.every = every;
    }

    /// The forecast from a past that is not empty. The ridge's one addition is what the roll-ups
    /// say; the trees and the blend have those in their start.
    pub(crate) fn predict(&self, past: Past<'_>) -> Components {
        self.predict_with(past, Member::RollUps)
    }

    /// The forecast with an addition of 0, which spares the ridge its dearest fits.
    pub(crate) fn predict_start(&self, past: Past<'_>) -> Components {
        self.predict_with(past, Member::Ridge)
    }

    fn predict_with(&self, past: Past<'_>, adding: Member) -> Components {
        let steps = past.with_points(|points| {
            let job = FollowedJob { id: past.id(), points };
            let last = &points[points.len() - 1];
            let step = |ahead: usize| {
                let level = |member| self.level(member, job, ahead);
                let (start, addition) = match self.kind {
                    Kind::Auto => {
                        let weighed = Member::ALL.into_iter().zip(self.weights_of(job, ahead));
                        (weighed.map(|(member, weight)| weight * level(member)).sum(), 0.0)
                    }
                    Kind::Trees => (level(Member::Trees), 0.0),
                    _ => (level(Member::Ridge), level(adding) - level(Member::Ridge)),
                };
                Step {
                    start: last.leads.logs(start, last.centre, ahead),
                    additions: vec![vec![addition; past.ranks()]],
                }
            };
            (0..self.shape.horizon).map(step).collect()
        });
        Components { origin: past.len(), steps }
    }

    /// Makes the fits that the forecast after `past` needs. That forecast is still to be made, so
    /// that its cost can be measured.
    pub(crate) fn prepare(&self, past: Past<'_>) {
        let key =
            |member, ahead| (Slot { member, ahead, every: self.every }, past.id(), past.len());
        let keys = (0..self.shape.horizon).flat_map(|ahead| Member::ALL.map(|one| key(one, ahead)));
        let new = Vec::from_iter(keys.filter(|key| !self.memo().levels.contains_key(key)));
        self.predict(past);
        for key in &new {
            self.memo().levels.remove(key);
        }
    }

    /// The weight that the blend gives each member, `ahead` iterations after the next.
    pub fn weights(&self, past: Past<'_>, ahead: usize) -> Vec<(Member, f64)> {
        let weights = past
            .with_points(|points| self.weights_of(FollowedJob { id: past.id(), points }, ahead));
        Member::ALL.into_iter().zip(weights).collect()
    }

    fn weights_of(&self, job: FollowedJob<'_>, ahead: usize) -> ByMember {
        let end = job.points.len().saturating_sub(ahead);
        // Oldest first, so that each fit is made once.
        let origins = end.saturating_sub(JUDGED).max(2)..end;
        let errors = |origin: usize| {
            let then = FollowedJob { points: &job.points[..origin], ..job };
            let actual = job.points[origin + ahead].level;
            Member::ALL.map(|member| self.level(member, then, ahead) - actual)
        };
        weights(Vec::from_iter(origins.map(errors)).into_iter().rev())
    }

    /// The inputs of the next forecast in a given shape, for a network.
    pub(crate) fn inputs(&self, past: Past<'_>, shape: Shape) -> Inputs {
        past.with_points(|points| {
            let others = Others::of(&self.training_set, &Opening::of(points), None);
            Question { shape, ahead: 0 }.inputs(points, &others)
        })
    }

    fn level(&self, member: Member, job: FollowedJob<'_>, ahead: usize) -> f64 {
        let FollowedJob { id, points } = job;
        let last = &points[points.len() - 1];
        let is_blind = self.shape.counters == 0 || !last.is_sampled();
        let member = if member == Member::RollUps && is_blind { Member::Ridge } else { member };
        let slot = Slot { member, ahead, every: self.every };
        let memo = &mut *self.memo();
        if let Some(&level) = memo.levels.get(&(slot, id, points.len())) {
            return level;
        }

        let shape = if is_blind { self.shape.without_counters() } else { member.shape(self.shape) };
        let question = Question { shape, ahead };
        let others_of =
            |points| Others::of(&self.training_set, &Opening::of(points), Some(&memo.recall));
        let place = (self.every > 0).then(|| (id, member.fitted_at(points, self.every, ahead)));
        let key = (slot, shape.counters > 0);
        if memo.fits.get(&key).is_none_or(|(made_at, _)| *made_at != place) {
            let fit = member.fit(|| match place {
                Some((_, length)) => {
                    let known = &points[..length];
                    question.following(known, &others_of(known), member.references())
                }
                None => question.trained(&self.training_set),
            });
            memo.fits.insert(key, (place, fit));
        }
        let inputs = || question.inputs(points, &others_of(points)).values;
        let level = last.centre + memo.fits[&key].1.offset(inputs);
        // The ridge as trained is quick, and a server asks it for days.
        if self.every > 0 || self.kind == Kind::Auto {
            memo.levels.insert((slot, id, points.len()), level);
        }
        level
    }

    fn memo(&self) -> MutexGuard<'_, Memo> {
        self.memo.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
