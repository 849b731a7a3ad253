//! A dataset's run, with its marks and its wiring in memory.

use std::ops::Range;

use smart_core::statistics::{mean, median};
use smart_core::{Error, JobId, Link, LinkTotal, Nanos, Setup, TerminalId};
use smart_dataset::tables::{iterations, links};
use smart_dataset::{JobEntry, RunEntry, Store};

/// A first iteration of more than so many usual ones was a wait for the job's start.
const WAIT: f64 = 10.0;

/// One run. Its windows stay in the store.
pub struct StoredRun {
    /// Where it is.
    pub store: Store,
    /// What the manifest says of it.
    pub entry: RunEntry,
    /// Its jobs that wrote marks.
    pub jobs: Vec<Series>,
    /// What its links carried in all, for a run without samples. The caller finds these.
    pub totals: Vec<LinkTotal>,
    pub(crate) setup: Setup,
    /// Empty without a topology.
    pub(crate) links: Vec<Link>,
}

/// One job's iterations. Those that a surrogate predicted are not among them, nor those that ran
/// while another job was skipped and sent no traffic, nor a first one that holds the wait for a late
/// start.
pub struct Series {
    /// What the manifest says of it.
    pub entry: JobEntry,
    /// In order.
    pub numbers: Vec<u32>,
    /// By iteration, the mean over the ranks.
    pub durations_ns: Vec<Nanos>,
    /// By iteration, when its last rank ended it.
    pub ends_ns: Vec<Nanos>,
    /// How many were left out because this job or another was skipped.
    pub(crate) left_out: usize,
    /// Why its single durations mean nothing.
    pub(crate) coarse_clock: Option<String>,
    last_mark_ns: Nanos,
    /// The end of that wait, or 0.
    pub(crate) start_ns: Nanos,
    /// By rank.
    pub(crate) terminals: Vec<TerminalId>,
}

/// A job's place on the machine, whether it wrote marks or not.
pub(crate) struct Allocation<'a> {
    pub(crate) job: JobId,
    pub(crate) workload: Option<&'a str>,
    pub(crate) terminals: &'a [TerminalId],
}

impl StoredRun {
    /// Without a `setup`, jobs that wrote no marks are unknown.
    pub fn read(store: &Store, entry: &RunEntry, setup: Option<Setup>) -> Result<Self, Error> {
        let links = entry.links.as_ref().map(|file| links::read(store, file)).transpose()?;
        let mut jobs: Vec<Series> =
            entry.jobs.iter().map(|job| Series::read(store, job)).collect::<Result<_, _>>()?;
        let skips = Vec::from_iter(jobs.iter().flat_map(Series::skips));
        for job in &mut jobs {
            job.leave_out(&skips);
        }
        Ok(Self {
            store: store.clone(),
            jobs,
            entry: entry.clone(),
            totals: Vec::new(),
            setup: setup.unwrap_or_default(),
            links: links.unwrap_or_default(),
        })
    }

    /// The newest mark of any job.
    pub(crate) fn end_ns(&self) -> Nanos {
        self.jobs.iter().map(Series::end_ns).fold(0.0, f64::max)
    }

    /// Every job whose terminals are known, by number.
    pub(crate) fn allocations(&self) -> Vec<Allocation<'_>> {
        let mut all = Vec::from_iter(self.jobs.iter().map(|series| Allocation {
            job: series.entry.job,
            workload: series.entry.workload.as_deref(),
            terminals: &series.terminals,
        }));
        for job in self.setup.jobs.iter().filter(|job| !job.terminals.is_empty()) {
            if self.series(job.job).is_none() {
                let workload = Some(job.workload.as_str());
                all.push(Allocation { job: job.job, workload, terminals: &job.terminals });
            }
        }
        all.sort_by_key(|allocation| allocation.job);
        all
    }

    pub(crate) fn series(&self, job: JobId) -> Option<&Series> {
        self.jobs.iter().find(|series| series.entry.job == job)
    }
}

impl Series {
    fn read(store: &Store, entry: &JobEntry) -> Result<Self, Error> {
        let stored = iterations::read(store, entry)?;
        let mut series = Self {
            entry: entry.clone(),
            numbers: stored.iter().map(|one| one.number()).collect(),
            durations_ns: stored.iter().map(|one| one.mean_ns()).collect(),
            ends_ns: stored.iter().map(|one| one.end_ns()).collect(),
            left_out: 0,
            coarse_clock: stored.check_clock().err().map(|error| error.cause),
            last_mark_ns: stored.end_ns(),
            start_ns: 0.0,
            terminals: stored.terminals(),
        };
        // Marks tell of ends alone, so iteration 0 counts from the start of the simulation.
        let usual_ns = median(&series.durations_ns);
        if series.numbers[0] == 0 && usual_ns > 0.0 && series.durations_ns[0] > WAIT * usual_ns {
            series.numbers.remove(0);
            series.durations_ns.remove(0);
            series.start_ns = series.ends_ns.remove(0);
        }
        Ok(series)
    }

    /// The times in which a surrogate took its place. A dataset has no marks of those.
    fn skips(&self) -> Vec<Range<Nanos>> {
        let mut skips = Vec::new();
        for at in 1..self.numbers.len() {
            if self.numbers[at] > self.numbers[at - 1] + 1 {
                skips.push(self.ends_ns[at - 1]..self.ends_ns[at] - self.durations_ns[at]);
            }
        }
        let unmarked = self.entry.last_iteration - self.numbers[self.numbers.len() - 1];
        if unmarked > 0 {
            let length_ns = f64::from(unmarked) * mean(self.durations_ns.iter().copied());
            skips.push(self.last_mark_ns..self.last_mark_ns + length_ns);
        }
        skips
    }

    /// Leaves out the iterations whose middle lies in one of the `skips`, unless that is all.
    fn leave_out(&mut self, skips: &[Range<Nanos>]) {
        let count = (self.entry.last_iteration - self.numbers[0]) as usize + 1;
        let mut kept = Vec::new();
        for (at, (end_ns, ns)) in self.ends_ns.iter().zip(&self.durations_ns).enumerate() {
            if !skips.iter().any(|skip| skip.contains(&(end_ns - ns / 2.0))) {
                kept.push(at);
            }
        }
        if !kept.is_empty() {
            self.numbers = kept.iter().map(|&at| self.numbers[at]).collect();
            self.durations_ns = kept.iter().map(|&at| self.durations_ns[at]).collect();
            self.ends_ns = kept.iter().map(|&at| self.ends_ns[at]).collect();
        }
        self.left_out = count - self.numbers.len();
    }

    /// Refuses a job whose clock is coarser than an iteration.
    pub(crate) fn check_clock(&self, run: &StoredRun) -> Result<(), Error> {
        let Some(cause) = &self.coarse_clock else { return Ok(()) };
        let cause = format!("job {}: {cause}", self.entry.job);
        Err(Error::bad_input(cause).at(&run.entry.source))
    }

    /// Its last mark.
    pub fn end_ns(&self) -> Nanos {
        self.last_mark_ns
    }

    /// Its workload, or else its number. Jobs of different runs are matched by this.
    pub fn label(&self) -> String {
        label(self.entry.job, self.entry.workload.as_deref())
    }

    pub(crate) fn position(&self, iteration: u32) -> Option<usize> {
        self.numbers.binary_search(&iteration).ok()
    }
}

pub(crate) fn label(job: JobId, workload: Option<&str>) -> String {
    workload.map_or_else(|| format!("job {job}"), str::to_lowercase)
}
