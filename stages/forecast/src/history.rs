//! What is known so far about one job.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use smart_core::Error;

use crate::features::{CoRunner, Point, Series};
use crate::iteration::{Iteration, RollUps, other_ranks};
use crate::machine::Machine;

/// One job's iterations and the network beside them. It only grows.
///
/// Iterations go by position, so those that a surrogate predicted leave no gap.
pub struct History {
    name: String,
    /// No other history has it, so forecasters can keep what they have worked out under it.
    id: u64,
    iterations: Vec<Iteration>,
    /// By position. Samples may lag behind the marks, so it can be shorter.
    roll_ups: Vec<RollUps>,
    machine: Option<Machine>,
    co_runners: Vec<CoRunner>,
    /// It grows when a forecast needs it to.
    series: Mutex<Series>,
}

impl History {
    /// An empty one. Messages call the job by `name`.
    pub fn new(name: impl Into<String>) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self {
            name: name.into(),
            id: MADE.fetch_add(1, Ordering::Relaxed),
            iterations: Vec::new(),
            roll_ups: Vec::new(),
            machine: None,
            co_runners: Vec::new(),
            series: Mutex::default(),
        }
    }

    /// Adds the next iteration.
    pub fn push(&mut self, iteration: Iteration) -> Result<(), Error> {
        let found = iteration.durations_ns().len();
        let expected = self.iterations.first().map_or(found, |first| first.durations_ns().len());
        if found != expected {
            return Err(other_ranks(iteration.number(), found, expected));
        }
        self.iterations.push(iteration);
        Ok(())
    }

    /// Adds the roll-ups of the first iteration that has none, scaled as the model was trained.
    pub fn push_roll_ups(&mut self, roll_ups: RollUps) {
        let series = self.series.get_mut().unwrap_or_else(PoisonError::into_inner);
        if let Some(point) = series.points.get_mut(self.roll_ups.len()) {
            point.set_links(&roll_ups);
        }
        self.roll_ups.push(roll_ups);
    }

    /// Says which jobs run beside it, before any forecast. Each forecast reads only their marks up
    /// to the end of its past.
    pub fn set_co_runners(&mut self, co_runners: Vec<CoRunner>) {
        self.co_runners = co_runners;
    }

    /// Says where the job runs, for the models that read single ports.
    pub fn set_machine(&mut self, machine: Machine) {
        self.machine = Some(machine);
    }

    /// All of it.
    pub fn past(&self) -> Past<'_> {
        Past { history: self, len: self.iterations.len() }
    }
}

/// A history as it was after some iteration. Nothing later can be reached through it.
#[derive(Clone, Copy)]
pub struct Past<'a> {
    history: &'a History,
    len: usize,
}

impl<'a> Past<'a> {
    /// What messages call the job.
    pub fn name(self) -> &'a str {
        &self.history.name
    }

    /// How many iterations have happened, which is the position of the next.
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether none has.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The job's ranks; 0 before its first iteration.
    pub fn ranks(self) -> usize {
        self.iterations().first().map_or(0, |first| first.durations_ns().len())
    }

    /// Oldest first.
    pub fn iterations(self) -> &'a [Iteration] {
        &self.history.iterations[..self.len]
    }

    /// The past before position `origin`, if that is earlier.
    pub fn until(self, origin: usize) -> Self {
        Self { len: self.len.min(origin), ..self }
    }

    /// Whether sampling reached the newest iteration.
    pub fn is_sampled(self) -> bool {
        let newest = self.len.checked_sub(1).and_then(|position| self.roll_ups(position));
        newest.is_some_and(|roll_ups| roll_ups.values.iter().any(|value| !value.is_nan()))
    }

    /// The port features of the last `windows` iterations, oldest first, each `[port][feature]`.
    /// There are none without a machine.
    pub fn port_windows(self, windows: usize) -> Result<Vec<Arc<[f32]>>, Error> {
        let Some(machine) = self.machine() else { return Ok(Vec::new()) };
        let read = |position: usize| machine.window(self.iterations()[position].number());
        self.last_positions(windows).map(read).collect()
    }

    /// The last `count` positions, oldest first. A short past repeats its oldest iteration, and
    /// iteration 0, which holds the start-up, counts only while it is alone.
    pub(crate) fn last_positions(self, count: usize) -> impl Iterator<Item = usize> + Clone {
        let oldest = usize::from(self.len > 1);
        (1..=count).rev().map(move |back| self.len.saturating_sub(back).max(oldest))
    }

    pub(crate) fn roll_ups(self, position: usize) -> Option<&'a RollUps> {
        self.history.roll_ups.get(position).filter(|_| position < self.len)
    }

    pub(crate) fn id(self) -> u64 {
        self.history.id
    }

    /// `read` gets a point for each iteration. It must not come back here.
    pub(crate) fn with_points<T>(self, read: impl FnOnce(&[Point]) -> T) -> T {
        let History { roll_ups, co_runners, series, .. } = self.history;
        let mut series = series.lock().unwrap_or_else(PoisonError::into_inner);
        series.extend(self.iterations(), roll_ups, co_runners);
        read(&series.points[..self.len])
    }

    pub(crate) fn machine(self) -> Option<&'a Machine> {
        self.history.machine.as_ref()
    }

    /// Refuses a past without an iteration.
    pub fn started(self) -> Result<Self, Error> {
        if self.is_empty() {
            Err(Error::too_short(format!(
                "{} has not finished an iteration, so there is nothing to forecast from",
                self.name()
            )))
        } else {
            Ok(self)
        }
    }
}
