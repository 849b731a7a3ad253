//! A sample while the simulator works on it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::process::Command;
use std::time::{Duration, Instant};

use smart_core::Error;
use smart_dataset::Store;
use smart_ingest::ShortRun;
use smart_serve::Simulator;

use crate::sample::{Phase, Sample, Track};
use crate::usage::{self, Usage};

/// Reading a sample takes at most one part in so many of the time.
const READING_PARTS: u32 = 20;
/// How often a sample without new marks is checked for signs of life.
const CHECK: Duration = Duration::from_secs(1);
/// How often a sample's record is renewed, for the case that `smart` is killed.
const SAVE: Duration = Duration::from_secs(2);
/// A simulator on this machine hangs if it neither computes nor writes for so long.
const ASLEEP: Duration = Duration::from_secs(20);
/// One that has written marks hangs if it writes none for so long, and for so many of its longest gaps.
const STUCK: (Duration, u32) = (Duration::from_secs(60), 100);
const SHOWN_LINES: usize = 10;
const SHOWN_BYTES: u64 = 2000;
/// Side by side, each `mpirun` would bind to the first cores, and each `srun` would take the whole job.
const SHARING: [(&str, &str); 3] = [
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("PRTE_MCA_hwloc_default_binding_policy", "none"),
    ("SLURM_EXACT", "1"),
];

pub(crate) struct Running {
    pub(crate) sample: Sample,
    /// What it was started for. None for the real run.
    pub(crate) phase: Option<Phase>,
    pub(crate) usage: Usage,
    pub(crate) has_ended: bool,
    run: ShortRun,
    folder: Store,
    simulator: Simulator,
    /// Whether the processes that do the work may be on other machines.
    is_remote: bool,
    started: Instant,
    saved: Instant,
    polled: Instant,
    next_reading: Instant,
    next_check: Instant,
    /// The bytes of its marks and of its output.
    written: (u64, u64),
    silence: Silence,
}

/// For how long a simulator has given no sign. Time in which `smart` itself stood still does not count.
#[derive(Default)]
struct Silence {
    of_marks: Duration,
    longest_of_marks: Duration,
    of_files: Duration,
    of_cpu: Duration,
}

impl Running {
    pub(crate) fn start(
        run: ShortRun,
        folder: Store,
        sample: Sample,
        phase: Option<Phase>,
        is_remote: bool,
    ) -> Result<Self, Error> {
        let path = run.folder.join(ShortRun::OUTPUT);
        let files = File::create(&path).and_then(|file| Ok((file.try_clone()?, file)));
        let (out, errors) = files.map_err(|error| Error::machine(error).at(path.display()))?;
        let mut command = Command::new(&run.words[0]);
        command.args(&run.words[1..]).current_dir(&run.folder).stdout(out).stderr(errors);
        command.envs(SHARING.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()));
        let now = Instant::now();
        Ok(Self {
            simulator: Simulator::spawn(command)?,
            sample,
            phase,
            usage: Usage::default(),
            has_ended: false,
            run,
            folder,
            is_remote,
            started: now,
            saved: now,
            polled: now,
            next_reading: now,
            next_check: now + CHECK,
            written: (0, 0),
            silence: Silence::default(),
        })
    }

    /// Reads what is new, and says whether there was anything. It fails if the simulator has crashed,
    /// hangs, or has written nothing for `idle`.
    pub(crate) fn poll(&mut self, idle: Duration) -> Result<bool, Error> {
        let now = Instant::now();
        self.silence.add((now - std::mem::replace(&mut self.polled, now)).min(CHECK));
        let before_s = usage::of_ended_children_s();
        if self.simulator.has_ended() {
            return self.conclude(before_s).map(|()| true);
        }
        let has_marks = now >= self.next_reading && self.run.marked_bytes() != self.written.0;
        if has_marks || now >= self.next_check {
            self.measure();
            self.next_check = now + CHECK.max(READING_PARTS * now.elapsed());
        }
        if has_marks {
            self.read()?;
            self.next_reading = now + READING_PARTS * now.elapsed();
            if self.saved.elapsed() > SAVE.max(READING_PARTS * now.elapsed()) {
                self.sample.write(&self.folder)?;
                self.saved = now;
            }
        }
        match self.silence.as_hang(idle, self.is_remote) {
            Some(cause) => Err(self.failure(&cause)),
            None => Ok(has_marks),
        }
    }

    fn measure(&mut self) {
        self.usage = usage::of(self.simulator.groups());
        let output = self.run.folder.join(ShortRun::OUTPUT).metadata().map_or(0, |it| it.len());
        if std::mem::replace(&mut self.written.1, output) != output {
            self.silence.of_files = Duration::ZERO;
        }
        if self.usage.cpu_s > self.sample.cost.cpu_s {
            self.sample.cost.cpu_s = self.usage.cpu_s;
            self.silence.of_cpu = Duration::ZERO;
        }
    }

    fn read(&mut self) -> Result<(), Error> {
        self.written.0 = self.run.marked_bytes();
        self.silence.note_marks();
        self.sample.cost.wall_s = self.started.elapsed().as_secs_f64();
        for (job, finished) in self.run.finished()? {
            if let Some(track) = self.sample.jobs.get_mut(&job) {
                *track = Track::of(track.planned, &finished);
            }
        }
        Ok(())
    }

    /// Takes what a simulator has left that has ended by itself. The children that had ended before
    /// it had used `before_s` of CPU time.
    fn conclude(&mut self, before_s: f64) -> Result<(), Error> {
        let status = self.end(before_s);
        if status != 0 {
            let how = match status.checked_sub(128) {
                Some(signal @ 1..=64) => format!("was killed by signal {signal}"),
                _ => format!("failed with status {status}"),
            };
            return Err(self.failure(&how));
        }
        self.read()?;
        for (&job, track) in &mut self.sample.jobs {
            let (done, planned) = (track.ends_ns.len(), track.planned);
            if done != planned as usize {
                let how = format!("ended when job {job} had marked {done} of {planned} iterations");
                return Err(self.failure(&how));
            }
            if let Some(end_ns) = self.run.printed_end_ns(job) {
                track.last_ends_ns[done - 1] = end_ns;
            }
        }
        Ok(())
    }

    fn end(&mut self, before_s: f64) -> u8 {
        let status = self.simulator.stop();
        self.has_ended = true;
        let cost = &mut self.sample.cost;
        cost.cpu_s = cost.cpu_s.max(usage::of_ended_children_s() - before_s);
        status
    }

    /// Stops the simulator if it still runs, and keeps what it has shown.
    pub(crate) fn stop(mut self) -> Result<Sample, Error> {
        if !self.has_ended {
            self.measure();
            self.end(usage::of_ended_children_s());
            self.read()?;
        }
        self.sample.write(&self.folder)?;
        Ok(self.sample)
    }

    /// Stops a simulator that has failed. Later calls are not to trust its marks.
    pub(crate) fn discard(mut self) -> Result<(), Error> {
        self.simulator.stop();
        Sample::discard(&self.folder)
    }

    fn failure(&self, how: &str) -> Error {
        let path = self.run.folder.join(ShortRun::OUTPUT);
        let mut tail = Vec::new();
        let _ = File::open(&path).and_then(|mut file| {
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(SHOWN_BYTES)))?;
            file.take(SHOWN_BYTES).read_to_end(&mut tail)
        });
        let tail =
            String::from_utf8_lossy(&tail).replace(|c: char| c.is_control() && c != '\n', " ");
        let lines = Vec::from_iter(tail.lines().filter(|line| !line.trim().is_empty()));
        let cause = match &lines[lines.len().saturating_sub(SHOWN_LINES)..] {
            [] => format!("the simulator {how}, and printed nothing"),
            last => format!("the simulator {how}. Its last lines were:\n  {}", last.join("\n  ")),
        };
        Error::machine(cause).at(path.display())
    }
}

impl Silence {
    fn add(&mut self, time: Duration) {
        for silence in [&mut self.of_marks, &mut self.of_files, &mut self.of_cpu] {
            *silence += time;
        }
    }

    fn note_marks(&mut self) {
        self.longest_of_marks = self.longest_of_marks.max(std::mem::take(&mut self.of_marks));
        self.of_files = Duration::ZERO;
    }

    /// Words that follow "the simulator", if it has been silent for too long.
    fn as_hang(&self, idle: Duration, is_remote: bool) -> Option<String> {
        let (marks_s, files_s) = (self.of_marks.as_secs(), self.of_files.as_secs());
        let stuck = STUCK.0.max(STUCK.1 * self.longest_of_marks);
        if !is_remote && self.of_files.min(self.of_cpu) > ASLEEP {
            Some(format!("hangs: it has neither computed nor written for {} s", ASLEEP.as_secs()))
        } else if !self.longest_of_marks.is_zero() && self.of_marks > stuck {
            Some(format!(
                "hangs: it has written no mark for {marks_s} s, and was far quicker before"
            ))
        } else if self.of_files > idle {
            Some(format!(
                "seems to hang: it has written nothing for {files_s} s (--idle allows more)"
            ))
        } else {
            None
        }
    }
}
