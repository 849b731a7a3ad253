//! Starting and stopping samples until the ends are known well enough.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use smart_core::{Error, JobId, NANOS_PER_MILLI, Nanos};
use smart_dataset::{Location, Store};
use smart_ingest::{RunnableCase, Variant};

use crate::forecast::{Forecast, Influence, Margin};
use crate::levels::Levels;
use crate::outcome::Outcome;
use crate::paces::Paces;
use crate::past::{PastRun, Reference};
use crate::plan::{Needs, needs};
use crate::running::Running;
use crate::sample::{Phase, Sample, Track};

const STEP: &str = "simulating";
const POLL: Duration = Duration::from_millis(10);
/// Once it has begun, sampling goes a little further than it must. A later call with other counts then
/// finds the precision met.
const OVERSHOOT: f64 = 0.99;
/// A second sample of a phase pays for its start-up if each gets so many of the phase's least spans.
const WORTH_SHARING: f64 = 1.5;
/// A sample's replay begins so many times later than the slowest start-up that has been seen.
const START_UP: f64 = 1.25;
/// A replayed rate is held for so many iterations.
const HELD_ITERATIONS: f64 = 3.0;
/// A process writes its marks in blocks, and never the last block of a job that has ended early. The
/// real run is given up once one job is so many iterations ahead of another's marks.
const BLIND_ITERATIONS: usize = 200;

/// How to sample a case.
pub struct Sampling<'a> {
    /// Where the samples of any case are kept.
    pub folder: &'a Path,
    /// The margin that every end is to have at most, as a share of it.
    pub within: f64,
    /// How many samples may run at once.
    pub parallel: usize,
    /// A simulator that writes nothing for so long is taken to hang.
    pub idle: Duration,
    /// Earlier runs.
    pub past: &'a [PastRun],
    /// Is told a step's name and the share of it that is done.
    pub progress: &'a dyn Fn(&str, f64),
    /// Whether a signal has asked to stop.
    pub is_stopped: &'a dyn Fn() -> bool,
}

struct Driver<'a> {
    case: &'a RunnableCase,
    levels: &'a Levels<'a>,
    asked: &'a Sampling<'a>,
    references: Vec<Reference>,
    /// The folder of this case's samples.
    folder: PathBuf,
    /// The samples that have been stopped, first those of earlier calls.
    stopped: Vec<Sample>,
    earlier: usize,
    running: Vec<Running>,
    /// Whether it has turned out that samples cannot measure some phase.
    must_run_in_full: bool,
}

/// What the samples show at one moment.
pub(crate) struct Knowledge<'a> {
    pub(crate) paces: Paces<'a>,
    /// The real run, as far as it holds for the case's counts.
    pub(crate) real: Option<Sample>,
    pub(crate) forecast: Option<Forecast>,
    /// The earlier runs whose paces are used.
    pub(crate) lent_by: Vec<String>,
}

/// Simulates samples of a case until its ends are known as well as was asked.
pub fn simulate(case: &RunnableCase, asked: &Sampling<'_>) -> Result<Outcome, Error> {
    let clock = Instant::now();
    let levels = Levels::of(&case.background);
    let folder = std::path::absolute(asked.folder.join(format!("{:016x}", case.digest)))
        .and_then(|folder| std::fs::create_dir_all(&folder).map(|()| folder))
        .map_err(|error| Error::bad_input(error).at(asked.folder.display()))?;
    let stopped = Sample::read_all(&Store::at(&Location::Path(folder.clone()))?)?;
    let empty = Paces::of(&case.applications, &levels, &[]);
    let references =
        Vec::from_iter(asked.past.iter().filter_map(|run| Reference::of(run, case, &empty)));
    let mut driver = Driver {
        case,
        levels: &levels,
        asked,
        references,
        folder,
        earlier: stopped.len(),
        stopped,
        running: Vec::new(),
        must_run_in_full: false,
    };

    let result = driver.run();
    let stopping = driver.stop_where(|_| true);
    (asked.progress)(STEP, 1.0);
    let knowledge = result?;
    stopping?;
    let (earlier, new) = driver.stopped.split_at(driver.earlier);
    Ok(Outcome::of(case, &knowledge, new, earlier.len(), clock.elapsed()))
}

impl<'a> Driver<'a> {
    /// Returns what was known when the precision was met.
    fn run(&mut self) -> Result<Knowledge<'a>, Error> {
        let mut is_new = true;
        loop {
            if is_new {
                let knowledge = self.knowledge();
                if self.act(&knowledge)? {
                    return Ok(knowledge);
                }
            }
            std::thread::sleep(POLL);
            is_new = false;
            for at in 0..self.running.len() {
                let polled = self.running[at].poll(self.asked.idle);
                // Slurm signals the simulators too, which is no fault of theirs.
                if (self.asked.is_stopped)() {
                    return Err(Error::stopped("while sampling"));
                }
                match polled {
                    Ok(has_news) => is_new |= has_news,
                    Err(error) => return self.running.remove(at).discard().and(Err(error)),
                }
            }
        }
    }

    fn knowledge(&self) -> Knowledge<'a> {
        let running = self.running.iter().map(|running| &running.sample);
        let (reals, mut samples): (Vec<_>, Vec<_>) =
            self.stopped.iter().chain(running).partition(|sample| sample.is_real);
        // Real runs repeat each other, so only the longest counts.
        samples.splice(
            0..0,
            reals.iter().copied().max_by(|a, b| a.clock_ns().total_cmp(&b.clock_ns())),
        );
        let mut paces = Paces::of(&self.case.applications, self.levels, &samples);
        let cut = reals.iter().map(|real| real.with_counts(|job| paces.application(job).planned));
        let real = cut.max_by(|a, b| a.reach_ns().total_cmp(&b.reach_ns()));
        let mut lent_by = Vec::new();
        for reference in &self.references {
            if reference.add_to(&mut paces, real.as_ref()) {
                lent_by.push(reference.name.clone());
            }
        }
        let forecast = real.as_ref().and_then(|real| Forecast::of(&paces, Some(real)));
        Knowledge { paces, real, forecast, lent_by }
    }

    /// Starts and stops samples. Returns true once no more are needed.
    fn act(&mut self, knowledge: &Knowledge<'_>) -> Result<bool, Error> {
        let paces = &knowledge.paces;
        for Running { sample, phase, .. } in &self.running {
            let has_left = |phase: &&Phase| sample.present().is_none_or(|(_, now)| now != **phase);
            if phase.as_ref().filter(has_left).is_some_and(|it| !paces.measured.contains_key(it)) {
                self.must_run_in_full = true;
            }
        }
        self.stop_where(|running| running.has_ended)?;
        let Some(forecast) = &knowledge.forecast else {
            return self.find_first_paces(knowledge).map(|()| false);
        };

        let mut full_s = forecast.wall_s(paces);
        if !self.is_real_running() {
            full_s += knowledge.real.as_ref().map_or(0.0, |real| real.cost.wall_s);
        }
        let needs = self.needs(knowledge, forecast, full_s);
        if needs.as_ref().is_some_and(Needs::is_empty) {
            return Ok(true);
        }
        let Some(needs) = needs.filter(|_| !self.must_run_in_full) else {
            self.stop_where(|running| !running.sample.is_real)?;
            self.report(full_s);
            return if self.is_real_running() {
                Ok(false)
            } else {
                self.start(None).map(|()| false)
            };
        };

        let is_parallel = self.case.command.processes() != Some(1);
        self.stop_where(|running| {
            let is_needed = phase_of(running, forecast).is_some_and(|it| needs.contains_key(&it));
            !is_needed || is_parallel && running.sample.is_real && is_blind(&running.sample)
        })?;
        while self.has_room() {
            let Some(influence) = self.neediest(forecast, &needs, paces) else { break };
            self.start(Some(influence))?;
        }
        let left_s = needs.iter().map(|(phase, &span_ns)| paces.cost(phase, span_ns).wall_s).sum();
        self.report(left_s);
        Ok(false)
    }

    /// Until each job has finished an iteration, and any whose iterations grow has ended, only the
    /// real run can help.
    fn find_first_paces(&mut self, knowledge: &Knowledge<'_>) -> Result<(), Error> {
        let is_parallel = self.case.command.processes() != Some(1);
        let may_sample = !self.case.applications.iter().any(|job| job.is_growing);
        let is_hopeless =
            is_parallel && may_sample && knowledge.real.as_ref().is_some_and(is_blind);
        if is_hopeless && !self.must_run_in_full {
            self.stop_where(|running| running.sample.is_real)?;
            if self.running.is_empty() {
                let jobs = self.case.applications.iter().map(|job| job.job).collect();
                let level = self.levels.pieces[self.levels.pieces.len() - 1].level;
                self.start_phase(Some((Phase { jobs, level }, 1.0)))?;
            }
        } else if !self.is_real_running() {
            self.start(None)?;
        }
        Ok(())
    }

    /// None if the rest of the real run, which costs `full_s`, is cheaper than samples.
    fn needs(&self, knowledge: &Knowledge<'_>, forecast: &Forecast, full_s: f64) -> Option<Needs> {
        let paces = &knowledge.paces;
        let has_begun = self.stopped.len() + self.running.len() > self.earlier;
        let share = self.asked.within * if has_begun { OVERSHOOT } else { 1.0 };
        let mut all = needs(forecast, paces, Margin::ns, share, full_s)?;

        // With far higher counts, the real run's part of the way would count for nothing.
        let real = knowledge.real.as_ref()?;
        let is_short = real.jobs.values().any(Track::has_ended);
        if let Some(longer) = Forecast::of(paces, None).filter(|_| has_begun && !is_short) {
            let more = needs(&longer, paces, Margin::of_paces_ns, share, full_s)?;
            for (phase, span_ns) in more {
                if forecast.phases.iter().any(|ahead| ahead.phase == phase) {
                    let need_ns = all.entry(phase).or_default();
                    *need_ns = need_ns.max(span_ns);
                }
            }
        }
        Some(all)
    }

    /// The phase that one more sample would help most.
    fn neediest<'f>(
        &self,
        forecast: &'f Forecast,
        needs: &Needs,
        paces: &Paces<'_>,
    ) -> Option<&'f Influence> {
        let mut best: Option<((bool, f64), &Influence)> = None;
        for influence in &forecast.phases {
            let Some(&need_ns) = needs.get(&influence.phase) else { continue };
            let is_there =
                |it: &&Running| phase_of(it, forecast).as_ref() == Some(&influence.phase);
            let there = Vec::from_iter(self.running.iter().filter(is_there));
            let each_ns = need_ns / (there.len() + 1) as f64;
            let is_worth = match there[..] {
                // A small need may go away as the other samples come in.
                [] => influence.sampled_ns == 0.0 || need_ns > influence.least_ns / 2.0,
                _ => each_ns >= WORTH_SHARING * influence.least_ns,
            };
            // The real run will be through with the phase before samples could measure it.
            let is_passing =
                there.iter().any(|it| it.sample.is_real) && need_ns > influence.duration_ns;
            // What the others need is clearer once every phase that matters has been measured.
            let is_new = there.is_empty() && influence.sampled_ns == 0.0;
            let urgency = (is_new, paces.cost(&influence.phase, each_ns).wall_s);
            let may_start = is_worth && !is_passing || self.running.is_empty();
            if may_start && best.is_none_or(|(most, _)| urgency > most) {
                best = Some((urgency, influence));
            }
        }
        best.map(|(_, influence)| influence)
    }

    fn is_real_running(&self) -> bool {
        self.running.iter().any(|running| running.sample.is_real)
    }

    /// Whether there are cores and memory for another sample. Those that have just begun are still
    /// to take their memory.
    fn has_room(&self) -> bool {
        if self.running.is_empty() {
            return true;
        }
        let sizes = || self.running.iter().map(|running| running.usage.resident_bytes);
        let largest = sizes().max().unwrap_or(0);
        let wanted = largest + sizes().map(|bytes| largest - bytes).sum::<u64>();
        let is_sized = self.running.iter().any(|running| running.sample.clock_ns() > 0.0);
        self.running.len() < self.asked.parallel
            && is_sized
            && wanted <= smart_core::usable_bytes() as u64
    }

    /// Starts a sample of a phase, or else the real run.
    fn start(&mut self, of: Option<&Influence>) -> Result<(), Error> {
        let fastest_ns = |it: &Influence| it.paces_ns.iter().copied().fold(f64::INFINITY, f64::min);
        self.start_phase(of.map(|it| (it.phase.clone(), fastest_ns(it))))
    }

    fn start_phase(&mut self, of: Option<(Phase, Nanos)>) -> Result<(), Error> {
        let (number, folder) = self.new_folder()?;
        let (run, spans) = match &of {
            None => (self.case.prepare(&folder, None)?, self.levels.steady_spans()),
            Some((Phase { jobs, level }, pace_ns)) => {
                let held_ns = HELD_ITERATIONS * pace_ns;
                let start_up_ns = self.start_up_ns(jobs).max(*pace_ns);
                let (schedule, span) = self.levels.replay(*level, number, start_up_ns, held_ns);
                let variant = Variant { jobs, schedule: &schedule, number };
                (self.case.prepare(&folder, Some(&variant))?, vec![span])
            }
        };
        let phase = of.map(|(phase, _)| phase);
        log::info!("sample {number}: {}", self.describe(phase.as_ref()));
        let tracks = run.planned.iter().map(|(&job, &planned)| (job, Track::of(planned, &[])));
        let sample = Sample::new(phase.is_none(), tracks.collect(), spans);
        let is_remote = self.case.command.launcher().is_some();
        let store = Store::at(&Location::Path(folder))?;
        self.running.push(Running::start(run, store, sample, phase, is_remote)?);
        Ok(())
    }

    fn start_up_ns(&self, jobs: &[JobId]) -> Nanos {
        let running = self.running.iter().map(|running| &running.sample);
        let tracks = self.stopped.iter().chain(running).flat_map(|sample| &sample.jobs);
        let firsts = tracks.filter(|it| jobs.contains(it.0)).filter_map(|it| it.1.ends_ns.first());
        START_UP * firsts.copied().fold(0.0, f64::max)
    }

    /// A folder that did not exist, so that no other call and no file of the user's is in the way.
    fn new_folder(&self) -> Result<(usize, PathBuf), Error> {
        let mut number = self.stopped.len() + self.running.len();
        loop {
            number += 1;
            let folder = self.folder.join(number.to_string());
            match std::fs::create_dir(&folder) {
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(Error::machine(error).at(folder.display())),
                Ok(()) => return Ok((number, folder)),
            }
        }
    }

    fn describe(&self, phase: Option<&Phase>) -> String {
        let Some(Phase { jobs, level }) = phase else {
            return "the start of the real run".to_owned();
        };
        let names =
            jobs.iter().map(|job| job.name(Some(&self.case.setup.jobs[job.index()].workload)));
        let mut text = Vec::from_iter(names).join(" and ");
        let first = self.levels.pieces.iter().find(|piece| piece.level == *level);
        if let Some(piece) = first.filter(|_| self.levels.pieces.len() > 1) {
            text += &format!(
                ", with the background as at {:.1} ms",
                piece.time_ns.start / NANOS_PER_MILLI
            );
        }
        text
    }

    /// Stops some samples. It stops all of them even if one cannot be kept.
    fn stop_where(&mut self, is_over: impl Fn(&Running) -> bool) -> Result<(), Error> {
        let mut result = Ok(());
        for running in Vec::from_iter(self.running.extract_if(.., |running| is_over(running))) {
            result = result.and(running.stop().map(|sample| self.stopped.push(sample)));
        }
        result
    }

    /// Shows the progress, when samples of `left_s` seconds in all are still to come.
    fn report(&self, left_s: f64) {
        let running = self.running.iter().map(|running| &running.sample);
        let samples = self.stopped[self.earlier..].iter().chain(running);
        let spent_s: f64 = samples.map(|sample| sample.cost.wall_s).sum();
        (self.asked.progress)(STEP, (spent_s / (spent_s + left_s)).min(0.99));
    }
}

/// The phase that a sample is measuring now. The real run measures none in a short span.
fn phase_of(running: &Running, forecast: &Forecast) -> Option<Phase> {
    let (span, phase) = running.sample.present()?;
    let least_ns = forecast.phases.iter().find(|ahead| ahead.phase == phase)?.least_ns;
    let is_useful = match &running.phase {
        Some(own) => *own == phase,
        None => span.time_ns.end - span.time_ns.start >= least_ns,
    };
    is_useful.then_some(phase)
}

fn is_blind(real: &Sample) -> bool {
    let reach_ns = real.reach_ns();
    real.jobs.values().any(|track| track.ends_ns.len() - track.done_by(reach_ns) > BLIND_ITERATIONS)
}
