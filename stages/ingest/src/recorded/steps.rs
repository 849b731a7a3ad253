//! A real application's step times as the plain table of marks.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smart_core::marks::{Mark, RankMarks};
use smart_core::statistics::median;
use smart_core::{Error, HOUR_NS, JobId, Names, Nanos, Numbering, Rank, TerminalId};

use super::attempts::{self, Logged, Restart};
use super::step_log::{Meaning, StepLog};
use super::times::DATES_NS;
use super::{Budget, Naming, Place, PlainTable, numbering};
use crate::InputFile;
use crate::labels::{id_of, in_order};
use crate::marks::{MAX_ITERATIONS, MAX_JOBS, MAX_RANKS};
use crate::role::MARK_SEARCH;
use crate::table::Cell;
use crate::topology::MAX_TERMINALS;

/// A clock did not start with the job if its first mark is this many times later than its steps take.
const FOREIGN_CLOCK: f64 = 100.0;

const REPEATED: &str = "comes again. If a column tells ranks apart, name it with --columns rank=NAME; if \
                        the steps begin anew in each epoch, name one that goes on with --columns step=NAME";

/// What a job's log says beyond its iterations.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoggedSteps {
    /// Which steps each iteration holds.
    pub numbering: Numbering,
    /// The steps that all ranks have done. Some may follow the last iteration.
    pub done: u32,
    /// When the last rank had done them.
    pub last_ns: Nanos,
    /// The iterations that hold the time lost in a restart.
    pub restarts: Vec<u32>,
}

/// All jobs' steps.
pub(crate) struct Steps {
    jobs: BTreeMap<JobId, JobSteps>,
    /// The jobs that the log gives by name.
    pub(crate) job_names: BTreeMap<JobId, String>,
    /// Each in words that follow the file's name.
    warnings: Vec<String>,
    /// Whether the log says where each rank runs.
    places_ranks: bool,
    /// The earliest time, if the clock did not start with the jobs.
    pub(crate) foreign_start_ns: Option<Nanos>,
}

#[derive(Default)]
struct JobSteps {
    ranks: BTreeMap<Rank, Vec<Logged>>,
    /// Those of the first rank.
    restarts: Vec<Restart>,
}

/// The rows of all files, by the job's label and rank.
#[derive(Default)]
struct Rows {
    by_job: BTreeMap<Vec<u8>, BTreeMap<Rank, Vec<Logged>>>,
    /// Numbers for the hosts of a run without a table of links.
    hosts: BTreeMap<Vec<u8>, u32>,
    warnings: Vec<String>,
}

impl Steps {
    /// With `has_samples`, a rank must stay on its terminal.
    pub(crate) fn read(
        files: &[InputFile],
        naming: &Naming,
        names: &Names,
        has_samples: bool,
    ) -> Result<Self, Error> {
        let (mut rows, mut budget) = (Rows::default(), Budget::new());
        let (mut time, mut places_ranks) = (None, true);
        for (number, file) in (0..).zip(files) {
            let log = StepLog::of(&file.head(MARK_SEARCH)?, naming, !names.terminals.is_empty())?;
            let log = log.ok_or_else(|| file.error("the file has no step times"))?;
            let own = (log.columns.meaning, log.columns.time.name.clone());
            if *time.get_or_insert(own.clone()) != own {
                return Err(file.error(format!("its times are not those of {}", files[0].name)));
            }
            places_ranks &= log.columns.terminal.is_some();
            rows.add_file(file, number, &log, names, &mut budget)?;
        }
        let (meaning, column) = time.expect("a recording has a file");
        let are_durations = match meaning {
            Meaning::Either => {
                are_durations(&rows, &column).map_err(|cause| files[0].error(cause))?
            }
            _ => meaning == Meaning::Durations,
        };

        let labels = rows.by_job.keys().map(|label| Cell::Text(label).id("", MAX_JOBS));
        let labels: Result<Vec<u32>, Error> = labels.collect();
        let job_names = in_order(rows.by_job.keys().filter(|_| labels.is_err()));
        let mut steps = Self {
            jobs: BTreeMap::new(),
            job_names: (0..).map(JobId).zip(job_names.clone()).collect(),
            warnings: rows.warnings,
            places_ranks,
            foreign_start_ns: None,
        };
        for (at, (label, mut ranks)) in rows.by_job.into_iter().enumerate() {
            let id = match &labels {
                Ok(numbers) => JobId(numbers[at]),
                Err(_) => JobId(id_of(&job_names, Cell::Text(&label), "job", MAX_JOBS)?),
            };
            // A table of one rank may be of any. Without samples it does not matter which ranks were
            // logged, if they are evenly spaced and so none is missing.
            let numbers = Vec::from_iter(ranks.keys().map(|rank| rank.0));
            let is_even = numbers.windows(3).all(|it| it[1] - it[0] == it[2] - it[1]);
            let is_whole = files.len() == 1 && numbers.len() > 2 && is_even && !has_samples;
            if ranks.len() == 1 || is_whole {
                ranks = (0..).map(Rank).zip(ranks.into_values()).collect();
            }
            let job = steps.jobs.entry(id).or_default();
            for (rank, mut rows) in ranks {
                if are_durations {
                    if let Some(row) = attempts::stray_repeat(&rows) {
                        return Err(row
                            .place
                            .error(files, format!("step {} {REPEATED}", row.step)));
                    }
                    attempts::add_up(&mut rows);
                }
                let Some(mut resumed) = attempts::resume(&rows) else {
                    return Err(fault(id, rank, &rows, files));
                };
                if !resumed.restarts.is_empty() && !has_samples {
                    let terminal = rows[rows.len() - 1].terminal;
                    resumed.steps.iter_mut().for_each(|row| row.terminal = terminal);
                }
                if job.ranks.is_empty() {
                    job.restarts = resumed.restarts;
                }
                job.ranks.insert(rank, resumed.steps);
            }
        }
        steps.foreign_start_ns = steps.foreign_start_ns();
        Ok(steps)
    }

    fn foreign_start_ns(&self) -> Option<Nanos> {
        let ranks = self.jobs.values().flat_map(|job| job.ranks.values());
        let steps = ranks.min_by(|a, b| a[0].time_ns.total_cmp(&b[0].time_ns))?;
        let pace_ns = |pair: &[Logged]| {
            (pair[1].time_ns - pair[0].time_ns) / f64::from(pair[1].step - pair[0].step)
        };
        let pace_ns = median(&Vec::from_iter(steps.windows(2).map(pace_ns)));
        let Logged { step, time_ns, .. } = steps[0];
        let is_late = pace_ns > 0.0 && time_ns > FOREIGN_CLOCK * f64::from(step + 1) * pace_ns;
        (DATES_NS.contains(&time_ns) || time_ns >= HOUR_NS && is_late).then_some(time_ns)
    }

    /// The marks with their times counted from `origin_ns`, each job's steps, and all warnings.
    pub(crate) fn into_table(
        self,
        origin_ns: Nanos,
    ) -> (PlainTable, BTreeMap<JobId, LoggedSteps>, Vec<String>) {
        let columns = ["job", "rank", "iteration", "end_ns", "terminal"];
        let width = if self.places_ranks { 5 } else { 4 };
        let mut table = PlainTable::new(columns.map(str::to_owned)[..width].to_vec());
        let (mut logged, mut warnings) = (BTreeMap::new(), self.warnings);
        for (id, job) in self.jobs {
            let first_rank = job.ranks.values().next().expect("a job has a rank");
            let numbering = numbering::of(first_rank, origin_ns == 0.0);
            for (rank, steps) in &job.ranks {
                for (iteration, row) in iterations(steps, numbering) {
                    let [job, rank, iteration, terminal] =
                        [id.0, rank.0, iteration, row.terminal].map(f64::from);
                    table.push(
                        &[job, rank, iteration, row.time_ns - origin_ns, terminal][..width],
                        row.place,
                    );
                }
            }
            warnings
                .extend(job.notes(numbering).into_iter().map(|note| format!("job {id} {note}")));
            logged.insert(id, job.logged(numbering, origin_ns));
        }
        (table, logged, warnings)
    }
}

/// A rank's iterations, each with the step that ends it.
fn iterations(steps: &[Logged], numbering: Numbering) -> Vec<(u32, Logged)> {
    let done = |row: &Logged| (row.step + 1).saturating_sub(numbering.counts_from);
    if numbering.stride == 1 {
        return steps.iter().filter_map(|row| Some((done(row).checked_sub(1)?, *row))).collect();
    }
    // A step number that is far off must not make up millions of iterations.
    let most = 4 * steps.len() as u32;
    let count = numbering.iteration_with(done(&steps[steps.len() - 1]) + 1).min(most);
    let end = |at: u32| numbering::time_after(numbering.steps_after(at), steps, numbering);
    (0..count).filter_map(|at| Some((at, end(at)?))).collect()
}

impl JobSteps {
    fn logged(&self, numbering: Numbering, origin_ns: Nanos) -> LoggedSteps {
        let done_with = |step: u32| (step + 1).saturating_sub(numbering.counts_from);
        let newest = self.ranks.values().map(|steps| done_with(steps[steps.len() - 1].step));
        let done = newest.min().unwrap_or(0);
        let ends = self
            .ranks
            .values()
            .filter_map(|steps| numbering::time_after(done.max(1), steps, numbering));
        let mut restarts = Vec::new();
        for (restart, steps) in self.restarts.iter().zip(self.ranks.values().take(1).cycle()) {
            // The lost time lies between the new attempt's first mark and the mark before it.
            let before = steps[..steps.partition_point(|row| row.step < restart.step)].last();
            let from = before.map_or(0, |row| done_with(row.step)) + 1;
            let [first, last] =
                [from, done_with(restart.step)].map(|done| numbering.iteration_with(done));
            restarts.extend((first..=last).take(4 * steps.len()));
        }
        let last_ns = ends.map(|row| row.time_ns - origin_ns).fold(0.0, f64::max);
        LoggedSteps { numbering, done, last_ns, restarts }
    }

    /// What was made of the log, in words that follow the job's name.
    fn notes(&self, numbering: Numbering) -> Vec<String> {
        let mut notes = Vec::new();
        if numbering.stride > 1 {
            notes.push(format!(
                "does not log every step, so an iteration is {} steps, and iteration 0 ends with step {}",
                numbering.stride,
                numbering.step(0)
            ));
        } else if numbering.counts_from == 1 {
            notes.push("counts its steps from 1, so step 1 is iteration 0".to_owned());
        }
        let again =
            |restart: &Restart| u64::from((restart.reached + 1).saturating_sub(restart.step));
        match self.restarts[..] {
            [] => {}
            [restart] => notes.push(format!(
                "was restarted at step {}, and did {} steps again; their later times count",
                restart.step,
                again(&restart)
            )),
            _ => notes.push(format!(
                "was restarted {} times, and did {} steps again; their later times count",
                self.restarts.len(),
                self.restarts.iter().map(again).sum::<u64>()
            )),
        }
        notes
    }
}

impl Rows {
    fn add_file(
        &mut self,
        file: &InputFile,
        number: u32,
        log: &StepLog,
        names: &Names,
        budget: &mut Budget,
    ) -> Result<(), Error> {
        log.each_row(file, |cells, offset, has_end| {
            budget.spend(1)?;
            let place = Place { file: number, offset };
            match cells.and_then(|cells| self.add(cells, place, has_end, log, names)) {
                Err(_) if !has_end => {
                    self.warnings.push(format!("the last line of {} is cut; dropped", file.name));
                    Ok(())
                }
                added => added,
            }
        })
    }

    fn add(
        &mut self,
        cells: &[Cell<'_>],
        place: Place,
        has_end: bool,
        log: &StepLog,
        names: &Names,
    ) -> Result<(), Error> {
        let columns = &log.columns;
        let id =
            |at: Option<usize>, name, limit| at.map(|at| cells[at].id(name, limit)).transpose();
        let rank = id(columns.rank, "rank", MAX_RANKS)?.unwrap_or(0);
        let step = id(columns.step, "iteration", MAX_ITERATIONS)?;
        let key = if columns.meaning == Meaning::Durations { "duration" } else { "end" };
        let time_ns = columns.time.read(cells, key)?;
        let terminal = match columns.terminal.map(|at| cells[at]) {
            None => rank,
            Some(cell) if names.terminals.is_empty() && is_name(cell) => {
                let next = self.hosts.len() as u32;
                *self.hosts.entry(cell.text().to_vec()).or_insert(next)
            }
            Some(cell) => id_of(&names.terminals, cell, "terminal", MAX_TERMINALS)?,
        };
        let label = columns.job.map_or(&b"0"[..], |at| cells[at].text());
        if label.is_empty() {
            return Err(Error::bad_input("job is missing"));
        }

        // A line without an end may be cut within a number, and only earlier ones can show that it is not.
        let known = self.by_job.get(label).and_then(|ranks| ranks.get(&Rank(rank)));
        let last = known.and_then(|rows| rows.last());
        let step = step.unwrap_or_else(|| last.map_or(0, |last| last.step + 1));
        let follows = |last: &Logged| {
            last.step < step
                && (last.time_ns <= time_ns || columns.meaning != Meaning::Ends && !is_clock(known))
        };
        if !has_end && !last.is_some_and(follows) {
            return Err(Error::bad_input("the line is cut"));
        }
        if !self.by_job.contains_key(label) && self.by_job.len() == MAX_JOBS as usize {
            return Err(Error::bad_input(format!("there are over {MAX_JOBS} jobs, the limit")));
        }
        let rows = self.by_job.entry(label.to_vec()).or_default().entry(Rank(rank)).or_default();
        rows.push(Logged { step, terminal, time_ns, place });
        Ok(())
    }
}

fn is_name(cell: Cell<'_>) -> bool {
    !cell.text().is_empty() && cell.number("").is_err()
}

fn is_clock(rows: Option<&Vec<Logged>>) -> bool {
    rows.is_some_and(|rows| rows.len() > 2 && rows.is_sorted_by(|a, b| a.time_ns < b.time_ns))
}

/// Whether a column such as `time_s` holds durations. A clock rises from step to step, and durations
/// go up and down.
fn are_durations(rows: &Rows, column: &str) -> Result<bool, Error> {
    let ranks = rows.by_job.values().flat_map(BTreeMap::values);
    let Some(longest) = ranks.max_by_key(|rows| rows.len()) else { return Ok(false) };
    let pairs = || longest.windows(2).filter(|pair| pair[0].step != pair[1].step);
    let rises = |pair: &&[Logged]| {
        pair[0].time_ns != pair[1].time_ns
            && (pair[0].step < pair[1].step) == (pair[0].time_ns < pair[1].time_ns)
    };
    let (count, rising) = (pairs().count(), pairs().filter(rises).count());
    let times_ns = || longest.iter().map(|row| row.time_ns);
    let (least_ns, most_ns) = (times_ns().fold(f64::MAX, f64::min), times_ns().fold(0.0, f64::max));
    if DATES_NS.contains(&least_ns)
        || count >= 2 && 10 * rising >= 9 * count && most_ns > 2.0 * least_ns
    {
        return Ok(false);
    }
    // A coarse clock often stands still too, but it never falls.
    let is_coarse_clock = most_ns > least_ns && longest.is_sorted_by(|a, b| a.time_ns <= b.time_ns);
    if count >= 2 && 4 * rising <= 3 * count && !is_coarse_clock {
        return Ok(true);
    }
    Err(Error::bad_input(format!(
        "the column {column} may hold when each step ended, or how long it took; say which, with its \
         unit, as in --columns end_s={column} or --columns duration_s={column}"
    )))
}

/// Which rule a rank's rows break, at its line.
fn fault(job: JobId, rank: Rank, rows: &[Logged], files: &[InputFile]) -> Error {
    let mut marks = RankMarks::new(0, TerminalId(0));
    let mark = |row: &Logged| Mark {
        job,
        rank,
        node: 0,
        iteration: row.step,
        end_ns: row.time_ns,
        skipped: false,
    };
    let checked =
        rows.iter().try_for_each(|row| marks.push(&mark(row))).and_then(|()| marks.check());
    let bad = checked.expect_err("rows that keep the rules are one attempt");
    let row = rows.iter().find(|row| (row.step, row.time_ns) == (bad.iteration, bad.end_ns));
    row.unwrap_or(&rows[0]).place.error(files, format!("job {job} rank {rank} {}", bad.cause))
}
